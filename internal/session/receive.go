package session

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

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
	case in.needsAnswer() || l.lines.empty(in.Delivery.EndpointID):
		response, err = l.forward(in, l.options.Guard)
	case l.lines.awaitClear(in.Delivery.EndpointID, in.target):
		// While it waited, the link may have dropped and handed it over again.
		response, err = l.forward(in, true)
	default:
		in.Delivery.AcknowledgedBy = store.ByWhyhook
		response, err = held, l.enline(in)
	}
	if err != nil {
		return l.unavailable(err)
	}
	if !in.Existed {
		l.announcer.add(in.Delivery)
	}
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

// forward records a delivery while its handler runs or, with recordFirst, before.
// It returns the sender's answer once the record is committed.
func (l *Listener) forward(in *incoming, recordFirst bool) (*wire.Response, error) {
	d := in.Delivery
	request, err := l.outgoing(in, false)
	if err != nil {
		return nil, err
	}
	recorded := l.record.Add(store.Committed, &in.Addition)
	if recordFirst {
		if err := recorded.Wait(); err != nil || in.Existed {
			return held, err
		}
	}
	var passage *passage
	if l.options.Guard {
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
	err := l.record.Update(durability, d.ID, seen, update)
	// Until the record knows of this attempt, the delivery is owed and would be sent again and again.
	for err != nil && seen.Owed() && sleep(l.lines.ctx, time.Second) {
		l.report(l.lines.ctx, "record an attempt", err)
		err = l.record.Update(durability, d.ID, seen, update)
	}
	if err == nil && d.InLine {
		l.lines.open(d.EndpointID)
	}
	return err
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
