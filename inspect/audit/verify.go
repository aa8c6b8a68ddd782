package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// The rules of verifying.

func (a *audit) forgery(ctx context.Context) {
	const rule = "A forged signature is refused."
	effects := a.effects(ctx, func() bool {
		a.forged = a.send(ctx, a.sign(a.newEvent(), 0, a.wrongKey), "an event signed with a wrong secret")
		return false
	})
	b := breach{
		code: finding.AcceptsForged, summary: "Your handler accepts a delivery that is signed with a wrong secret.",
		fix: "Verify before anything else, wait for the result if it is a promise, and return when it fails.",
	}
	switch {
	case effects > 0:
		b.evidence = evidence([]lab.Result{a.forged}) + " The count rose: the handler acted on it."
	case a.disturbed(rule, a.forged):
		return
	case !a.forged.OK():
		a.subtlerForgeries(ctx, rule)
		return
	case a.meter.unit > 0:
		b.warning, b.summary = true, "Your handler answers 2xx to a forged delivery, though it does not act on it."
		b.fix = "Answer 401. With a wrong secret, a 2xx makes the provider count every dropped event as delivered."
	}
	a.broken(b, a.genuine, a.forged)
}

// subtlerForgeries tries what gets past a verifier that does refuse a wrong secret.
func (a *audit) subtlerForgeries(ctx context.Context, rule string) {
	type forgery struct {
		request             *wire.Request
		label, summary, fix string
	}
	var forgeries []forgery
	if event := a.sign(a.newEvent(), 0, a.key); a.signsRawBody() {
		forgeries = append(forgeries, forgery{
			a.must(event.With(wire.SetBody(lab.WithField(event.Body(), `"changed"`)))), "an event changed after signing",
			"Your handler accepts a body that was changed after it was signed.", "Verify the very bytes that you then parse.",
		})
	}
	if a.steps().Algorithm.Kind == scheme.HMAC {
		forgeries = append(forgeries, forgery{
			a.sign(a.newEvent(), 0, scheme.Key{Account: a.key.Account}), "an event signed with an empty secret",
			"Your handler accepts a delivery that is signed with an empty secret, which anyone can do.", "Leave unset secrets out of those that you try.",
		})
	}
	if cut := a.withShortSignature(); cut != nil {
		forgeries = append(forgeries, forgery{
			cut, "an event with a short signature",
			"Your handler accepts a signature of the wrong length.", "Compare whole signatures, and refuse the delivery when the comparison throws.",
		})
	}
	a.refusals = append(a.refusals, a.forged)
	for _, f := range forgeries {
		r := a.send(ctx, f.request, f.label)
		if r.OK() {
			a.broken(breach{code: finding.AcceptsForged, summary: f.summary, fix: f.fix}, a.forged, r)
			return
		}
		a.refusals = append(a.refusals, r)
	}
	if !a.disturbed(rule, a.refusals...) {
		a.kept(rule, a.refusals...)
	}
}

// withShortSignature cuts a valid signature in a header to a length that can be guessed.
func (a *audit) withShortSignature() *wire.Request {
	const kept = 4
	event := a.sign(a.newEvent(), 0, a.key)
	for _, signature := range a.read(event).Signatures {
		for _, field := range event.Header {
			if before, after, found := bytes.Cut([]byte(field.Value), []byte(signature)); found && len(signature) > kept {
				return a.must(event.With(wire.SetHeader(field.Name, string(before)+signature[:kept]+string(after))))
			}
		}
	}
	return nil
}

func (a *audit) read(signed *wire.Request) scheme.Claim {
	return a.scheme.Read(scheme.Message{Request: signed, URL: a.URL})
}

func (a *audit) steps() scheme.Steps { return a.read(a.genuine.Request).Steps }

func (a *audit) signsRawBody() bool { return a.steps().Content.Has(scheme.PartBody) }

// verifies notes a rule as untested if forgeries are not refused.
func (a *audit) verifies(rule string) bool {
	refused := !a.forged.OK() && !a.forged.Disturbed()
	if !refused {
		a.untested(rule, "The handler was not seen to refuse a forgery.", "Fix that, and audit again.")
	}
	return refused
}

func (a *audit) unsigned(ctx context.Context) {
	const rule = "A delivery with no signature is refused."
	var r lab.Result
	effects := a.effects(ctx, func() bool {
		r = a.send(ctx, a.must(a.scheme.Strip(a.sign(a.newEvent(), 0, a.key))), "an event with no signature")
		return false
	})
	switch {
	case r.OK() || effects > 0:
		a.broken(breach{
			code: finding.AcceptsUnsigned, warning: a.meter.unit > 0 && effects == 0,
			summary: "Your handler accepts a delivery that has no signature.",
			fix:     "Treat a missing signature as a wrong one.",
		}, a.forged, r)
	case !a.disturbed(rule, r):
		a.refusals = append(a.refusals, r)
		a.kept(rule, r)
	}
}

