package inspect

import (
	"cmp"
	"context"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
)

// Restore finds the bytes that were signed, for a body that a channel has parsed and written again.
// length is the sender's Content-Length, or -1. What it returns verifies.
func (v *Verifier) Restore(ctx context.Context, in Input, length int) ([]byte, bool) {
	c := v.check(in, true)
	switch {
	case c.best == nil || !c.best.Scheme.SignsBody() || c.best.claimOf(in).Problem != nil:
		return nil, false
	case c.OK():
		return in.Request.Body(), true
	}
	s, claim := c.best, &c.best.claim
	starts := s.ring.starts()
	if v.config.Strict && len(s.ring.trusted) == 0 {
		return nil, false
	}
	search := func(length int) *explanation {
		g := bodyHashGoal(claim)
		g.reached = func(signing mistake.Signing) (mistake.Signing, bool) {
			if length >= 0 && len(signing.Body) != length {
				return signing, false
			}
			_, ok := claim.Matches(signing.Steps)
			return signing, ok && claim.BodyMatches(signing.Body)
		}
		e := &enquiry{Verifier: v, in: in, budget: newBudget(ctx, len(claim.Body))}
		return e.search(s, finding.Wire, g, starts)
	}
	found := search(-1)
	if found == nil {
		return nil, false
	}
	// Where several forms verify, as for a form whose fields are signed, the length tells which was sent.
	if length >= 0 && len(found.Body) != length {
		found = cmp.Or(search(length), found)
	}
	return found.Body, true
}
