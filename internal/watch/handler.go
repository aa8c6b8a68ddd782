package watch

import (
	"context"
	"errors"
	"os"
	"time"

	"whyhook/tunnel"
)

const (
	poll = 50 * time.Millisecond
	// reloadWithin covers reloaders that look for changes once a second, as Django's and Flask's do.
	reloadWithin = 2 * time.Second
	// buildWithin covers those that serve the old code while they compile the new.
	buildWithin = 15 * time.Second
)

// staysOpen connects and sends nothing. The connection ends early if its server
// process does, even where a parent or a proxy keeps the port open.
func staysOpen(ctx context.Context, address string, duration time.Duration) bool {
	conn, err := tunnel.DialTCP(ctx, address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := conn.SetReadDeadline(time.Now().Add(duration)); err != nil {
		return false
	}
	_, err = conn.Read(make([]byte, 1))
	return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
}

// AwaitHandler returns once a server listens at address, or after limit.
func AwaitHandler(ctx context.Context, address string, limit time.Duration) {
	const proxyClosesWithin = 10 * time.Millisecond // as Docker's does with nothing behind it
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for !staysOpen(ctx, address, proxyClosesWithin) && pause(ctx, poll) {
		continue
	}
}

// awaitRestart reports whether the handler stops after a save. One that reloads in place, as Next does, never will.
func awaitRestart(ctx context.Context, address string) bool {
	return !staysOpen(ctx, address, reloadWithin)
}

// closesLater polls, because an idle connection would block a server that takes one at a time.
func closesLater(ctx context.Context, address string) bool {
	for deadline := time.Now().Add(buildWithin); time.Now().Before(deadline) && pause(ctx, 2*poll); {
		conn, err := tunnel.DialTCP(ctx, address)
		if err != nil {
			return ctx.Err() == nil
		}
		_ = conn.Close()
	}
	return false
}

func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
