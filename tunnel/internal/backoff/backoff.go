// Package backoff paces repeated tries.
package backoff

import (
	"math/rand/v2"
	"time"
)

const (
	shortest = 100 * time.Millisecond
	longest  = 5 * time.Second
	// A connection that ends sooner than this does not count as a recovery.
	steady = time.Second
)

// Backoff doubles its pause after each failure. The zero value is ready to use.
type Backoff struct {
	pause     time.Duration
	succeeded time.Time
}

// Succeeded notes that a try worked. If that lasts, the next pause is short again.
func (b *Backoff) Succeeded() { b.succeeded = time.Now() }

// Wait pauses, and reports false if done closed first.
func (b *Backoff) Wait(done <-chan struct{}) bool {
	if !b.succeeded.IsZero() && time.Since(b.succeeded) >= steady {
		b.pause = 0
	}
	b.succeeded, b.pause = time.Time{}, min(max(2*b.pause, shortest), longest)
	select {
	case <-done:
		return false
	case <-time.After(b.pause/2 + rand.N(b.pause/2)): // so that a relay's clients do not return in step
		return true
	}
}

// Retry tries until it works, and reports false if done closed first. report
// gets each failure, and nil once a failure is over.
func Retry(done <-chan struct{}, try func() error, report func(error)) bool {
	var pause Backoff
	for failed := false; ; failed = true {
		err := try()
		if err != nil || failed {
			report(err)
		}
		if err == nil || !pause.Wait(done) {
			return err == nil
		}
	}
}
