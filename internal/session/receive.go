package session

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// incoming is a delivery that the listener is working on.
type incoming struct {
	store.Addition
	judge  *judge
	result inspect.Result
	target tunnel.Target
	// refusal is set if no handler gets it. Its sender is answered with this.
	refusal *wire.Response
}

// Receive takes a delivery whose sender waits for the answer.
func (l *Listener) Receive(arrival tunnel.Arrival) *wire.Response {
	if err := l.space.Check(); err != nil {
		return l.unavailable(err)
	}
	in := l.admit(arrival)
	var response *wire.Response
	var err error
	switch {
	case in.refusal != nil:
		response, err = in.refusal, l.record.Add(store.Committed, &in.Addition).Wait()
	case in.needsAnswer() || l.lines.awaitClear(in.Delivery.EndpointID, in.target):
		response, err = l.forward(in)
	default:
		in.Delivery.AcknowledgedBy = store.ByWhyhook
		response, err = held, l.enline(in)
	}
	if err != nil {
		return l.unavailable(err)
	}
	l.announcer.add(in.Delivery)
	return response
}

var (
	retryLater = wire.Field{Name: "Retry-After", Value: "30"}
	held       = wire.NewTextResponse(http.StatusAccepted, "whyhook has stored this delivery, and will pass it on when the handler is back")
	noAnswer   = wire.NewTextResponse(http.StatusServiceUnavailable, "whyhook got no answer from the handler", retryLater)
	notStored  = wire.NewTextResponse(http.StatusServiceUnavailable, "whyhook cannot store this delivery now", retryLater)
)

func (l *Listener) unavailable(err error) *wire.Response {
	l.notify("deliveries are being refused with 503: %v", err)
	return notStored
}

// needsAnswer reports a handshake, which is of no use to its sender if it is held.
func (in *incoming) needsAnswer() bool {
	return in.result.Handshake || in.Request.Method == http.MethodGet || in.Request.Method == http.MethodHead
}

// admit verifies and routes an arrival, and makes its delivery.
func (l *Listener) admit(arrival tunnel.Arrival) *incoming {
	d := &store.Delivery{
		ReceivedAt: stamp(arrival.At), Source: string(arrival.Source), Origin: cmp.Or(l.origin, arrival.Origin), Prefix: arrival.Prefix,
		Detail:   store.Detail{Host: l.options.Host, Resign: l.options.Resign, ClockOffset: arrival.ClockOffset},
		Progress: store.Progress{State: store.Pending},
	}
	if !arrival.Handover.IsZero() {
		d.Handover = arrival.Handover[:]
	}
	in := &incoming{Addition: store.Addition{Delivery: d, Request: arrival.Request}, judge: l.current()}
	if arrival.Rewritten {
		in.restoreBody(arrival.SentLength)
	}
	route := l.route(in.judge, inputOf(d, in.Request), ownPath(in.Request, d.Prefix))
	in.result = route.result
	setJudgement(d, in.result, false, store.OnArrival)
	signing := in.result.Scheme
	d.Detail.Handshake = in.result.Handshake
	d.Detail.Forwarded = l.options.Forwarded == ForwardedOn ||
		l.options.Forwarded == ForwardedAuto && arrival.Source == tunnel.SourceRelay && signing != nil && signing.SignsURL()

	target := l.target
	if route.endpoint != nil {
		d.EndpointID, target = route.endpoint.ID, &route.endpoint.target
	}
	if target != nil {
		in.target, d.Target = *target, target.String()
	}
	if in.refusal = l.screen(in); in.refusal != nil {
		d.State = store.Blocked
	} else if target == nil || !route.takes {
		why, status := untaken(route.endpoint)
		in.note(why)
		d.State, in.refusal = store.Failed, wire.NewTextResponse(status, "whyhook recorded this delivery, but no endpoint takes it")
	}
	return in
}

