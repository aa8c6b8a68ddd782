package probe

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/tunnel/wire"
)

// What can be said when nothing was accepted. None of it is proven.

func fault(code finding.Code, certainty finding.Certainty, summary, evidence, fix string, shown ...lab.Result) finding.Finding {
	return finding.Finding{
		Code: code, Side: finding.Handler, Certainty: certainty, Severity: finding.Error,
		Summary: summary, Evidence: evidence, Fix: fix, Experiments: lab.Experiments(shown...),
	}
}

// withControl is the first probe of a specimen, and the first control.
func (p *probe) withControl(first trial) []lab.Result {
	at := slices.IndexFunc(p.log, func(t trial) bool { return t.Experiment.Control && t.specimen == first.specimen })
	if at < 0 {
		return results(first)
	}
	return results(first, p.log[at])
}

// barred adds the experiments to what the answer itself says.
func (p *probe) barred(read []finding.Finding, first trial) []finding.Finding {
	read[0].Severity = finding.Error
	read[0].Evidence += " A valid signature and a wrong one get the same answer."
	read[0].Fix += p.confirmWith()
	read[0].Experiments = lab.Experiments(p.withControl(first)...)
	return read
}

// mayBeLogin reports a 401 or 403 that does not speak of signatures.
func mayBeLogin(t trial) bool {
	if status := t.Shape.Status; status != http.StatusUnauthorized && status != http.StatusForbidden {
		return false
	}
	said := strings.ToLower(answer.Message(t.Response))
	return answer.ReadClue(t.Response).Words == "" && !slices.ContainsFunc([]string{"signature", "hmac", "webhook", "timestamp", "verif"},
		func(word string) bool { return strings.Contains(said, word) })
}

// tryLogin adds a made-up credential. A verifier ignores it; a login check may answer differently.
func (p *probe) tryLogin(ctx context.Context, first trial) []finding.Finding {
	if !mayBeLogin(first) || p.Delivery.Request.Header.Has("Authorization") {
		return nil
	}
	s := &specimen{
		name:    "event with a made-up Authorization header",
		patches: []wire.Patch{wire.SetHeader("Authorization", "Bearer whyhook-probe").Because("probe")},
	}
	var shown []trial
	for range 2 {
		t, sent := p.send(ctx, s, nil, false)
		if !sent || t.Disturbed() || covered(p.home.refusals, t.Shape) {
			return nil
		}
		again, _ := p.send(ctx, p.home, nil, false)
		if shown = []trial{again, t}; !covered(p.home.refusals, again.Shape) {
			return nil
		}
	}
	return []finding.Finding{p.login(finding.Likely, "A made-up Authorization header changes the answer, and the signature does not.", results(shown...)...)}
}

func (p *probe) login(certainty finding.Certainty, evidence string, shown ...lab.Result) finding.Finding {
	f := answer.LoginRequired(evidence)
	f.Certainty, f.Experiments = certainty, lab.Experiments(shown...)
	f.Fix += p.confirmWith()
	return f
}

func (p *probe) nothingAccepted(ctx context.Context, read []finding.Finding, first trial) []finding.Finding {
	clue := answer.ReadClue(first.Response)
	if len(read) > 0 && read[0].Code != finding.HandlerRefused {
		return p.barred(read, first)
	}
	if p.halt != "" {
		return nil
	}
	found := []finding.Finding{p.unexplained(first)}
	switch {
	case first.Shape.Status >= http.StatusInternalServerError && !clue.Mismatch:
		return append(p.crashes(ctx, first), found...)
	case mayBeLogin(first):
		found = append(found, p.gate(ctx, first)...)
	}
	certainty := finding.Narrowed
	if clue.Mismatch && !clue.Loose {
		certainty = finding.Likely
	}
	if p.scheme.SignsURL() {
		certainty = finding.Narrowed
		found = append(found, fault(finding.URLMismatch, certainty, "Your handler may check the signature against a URL that whyhook cannot guess, such as an old tunnel's.",
			p.scheme.Name+" signs the URL, and no usual form of it was accepted.", "Log the URL that the handler gives its verifier, and compare it with the one at the provider."))
	}
	return append(found, fault(finding.SecretOther, certainty, "Your handler may hold a secret that whyhook cannot see.",
		"That is the most common cause that no experiment can show.",
		"Compare the secret in the running handler with "+p.Signer.Secret.Label()+". A shell's variable overrides .env, and a handler keeps an old value until it restarts."))
}

