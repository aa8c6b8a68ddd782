package inspect

import (
	"crypto"
	"fmt"
	"slices"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

func (v *Verifier) missingSignature(in Input, s *suspect) finding.Finding {
	f := onWire(finding.SignatureMissing, finding.Proven, finding.Error,
		fmt.Sprintf("The request cannot be verified as %s's: %s.", s.Scheme.Name, s.claim.Problem.Cause),
		fmt.Sprintf("Its other headers are %s's.", s.Scheme.Name),
		"Set a secret in the sender's webhook settings, as many sign only when they have one. If it has one, find the proxy or forwarder that drops the header.")
	if v.provider == nil {
		return f
	}
	f.Evidence = "The provider was named, not detected."
	if others := v.schemes.Load().Detect(in.Request); len(others) > 0 && others[0].Signed && others[0].Scheme != s.Scheme {
		f.Evidence += " The request is signed as " + others[0].Scheme.Name + " signs."
		f.Fix = "If that is the sender, use --provider " + others[0].Scheme.Slug + "."
	}
	return f
}

// unreadable says why no verifier could accept the signature whatever its key, or "".
func (e *enquiry) unreadable(s *suspect) string {
	claim := s.claimOf(e.in)
	if claim.Problem != nil {
		return claim.Problem.Cause
	}
	if claim.Algorithm.Kind == scheme.Token {
		return ""
	}
	readings := readDigests(claim.Signatures, claim.Encoding)
	if !s.recomputable() {
		if len(readings) > 0 {
			return ""
		}
		return fmt.Sprintf("the %s holds a signature that is not %s", claim.Where, claim.Encoding)
	}
	length := len(claim.Encoding.Encode(make([]byte, claim.Algorithm.Hash.Size())))
	if e.cutOff(s) {
		return fmt.Sprintf("the %s holds only the start of the right digest, which has %d characters", claim.Where, length)
	}
	for _, hash := range []crypto.Hash{crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512} {
		if slices.ContainsFunc(readings, func(r reading) bool { return len(r.sum) == hash.Size() }) {
			return ""
		}
	}
	return fmt.Sprintf("the %s holds no digest of %d %s characters", claim.Where, length, claim.Encoding)
}

func (e *enquiry) cutOff(s *suspect) bool {
	const telling = 12 // characters that do not agree by chance
	return slices.ContainsFunc(s.ring.trusted, func(secret *held) bool {
		digest, err := s.signing(e.in, secret, 0).Digest()
		return err == nil && slices.ContainsFunc(s.claim.Signatures, func(signature string) bool {
			return len(signature) >= telling && len(signature) < len(digest) && strings.HasPrefix(digest, signature)
		})
	})
}

func malformedSignature(s *suspect, cause string) finding.Finding {
	return onWire(finding.SignatureMalformed, finding.Proven, finding.Error,
		fmt.Sprintf("%s's verifier cannot read the signature: %s.", s.Scheme.Name, cause),
		"No secret can make it verify as it stands.",
		fmt.Sprintf("Have the sender, and any proxy or tool that copies the header, keep it exactly as `whyhook providers %s` shows it.", s.Scheme.Slug))
}

// unreadableButRight words a header that only a lenient reader finds the right digest in.
func unreadableButRight(s *suspect, found *explanation) []finding.Finding {
	problem := s.claim.Problem
	malformed := malformedSignature(s, problem.Cause)
	malformed.Evidence = "Read leniently, it holds the digest that the secret gives."
	if !problem.WrongPrefix || !isAlgorithmLabel(s.claim.Prefix) {
		return []finding.Finding{malformed}
	}
	// A prefix that names the hash belongs to the digest's format. The unreadable header is only its symptom.
	malformed.Severity = finding.Note
	if slices.ContainsFunc(found.Mistakes, func(m *mistake.Mistake) bool { return m.Step == mistake.Algorithm }) {
		return []finding.Finding{malformed}
	}
	format := mistake.Prefixed(digestPrefix.FindString(problem.Prefix)).Finding(finding.Wire, s.Scheme.Name, "")
	format.Evidence = fmt.Sprintf("The digest is right, and %s writes %s before it.", s.Scheme.Name, s.claim.Prefix)
	return []finding.Finding{format, malformed}
}

func isAlgorithmLabel(prefix string) bool { return strings.Contains(prefix, "sha") }

// unnamedFault is for a signature that is right by itself, in a request that the provider's verifier still refuses.
func unnamedFault(s *suspect, found *explanation) finding.Finding {
	if found.from.err != nil {
		return emptySecret(s.Scheme, found.from.Secret)
	}
	return bodyAltered(s.Scheme)
}
