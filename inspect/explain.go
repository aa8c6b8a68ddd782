package inspect

import (
	"context"
	"slices"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// Explain is Verify, and then for what did not pass the search for mistakes and for an unlisted scheme.
func (v *Verifier) Explain(ctx context.Context, in Input) Result {
	result, _ := v.explain(ctx, in)
	return result
}

func (v *Verifier) explain(ctx context.Context, in Input) (Result, checked) {
	c := v.checkOrDiscover(ctx, in)
	result := v.report(in, c)
	if !result.NeedsSearch {
		return result, c
	}
	result.NeedsSearch = false
	if c.best == nil {
		result.Findings = []finding.Finding{v.unknownScheme(in)}
		return result, c
	}
	e := &enquiry{Verifier: v, in: in, budget: newBudget(ctx, len(in.Request.Body()))}
	suspect, found := e.findSigning(c)
	if suspect != c.best {
		result = v.report(in, checked{best: suspect})
		result.NeedsSearch = false
	}
	switch {
	case found != nil:
		result.Findings = e.proven(suspect, found)
	case len(suspect.ring.trusted) == 0:
		result.Findings = e.withoutSecret(suspect)
	default:
		result.Findings = e.unproven(suspect)
	}
	if maskingBreaks(in, suspect) {
		// Masking does not rewrite a secret or a body in a way that the catalogue can undo.
		if found == nil || suspect.claim.HashesBody() {
			result.Findings = []finding.Finding{maskedNote(in)}
		} else if len(suspect.ring.trusted) > 0 {
			result.Verdict = finding.Fail
		}
	}
	if result.Verdict == finding.Fail && suspect.Scheme.TestsWithBadSignatures() && found == nil {
		result.Findings = append(result.Findings, deliberateNote(suspect.Scheme))
	}
	finding.Sort(result.Findings)
	return result, c
}

func (m match) start() start { return start{m.held, m.held.ring.keyFunc(m.keyIndex)} }

// enquiry is the searching done for one request.
type enquiry struct {
	*Verifier
	*budget
	in Input
}

// findSigning searches under each scheme that the request fits, the likeliest first.
func (e *enquiry) findSigning(c checked) (*suspect, *explanation) {
	if c.held != nil { // The key is right, and the body is not the one whose hash was signed.
		return c.best, &explanation{c.best.signing(e.in, c.held, c.keyIndex), c.start()}
	}
	suspects := []*suspect{c.best}
	for i := range c.suspects {
		if s := &c.suspects[i]; s != c.best && !s.Twin && s.Signed {
			suspects = append(suspects, s)
		}
	}
	for _, s := range suspects {
		s.claimOf(e.in)
		if found := e.search(s, finding.Wire, signatureGoal(s), s.ring.starts()); found != nil {
			return s, found
		}
	}
	return c.best, nil
}

func (e *enquiry) search(s *suspect, side finding.Side, g goal, starts []start) *explanation {
	if len(starts) == 0 {
		return nil
	}
	catalogue := slices.Concat(s.ring.otherSecrets(starts), mistake.Catalogue(side))
	right := s.signing(e.in, starts[0].held, 0)
	found := newSearch(e.budget, g, right, starts, catalogue).run()
	e.cutShort = e.cutShort || found == nil && g.varies(mistake.Body) && right.TooComplex()
	return found
}

// starts lists the secrets that count or, with none, the likeliest candidates.
func (r *keyring) starts() []start {
	const maxCandidates = 3
	secrets := r.trusted
	if len(secrets) == 0 {
		secrets = r.others[:min(len(r.others), maxCandidates)]
	}
	if remembered := r.remembered.Load(); remembered != nil && !slices.Contains(secrets, remembered) {
		secrets = append(slices.Clip(secrets), remembered)
	}
	var starts []start
	for _, secret := range secrets {
		starts = append(starts, secret.starts()...)
	}
	return starts
}

func (h *held) starts() (starts []start) {
	if h.public {
		return nil
	}
	for keyIndex := range max(1, len(h.keys)) {
		starts = append(starts, start{h, h.ring.keyFunc(keyIndex)})
	}
	return starts
}

// otherSecrets makes a mistake of each secret in sight that the search does not start from.
func (r *keyring) otherSecrets(starts []start) (mistakes []*mistake.Mistake) {
	const likely = 4
	for _, other := range slices.Concat(r.trusted, r.others) {
		if other.public || other.placeholder || slices.ContainsFunc(starts, func(s start) bool { return s.Value == other.Value }) {
			continue
		}
		odds := mistake.Rare
		if len(mistakes) < likely {
			odds = mistake.Common
		}
		mistakes = append(mistakes, mistake.OtherSecret(other.Value, other.Label(), odds))
	}
	return mistakes
}

// proven words a signing under which the request's signature verifies.
func (e *enquiry) proven(s *suspect, found *explanation) []finding.Finding {
	claim := s.claimOf(e.in)
	findings := e.describe(s, found, finding.Wire)
	if found.Key.Repadded {
		findings = append(findings, toleratedPadding(s.Scheme, found.from.Secret))
	}
	if found.from.placeholder && !hasCode(findings, finding.SecretEmpty) {
		findings = append(findings, emptySecret(s.Scheme, found.from.Secret))
	}
	if claim.Problem != nil {
		findings = append(findings, unreadableButRight(s, found)...)
	}
	if !claim.BodyMatches(claim.Body) {
		findings = append(findings, e.alteredBody(s, found.from.held)...)
	} else if len(findings) == 0 {
		findings = append(findings, unnamedFault(s, found))
	}
	return append(findings, e.clockFindings(e.in, s, true)...)
}

// alteredBody looks for the body whose hash was signed.
func (e *enquiry) alteredBody(s *suspect, secret *held) []finding.Finding {
	if found := e.search(s, finding.Wire, bodyHashGoal(&s.claim), secret.starts()); found != nil {
		return e.describe(s, found, finding.Wire)
	}
	return []finding.Finding{bodyAltered(s.Scheme)}
}

// unproven says what can be said when no signing verifies.
func (e *enquiry) unproven(s *suspect) (findings []finding.Finding) {
	if cause := e.unreadable(s); cause != "" {
		findings = append(findings, malformedSignature(s, cause))
	}
	if !slices.ContainsFunc(s.ring.trusted, func(h *held) bool { return !h.placeholder }) {
		findings = append(findings, emptySecret(s.Scheme, s.ring.trusted[0].Secret))
	}
	if len(findings) == 0 {
		const maxClues = 3
		clues := e.clues(s)
		findings = append(findings, e.unexplained(s, finding.Wire))
		findings = append(findings, clues[:min(len(clues), maxClues)]...)
		if s.claim.Algorithm.Kind == scheme.HMAC && s.Scheme.SignsURL() && !s.claim.Content.Has(scheme.PartURL) {
			findings = e.otherURLInToken(s, findings)
		}
	}
	return append(findings, e.clockFindings(e.in, s, false)...)
}

// otherURLInToken tells a JWT that was made for some other URL from one with a wrong key.
func (e *enquiry) otherURLInToken(s *suspect, otherwise []finding.Finding) []finding.Finding {
	digest := digestGoal(readDigests(s.claim.Signatures, s.claim.Encoding), &s.claim)
	for _, secret := range s.ring.trusted {
		if _, ok := digest.reached(s.signing(e.in, secret, 0)); ok && secret.err == nil {
			return []finding.Finding{tokenForAnotherURL(s.Scheme)}
		}
	}
	return otherwise
}

func (e *enquiry) withoutSecret(s *suspect) []finding.Finding {
	findings := []finding.Finding{unknownSecret(s)}
	if cause := e.unreadable(s); cause != "" {
		malformed := malformedSignature(s, cause)
		malformed.Severity = finding.Warning
		findings = append(findings, malformed)
	}
	return findings
}

func hasCode(findings []finding.Finding, code finding.Code) bool {
	return slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == code })
}
