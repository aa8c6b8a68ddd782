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
	"whyhook/inspect/scheme"
)

// What can be said when the handler verifies correctly.

func (p *probe) verifies(ctx context.Context) []finding.Finding {
	if probe := p.proof.probe; p.proof.control.OK() && (probe.Shape.Status == http.StatusUnauthorized || answer.ReadClue(probe.Response).Mismatch && !probe.OK()) {
		return []finding.Finding{fault(finding.AcceptsForged, finding.Proven, "Your handler refuses a valid signature and accepts a forged one: its check is the wrong way round.",
			"The same body was sent both ways.", "Refuse the delivery when the signatures differ. Some comparisons return 0 or nil for a match."+p.confirmWith(),
			results(probe, p.proof.control)...)}
	}
	note := p.verifiesNote()
	if event := p.realEvent(); event != nil && p.prepare(event) == nil {
		return append(p.sendReal(ctx, event), note)
	}
	if p.proof.probe.Response == nil {
		f := p.failsAfterVerify(finding.Narrowed, "It answers a forgery, and does not answer a validly signed event.")
		f.Summary, f.Experiments = "Your handler accepts the signature, and then crashes or hangs.", note.Experiments
		return []finding.Finding{f}
	}
	if p.Recorded.ErrorCode == "no_answer" || p.Recorded.ErrorCode == "timeout" {
		return []finding.Finding{p.failsAfterVerify(finding.Narrowed, "It accepts validly signed events like this one, and did not answer this one. It may also have been restarting."), note}
	}
	if !p.recordedRefusal() || p.Recorded.Verdict == finding.Fail {
		return []finding.Finding{note}
	}
	// What the record blames no longer happens, so the handler has changed since.
	clue, read := answer.ReadClue(p.Recorded.Response), answer.Read(p.Recorded)
	named := len(read) > 0 && !slices.Contains([]finding.Code{finding.HandlerRefused, finding.FailsAfterVerify}, read[0].Code)
	if named && !p.mayComeAfterVerifying(read[0].Code, clue) || clue.Mismatch && !clue.Loose {
		note.Evidence += " What refused this delivery does not happen now, so the handler has probably changed since."
		note.Fix = strings.TrimSpace(p.confirmWith())
		return []finding.Finding{note}
	}
	f := p.failsAfterVerify(finding.Likely, fmt.Sprintf("It accepts validly signed events like this one, and answered %d to this one.", p.Recorded.Response.Status))
	if p.Recorded.Response.Status == p.proof.control.Shape.Status {
		f.Evidence += " That is also its answer to a forgery, as when one try block covers both the verifier and the work."
	}
	f.Evidence += " If the handler has changed since, that may no longer hold; --real-event would show."
	f.Experiments = note.Experiments
	if named {
		f.Certainty = finding.Narrowed
	}
	return []finding.Finding{f, note}
}

// mayComeAfterVerifying reports a bare status that a handler also gives of its own accord.
func (p *probe) mayComeAfterVerifying(code finding.Code, clue answer.Clue) bool {
	return code == finding.RouteNotFound && clue.Words == "" && p.Recorded.Response.Status == http.StatusNotFound &&
		!answer.Page(p.Recorded.Response) && p.Recorded.Target == p.Target
}

func (p *probe) verifiesNote() finding.Finding {
	f := finding.Finding{
		Code: finding.HandlerVerifies, Side: finding.Handler, Certainty: finding.Proven, Severity: finding.Note,
		Summary:     "Your handler verifies " + p.scheme.Name + "'s signature correctly, with " + lab.Name(p.Signer.Secret) + ".",
		Evidence:    "It tells a validly signed event from a forged one.",
		Fix:         "To check how it treats stale and repeated deliveries: whyhook audit TARGET",
		Experiments: lab.Experiments(results(p.proof.probe, p.proof.control)...),
	}
	switch {
	case p.proof.probe.specimen == p.kit.canary:
		f.Evidence = "It tells a validly signed event from a forged one, even with spacing, escapes and text that any rewriting would change."
	case p.kit.canary != nil && !p.home.real && !strings.HasPrefix(p.proof.probe.specimen.name, p.kit.canary.name):
		f.Certainty = finding.Narrowed
		f.Evidence += " It refused the canary, an event with odd spacing, escapes and numbers, for a reason that was not found."
	}
	if p.Recorded.Verdict == finding.Fail {
		f.Evidence += " This delivery's own signature failed whyhook's check: whyhook why says why."
	}
	return f
}

// sendReal sends the real event once, and its control only if that fails.
func (p *probe) sendReal(ctx context.Context, event *specimen) []finding.Finding {
	sent, ok := p.sendOnce(ctx, event, nil, false)
	if !ok || sent.OK() {
		return nil
	}
	f := p.failsAfterVerify(finding.Likely, "It accepts validly signed events like this one, and refuses the real event, validly signed.")
	refusal, control, ok := p.control(ctx, event, nil, sent)
	if ok && !refusal.Covers(sent.Shape) && !sent.Disturbed() && !control.Disturbed() {
		f.Certainty, f.Evidence = finding.Proven, "The real event, validly signed, fails in another way than with a wrong secret."
	}
	f.Experiments = lab.Experiments(results(p.proof.probe, sent, control)...)
	return []finding.Finding{f}
}

func (p *probe) failsAfterVerify(certainty finding.Certainty, evidence string) finding.Finding {
	return finding.Finding{
		Code: finding.FailsAfterVerify, Side: finding.Handler, Certainty: certainty, Severity: finding.Error,
		Summary: "Your handler accepts the signature, and then fails on this event's content.", Evidence: evidence,
		Fix: "Look in the code that runs after verifying, and in its log. Keep that code out of the verifier's try block." + p.confirmWith(),
	}
}

func (p *probe) recordedRefusal() bool {
	return p.Recorded.Request != nil && p.Recorded.Response != nil && !p.Recorded.Response.OK()
}

func (p *probe) recordedBarrier(code finding.Code) bool {
	return p.recordedRefusal() && slices.ContainsFunc(answer.Read(p.Recorded), func(f finding.Finding) bool { return f.Code == code })
}

func (p *probe) recordedMessage() scheme.Message {
	return scheme.Message{Request: p.Recorded.Request, URL: p.Delivery.URL}
}