// parseOrder sends two forgeries: a handler that verifies first cannot tell them apart.
func (a *audit) parseOrder(ctx context.Context) {
	const rule = "The body is verified before it is parsed."
	if !a.signsRawBody() || !json.Valid(a.sample.Body()) || !a.verifies(rule) {
		return
	}
	garbled := func() lab.Result {
		event := a.newEvent()
		body := bytes.TrimSpace(event.Body())
		event = a.must(event.With(wire.SetBody(body[:len(body)-1])))
		return a.send(ctx, a.sign(event, 0, a.wrongKey), "a forgery that is not valid JSON")
	}
	first := garbled()
	if a.forged.Shape.Covers(first.Shape) {
		a.kept(rule, a.forged, first)
		return
	}
	control := a.send(ctx, a.sign(a.newEvent(), 0, a.wrongKey), "a forgery that is valid JSON")
	control.Experiment.Control = true
	second := garbled()
	switch refusal := a.forged.Shape.Merge(control.Shape); {
	case a.disturbed(rule, first, control, second):
	case refusal.Covers(first.Shape) && refusal.Covers(second.Shape):
		a.kept(rule, control, second)
	case !refusal.Covers(control.Shape) || refusal.Covers(first.Shape) || refusal.Covers(second.Shape):
		a.untested(rule, "Like requests got different answers.", "Audit again.", a.forged, first, control, second)
	default:
		a.broken(breach{
			code: finding.ParsesBeforeVerify, summary: "Your handler parses the body before it verifies it, so anyone can reach its parser.",
			evidence: "Two forgeries got different answers, and only one of them was valid JSON.", fix: "Verify the raw bytes first, and parse them afterwards.",
		}, control, second)
	}
}

// secondSecrets returns the other configured secret, as a handler holds two during a rotation.
func secondSecrets(signer inspect.Signer) []inspect.Secret {
	at := slices.IndexFunc(signer.Others, func(s inspect.Secret) bool {
		return s.Configured && s.Value != signer.Secret.Value && signer.Scheme.CanSign(s.Value) == nil
	})
	if at < 0 {
		return nil
	}
	return signer.Others[at : at+1]
}

func (a *audit) rotation(ctx context.Context) {
	const several, either = "Any of several signatures is accepted.", "Either of two secrets is accepted."
	judge := func(rule, summary, fix string, results ...lab.Result) {
		switch {
		case a.disturbed(rule, results...):
		case slices.ContainsFunc(results, func(r lab.Result) bool { return !r.OK() }):
			a.broken(breach{code: finding.RotationUnsupported, summary: summary, fix: fix}, results...)
		default:
			a.kept(rule, results...)
		}
	}
	if a.scheme.Rotates() && a.verifies(several) {
		judge(several, "Your handler checks only one of several signatures, so it will refuse deliveries while a secret is rotated.",
			"Compare every signature in the header, and accept if any matches.",
			a.timed(a.send(ctx, a.sign(a.newEvent(), 0, a.key, a.wrongKey), "two signatures, the right one first")),
			a.timed(a.send(ctx, a.sign(a.newEvent(), 0, a.wrongKey, a.key), "two signatures, the right one last")))
	}
	seconds := secondSecrets(a.Signer)
	switch {
	case len(seconds) == 0:
		a.untested(either, "whyhook was given one secret.", "Give the handler two, and whyhook both: --secret-env NEW --secret-env OLD.")
	case a.verifies(either):
		signer := inspect.Signer{Scheme: a.scheme, Secret: seconds[0]}
		judge(either, "Your handler refuses the second secret, so a rotation will lose deliveries.",
			"Keep a list of secrets, and accept a delivery that matches any.",
			a.send(ctx, a.must(signer.Sign(a.newEvent(), a.URL, a.stamp(0))), "an event signed with "+lab.Name(seconds[0])))
	}
}

func (a *audit) statuses(context.Context) {
	const rule = "What can never succeed is answered with 4xx."
	if len(a.refusals) == 0 {
		return
	}
	retried := slices.DeleteFunc(slices.Clone(a.refusals), func(r lab.Result) bool {
		return r.Disturbed() || r.Shape.Status < http.StatusInternalServerError
	})
	switch {
	case len(retried) > 0:
		a.broken(breach{
			code: finding.WrongStatus, warning: true, summary: "Your handler answers 5xx to a bad signature, which asks the sender to try again.",
			fix: "Catch the verifier's error, and answer 400 or 401.",
		}, retried...)
	case !a.disturbed(rule, a.refusals...):
		a.kept(rule, a.refusals...)
	}
}

const (
	sizeRule    = "An oversized body is refused first."
	unseenRules = "Signatures are compared in constant time, ids are kept for 7 days, and 2xx is sent only for what is stored."
)

func (a *audit) size(ctx context.Context) {
	const rule = sizeRule
	event := a.sign(a.newEvent(), 0, a.wrongKey)
	event = a.must(event.With(wire.SetBody(slices.Concat(event.Body(), bytes.Repeat([]byte(" "), a.oversized)))))
	r := a.send(ctx, event, fmt.Sprintf("a forgery of %d MiB", a.oversized>>20))
	if r.Shape.Status == http.StatusRequestEntityTooLarge {
		a.kept(rule, r)
		return
	}
	a.untested(rule, "It was not answered with 413, so the handler may have read all of it.", "Limit the body's size on this route.", r)
}

func (a *audit) unseen(context.Context) {
	a.untested(unseenRules, "These do not show from outside.", "Check them in the code.")
}
