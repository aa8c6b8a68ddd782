// Package probe finds the bug in a handler by experiment. It signs harmless
// events as a handler with a known mistake would expect them, and sees which
// are answered unlike a control that is signed with a wrong key.
package probe

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

const (
	maxRequests    = 250
	searchRequests = 215 // the rest are kept for the body and the proof
	requestTimeout = 10 * time.Second
)

// Config is the delivery whose handler is probed, and how to reach that handler.
type Config struct {
	Delivery   inspect.Input
	DeliveryID int64
	Signer     inspect.Signer
	Recorded   answer.Exchange // the delivery's last attempt, and its verdict
	Target     string          // a URL
	RealEvent  bool            // the delivery's own body may be sent, validly signed
	Send       answer.Send
	Progress   func(sent int, label string)
}

// Plan says what Run will send, or why it cannot.
func Plan(cfg Config) (string, error) {
	p, err := newProbe(cfg)
	if err != nil {
		return "", err
	}
	lines := []string{
		fmt.Sprintf("whyhook will send about 10 requests, and at most %d, to %s.", maxRequests, cfg.Target),
		fmt.Sprintf("They are %s events of the type %s, with none of this delivery's data.", p.scheme.Name, scheme.HarmlessEvent),
		"They are signed with " + lab.Name(cfg.Signer.Secret) + ", or with mistaken forms of it.",
	}
	if len(p.others) > 0 {
		labels := make([]string, len(p.others))
		for i, other := range p.others {
			labels[i] = other.Label()
		}
		lines = append(lines, "Some may be signed with "+strings.Join(labels, ", ")+". No secret is sent, only signatures.")
	}
	if p.byToken() {
		lines[2] = "They carry the token that this delivery carried, or mistaken forms of it. No other secret is sent."
	}
	if p.scheme.Harm != "" {
		lines = append(lines, "They may cause real work: "+p.scheme.Harm+".")
	}
	if cfg.RealEvent {
		lines = append(lines, "The real event may be sent too, validly signed and more than once, and may cause real work.")
	}
	return strings.Join(lines, "\n"), nil
}

// Run probes the handler and returns what it found, with the experiments that show it.
func Run(ctx context.Context, cfg Config) ([]finding.Finding, error) {
	p, err := newProbe(cfg)
	if err != nil {
		return nil, err
	}
	findings := p.investigate(ctx)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for i := range findings {
		if findings[i].Certainty == finding.Proven && p.doubt != "" {
			findings[i].Certainty = finding.Narrowed
			findings[i].Evidence += " This is not proof, because " + p.doubt + "."
		}
	}
	finding.Sort(findings)
	return answer.Tailor(findings, p.telltale), nil
}

type probe struct {
	Config
	bench
	scheme *scheme.Scheme
	key    scheme.Key
	local  string           // the target's origin
	others []inspect.Secret // the likeliest first
	timed  bool             // the scheme sends a timestamp
	kit    kit
	ahead  time.Duration // the least that worked, if the handler takes any timestamp far enough ahead
}

func newProbe(cfg Config) (*probe, error) {
	p := &probe{Config: cfg, scheme: cfg.Signer.Scheme}
	p.sender = lab.Sender{Send: cfg.Send, Progress: cfg.Progress, Timeout: requestTimeout}
	p.signatures = map[string]bool{}
	err := p.scheme.CanSign(cfg.Signer.Secret.Value)
	if err != nil {
		return nil, fmt.Errorf("a %s handler cannot be probed: %w", p.scheme.Name, err)
	}
	if p.scheme.UnsignedHandshake(cfg.Delivery.Request) {
		return nil, errors.New("this handshake carries no signature, so there is nothing to probe; choose a signed delivery")
	}
	p.timed = p.scheme.SignsTime() || p.scheme.Clock.Window > 0 || !p.claim().Time.IsZero()
	if target, err := url.Parse(cfg.Target); err == nil && target.Host != "" {
		p.local = target.Scheme + "://" + target.Host
	}
	if p.kit, err = p.newKit(nil); err != nil {
		return nil, fmt.Errorf("make a harmless %s event from this delivery: %w", p.scheme.Name, err)
	}
	if p.key = p.kit.envelope.signing.Key; !p.byToken() {
		p.others = likelySecrets(cfg.Signer)
	} else if claim := p.claim(); !claim.Verify(p.key).OK() {
		return nil, fmt.Errorf("%s sends its secret in clear, and this delivery did not carry %s, so a probe would disclose it; "+
			"use whyhook replay --resign if you mean to send it", p.scheme.Name, lab.Name(cfg.Signer.Secret))
	}
	return p, nil
}

func (p *probe) claim() scheme.Claim {
	return p.scheme.Read(scheme.Message{Request: p.Delivery.Request, URL: p.Delivery.URL})
}

// byToken reports a scheme whose "signature" is the secret itself.
func (p *probe) byToken() bool { return p.kit.envelope.signing.Algorithm.Kind == scheme.Token }

// investigate first finds any way to sign that the handler accepts, then what
// it does to the body, and then proves each mistake on its own.
func (p *probe) investigate(ctx context.Context) []finding.Finding {
	if found := p.findFoothold(ctx); len(p.hits) == 0 {
		return p.orHalted(found)
	}
	doubts := p.findRewrite(ctx)
	p.blameClock(ctx)
	findings := p.prove(ctx)
	if len(p.hits) == 0 {
		return p.orHalted([]finding.Finding{p.unsteady()})
	}
	findings = append(findings, doubts...)
	// A mistake that leaves this delivery as it is cannot be what refused it.
	latent := !slices.ContainsFunc(p.theory, func(m *mistake.Mistake) bool { return m.Step != mistake.Body || p.changesDelivery(m) })
	if latent && doubts == nil || p.recordedBarrier(finding.BodyTooLarge) {
		findings = append(findings, p.tryTraits(ctx)...)
	}
	if len(findings) > 0 {
		return findings
	}
	steady := p.halt == ""
	if p.doubt == "" { // Otherwise no number of repeats would make it a proof.
		p.proof, steady = p.repeat(ctx, p.proof.probe.specimen, true)
	}
	if !steady {
		return p.orHalted(nil)
	}
	return p.verifies(ctx)
}
