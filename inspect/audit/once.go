package audit

import (
	"context"
	"fmt"
	"sync"

	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/tunnel/wire"
)

// The rules that make an event take effect exactly once.

const uniqueIDFix = "Insert the event's id under a unique constraint, in the same transaction as its effect, and do nothing when the insert conflicts."

func (a *audit) hasIDs() bool { return a.scheme.EventID(a.first) != "" }

func (a *audit) duplicates(ctx context.Context) {
	const acknowledged, once = "A duplicate is answered with 2xx.", "A duplicate causes no more work."
	if !a.hasIDs() {
		a.untested(once, "whyhook knows of no id in this "+a.scheme.Name+" event.", "Deduplicate on a field that is unique to each event.")
		return
	}
	var again lab.Result
	effects := a.effects(ctx, func() bool {
		again = a.send(ctx, a.sign(a.first, 0, a.key), "the same event again")
		return false
	})
	switch {
	case a.disturbed(once, again):
		return
	case again.OK():
		a.kept(acknowledged, a.genuine, again)
	default:
		a.broken(breach{
			code: finding.DuplicateRefused, summary: "Your handler refuses a duplicate, so the provider counts a delivered event as failed.",
			fix: "Answer 2xx for an id that you already have.",
		}, a.genuine, again)
	}
	switch {
	case a.blind(once, again):
	case effects > 0:
		a.broken(breach{
			code: finding.DuplicatesProcessed, summary: "Your handler does its work again for an id that it has already seen.",
			evidence: "The count rose after the event, and again after its duplicate.", fix: uniqueIDFix,
		}, a.genuine, again)
	default:
		a.kept(once, a.genuine, again)
	}
}

// dedups notes a rule as untested unless the handler was seen to drop a duplicate.
func (a *audit) dedups(rule string) bool {
	if a.breaks(finding.DuplicatesProcessed) {
		a.untested(rule, "The handler does not deduplicate at all.", "Fix that, and audit again.")
		return false
	}
	return a.hasIDs() && !a.blind(rule)
}

func (a *audit) race(ctx context.Context) {
	const rule, copies, rounds = "Concurrent copies of an event cause its work once.", 8, 3
	if !a.dedups(rule) {
		return
	}
	results := make([]lab.Result, copies)
	for range rounds {
		event := a.newEvent()
		requests := make([]*wire.Request, copies)
		for i := range requests {
			requests[i] = a.sign(event, 0, a.key)
		}
		effects := a.effects(ctx, func() bool {
			var group sync.WaitGroup
			for i, req := range requests {
				group.Go(func() { results[i] = a.send(ctx, req, fmt.Sprintf("copy %d of %d at once", i+1, copies)) })
			}
			group.Wait()
			return true
		})
		if a.scheme.SignsID() { // Then a time can be used again, and so many copies need not push later events into the past.
			clear(a.stamps)
		}
		switch {
		case effects > 1:
			a.broken(breach{
				code: finding.DedupRace, summary: "Your handler looks an id up and records it later, so concurrent copies all get through.",
				evidence: fmt.Sprintf("%d copies of one event, sent at once, caused its work %d times.", copies, effects), fix: uniqueIDFix,
			}, results...)
			return
		case effects < 1:
			a.untested(rule, "The count did not rise for this new id.", "If the handler deduplicates on another field, test this by hand.", results...)
			return
		case a.disturbed(rule, results...):
			return
		}
		if a.genuine.Latency > slowWarning { // One round is a wide enough opening.
			break
		}
	}
	a.kept(rule, results...)
	a.findings[len(a.findings)-1].Evidence = fmt.Sprintf("%d copies of one event, sent at once, caused its work once.", copies)
}

const conflictRule = "A known id with a different body is set aside."

func (a *audit) conflict(ctx context.Context) {
	const rule = conflictRule
	if !a.dedups(rule) {
		return
	}
	var other lab.Result
	effects := a.effects(ctx, func() bool {
		other = a.send(ctx, a.sign(a.must(a.first.With(wire.SetBody(lab.WithField(a.first.Body(), `"changed"`)))), 0, a.key), "the same id with another body")
		return false
	})
	switch {
	case a.disturbed(rule, other):
	case effects > 0:
		a.broken(breach{
			code: finding.IDConflict, summary: "Your handler acts on a known id when it comes with a different body.",
			evidence: "The count rose after the event, and again after another body under its id.",
			fix:      "Deduplicate on the id alone, and keep a different body under a known id for a person to look at.",
		}, a.genuine, other)
	default:
		a.untested(rule, "It caused no work, as it should. Whether it was kept for a person to see does not show from outside.",
			"Look for it where your handler keeps conflicts.", a.genuine, other)
	}
}

func (a *audit) dedupOrder(ctx context.Context) {
	const rule = "An id is recorded only after its delivery is verified."
	if !a.hasIDs() || !a.verifies(rule) {
		return
	}
	event := a.newEvent()
	forged := a.send(ctx, a.sign(event, 0, a.wrongKey), "a forgery with a new id")
	again := a.send(ctx, a.sign(event, 0, a.wrongKey), "the forgery again")
	remembered := again.OK() && !forged.OK()
	var genuine lab.Result
	effects := a.effects(ctx, func() bool {
		genuine = a.sendGenuine(ctx, event, "the genuine event with that id")
		return genuine.OK() && !remembered
	})
	b := breach{
		code: finding.DedupsBeforeVerify, summary: "Your handler records an id before it verifies, so a forgery can make it drop the genuine event.",
		fix: "Verify first, and record the id only with the event's effect.",
	}
	switch {
	case a.disturbed(rule, forged, again, genuine):
	case effects > 0:
		a.kept(rule, forged, genuine)
	case remembered:
		a.broken(b, forged, again, genuine)
	case genuine.OK() && a.blind(rule, forged, again, genuine):
	default: // The event was lost. Only if a fresh one is not was the forgery to blame.
		var control lab.Result
		effects = a.effects(ctx, func() bool {
			control = a.sendGenuine(ctx, a.newEvent(), "a genuine event with another id")
			return control.OK()
		})
		control.Experiment.Control = true
		if !control.OK() || genuine.OK() && effects == 0 {
			a.untested(rule, "The handler no longer takes new events, forged before or not.", "Audit again.", forged, genuine, control)
			return
		}
		b.evidence = "After a forgery with its id, a genuine event had no effect. One with another id did."
		a.broken(b, forged, genuine, control)
	}
}
