package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
)

// The rules of time.
const (
	oldest      = 5 * time.Minute
	ahead       = time.Minute
	slowWarning = time.Second
	slowError   = 3 * time.Second
)

func (a *audit) sendStamped(ctx context.Context, offset time.Duration) lab.Result {
	label := "an event signed " + lab.Offset(offset)
	return a.timed(a.send(ctx, a.sign(a.newEvent(), offset, a.key), label))
}

func (a *audit) stale(ctx context.Context) {
	const rule = "A stale timestamp is refused, and a recent one accepted."
	if !a.scheme.SignsTime() || !a.verifies(rule) {
		return
	}
	window := a.scheme.Clock.Window
	old := a.sendStamped(ctx, -max(window, oldest)-2*time.Minute)
	if old.OK() {
		a.broken(breach{
			// Where the provider's own verifier checks no age, its retries may keep their timestamp.
			code: finding.AcceptsStale, warning: window == 0,
			summary: "Your handler accepts a stale timestamp, so a captured delivery can be replayed.",
			fix:     "Refuse a timestamp more than 5 minutes old.",
		}, a.forged, old)
		return
	}
	if window == 0 {
		window = oldest
	}
	recent := a.sendStamped(ctx, -min(window, oldest)*4/5)
	switch {
	case a.disturbed(rule, old, recent):
	case recent.OK():
		a.kept(rule, old, recent)
	default:
		a.broken(breach{
			code: finding.ClockSkew, warning: true, summary: "Your handler refuses a timestamp that is still within the window.",
			fix: "Accept a timestamp up to 5 minutes old, and check the handler's clock.",
		}, a.genuine, recent)
	}
}

func (a *audit) future(ctx context.Context) {
	const rule = "A timestamp is accepted up to 60 s ahead, and no further."
	if !a.scheme.SignsTime() || !a.verifies(rule) {
		return
	}
	clock := a.scheme.Clock
	b := breach{code: finding.AcceptsFuture, fix: "Refuse a timestamp more than 60 s ahead."}
	far := a.sendStamped(ctx, max(clock.Window, oldest)+2*time.Minute)
	if far.OK() {
		b.summary = "Your handler accepts a timestamp in the future, so such a delivery can be replayed for longer."
		if b.warning = clock.PastOnly || clock.Window == 0; b.warning {
			b.evidence = evidence([]lab.Result{far}) + " " + a.scheme.Name + "'s own verifier allows it too."
		}
		a.broken(b, a.forged, far)
		return
	}
	near := a.sendStamped(ctx, 2*ahead)
	if near.OK() {
		b.warning, b.summary = true, "Your handler bounds future timestamps, but by more than the contract's 60 s."
		a.broken(b, near, far)
		return
	}
	slight := a.sendStamped(ctx, ahead/2)
	switch {
	case a.disturbed(rule, slight, near, far):
	case slight.OK():
		a.kept(rule, slight, near, far)
	default:
		a.broken(breach{
			code: finding.ClockSkew, warning: true, summary: "Your handler refuses a timestamp slightly ahead, as it will get when its own clock is slow.",
			fix: "Accept a timestamp up to 60 s ahead.",
		}, a.genuine, slight)
	}
}

// latency judges the median, since a development server compiles on its first request.
func (a *audit) latency(ctx context.Context) {
	for tries := 0; len(a.latencies) < 3 && tries < 2; tries++ {
		a.sendGenuine(ctx, a.newEvent(), "another genuine event")
	}
	slices.Sort(a.latencies)
	median := a.latencies[(len(a.latencies)-1)/2]
	measured := fmt.Sprintf("The median of %d new events was %s.", len(a.latencies), median.Round(time.Millisecond))
	if median <= slowWarning {
		a.kept("An event is acknowledged within 1 s.", a.genuine)
		a.findings[len(a.findings)-1].Evidence = measured
		return
	}
	a.broken(breach{
		code: finding.SlowAck, warning: median <= slowError,
		summary:  "Your handler is slow to acknowledge, so the provider may give up and send the event again.",
		evidence: measured + " Over 1 s warns, and over 3 s fails.", fix: "Store the event, answer, and do the work afterwards.",
	}, a.genuine)
}
