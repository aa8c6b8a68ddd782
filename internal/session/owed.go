package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel"
)

// targetOf returns where an endpoint's deliveries go now, which may not be where they were first sent.
func (l *Listener) targetOf(j *judge, endpointID int64) (tunnel.Target, bool) {
	if e := j.endpoint(endpointID); e != nil {
		return e.target, true
	}
	return valueOf(l.target), endpointID == 0 && l.target != nil
}

// mayTry spares a line the attempts that could only be refused.
func (l *Listener) mayTry(ctx context.Context, endpointID int64) bool {
	j := l.current()
	if e := j.endpoint(endpointID); e != nil && e.Disabled {
		return false
	}
	target, routed := l.targetOf(j, endpointID)
	return !routed || l.reachable(ctx, target)
}

// sendOwed makes the attempt that a held delivery is owed, and returns the delivery as it then stands.
func (l *Listener) sendOwed(id int64) (*store.Delivery, error) {
	ctx := context.Background()
	d, request, err := l.open(ctx, Subject{ID: id})
	if errors.Is(err, ErrNotFound) || errors.Is(err, store.ErrNotFound) || err == nil && (!d.Owed() || time.Now().Before(d.NextAttemptAt)) {
		return nil, nil // It was pruned, replayed or tried since it was listed.
	} else if err != nil {
		return nil, err
	}
	in := &incoming{Delivery: d, Request: request, judge: l.current()}
	e := in.judge.endpoint(d.EndpointID)
	var routed bool
	switch in.target, routed = l.targetOf(in.judge, d.EndpointID); {
	case !routed:
		why, _ := untaken(nil)
		in.note(why)
		err = l.setAside(d, store.Failed, "")
	case e != nil && e.Disabled: // It waits in line until the endpoint is enabled.
		d.InLine = true
		return d, l.record.Update(store.Committed, id, d.Progress, store.Update{Progress: func(p store.Progress) store.Progress {
			p.InLine = p.Owed()
			return p
		}})
	case e != nil && d.Source == SourceTest && e.problem != nil: // It cannot be signed here.
		err = errors.Join(e.problem, l.setAside(d, store.Failed, ""))
	case e != nil && d.Source == SourceTest:
		return d, l.sendTest(ctx, e, d, request)
	default:
		err = l.sendHeld(in)
	}
	if err == nil {
		l.announcer.addID(id)
	}
	return d, err
}

func (l *Listener) sendHeld(in *incoming) (err error) {
	d := in.Delivery
	in.result = verifyAgain(in.judge.verifierFor(d), inputOf(d, in.Request), d.ArrivalVerdict == finding.Pass)
	var passage *passage
	if l.options.Guard {
		if l.screen(in) != nil {
			return l.setAside(d, store.Blocked, "")
		}
		if passage, err = l.enter(in); err != nil || in.refusal != nil {
			return err
		}
		defer passage.leave()
	}
	request, err := l.outgoing(in, true)
	if err != nil {
		return errors.Join(err, l.setAside(d, store.Failed, ""))
	}
	kind := store.Forward
	if len(d.Attempts) > 0 {
		kind = store.Retry
	}
	return l.conclude(d, l.attempt(context.Background(), in.judge, kind, in.target, request), false, passage)
}

// setAside ends a delivery without an attempt, and stores its notes. by is who now answers its sender with 2xx, if anyone.
func (l *Listener) setAside(d *store.Delivery, state store.State, by store.Party) error {
	return l.record.Update(store.Synced, d.ID, d.Progress, store.Update{
		Conflict: d.Conflict,
		Findings: map[store.FindingSet][]finding.Finding{store.Notes: d.Findings[store.Notes]},
		Progress: func(p store.Progress) store.Progress {
			if p.State != store.Delivered { // A replay may have got it through meanwhile.
				p.State, p.InLine, p.NextAttemptAt = state, false, time.Time{}
				p.AcknowledgedBy = cmp.Or(p.AcknowledgedBy, by)
			}
			d.Progress = p
			return p
		},
	})
}
