package probe

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
)

// shortSearch is the requests spent on proving a cause that the answer already names.
const shortSearch = 10

// findFoothold looks for any request that the handler accepts. If there is
// none, it returns what can be said without one.
func (p *probe) findFoothold(ctx context.Context) []finding.Finding {
	p.home = cmp.Or(p.kit.bare, p.kit.envelope)
	if p.accepts(ctx, p.home, nil) || p.halt != "" {
		return nil
	}
	spare := p.kit.envelope
	if p.accepts(ctx, spare, nil) {
		p.home = spare
		return nil
	}
	// A handler that treats the two bodies differently looks at the body first.
	if !covered(p.home.refusals, p.firstAnswer(spare).Shape) {
		p.home, spare = spare, p.home
	}
	if len(p.home.refusals) == 0 {
		return nil
	}
	first := p.firstAnswer(p.home)
	read := p.read(first)
	if len(read) > 0 && answer.Barrier(read[0].Code) {
		return p.barred(read, first)
	}
	if first.OK() {
		return p.searchBlind(ctx, first)
	}
	if found := p.tryLogin(ctx, first); found != nil {
		return found
	}
	budget, clue := searchRequests, answer.ReadClue(first.Response)
	if throws(clue) {
		budget = shortSearch
	}
	if p.search(ctx, budget, clue, spare) {
		return nil
	}
	return p.nothingAccepted(ctx, read, first)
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

// searchBlind probes a handler that answers 2xx to everything so far. A body
// that cannot be parsed makes it fail, but only once it has verified.
func (p *probe) searchBlind(ctx context.Context, first trial) []finding.Finding {
	for _, s := range []*specimen{p.kit.garbled, p.realEvent()} {
		if s == nil {
			continue
		}
		if p.home = s; p.accepts(ctx, s, nil) {
			return nil
		}
		// If even its control is refused, a parser comes before any verifier.
		hopeless := !s.real && !p.firstAnswer(s).OK()
		if !hopeless && p.search(ctx, p.sender.Sent()+searchRequests/3, answer.Clue{}, nil) {
			return nil
		}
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
func (p *probe) search(ctx context.Context, budget int, clue answer.Clue, spare *specimen) bool {
	suspects := p.suspects(p.home, clue)
	leads := leadsFor(p.home, nil, suspects, 1)
	if spare != nil && spare != p.home {
		// The handler may fail on the first body after verifying it, and answer as it does to a forgery.
		leads = append(leads, leadsFor(spare, nil, p.suspects(spare, clue), .12)...)
	}
	for len(leads) > 0 && p.sender.Sent() < budget && p.halt == "" && ctx.Err() == nil {
		slices.SortStableFunc(leads, func(a, b lead) int { return cmp.Compare(b.chance, a.chance) })
		next, known := leads[0], len(leads[0].specimen.refusals)
		if leads = leads[1:]; p.accepts(ctx, next.specimen, next.theory) {
			p.home, p.theory = next.specimen, next.theory
			return true
		}
		// A new kind of refusal may mean that one check was passed, and the next was not.
		if known > 0 && len(next.specimen.refusals) > known && p.gotFurther(clue) {
			further := answer.ReadClue(p.log[len(p.log)-1].Response)
			leads = append(leads, leadsFor(next.specimen, next.theory, p.suspects(next.specimen, further), 20)...)
		}
	}
	return false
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
				leads = append(leads, lead{s, single.with(other.Mistake), scale * min(one.chance, .9) * min(other.chance, .3)})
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
