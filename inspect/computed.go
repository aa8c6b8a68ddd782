package inspect

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

// ExplainComputed is Explain, plus the mistakes that give the digest which the user's own code printed.
func (v *Verifier) ExplainComputed(ctx context.Context, in Input, digest string) (Result, error) {
	result, c := v.explain(ctx, in)
	if c.best == nil {
		return result, errors.New("no known scheme signs this request, so its digest cannot be recomputed; name one with --provider")
	}
	s, claim := c.best, c.best.claimOf(in)
	if !s.recomputable() {
		return result, fmt.Errorf("%s is checked with a public key or a plain token, so a handler computes no digest to compare", s.Scheme.Name)
	}
	readings := readComputed(digest, claim)
	if len(readings) == 0 {
		return result, errors.New("the computed digest is neither hex nor base64")
	}
	starts := s.ring.starts()
	if c.held != nil {
		starts = []start{c.start()}
	}
	if len(starts) == 0 {
		return result, fmt.Errorf("recomputing the digest needs the secret: %s", howToGiveSecret(s.Scheme))
	}
	e := &enquiry{Verifier: v, in: in, budget: newBudget(ctx, len(in.Request.Body()))}
	switch found := e.search(s, finding.Handler, digestGoal(readings, claim), starts); {
	case found == nil:
		result.Findings = append(result.Findings, e.unexplained(s, finding.Handler))
	case len(found.Mistakes) == 0:
		result.Findings = append(result.Findings, computedRight(s.Scheme, claim, c.Signature != ""))
	default:
		result.Findings = append(result.Findings, e.describe(s, found, finding.Handler)...)
	}
	finding.Sort(result.Findings)
	return result, nil
}

var printedAround = regexp.MustCompile(`^b?['"]|['"]$|^t=\d+,`)

// readComputed takes a digest as a log shows it: perhaps in quotes, or with the header's own prefix.
func readComputed(digest string, claim *scheme.Claim) []reading {
	digest = printedAround.ReplaceAllString(strings.TrimSpace(digest), "")
	digest = strings.TrimPrefix(printedAround.ReplaceAllString(digest, ""), claim.Prefix)
	return readDigests([]string{digest}, claim.Encoding)
}

func computedRight(s *scheme.Scheme, claim *scheme.Claim, matchesRequest bool) finding.Finding {
	f := finding.Finding{
		Code: finding.HandlerVerifies, Side: finding.Handler, Certainty: finding.Proven, Severity: finding.Note,
		Summary:  fmt.Sprintf("Your code computes the digest as %s does.", s.Name),
		Evidence: "It equals whyhook's own for this request and secret.",
		Fix:      "The request's signature differs from both, so the fault is in the secret or on the wire.",
	}
	if matchesRequest {
		f.Fix = "If the handler still refuses the request, look at how it compares the two, and at its check of the timestamp."
		if claim.Prefix != "" {
			f.Fix += fmt.Sprintf(" In the header the digest stands after %q: take that off, or add it to yours.", claim.Prefix)
		}
	}
	return f
}