func (p *probe) unexplained(first trial) finding.Finding {
	var kinds []string
	for _, t := range p.log {
		for _, m := range t.theory {
			kinds = append(kinds, string(m.Code))
		}
	}
	slices.Sort(kinds)
	return fault(finding.Unexplained, finding.Unknown, "Your handler refuses every way of signing that whyhook tried.",
		fmt.Sprintf("%d requests ruled out the usual forms of: %s.", p.sender.Sent(), strings.Join(slices.Compact(kinds), ", ")),
		"Give whyhook the handler's other secrets with --env-file, or print the digest that the handler computes and run: whyhook why "+
			p.idOr("ID")+" --computed DIGEST", p.withControl(first)...)
}

// crashes looks at a handler that answers 5xx whatever the signature is.
func (p *probe) crashes(ctx context.Context, first trial) []finding.Finding {
	shown, evidence := p.withControl(first), "Every signed request gets the same 5xx, so it fails before any digests are compared."
	if req, err := p.scheme.Strip(first.Request); err == nil {
		if unsigned, ok := p.do(ctx, p.renewed(req), first.specimen.name+", unsigned", false); ok && !first.Shape.Covers(unsigned.Shape) {
			shown, evidence = append(shown, unsigned), evidence+" An unsigned one gets another answer, so the verifier is reached."
		}
	}
	const look = "The handler's log names the error."
	found := []finding.Finding{fault(finding.VerifierError, finding.Narrowed, "Your handler throws while it verifies, or before.", evidence, look, shown...)}
	secret := strings.TrimPrefix(p.Signer.Secret.Value, prefixOf(p.Signer.Secret.Value))
	candidate := func(code finding.Code, summary, fix string) {
		f := fault(code, finding.Narrowed, summary, "That would throw on every request.", fix)
		f.Severity = finding.Warning
		found = append(found, f)
	}
	decoded := string(p.key.Bytes) != p.Signer.Secret.Value
	switch {
	case decoded && len(secret)%4 != 0:
		candidate(finding.SecretPadding, "The secret has no = padding, which a strict base64 decoder such as Python's refuses.",
			`Add it before decoding: secret + "=" * (-len(secret) % 4).`)
		candidate(finding.SecretEmpty, unsetSummary, unsetFix)
	case decoded && secret != p.Signer.Secret.Value:
		candidate(finding.SecretPrefix, "A strict base64 decoder refuses the secret if its prefix is still on it.", "Take the prefix off, and decode only what follows it.")
		candidate(finding.SecretEmpty, unsetSummary, unsetFix)
	default:
		candidate(finding.SecretEmpty, unsetSummary, unsetFix)
		candidate(finding.BodyNotRaw, "The verifier may be given a parsed object in place of the body's bytes.", "Verify the raw body, then parse it.")
	}
	return found
}

const (
	unsetSummary = "The handler's secret may be unset."
	unsetFix     = "Check the variable's name, and load .env before reading it."
)

// renewed gives a request that is sent again a fresh id.
func (p *probe) renewed(req *wire.Request) *wire.Request {
	if fresh, err := p.scheme.WithNewID(req); err == nil {
		return fresh
	}
	return req
}

