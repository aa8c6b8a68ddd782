package session

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// armGuard makes the verifiers strict, and refuses a guard that could let nothing through.
func (l *Listener) armGuard(ctx context.Context) error {
	l.judgeMu.Lock()
	l.guarded = true
	l.judgeMu.Unlock()
	if err := l.reloadJudge(ctx, true); err != nil {
		return err
	}
	j, provider := l.current(), l.Session.options.Provider
	switch {
	case provider == "" && len(j.endpoints) == 0:
		return refuse(ErrInvalid, "--guard needs --provider, so that a sender cannot choose how it is checked")
	case provider != "" && l.target != nil && !j.verifier.HasSecret(provider):
		return refuse(ErrInvalid, "--guard needs a secret for %s; give one with --secret-env NAME", provider)
	}
	for _, e := range j.endpoints {
		if e.problem != nil {
			return refuse(ErrInvalid, "--guard needs the secret of endpoint %s: %w", e.Name, e.problem)
		}
	}
	return nil
}

// screen returns the guard's refusal of a forged, unsigned, stale or future delivery, or nil.
func (l *Listener) screen(in *incoming) *wire.Response {
	if !l.options.Guard {
		return nil
	}
	d, result := in.Delivery, in.result
	provider := l.Session.options.Provider
	if e := in.judge.endpoint(d.EndpointID); e != nil {
		provider = e.Provider
	}
	signing, err := l.schemes.Find(provider)
	if err != nil {
		in.note(finding.Finding{
			Code: finding.NoEndpoint, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Warning,
			Summary:  "The guard blocked this delivery: no endpoint covers it, and listen has no --provider to check it by.",
			Evidence: "The guard never takes the provider from the request itself.",
			Fix:      "Add an endpoint for it, or give listen --provider.",
		})
		return wire.NewTextResponse(http.StatusUnauthorized, "whyhook cannot verify this delivery")
	}
	if result.Verdict != finding.Pass {
		if signing.UnsignedHandshake(in.Request) {
			return nil
		}
		return wire.NewTextResponse(http.StatusUnauthorized, "the signature is missing, wrong or out of date")
	}
	past, age := cmp.Or(l.Session.options.Tolerance, contractPast), d.ReceivedAt.Sub(result.SignedAt)
	if result.SignedAt.IsZero() || age.Truncate(time.Second) <= past && age >= -contractFuture {
		return nil
	}
	direction := "old"
	if age < 0 {
		direction = "ahead"
	}
	d.Stale = true
	in.note(finding.Finding{
		Code: finding.ClockSkew, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Error,
		Summary:  fmt.Sprintf("The guard blocked this delivery: its timestamp is %s %s.", age.Abs().Round(time.Second), direction),
		Evidence: fmt.Sprintf("The guard takes a timestamp up to %s old and %s ahead.", past, contractFuture),
		Fix:      "Check the sender's clock and this machine's. To send it anyway, replay it with --resign.",
	})
	return wire.NewTextResponse(http.StatusUnauthorized, "the timestamp is out of range")
}
