package probe

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
)

// The requests after which a search ends or pauses.
const (
	shortSearch = 10 // where the answer already names a cause
	beforeGates = 7  // for a refusal that may not be the verifier's
)

// findFoothold looks for any request that the handler accepts. If there is
// none, it returns what can be said without one.
func (p *probe) findFoothold(ctx context.Context) []finding.Finding {
	if p.tryPlainBodies(ctx) || len(p.home.refusals) == 0 {
		return nil
	}
	first := p.firstAnswer(p.home)
	read, clue := p.read(first), answer.ReadClue(first.Response)
	if len(read) > 0 && answer.Barrier(read[0].Code) {
		if mayHideBehind404(first) && p.search(ctx, shortSearch, clue) {
			return nil
		}
		return p.barred(read, first)
	}
	if first.OK() {
		return p.searchBlind(ctx, first)
	}
	if throws(clue) {
		if p.search(ctx, shortSearch, clue) {
			return nil
		}
		return p.nothingAccepted(ctx, read, first)
	}
	if event := p.realEvent(); event != nil && p.treatsRealEventApart(first) {
		if p.home = event; p.accepts(ctx, event, nil) {
			return nil
		}
		first = p.firstAnswer(event)
		clue = answer.ReadClue(first.Response)
	}
	pause := beforeGates
	if speaksOfSignatures(first) {
		pause *= 4
	}
	if p.search(ctx, pause, clue) {
		return nil
	}
	if found := p.tryGates(ctx, first); found != nil {
		return found
	}
	if p.search(ctx, searchRequests, clue) {
		return nil
	}
	return p.nothingAccepted(ctx, read, first)
}

// tryPlainBodies signs correctly the bodies that serializers change least, and
// leaves p.home as the one that gets furthest.
func (p *probe) tryPlainBodies(ctx context.Context) bool {
	p.home = cmp.Or(p.kit.bare, p.kit.envelope)
	if p.accepts(ctx, p.home, nil) {
		return true
	}
	first := p.firstAnswer(p.home)
	if status := first.Shape.Status; status == http.StatusUnauthorized || status == http.StatusForbidden || answer.ReadClue(first.Response).Words != "" {
		return false // The body is not what it objects to.
	}
	if p.moveTo(ctx, p.kit.envelope) {
		return true
	}
	const rounds = 3 // A validator may name a nested field only once its parent is there.
	var names []string
	for range rounds {
		known := len(names)
		names = union(union(names, missingFields(first)), missingFields(p.firstAnswer(p.home)))
		if len(names) == known || missingFields(p.firstAnswer(p.home)) == nil {
			break
		}
		if p.moveTo(ctx, p.fitted(names)) {
			return true
		}
	}
	return false
}

// moveTo makes a body the home of the search if it is accepted, or refused in a
// new way: then the handler looks at the body before it verifies.
func (p *probe) moveTo(ctx context.Context, s *specimen) (accepted bool) {
	if accepted = p.accepts(ctx, s, nil); accepted || s != nil && len(s.refusals) > 0 && !covered(p.home.refusals, p.firstAnswer(s).Shape) {
		p.settle(s)
	}
	return accepted
}

// settle makes s the home, and builds later specimens on its envelope.
func (p *probe) settle(s *specimen) {
	if p.home = s; s.envelope != nil {
		if fitted, err := p.newKit(s.envelope); err == nil {
			p.kit, p.kit.envelope = fitted, s
		}
	}
}

// mayHideBehind404 reports a 404 that is not a framework's own.
func mayHideBehind404(t trial) bool {
	return t.Shape.Status == http.StatusNotFound && !answer.Page(t.Response) &&
		!slices.ContainsFunc([]string{"page not found", "cannot post", "route"}, func(words string) bool {
			return strings.Contains(strings.ToLower(answer.Message(t.Response)), words)
		})
}

// throws reports an error that a verifier raises whatever the signature is.
func throws(clue answer.Clue) bool {
	return !clue.Mismatch && len(clue.Codes) > 0 && slices.Contains([]finding.Code{
		finding.BodyNotRaw, finding.SecretEmpty, finding.SecretEncoding, finding.SecretPadding, finding.VerifierError,
	}, clue.Codes[0])
}

func (p *probe) firstAnswer(s *specimen) trial {
	if at := slices.IndexFunc(p.log, func(t trial) bool { return t.specimen == s && !t.Disturbed() }); at >= 0 {
		return p.log[at]
	}
	return trial{}
}

// read is what the answer to a validly signed probe shows by itself.
func (p *probe) read(t trial) []finding.Finding {
	if t.Request == nil {
		return nil
	}
	return answer.Read(answer.Exchange{
		Request: t.Request, Response: t.Response, ErrorCode: t.FailureCode(), Target: p.Target,
		Verdict: finding.Pass, Provider: p.scheme.Slug, DeliveryID: p.DeliveryID,
	})
}

// searchBlind probes a handler that answers 2xx to everything so far. It may say
// in words what it dropped, and a body that cannot be parsed may make it fail once it has verified.
func (p *probe) searchBlind(ctx context.Context, first trial) []finding.Finding {
	plain := p.home
	if event := p.realEvent(); event != nil && p.recordedRefusal() {
		p.home = event
	} else if p.kit.garbled != nil {
		p.home = p.kit.garbled
	}
	if p.accepts(ctx, p.home, nil) {
		return nil
	}
	if !p.home.real && !p.firstAnswer(p.home).OK() { // A parser comes before any verifier.
		p.home = plain
	}
	if p.search(ctx, searchRequests/2, answer.Clue{}) {
		return nil
	}
	return p.acknowledgesAll(first)
}