func (in *incoming) note(f finding.Finding) {
	in.Delivery.Findings[store.Notes] = append(in.Delivery.Findings[store.Notes], f)
}

// forward records a delivery while its handler runs, and returns the sender's answer once the record is committed.
func (l *Listener) forward(in *incoming) (*wire.Response, error) {
	d := in.Delivery
	request, err := l.outgoing(in, false)
	if err != nil {
		return nil, err
	}
	recorded := l.record.Add(store.Committed, &in.Addition)
	var passage *passage
	if l.options.Guard {
		if err := recorded.Wait(); err != nil {
			return nil, err
		}
		if passage, err = l.enter(in); err != nil || in.refusal != nil {
			return in.refusal, err
		}
		defer passage.leave()
	}
	// The handler is never cut off, even when its sender has hung up.
	o := l.attempt(context.Background(), in.judge, store.Forward, in.target, request)
	if err := recorded.Wait(); err != nil {
		return nil, err
	}
	hold := o.answer == nil && !in.needsAnswer()
	if err := l.conclude(d, o, hold, passage); err != nil {
		return nil, err
	}
	switch {
	case hold:
		return held, nil
	case o.answer == nil:
		return noAnswer, nil
	}
	return in.forSender(o), nil
}

// outgoing returns the request for the handler. late marks a delivery that was held.
func (l *Listener) outgoing(in *incoming, late bool) (*wire.Request, error) {
	d := in.Delivery
	if (d.Detail.Resign || late && l.goneStale(in.result)) && mayResign(d, in.result) {
		// A public key cannot sign: the delivery then goes as it came.
		if signer, err := in.judge.verifierFor(d).Signer(inputOf(d, in.Request)); err == nil {
			return prepare(d, in.Request, in.target, &signer)
		}
	}
	return prepare(d, in.Request, in.target, nil)
}

// conclude records an attempt that whyhook made by itself. With hold, whyhook takes the delivery on.
func (l *Listener) conclude(d *store.Delivery, o *outcome, hold bool, passage *passage) error {
	o.Number = len(d.Attempts) + 1
	attempt := o.Attempt // The writer's own copy.
	advance := func(p store.Progress) store.Progress {
		if hold && !acknowledged(p) {
			p.AcknowledgedBy = store.ByWhyhook
		}
		return afterOwnAttempt(p, &attempt)
	}
	seen := d.Progress
	d.Progress, d.Attempts = advance(seen), append(d.Attempts, o.Attempt)
	update, durability := store.Update{Attempt: &attempt, Progress: advance}, store.Soon
	if passage != nil && d.State == store.Delivered {
		update.Claim = passage.claim
	}
	switch {
	case hold:
		durability = store.Synced
	case seen.Owed() || passage != nil:
		durability = store.Committed
	}
	if err := l.record.Update(durability, d.ID, seen, update); err != nil {
		return err
	}
	if d.InLine {
		l.lines.open(d.EndpointID)
	}
	return nil
}

// forSender is the handler's answer, less what a stranger must not see.
func (in *incoming) forSender(o *outcome) *wire.Response {
	if debugPage(o.answer) {
		return wire.NewResponse(o.Status, nil, nil)
	}
	if in.result.Handshake && o.answer != o.unmasked && o.answer.OK() {
		// A sender that brought the secret with it may have it echoed.
		if raw := in.Request.Raw(); !bytes.Equal(in.judge.masker.Bytes(raw), raw) {
			return o.unmasked
		}
	}
	return o.answer
}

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
			// It came through before the link dropped. Its sender has been told 2xx since, so it is now whyhook's to retry.
			err := l.record.Update(store.Synced, d.ID, d.Progress, store.Update{Progress: func(p store.Progress) store.Progress {
				if acknowledged(p) {
					return p
				}
				if p.AcknowledgedBy = d.AcknowledgedBy; p.Deciding == 0 {
					return p
				}
				return scheduled(p)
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
