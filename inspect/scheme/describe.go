package scheme

import (
	"fmt"
	"strings"
	"time"
)

var confidenceWords = map[string]string{
	"sdk":           "read from the provider's own library or sender",
	"official-docs": "read from the provider's documentation or sample app",
	"third-party":   "read from someone else's account of it",
	"contract":      "stated by the webhook contract that whyhook is built around",
	"discovered":    "found by search, from one request that it verifies",
	"user":          "as your scheme file says",
}

var decodingWords = map[Decoding]string{
	KeyText:      "the secret's text",
	KeyBase64:    "the secret decoded from base64",
	KeyBase64URL: "the secret decoded from base64url",
	KeyHex:       "the secret decoded from hex",
	KeyPublic:    "a public key or certificate (a private key also signs)",
	keyNFKD:      "the secret's text in Unicode NFKD form",
	keyHTML:      "the secret's text with HTML escapes undone",
	keySHA1:      "the SHA-1 of the secret",
}

// Describe says how the scheme signs and how sure that is, a labelled line for each fact.
func (s *Scheme) Describe() string {
	var out strings.Builder
	line := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&out, "%-11s %s\n", label, text)
		}
	}
	fmt.Fprintf(&out, "%s (%s)\n\n", s.Name, s.Slug)
	for _, r := range s.rules {
		if r.Use != useCopy {
			line("signature", r.where+": "+r.layout.write("<timestamp>", "<id>", []string{r.layout.signature.prefix + "<signature>"}))
			line("  signs", r.describe())
		}
	}
	for _, key := range s.KeyRules {
		line("key", decodingWords[key.Decode]+tagged(", after taking off ", key.Prefix))
	}
	line("time", s.describeClock())
	line("event", s.file.Event.words()+tagged(", then ", s.file.Action.words()))
	line("id", s.file.ID.words())
	if s.Timeout() > 0 {
		line("timeout", seconds(s.Timeout()))
	}
	line("variables", strings.Join(s.Env, ", "))
	line("secret", s.SecretAt)
	line("note", s.file.Note)
	line("confidence", s.Confidence+tagged(": ", confidenceWords[s.Confidence]))
	return out.String()
}

func (r *rule) describe() string {
	what := fmt.Sprintf("%q", r.Content)
	switch {
	case r.Algorithm.Kind == Token:
		return "nothing: the secret itself is sent"
	case r.JWT != nil:
		return "a JWT, with " + r.JWT.algorithmName(r.Algorithm) + tagged("; the body's SHA-256 is its claim ", r.JWT.BodyClaim)
	case r.routine.algorithm != nil:
		return "what Signature-Input lists, with the algorithm that goes with the key"
	case r.Content == nil:
		what = "what the note says"
	}
	return fmt.Sprintf("%s, with %s, in %s", what, r.Algorithm, r.Encoding)
}

func (s *Scheme) describeClock() string {
	r := s.rules[0]
	if !s.SignsTime() && len(r.Timestamp) == 0 {
		return ""
	}
	text := string(s.Clock.Unit) + tagged(", in ", r.Timestamp.words())
	switch {
	case r.JWT != nil && r.JWT.Lifetime.Duration > 0:
		return "between the token's nbf and exp"
	case s.Clock.Window == 0:
		return text + "; its age is not checked"
	case s.Clock.PastOnly:
		return text + "; at most " + seconds(s.Clock.Window) + " old"
	}
	return text + "; within " + seconds(s.Clock.Window) + " either way"
}

func seconds(d time.Duration) string { return fmt.Sprintf("%g s", d.Seconds()) }

func (ps places) words() string {
	words := make([]string, len(ps))
	for i, p := range ps {
		words[i] = p.words()
	}
	return strings.Join(words, " or ")
}