// gate sends a GET. A webhook route does not take one, so the same refusal comes from something before it.
func (p *probe) gate(ctx context.Context, first trial) []finding.Finding {
	get, err := wire.NewRequest(http.MethodGet, first.Request.Target, wire.Header{
		{Name: "Host", Value: first.Request.Header.Get("Host")}, {Name: probeHeader, Value: p.idOr("file")},
	}, nil)
	if err == nil {
		get, err = p.Delivery.Request.With(wire.SetRequest(get.Raw()).Because("probe: a GET"))
	}
	if err != nil {
		return nil
	}
	got, ok := p.do(ctx, get, "a GET with no signature", false)
	shown := append(p.withControl(first), got)
	switch {
	case ok && covered(p.home.refusals, got.Shape):
		return []finding.Finding{p.login(finding.Narrowed, "Even a GET gets the same refusal, which says nothing of a signature.", shown...)}
	case ok && first.Shape.Status == http.StatusForbidden:
		return []finding.Finding{fault(finding.CSRF, finding.Narrowed, "A CSRF check may refuse the delivery before your handler runs.",
			"Every POST gets a 403 that says nothing of a signature, and a GET does not.", "Exempt the webhook route from CSRF protection.", shown...)}
	}
	return nil
}

// acknowledgesAll is for a handler that answers 2xx to probes and controls alike.
func (p *probe) acknowledgesAll(first trial) []finding.Finding {
	if p.halt != "" {
		return nil
	}
	const evidence = "A valid signature and a wrong one get the same 2xx."
	if !p.recordedRefusal() {
		return []finding.Finding{fault(finding.AcceptsForged, finding.Likely,
			"Your handler answers 2xx to a forged event: either it does not verify, or it drops what fails without saying so.", evidence,
			"Answer 401 when the check fails, and probe again. whyhook audit --count-cmd shows whether a forgery causes work.", p.withControl(first)...)}
	}
	f := fault(finding.Unexplained, finding.Unknown, "Your handler acknowledges unknown event types without checking them, so harmless probes cannot reach its verifier.",
		evidence+" It refused the real delivery.", "Probe with the real event, which may cause real work: whyhook probe "+p.idOr("ID")+" --real-event", p.withControl(first)...)
	if p.RealEvent {
		f.Summary, f.Fix = "Your handler refuses the real event however it is signed.", p.unexplained(first).Fix
	}
	return append(p.recordedCauses(), f)
}

// recordedCauses is what the recorded answer names.
func (p *probe) recordedCauses() []finding.Finding {
	if p.Recorded.Request == nil {
		return nil
	}
	return slices.DeleteFunc(answer.Read(p.Recorded), func(f finding.Finding) bool {
		return f.Code == finding.HandlerRefused || f.Code == finding.HandlerUnreachable
	})
}

func (p *probe) unsteady() finding.Finding {
	return fault(finding.Unexplained, finding.Unknown, "Your handler answers like requests differently, so no experiment on it can be trusted.",
		"A request that seemed to be accepted was not when it was sent again, or its control was too.",
		"Probe again once it is steady: one process, not restarting, with no rate limit.", results(p.log[max(0, len(p.log)-4):]...)...)
}

// orHalted says why the probe ended early, if it did and has nothing else to say.
func (p *probe) orHalted(found []finding.Finding) []finding.Finding {
	if len(found) > 0 {
		return found
	}
	if p.halt == "" || len(p.log) == 0 {
		return []finding.Finding{p.unsteady()}
	}
	f := fault(finding.Unexplained, finding.Unknown, "The probe stopped before it found a cause, because "+p.halt+".",
		fmt.Sprintf("%d requests were sent.", p.sender.Sent()),
		"Probe again once the handler is running, with no breakpoint or rate limit.", results(p.log[max(0, len(p.log)-3):]...)...)
	if !slices.ContainsFunc(p.log, func(t trial) bool { return t.Response != nil }) {
		unreachable := p.read(p.log[0])[0]
		unreachable.Certainty, unreachable.Experiments = finding.Unknown, f.Experiments
		return []finding.Finding{unreachable}
	}
	return append(p.recordedCauses(), f)
}
