package probe

import (
	"context"
	"encoding/json"
	"slices"

	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
)

// How many forms of one body are tried.
const (
	rungForms   = 9
	canaryForms = 3
)

// findRewrite finds what the handler does to a body before verifying it. The
// canary has every trait that a rewriting changes. If its likeliest form fails,
// the traits are tried one at a time, since few forms of a simple body differ:
// so even a serializer that the catalogue lacks is shown to be one. It returns a
// finding for a trait that is refused in every form.
func (p *probe) findRewrite(ctx context.Context) []finding.Finding {
	canary := p.likeHome(p.kit.canary)
	if canary == nil || p.accepts(ctx, canary, p.theory) || p.tryForms(ctx, canary, 1) {
		return nil
	}
	var untestable *specimen
	for _, rung := range p.kit.ladder {
		if rung = p.likeHome(rung); rung.plainer == untestable || p.prepare(rung) != nil || p.accepts(ctx, rung, p.theory) {
			continue
		}
		if !p.tryForms(ctx, rung, rungForms) {
			if p.theory.at(mistake.Body) != nil || p.tryLastResorts(ctx, rung) {
				return nil
			}
			if found := p.refusesTrait(ctx, rung); found != nil {
				return found
			}
			untestable = rung.plainer
			continue
		}
		// After a serializer, the other traits would only tell which one it is.
		if p.tryForms(ctx, canary, canaryForms) || parses(p.theory.at(mistake.Body)) == 1 {
			return nil
		}
	}
	return nil
}

// tryLastResorts is for a handler that accepts no form of an event, though it accepts {}.
func (p *probe) tryLastResorts(ctx context.Context, rung *specimen) bool {
	if p.home != p.kit.bare || rung.plainer != p.kit.envelope {
		return false
	}
	signedAs := func(t theory) []byte { return t.apply(rung.signing).Body }
	// An SDK parses what it has verified, and fails on a form that is not JSON as it does on a forgery.
	if p.tryTheories(ctx, p.kit.quoted, canaryForms, func(t theory) bool { return !json.Valid(signedAs(t)) }) ||
		p.tryTheories(ctx, rung, 1, func(t theory) bool { return string(signedAs(t)) == "{}" }) {
		return true
	}
	// A typed object drops the fields that it does not know, so only an empty one can be matched.
	return !p.accepts(ctx, p.kit.envelope, p.theory) &&
		p.tryTheories(ctx, p.kit.hollow, 1, func(t theory) bool { return parses(t.at(mistake.Body)) == 1 })
}

// likeHome garbles a specimen if only a body that cannot be parsed shows what
// the handler accepts. If only the real event does, nothing can stand in for it.
func (p *probe) likeHome(s *specimen) *specimen {
	switch {
	case s == nil || p.home.real:
		return nil
	case p.home != p.kit.garbled:
		return s
	}
	return &specimen{name: s.name + " as invalid JSON", plainer: p.home, code: s.code, body: func(envelope []byte) []byte {
		return garble(s.body(envelope))
	}}
}

// tryForms signs the specimen in up to limit new forms, and adopts the theory that is accepted.
func (p *probe) tryForms(ctx context.Context, s *specimen, limit int) bool {
	return p.tryTheories(ctx, s, limit, func(theory) bool { return true })
}

func (p *probe) tryTheories(ctx context.Context, s *specimen, limit int, suits func(theory) bool) bool {
	if s == nil || p.prepare(s) != nil {
		return false
	}
	for _, t := range p.bodyTheories() {
		if t.at(mistake.Body) == nil || !suits(t) || !p.explains(t) {
			continue
		}
		if p.isNew(s, t) {
			if limit--; limit < 0 {
				break
			}
		}
		if p.accepts(ctx, s, t) {
			p.theory = t
			return true
		}
	}
	return false
}

// bodyTheories lists the rewritings, likeliest first: each alone, and then
// changes of text on top of the one already found.
func (p *probe) bodyTheories() []theory {
	var alone, stacked []theory
	rest, found := p.theory.withoutStep(mistake.Body), p.theory.at(mistake.Body)
	mistakes := slices.DeleteFunc(slices.Clone(mistake.Catalogue(finding.Handler)), func(m *mistake.Mistake) bool { return m.Step != mistake.Body })
	slices.SortStableFunc(mistakes, func(a, b *mistake.Mistake) int { return parses(b) - parses(a) })
	for _, m := range p.byOdds(mistakes) {
		alone = append(alone, rest.with(m.Mistake))
		if found != nil && found.Code != m.Code && parses(m.Mistake) == 0 && m.Code != finding.BodyNotRaw && m.Odds != mistake.Rare {
			stacked = append(stacked, append(theory{m.Mistake}, p.theory...))
		}
	}
	return slices.Concat([]theory{p.theory}, alone, stacked)
}

// parses is 1 for the mistakes that are by far the most reported, and 0 for the rest.
func parses(m *mistake.Mistake) int {
	if m.Code == finding.BodyReserialized || m.Code == finding.BodyFormReencoded {
		return 1
	}
	return 0
}

func (p *probe) explains(t theory) bool {
	return !slices.ContainsFunc(p.hits, func(hit trial) bool { return !hit.signedBy(t) })
}

func (t trial) signedBy(other theory) bool {
	return t.specimen.fingerprint(other) == t.specimen.fingerprint(t.theory)
}

// refusesTrait narrows the fault to a trait, if the same body without it is accepted.
func (p *probe) refusesTrait(ctx context.Context, rung *specimen) []finding.Finding {
	refused := p.firstAnswer(rung)
	f := finding.Finding{
		Code: rung.code, Side: finding.Handler, Certainty: finding.Narrowed, Severity: finding.Error,
		Summary:  "Your handler refuses a validly signed " + rung.name + ", so it probably changes the body before verifying it.",
		Evidence: "A plainer body is accepted. No known rewriting of this one is.",
		Fix:      "Verify the raw bytes of the body, before anything parses or decodes them." + p.confirmWith(),
	}
	if !p.accepts(ctx, rung.plainer, p.theory) {
		if rung.plainer != p.kit.envelope { // It refuses any unknown field, so this trait cannot be tested.
			return nil
		}
		refused = p.firstAnswer(rung.plainer)
		f.Code, f.Summary = finding.BodyAltered, "Your handler's key is right, but it refuses any event, so it probably changes the body before verifying it."
	}
	if p.halt != "" || refused.Request == nil {
		return nil
	}
	f.Experiments = lab.Experiments(results(p.hits[len(p.hits)-1], refused)...)
	return []finding.Finding{f}
}
