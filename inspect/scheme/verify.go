package scheme

import (
	"crypto/sha256"
	"crypto/subtle"
	"slices"
)

// Outcome is the result of checking a claim with one key.
type Outcome struct {
	Signature   string // the one that matched, or ""
	BodyAltered bool   // it matched, but the body is not the one whose hash was signed
}

// OK reports whether the provider's verifier accepts the request, its time aside.
func (o Outcome) OK() bool { return o.Signature != "" && !o.BodyAltered }

// Verify judges the claim as the provider's verifier would, but for the clock.
// If one of several claims in the request matches, c becomes that one.
func (c *Claim) Verify(key Key) Outcome {
	if c.Problem != nil || key.empty() {
		return Outcome{}
	}
	st := c.Steps
	st.Key = key
	if signature, ok := c.Matches(st); ok {
		for i := range c.companions {
			if !c.companions[i].Verify(key).OK() {
				return Outcome{Signature: signature, BodyAltered: true}
			}
		}
		return Outcome{Signature: signature, BodyAltered: !c.BodyMatches(c.Body)}
	}
	for i, alternative := range c.alternatives {
		if outcome := alternative.Verify(key); outcome.Signature != "" {
			rest := slices.Clone(c.alternatives)
			rest[i] = *c
			rest[i].alternatives = nil
			*c = alternative
			c.alternatives = rest
			return outcome
		}
	}
	return Outcome{}
}

// Matches recomputes the signature by these steps and returns the claimed one
// that equals it. It looks at neither the claim's Problem nor its body hash.
func (c *Claim) Matches(st Steps) (signature string, ok bool) {
	r := c.rule
	if c.urlHash != "" {
		if sum := sha256.Sum256([]byte(st.URL)); string(sum[:]) != c.urlHash {
			return "", false
		}
	}
	if st.Algorithm == r.Algorithm {
		st.Algorithm = r.algorithmFor(st.Key)
	}
	if signature, ok = c.matchesExactly(&st); ok {
		return signature, true
	}
	// The provider's own verifier tries these too.
	if len(st.Content) > 0 && len(r.Content) > 0 && &st.Content[0] == &r.Content[0] {
		for _, other := range r.OrContent {
			variant := st
			variant.Content = other
			if signature, ok = c.matchesExactly(&variant); ok {
				return signature, true
			}
		}
	}
	if r.routine.otherURLs != nil {
		for _, st.URL = range r.routine.otherURLs(st.URL) {
			if signature, ok = c.matchesExactly(&st); ok {
				return signature, true
			}
		}
	}
	return "", false
}

func (c *Claim) matchesExactly(st *Steps) (string, bool) {
	if len(c.Signatures) == 0 || !st.Algorithm.fits(st.Key) {
		return "", false
	}
	if st.Algorithm.Asymmetric() {
		return c.matchesPublic(st)
	}
	sum, err := st.Sum()
	if err != nil {
		return "", false
	}
	signature, ok := c.lists(st.Encoding.Encode(sum))
	if !ok && c.rule.OrEncoding != "" && st.Encoding == c.rule.Encoding {
		return c.lists(c.rule.OrEncoding.Encode(sum))
	}
	return signature, ok
}

func (c *Claim) lists(digest string) (string, bool) {
	for _, signature := range c.Signatures {
		if subtle.ConstantTimeCompare([]byte(signature), []byte(digest)) == 1 {
			return signature, true
		}
	}
	return "", false
}

func (c *Claim) matchesPublic(st *Steps) (string, bool) {
	prehash := st.prehash()
	for _, signature := range c.Signatures {
		if sum, ok := st.Encoding.Decode(signature); ok && st.Algorithm.verifyPublic(st.Key, prehash, sum) {
			return signature, true
		}
	}
	return "", false
}

// HashesBody reports whether a hash of the body is signed in the body's place.
func (c *Claim) HashesBody() bool { return c.bodyHash != nil }

// BodyMatches reports whether body has the hash that the claim gives, if it gives one.
func (c *Claim) BodyMatches(body []byte) bool {
	return c.bodyHash == nil || c.bodyHash.of(body) == c.bodyHash.digest
}
