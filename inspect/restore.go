package inspect

import (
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
	e := &enquiry{Verifier: v, in: in, budget: newBudget(ctx, len(claim.Body))}
	verifies := func(signing mistake.Signing) bool {
		_, ok := claim.Matches(signing.Steps)
		return ok && claim.BodyMatches(signing.Body)
	}
	g := bodyHashGoal(claim)
	// Where several forms verify, as for a form whose fields are signed, the length tells which was sent.
	var otherLength *mistake.Signing
	g.reached = func(signing mistake.Signing) (mistake.Signing, bool) {
		ok := verifies(signing)
		if ok && otherLength == nil {
			otherLength = &signing
		}
		return signing, ok && (length < 0 || len(signing.Body) == length)
	}
	if found := e.search(s, finding.Wire, g, starts); found != nil {
		return found.Body, true
	}
	if otherLength != nil {
		return otherLength.Body, true
	}
	return nil, false
}
