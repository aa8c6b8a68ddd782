package session

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"whyhook/inspect/answer"
	"whyhook/inspect/audit"
	"whyhook/inspect/finding"
	"whyhook/inspect/probe"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// Progress is told of each request that a probe or an audit sends. It may be nil.
type Progress func(sent int, label string)

// ProbeOptions say where and how far to probe.
type ProbeOptions struct {
	To        string
	Reason    string
	RealEvent bool // the real event may be sent too, validly signed
}

// Probing is a probe that has sent nothing yet. Show its Plan, and ask, before Run.
type Probing struct {
	Plan string

	session  *Session
	delivery *store.Delivery
	request  *wire.Request
	route    tunnel.Route
	reason   string
	config   probe.Config
}

// Probe prepares to find a handler's bug by experiment.
func (s *Session) Probe(ctx context.Context, id int64, options ProbeOptions) (*Probing, error) {
	d, request, err := s.open(ctx, Subject{ID: id})
	if err != nil {
		return nil, err
	}
	target, err := chooseTarget(d, options.To, options.Reason)
	if err != nil {
		return nil, err
	}
	verifier, input := s.current().verifierFor(d), inputOf(d, request)
	verifyAgain(verifier, input, true)
	signer, err := verifier.Signer(input)
	if err != nil {
		return nil, refuse(ErrConflict, "cannot probe delivery %d: %w", id, err)
	}
	p := &Probing{session: s, delivery: d, request: request, route: routeOf(d, target), reason: options.Reason}
	if d.Detail.Resign { // The handler verifies the URL that it sees.
		if input.Request, err = p.route.Apply(request); err != nil {
			return nil, err
		}
		input.URL, p.route = p.route.HandlerURL(input.Request), tunnel.Route{Target: tunnel.Target{TLS: target.TLS, Host: target.Host}}
	}
	p.config = probe.Config{Delivery: input, DeliveryID: id, Signer: signer, Target: target.String(), RealEvent: options.RealEvent}
	p.config.Recorded = answer.Exchange{Request: request, BodySize: d.BodySize, Target: target.String(), Verdict: d.Verdict, Provider: d.Provider, DeliveryID: id}
	if recorded := evidenceFrom(d, target); recorded != nil {
		p.config.Recorded = exchangeOf(d, request, recorded)
	}
	if p.Plan, err = probe.Plan(p.config); err != nil {
		return nil, refusal{ErrConflict, err}
	}
	return p, nil
}

// evidenceFrom returns the latest attempt that shows how this target answers the
// delivery. A stale or edited replay does not: any verifier refuses it.
func evidenceFrom(d *store.Delivery, target tunnel.Target) (found *store.Attempt) {
	for i := range d.Attempts {
		a := &d.Attempts[i]
		if a.Kind != store.Probe && a.Target == target.String() && len(a.Cautions) == 0 && (a.Kind != store.Replay || a.Number == d.Deciding) {
			found = a
		}
	}
	return found
}

// Run sends the experiments, records each as an attempt, and returns the delivery with what they found.
func (p *Probing) Run(ctx context.Context, progress Progress) (Delivery, error) {
	s, d := p.session, p.delivery
	var mu sync.Mutex
	var recordErr error
	p.config.Progress = progress.orNothing()
	p.config.Send = s.experimenter(p.route, func(o *outcome, sent *wire.Request, label string) {
		o.Patches = []wire.Patch{wire.SetRequest(sent.Raw()).Because("probe")}
		o.Label, o.By, o.Reason = label, operator(), p.reason
		err := s.record.Update(store.Committed, d.ID, d.Progress, store.Update{Attempt: &o.Attempt})
		mu.Lock()
		defer mu.Unlock()
		recordErr = cmp.Or(recordErr, err)
	})
	found, err := probe.Run(ctx, p.config)
	if err = errors.Join(err, recordErr); err != nil {
		return Delivery{}, err
	}
	j := s.current()
	found = maskFindings(j.masker.For(p.request), found)
	if d.Target == "" || d.Target == p.config.Target { // Another handler's bug is not this delivery's story.
		err := s.record.Update(store.Committed, d.ID, d.Progress, store.Update{Findings: map[store.FindingSet][]finding.Finding{store.Probed: found}})
		if err != nil {
			return Delivery{}, err
		}
	}
	if d, err = s.load(ctx, d.ID); err != nil {
		return Delivery{}, err
	}
	d.Findings[store.Probed] = found
	return s.describeAfter(j, d, nil), s.record.Announce(d.ID)
}

// experimenter returns the function that probes and audits send with. made may be nil.
func (s *Session) experimenter(route tunnel.Route, made func(o *outcome, sent *wire.Request, label string)) answer.Send {
	return func(ctx context.Context, request *wire.Request, label string) answer.Reply {
		sent, err := route.Apply(request)
		if err != nil {
			return answer.Reply{Err: err}
		}
		o := s.attempt(ctx, s.current(), store.Probe, route.Target, sent)
		if made != nil {
			made(o, sent, label)
		}
		return answer.Reply{Response: o.answer, Err: o.err, Latency: o.Latency, Attempt: o.Number}
	}
}

func (p Progress) orNothing() Progress {
	if p == nil {
		return func(int, string) {}
	}
	return p
}

// AuditOptions describe the handler to audit.
type AuditOptions struct {
	Target string
	Reason string
	URL    string // the public URL to sign; "" for the target's
	Body   []byte // an event that the handler acts on; nil for the provider's usual one
	// Count returns how many times the handler has acted so far. It may be nil.
	Count func(context.Context) (int, error)
}

// Auditing is an audit that has sent nothing yet. Show its Plan, and ask, before Run.
type Auditing struct {
	Plan   string
	config audit.Config
}

// Audit prepares to check a handler against the receiver contract, as the
// session's provider or else as Cogneris. It needs no record.
func (s *Session) Audit(options AuditOptions) (*Auditing, error) {
	if options.Target == "" {
		return nil, refuse(ErrInvalid, "an audit needs your handler's address")
	}
	target, err := chooseTarget(nil, options.Target, options.Reason)
	if err != nil {
		return nil, err
	}
	url := cmp.Or(options.URL, urlOf(target))
	if _, err := originOf(url); err != nil {
		return nil, err
	}
	signer, err := s.current().verifier.SignerFor(cmp.Or(s.options.Provider, contractProvider))
	if err != nil && s.options.Provider == "" {
		return nil, refuse(ErrInvalid, "%w; for another provider, give --provider", err)
	} else if err != nil {
		return nil, invalid(err)
	}
	a := &Auditing{config: audit.Config{
		Signer: signer, URL: url, Body: options.Body, Count: options.Count, Send: s.experimenter(tunnel.Route{Target: target}, nil),
	}}
	a.Plan, err = audit.Plan(a.config)
	return a, invalid(err)
}

// Run sends the audit's requests, and returns a finding for each rule.
func (a *Auditing) Run(ctx context.Context, progress Progress) ([]finding.Finding, error) {
	a.config.Progress = progress.orNothing()
	return audit.Run(ctx, a.config)
}
