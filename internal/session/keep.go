package session

import (
	"context"
	"fmt"

	"whyhook/store"
	"whyhook/tunnel"
)

// Keep stores deliveries that a relay or channel has already acknowledged.
func (l *Listener) Keep(arrivals []tunnel.Arrival) error {
	if err := l.space.Check(); err != nil {
		return fmt.Errorf("deliveries cannot be stored: %w", err)
	}
	batch := make([]*incoming, len(arrivals))
	for i, arrival := range arrivals {
		in := l.admit(arrival)
		if in.Delivery.AcknowledgedBy = store.ByChannel; arrival.Source == tunnel.SourceRelay {
			in.Delivery.AcknowledgedBy = store.ByRelay
		}
		if in.needsAnswer() {
			in.note(unansweredHandshake(in.Delivery.AcknowledgedBy))
		}
		batch[i] = in
	}
	if err := l.enline(batch...); err != nil {
		return err
	}
	for _, in := range batch {
		d := in.Delivery
		switch {
		case in.Existed:
			err := l.record.Update(store.Synced, d.ID, d.Progress, store.Update{Progress: func(p store.Progress) store.Progress {
				return afterSecondHandover(p, d.AcknowledgedBy)
			}})
			if err != nil {
				return err
			}
		case in.refusal != nil || len(d.Attempts) > 0:
			l.announcer.add(d) // The others are announced with their first attempt, in a moment.
		}
	}
	return nil
}

// enline syncs deliveries to disk, at the end of their endpoints' lines.
func (l *Listener) enline(batch ...*incoming) error {
	additions := make([]*store.Addition, len(batch))
	reachable := map[tunnel.Target]bool{}
	for i, in := range batch {
		if additions[i] = &in.Addition; in.refusal != nil {
			continue
		}
		d := in.Delivery
		if _, tried := reachable[in.target]; !tried {
			reachable[in.target] = l.reachable(context.Background(), in.target)
		}
		if d.InLine = true; !reachable[in.target] {
			o := newOutcome(store.Forward, in.target)
			o.Number, o.ErrorCode, o.Error = 1, tunnel.FailRefused, "could not connect to "+in.target.Host
			d.Progress, d.Attempts = afterOwnAttempt(d.Progress, &o.Attempt), []store.Attempt{o.Attempt}
		}
	}
	if err := l.record.Add(store.Synced, additions...).Wait(); err != nil {
		return err
	}
	for _, in := range batch {
		if in.Delivery.InLine {
			l.lines.open(in.Delivery.EndpointID)
		}
	}
	return nil
}
