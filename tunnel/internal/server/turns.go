package server

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"whyhook/tunnel/wire"
)

const (
	// A request needs a turn to hold more than this.
	largeRequest = 4 << 20
	// Three of the largest deliveries that GitHub sends.
	largeAtOnce = 72 << 20
	// What a body may come to take if its head does not tell: its own bytes, and their joined or decoded copy.
	unknownSize = 2 * wire.MaxBody
)

// turns lets only a few large requests be in memory at once, here and in the
// client that they go to, while the others wait in their sockets. It refuses
// none: that is the budget's job.
type turns struct {
	room      *semaphore.Weighted
	outOfTurn atomic.Int64 // requests in flight that gave up waiting
}

// turn is one request's part of the room. Its size is zero if the request went on without any.
type turn struct {
	of   *turns
	size int64
}

func newTurns() *turns { return &turns{room: semaphore.NewWeighted(largeAtOnce)} }

func (t *turns) await(size int64, wait time.Duration) *turn {
	if t.outOfTurn.Load() > 0 { // Those ahead are stuck, perhaps at a breakpoint.
		wait = time.Millisecond
	}
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	if t.room.Acquire(ctx, size) != nil {
		t.outOfTurn.Add(1)
		return &turn{of: t}
	}
	return &turn{t, size}
}

func (t *turn) shrinkTo(size int64) {
	if size < t.size {
		t.of.room.Release(t.size - size)
		t.size = size
	}
}

func (t *turn) end() {
	if t.size == 0 {
		t.of.outOfTurn.Add(-1)
	}
	t.shrinkTo(0)
}
