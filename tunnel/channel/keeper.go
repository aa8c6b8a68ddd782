package channel

import (
	"context"
	"fmt"

	"golang.org/x/sync/semaphore"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/backoff"
)

// Reading stops while this much waits to be kept.
const (
	maxWaiting      = 1024
	maxWaitingBytes = 64 << 20
)

type waiting struct {
	arrival tunnel.Arrival
	eventID string
}

// keeper stores deliveries in batches, apart from the reading: gosmee drops those of a reader that falls behind.
type keeper struct {
	receiver  tunnel.Receiver
	onEventID func(string)
	onError   func(error)
	stopping  <-chan struct{}

	waiting chan waiting
	room    *semaphore.Weighted
	done    chan struct{}
}

func startKeeper(ctx context.Context, receiver tunnel.Receiver, onEventID func(string), onError func(error)) *keeper {
	k := &keeper{
		receiver: receiver, onEventID: onEventID, onError: onError, stopping: ctx.Done(),
		waiting: make(chan waiting, maxWaiting), room: semaphore.NewWeighted(maxWaitingBytes), done: make(chan struct{}),
	}
	go k.run()
	return k
}

func (k *keeper) add(arrival tunnel.Arrival, eventID string) {
	_ = k.room.Acquire(context.Background(), size(arrival)) // run always makes room, even when stopping.
	k.waiting <- waiting{arrival, eventID}
}

func size(arrival tunnel.Arrival) int64 { return int64(len(arrival.Request.Raw())) }

// finish returns once all that was read is kept, or has failed a last try.
func (k *keeper) finish() {
	close(k.waiting)
	<-k.done
}

func (k *keeper) run() {
	defer close(k.done)
	intact := true // The position must not move past a delivery that was given up.
	for last := range k.waiting {
		batch, bytes := []tunnel.Arrival{last.arrival}, size(last.arrival)
		for range len(k.waiting) {
			last = <-k.waiting
			batch, bytes = append(batch, last.arrival), bytes+size(last.arrival)
		}
		intact = k.keep(batch) && intact
		if intact && last.eventID != "" && k.onEventID != nil {
			k.onEventID(last.eventID)
		}
		k.room.Release(bytes)
	}
}

func (k *keeper) keep(batch []tunnel.Arrival) bool {
	report := func(err error) {
		if err != nil {
			err = fmt.Errorf("cannot store what the channel sent: %w", err)
		}
		k.onError(err)
	}
	return backoff.Retry(k.stopping, func() error { return k.receiver.Keep(batch) }, report)
}
