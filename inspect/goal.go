package inspect

import (
	"crypto/hmac"
	"regexp"
	"slices"
	"strings"

	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// goal is what a search must reproduce.
type goal struct {
	// reached returns the signing, with any mistake in the digest's format, if it gives what is sought.
	// Several goroutines call it at once.
	reached func(mistake.Signing) (mistake.Signing, bool)
	// possible rules out an algorithm by the digest's size, before any work.
	possible func(scheme.Algorithm) bool
	varies   func(mistake.Step) bool
	repeats  int // further checks in each try: a public key checks every signature apart
}

// reading is a digest as it was written, and its bytes.
type reading struct {
	prefix   string // one that the scheme does not expect here
	encoding scheme.Encoding
	sum      []byte
}

var digestPrefix = regexp.MustCompile(`^(?i:(hmac-)?(sha-?\d{1,3}|md5)(-hex)?=|v\d[=,]|hmac )`)

// readDigests decodes each digest in whatever encoding it is in, so that a wrong format costs the search nothing.
func readDigests(texts []string, usual scheme.Encoding) (readings []reading) {
	const maxDigests = 16
	// Hex is also well-formed base64, and so is the base64 of hex.
	encodings := slices.Concat([]scheme.Encoding{scheme.Hex, scheme.HexUpper, scheme.Base64OfHex, usual}, scheme.Encodings)
	for _, text := range texts[:min(len(texts), maxDigests)] {
		prefix := digestPrefix.FindString(text)
		for _, encoding := range encodings {
			if sum, ok := encoding.Decode(strings.TrimPrefix(text, prefix)); ok && len(sum) > 0 {
				readings = append(readings, reading{prefix, encoding, sum})
				break
			}
		}
	}
	return readings
}

func (r reading) formatMistakes(s mistake.Signing) mistake.Signing {
	if s.Encoding.Encode(r.sum) != r.encoding.Encode(r.sum) {
		s, _ = s.With(mistake.Encoded(r.encoding))
	}
	if r.prefix != "" {
		s.Mistakes = append(slices.Clip(s.Mistakes), mistake.Prefixed(r.prefix))
	}
	return s
}

// digestGoal seeks any of the digests, for a scheme whose signatures can be recomputed.
func digestGoal(readings []reading, claim *scheme.Claim) goal {
	return goal{
		varies: stepsOf(claim),
		possible: func(algorithm scheme.Algorithm) bool {
			return slices.ContainsFunc(readings, func(r reading) bool { return len(r.sum) == algorithm.Hash.Size() })
		},
		reached: func(s mistake.Signing) (mistake.Signing, bool) {
			sum, err := s.Sum()
			for _, r := range readings {
				if err == nil && hmac.Equal(sum, r.sum) {
					return r.formatMistakes(s), true
				}
			}
			return s, false
		},
	}
}

// signatureGoal seeks the request's own signature.
func signatureGoal(s *suspect) goal {
	claim := &s.claim
	var readings []reading
	if claim.Algorithm.Kind != scheme.Token {
		readings = readDigests(claim.Signatures, claim.Encoding)
	}
	g := digestGoal(readings, claim)
	if !s.recomputable() {
		g.possible = func(scheme.Algorithm) bool { return true }
		g.repeats = max(0, len(claim.Signatures)-1)
	}
	// Only the scheme can check with a public key, or knows which other URLs its verifier lets pass.
	if !s.recomputable() || s.Scheme.SignsURL() && len(readings) > 0 && readings[0].prefix == "" {
		g.reached = func(signing mistake.Signing) (mistake.Signing, bool) {
			if len(readings) > 0 {
				signing = readings[0].formatMistakes(signing)
			}
			steps := signing.Steps
			if steps.URL != claim.URL && !claim.Content.Has(scheme.PartURL) { // Reading the claim built the URL into the content.
				steps.Content = s.Scheme.Read(scheme.Message{Request: steps.Request, URL: steps.URL}).Content
			}
			_, ok := claim.Matches(steps)
			return signing, ok
		}
	}
	return g
}

// bodyHashGoal seeks the body that a signed hash stands for.
func bodyHashGoal(claim *scheme.Claim) goal {
	return goal{
		varies:   func(step mistake.Step) bool { return step == mistake.Body },
		possible: func(scheme.Algorithm) bool { return true },
		reached:  func(s mistake.Signing) (mistake.Signing, bool) { return s, claim.BodyMatches(s.Body) },
	}
}

// recomputable reports whether the signature is a digest under a shared secret. In RFC 9421 the key decides that.
func (s *suspect) recomputable() bool {
	kind := s.claim.Algorithm.Kind
	return (kind == scheme.HMAC || kind == scheme.PlainHash) && !slices.ContainsFunc(s.ring.trusted, (*held).isKeyPair)
}

func stepsOf(claim *scheme.Claim) func(mistake.Step) bool {
	return func(step mistake.Step) bool {
		if claim.Algorithm.Kind == scheme.Token {
			return step == mistake.Key
		}
		return step < mistake.Format && (step != mistake.Body || !claim.HashesBody())
	}
}
