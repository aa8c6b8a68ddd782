package link

import (
	"sync/atomic"

	"whyhook/tunnel/internal/protocol"
)

// Deliveries that wait on the handler are bounded whatever the relay sends. An
// honest relay stays below these, unless earlier links left some stuck.
const (
	maxBusy      = 4096
	maxBusyBytes = 160 << 20
	maxIdle      = 128
)

type job struct {
	session  *session
	delivery protocol.Delivery
}

// workers runs each job at once, on a goroutine whose stack has already grown if one is idle.
type workers struct {
	jobs            chan job
	busy, busyBytes atomic.Int64
	idle            atomic.Int64
}

func newWorkers() *workers { return &workers{jobs: make(chan job)} }

func (w *workers) close() { close(w.jobs) }

func (w *workers) haveRoom(size int) bool {
	return w.busy.Load() < maxBusy && w.busyBytes.Load()+int64(size) <= maxBusyBytes
}

func (w *workers) start(j job) {
	w.busy.Add(1)
	w.busyBytes.Add(int64(len(j.delivery.Raw)))
	select {
	case w.jobs <- j:
	default:
		go w.work(j)
	}
}

func (w *workers) work(j job) {
	for open := true; open; {
		j.session.answer(j.delivery)
		w.busyBytes.Add(-int64(len(j.delivery.Raw)))
		w.busy.Add(-1)
		if open = w.idle.Add(1) <= maxIdle; open {
			j, open = <-w.jobs
		}
		w.idle.Add(-1)
	}
}