// realEvent returns nil unless the user allows it.
func (p *probe) realEvent() *specimen {
	if !p.RealEvent {
		return nil
	}
	return &specimen{name: "the real event", real: true}
}

// lead is one experiment that the search may make.
type lead struct {
	specimen *specimen
	theory   theory
	chance   float64
}

// search tries single mistakes and pairs, likeliest first, until one is accepted.
func (p *probe) search(ctx context.Context, budget int, clue answer.Clue) bool {
	leads := ordered(append(leadsFor(p.home, nil, p.suspects(p.home, clue), 1), p.spareLeads(clue)...))
	for len(leads) > 0 && p.sender.Sent() < budget && p.halt == "" && ctx.Err() == nil {
		next, known := leads[0], len(leads[0].specimen.refusals)
		if leads = leads[1:]; p.accepts(ctx, next.specimen, next.theory) {
			p.settle(next.specimen)
			p.theory = next.theory
			return true
		}
		switch {
		case len(next.specimen.refusals) == known:
		case next.specimen == p.kit.envelope && p.home == p.kit.bare && !covered(p.home.refusals, p.firstAnswer(next.specimen).Shape):
			p.home = next.specimen // {} did not reach the verifier after all.
			return p.search(ctx, budget, answer.ReadClue(p.firstAnswer(p.home).Response))
		case known > 0 && p.gotFurther(clue): // One check was passed, and the next was not.
			further := answer.ReadClue(p.log[len(p.log)-1].Response)
			leads = ordered(append(leads, leadsFor(next.specimen, next.theory, p.suspects(next.specimen, further), 20)...))
		}
	}
	return false
}

func ordered(leads []lead) []lead {
	slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(b.chance, a.chance) })
	return leads
}

// spareLeads are for a handler that fails on {} once it has verified, and
// answers as it does to a forgery; or that verifies a typed object written out again.
func (p *probe) spareLeads(clue answer.Clue) (leads []lead) {
	if p.home != p.kit.bare && p.home != p.kit.envelope || throws(clue) {
		return nil
	}
	if p.home == p.kit.bare {
		leads = append(leadsFor(p.kit.envelope, nil, p.suspects(p.kit.envelope, clue), .06), lead{p.kit.envelope, nil, .055})
	}
	seen := map[int]bool{}
	for _, names := range usualStructs {
		if s := p.fitted(names); s != nil && (len(names) == 3 || !seen[len(s.signing.Body)]) {
			seen[len(s.signing.Body)] = true
			leads = append(leads, lead{s, nil, .005})
		}
	}
	return leads
}

// gotFurther compares the latest refusal with the first: a crash or a complaint
// about the header comes before the digests are compared.
func (p *probe) gotFurther(first answer.Clue) bool {
	latest := p.log[len(p.log)-1]
	if latest.Shape.Status/100 != 4 || first.Mismatch {
		return false
	}
	clue := answer.ReadClue(latest.Response)
	return clue.Mismatch || p.firstAnswer(p.home).Shape.Status >= http.StatusInternalServerError ||
		len(first.Codes) > 0 && !slices.Equal(clue.Codes, first.Codes)
}

// leadsFor adds to a theory each suspect, and each pair of the likeliest.
func leadsFor(s *specimen, base theory, suspects []suspect, scale float64) (leads []lead) {
	const paired = 24
	for i, one := range suspects {
		if !combines(base, one.Mistake) {
			continue
		}
		single := base.with(one.Mistake)
		leads = append(leads, lead{s, single, scale * one.chance})
		for _, other := range suspects[min(i+1, paired, len(suspects)):min(paired, len(suspects))] {
			if combines(single, other.Mistake) {
				// A pair is rarer than either of its parts, however strong the clue.
				leads = append(leads, lead{s, single.with(other.Mistake), scale * min(one.chance, .9) * min(other.chance, .3) * .6})
			}
		}
	}
	return leads
}

// combines allows one mistake at each step, but for the parts of a URL and of a digest's format.
func combines(t theory, m *mistake.Mistake) bool {
	return !slices.Contains(t, m) && (t.at(m.Step) == nil || m.Step == mistake.URL || m.Step == mistake.Format)
}

// blameClock tells apart the mistakes that make a handler accept only a later
// timestamp. One that bounds the past alone accepts milliseconds too, as a far future.
func (p *probe) blameClock(ctx context.Context) {
	found := p.theory.at(mistake.Clock)
	if found == nil {
		return
	}
	sent := p.theory.apply(p.home.signing).Timestamp
	if at, _ := p.scheme.Clock.Unit.Parse(sent); at.Before(p.home.signing.At) && len(sent) <= len(p.home.signing.Timestamp) {
		return
	}
	rest := p.theory.without(found)
	if !p.accepts(ctx, p.home, rest.with(mistake.ClockOff(26*time.Hour))) {
		return
	}
	for _, offset := range []time.Duration{10 * time.Second, time.Hour, 3 * time.Hour, 6 * time.Hour, 9 * time.Hour, 26 * time.Hour} {
		if p.theory, p.ahead = rest.with(mistake.ClockOff(offset)), offset; p.accepts(ctx, p.home, p.theory) {
			return
		}
	}
}
