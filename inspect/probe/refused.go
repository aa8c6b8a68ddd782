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

func (p *probe) nothingAccepted(ctx context.Context, read []finding.Finding, first trial) []finding.Finding {
	clue := answer.ReadClue(first.Response)
	if len(read) > 0 && read[0].Code != finding.HandlerRefused {
		return p.barred(read, first)
	}
	if p.halt != "" {
		return nil
	}
	found := []finding.Finding{p.unexplained(first)}
	if !p.RealEvent && p.treatsRealEventApart(first) {
		found[0].Evidence += " The real delivery got another answer, so the handler may turn unknown events away before it verifies."
		found[0].Fix = p.realEventAdvice()
		return append(p.recordedCauses(), found...)
	}
	if first.Shape.Status >= http.StatusInternalServerError && !speaksOfSignatures(first) {
		return append(p.crashes(ctx, first), found...)
	}
	found = append(found, p.tryGet(ctx, first)...)
	certainty := finding.Narrowed
	if clue.Mismatch && !clue.Loose {
		certainty = finding.Likely
	}
	if p.scheme.SignsURL() {
		certainty = finding.Narrowed
		found = append(found, fault(finding.URLMismatch, certainty, "Your handler may check the signature against a URL that whyhook cannot guess, such as an old tunnel's.",
			p.scheme.Name+" signs the URL, and no usual form of it was accepted.", "Log the URL that the handler gives its verifier, and compare it with the one at the provider."))
	}
	return append(found, p.unseenSecret(certainty))
}

func (p *probe) unseenSecret(certainty finding.Certainty) finding.Finding {
	return fault(finding.SecretOther, certainty, "Your handler may hold a secret that whyhook cannot see.",
		"That is the most common cause that no experiment can show.",
		"Compare the secret in the running handler with "+lab.Name(p.Signer.Secret)+". A shell's variable overrides .env, and a handler keeps an old value until it restarts.")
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
		fmt.Sprintf("%d requests tried the usual forms of: %s.", p.sender.Sent(), strings.Join(slices.Compact(kinds), ", ")),
		"Give whyhook the handler's other secrets with --env-file, or print the digest that the handler computes and run: whyhook why "+
			p.idOr("ID")+" --computed DIGEST", p.withControl(first)...)
}

// crashes looks at a handler that answers 5xx whatever the signature is.
func (p *probe) crashes(ctx context.Context, first trial) []finding.Finding {
	shown, reached := p.withControl(first), false
	evidence := "Every signed request gets the same 5xx. Either the verifier cannot run, or its error for a mismatch is not caught."
	if req, err := p.scheme.Strip(first.Request); err == nil {
		unsigned, ok := p.do(ctx, p.renewed(req), first.specimen.name+", unsigned", false)
		if reached = ok && !covered(p.home.refusals, unsigned.Shape); reached {
			shown, evidence = append(shown, unsigned), evidence+" An unsigned one gets another answer, so the verifier is reached."
		}
	}
	candidate := func(code finding.Code, summary, fix string) finding.Finding {
		return fault(code, finding.Narrowed, summary, "That would make it throw on every request.", fix)
	}
	whole := p.Signer.Secret.Value
	encoded, decoded := strings.TrimPrefix(whole, prefixOf(whole)), string(p.key.Bytes) != whole
	likeliest := p.unseenSecret(finding.Narrowed)
	switch {
	case decoded && len(encoded)%4 != 0:
		likeliest = candidate(finding.SecretPadding, "The secret has no = padding, which a strict base64 decoder such as Python's refuses.",
			`Add it before decoding: secret + "=" * (-len(secret) % 4).`)
		if reached && p.language() == "Python" {
			likeliest.Certainty = finding.Likely
		}
	case decoded && encoded != whole:
		likeliest = candidate(finding.SecretPrefix, "A strict base64 decoder refuses the secret if its prefix is still on it.", "Take the prefix off, and decode only what follows it.")
	case reached || p.language() == "JavaScript":
		likeliest = candidate(finding.BodyNotRaw, "The verifier may be given a parsed object in place of the body's bytes.", "Verify the raw body, then parse it.")
	}
	return []finding.Finding{
		fault(finding.VerifierError, finding.Narrowed, "Your handler throws while it verifies, or before.", evidence, "The handler's log names the error.", shown...),
		likeliest,
		candidate(finding.SecretEmpty, "The handler's secret may be unset.", "Check the variable's name, and load .env before reading it."),
	}
}

// renewed gives a request that is sent again a fresh id.
func (p *probe) renewed(req *wire.Request) *wire.Request {
	if fresh, err := p.scheme.WithNewID(req); err == nil {
		return fresh
	}
	return req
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
		evidence+" It refused the real delivery.", p.realEventAdvice(), p.withControl(first)...)
	if p.RealEvent {
		f.Summary, f.Fix = "Your handler refuses the real event however it is signed.", p.unexplained(first).Fix
	}
	return append(p.recordedCauses(), f)
}

func (p *probe) realEventAdvice() string {
	return "Probe with the real event, which may cause real work: whyhook probe " + p.idOr("ID") + " --real-event"
}

// treatsRealEventApart reports whether the delivery was answered unlike every harmless event.
func (p *probe) treatsRealEventApart(first trial) bool {
	recorded := p.Recorded.Response
	if recorded == nil || first.Response == nil || speaksOfSignatures(first) {
		return false
	}
	return recorded.Status != first.Shape.Status || answer.ReadClue(recorded).Mismatch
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
