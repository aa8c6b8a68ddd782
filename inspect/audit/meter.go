package audit

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"whyhook/inspect/internal/lab"
)

// A handler that keeps the contract works after it answers, so effects are waited for.
const (
	longestLag = 5 * time.Second
	pollEvery  = 100 * time.Millisecond
	leastGrace = 250 * time.Millisecond
)

// meter is what one genuine event was seen to cause.
type meter struct {
	unit  int           // effects; 0 if none can be seen
	grace time.Duration // long enough for them to show
}

func (a *audit) count(ctx context.Context) int {
	n, err := a.Count(ctx)
	if err != nil {
		a.err = cmp.Or(a.err, fmt.Errorf("count the handler's effects: %w", err))
	}
	return n
}

// calibrate learns how many effects an event has, and how late they come.
func (a *audit) calibrate(ctx context.Context, accepted func() bool) {
	if a.Count == nil {
		accepted()
		return
	}
	before := a.count(ctx)
	if !accepted() {
		return
	}
	a.meter.grace = leastGrace + 2*a.awaitEffect(ctx, before)
	if a.count(ctx) > before {
		lab.Wait(ctx, a.meter.grace)
		a.meter.unit = a.count(ctx) - before
	}
}

func (a *audit) awaitEffect(ctx context.Context, before int) (lag time.Duration) {
	for ; a.count(ctx) <= before && lag < longestLag && a.err == nil && ctx.Err() == nil; lag += pollEvery {
		lab.Wait(ctx, pollEvery)
	}
	return lag
}

// effects returns how many events' worth of work send caused, rounded up. send
// reports whether some is due, which is then waited for.
func (a *audit) effects(ctx context.Context, send func() (due bool)) int {
	if a.meter.unit == 0 {
		send()
		return 0
	}
	before := a.count(ctx)
	if send() {
		a.awaitEffect(ctx, before)
	}
	lab.Wait(ctx, a.meter.grace)
	return (a.count(ctx) - before + a.meter.unit - 1) / a.meter.unit
}

// blind notes a rule as untested if effects cannot be counted.
func (a *audit) blind(rule string, results ...lab.Result) bool {
	switch {
	case a.Count == nil:
		a.untested(rule, "Answers do not show what a handler did.",
			"Give --count-cmd, a command that prints how many times the handler has acted.", results...)
	case a.meter.unit == 0:
		a.untested(rule, fmt.Sprintf("The count did not rise within %s of a genuine event.", longestLag),
			"Give an event that the handler acts on with --body FILE, and check the command.", results...)
	}
	return a.meter.unit == 0
}
