package session

import (
	"net/http"
	"time"

	"whyhook/store"
	"whyhook/tunnel"
)

// retryWaits is the contract's schedule: each wait follows the attempt before.
var retryWaits = []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour}

// resetWaits come first when a handler closes without an answer, as one does while it reloads.
var resetWaits = []time.Duration{500 * time.Millisecond, time.Second, 3 * time.Second, 7 * time.Second, 15 * time.Second}

// retryable reports whether a status, or 0 for no answer, may turn out otherwise later.
func retryable(status int) bool {
	return status == 0 || status >= 500 ||
		status == http.StatusRequestTimeout || status == http.StatusTooEarly || status == http.StatusTooManyRequests
}

// acknowledged reports whether the sender was told 2xx by anyone but the handler, and will not try again.
func acknowledged(p store.Progress) bool {
	return p.AcknowledgedBy != "" && p.AcknowledgedBy != store.ByHandler
}

// decided is the progress once an attempt has the last word.
func decided(p store.Progress, a *store.Attempt) store.Progress {
	p.State, p.Target, p.Deciding, p.Status, p.Latency = stateAfter(a), a.Target, a.Number, a.Status, a.Latency
	p.InLine, p.NextAttemptAt = false, time.Time{}
	return p
}

// afterOwnAttempt is the progress after an attempt that whyhook made by itself:
// it goes on trying whatever it has acknowledged.
func afterOwnAttempt(p store.Progress, a *store.Attempt) store.Progress {
	if p.State == store.Delivered && stateAfter(a) == store.Failed {
		return p // A replay got it through meanwhile.
	}
	// One that a dead listener left half sent is not acknowledged, yet is owed an answer.
	ours := acknowledged(p) || p.Owed() && a.Status == 0
	p = decided(p, a)
	switch {
	case p.State == store.Delivered && p.AcknowledgedBy == "":
		p.AcknowledgedBy = store.ByHandler
	case p.State == store.Delivered || !ours:
	case a.ErrorCode == tunnel.FailRefused:
		p.State, p.InLine = store.Pending, true
	case a.ErrorCode == tunnel.FailNoAnswer && p.Resets < len(resetWaits):
		p.State, p.NextAttemptAt = store.Pending, time.Now().Add(resetWaits[p.Resets])
		p.Resets++
	default:
		p = scheduled(p)
	}
	return p
}

// scheduled gives a failed delivery its next retry, if it has one left and its status may change.
func scheduled(p store.Progress) store.Progress {
	if p.State == store.Failed && retryable(p.Status) && p.Retries < len(retryWaits) {
		p.State, p.NextAttemptAt = store.Pending, time.Now().Add(retryWaits[p.Retries])
		p.Retries++
	}
	return p
}

// afterSecondHandover is the progress of a delivery that came through before the
// link dropped. Its sender has been told 2xx since, so it is now whyhook's to retry.
func afterSecondHandover(p store.Progress, by store.Party) store.Progress {
	if acknowledged(p) {
		return p
	}
	if p.AcknowledgedBy = by; p.Deciding == 0 {
		return p // Its attempt is still under way, or no handler takes it.
	}
	return scheduled(p)
}

// afterReplay is the progress after an unedited replay to the delivery's own
// target. One that fails does not cancel what whyhook still owes.
func afterReplay(p store.Progress, a *store.Attempt) store.Progress {
	next := decided(p, a)
	if next.State == store.Failed && p.Owed() {
		next.State, next.InLine, next.NextAttemptAt = p.State, p.InLine, p.NextAttemptAt
	}
	return next
}
