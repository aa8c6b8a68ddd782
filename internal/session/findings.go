package session

import (
	"fmt"
	"slices"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// findingsOf joins what is stored with what can be read from the record at no
// cost. Those are not stored, so they follow a later verdict. head and attempt may be nil.
func (s *Session) findingsOf(d *store.Delivery, head *wire.Request, attempt *store.Attempt) []finding.Finding {
	all := append([]finding.Finding{}, wireFindings(d)...)
	all = append(all, d.Findings[store.Notes]...)
	if head != nil && attempt != nil {
		exchange := exchangeOf(d, head, attempt)
		all = append(all, s.handlerFindings(d, attempt, exchange)...)
		if exchange.Response != nil && len(all) > 0 {
			all = answer.Tailor(all, exchange.Response)
		}
	} else {
		all = append(all, d.Findings[store.Probed]...)
	}
	if d.Repeats != 0 && !hasCode(all, finding.Duplicate, finding.IDConflict) {
		all = append(all, repeatFinding(d.Repeats, d.Conflict))
	}
	finding.Sort(all)
	return all
}

func hasCode(findings []finding.Finding, codes ...finding.Code) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return slices.Contains(codes, f.Code) })
}

func wireFindings(d *store.Delivery) []finding.Finding {
	stored := d.Findings[store.Later]
	if stored == nil {
		stored = d.Findings[store.OnArrival]
	}
	if len(stored) > 0 || d.Verdict != finding.Fail {
		return stored
	}
	return []finding.Finding{{
		Code: finding.Unexplained, Side: finding.Wire, Certainty: finding.Unknown, Severity: finding.Error,
		Summary:  "The signature fails, and the cause has not been searched for yet.",
		Evidence: "The search is put off while many signatures fail at once, so that it never slows a delivery.",
		Fix:      fmt.Sprintf("Search now, with the same secret at hand: whyhook why %d", d.ID),
	}}
}

// handlerFindings prefers a probe's experiments to what an answer only suggests.
func (s *Session) handlerFindings(d *store.Delivery, attempt *store.Attempt, exchange answer.Exchange) []finding.Finding {
	read := answer.Read(exchange)
	cautions := slices.Clone(attempt.Cautions)
	if stateAfter(attempt) == store.Delivered {
		cautions = nil
	} else if exchange.Response != nil {
		cautions = append(cautions, s.patchFindings(d, attempt)...)
	}
	if probed := d.Findings[store.Probed]; len(probed) > 0 && exchange.Response != nil {
		return append(cautions, probed...)
	}
	// The signature that the handler saw was not valid, so its refusal is no riddle.
	if len(cautions) > 0 {
		read = slices.DeleteFunc(read, func(f finding.Finding) bool { return f.Code == finding.HandlerRefused || hasCode(cautions, f.Code) })
	}
	return append(cautions, read...)
}

func exchangeOf(d *store.Delivery, request *wire.Request, a *store.Attempt) answer.Exchange {
	exchange := answer.Exchange{
		Request: request, BodySize: d.BodySize, Response: answerOf(request, a), ErrorCode: a.ErrorCode, Target: a.Target,
		Verdict: d.Verdict, Provider: d.Provider, DeliveryID: d.ID, Handshake: d.Detail.Handshake,
	}
	if resigned(a) {
		exchange.Verdict = finding.Pass
	}
	if exchange.Response != nil && exchange.Response.OK() && !answer.Page(exchange.Response) {
		return exchange // Nothing in it depends on what was sent.
	}
	if sent, err := request.HeadWith(a.Patches...); err == nil {
		exchange.Request = sent
	}
	return exchange
}

func answerOf(request *wire.Request, a *store.Attempt) *wire.Response {
	if a.Status == 0 {
		return nil
	}
	if parsed, err := wire.ParseResponse(a.Answer, request.Method); err == nil {
		return parsed
	}
	return wire.NewResponse(a.Status, nil, nil)
}

// patchFindings owns up where whyhook changed the part of a URL that a scheme signs.
func (s *Session) patchFindings(d *store.Delivery, a *store.Attempt) []finding.Finding {
	at := slices.IndexFunc(a.Patches, func(p wire.Patch) bool { return p.Op == wire.OpTarget || p.Op == wire.OpSetHeader && p.Name == "Host" })
	if at < 0 || d.Verdict != finding.Pass || resigned(a) && d.Detail.Resign {
		return nil
	}
	signing, err := s.schemes.Find(d.Provider)
	if err != nil || !signing.SignsURL() {
		return nil
	}
	return []finding.Finding{{
		Code: finding.URLMismatch, Side: finding.Handler, Certainty: finding.Likely, Severity: finding.Error,
		Summary: signing.Name + " signs the URL, and whyhook changed the URL on the way to your handler.",
		Evidence: "The signature was valid for the public URL. whyhook's own patch: " + a.Patches[at].String() +
			". A handler that rebuilds the URL from its request gets another one.",
		Fix: "Verify against the public URL, or honour X-Forwarded-Proto, -Host and -Prefix. " +
			"Or run listen with --resign, which signs for the URL that the handler sees.",
	}}
}

func repeatFinding(first int64, conflict bool) finding.Finding {
	if conflict {
		return finding.Finding{
			Code: finding.IDConflict, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Warning,
			Summary:  fmt.Sprintf("Delivery %d had the same event id and a different body.", first),
			Evidence: "The ids are equal and the bodies' hashes are not.",
			Fix:      fmt.Sprintf("A receiver should set this one aside for a person. Compare it with: whyhook show %d --body", first),
		}
	}
	return finding.Finding{
		Code: finding.Duplicate, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Note,
		Summary:  fmt.Sprintf("This event came before, as delivery %d.", first),
		Evidence: "The ids are equal, and so are the bodies' hashes.",
		Fix:      "A receiver should answer 2xx and not do the work again.",
	}
}

// maskFindings masks the list in place, and leaves what its findings point to unchanged.
func maskFindings(masker *secrets.Masker, findings []finding.Finding) []finding.Finding {
	for i := range findings {
		f := &findings[i]
		f.Summary, f.Evidence, f.Fix = masker.Text(f.Summary), masker.Text(f.Evidence), masker.Text(f.Fix)
		if f.Diff != nil {
			diff := *f.Diff
			diff.Left, diff.Right = masker.Bytes(diff.Left), masker.Bytes(diff.Right)
			f.Diff = &diff
		}
		f.Experiments = slices.Clone(f.Experiments)
		for n := range f.Experiments {
			f.Experiments[n].Answer = masker.Text(f.Experiments[n].Answer)
		}
	}
	return findings
}
