package inspect

import (
	"fmt"
	"slices"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

func (e *enquiry) unexplained(s *suspect, side finding.Side) finding.Finding {
	f := finding.Finding{
		Code: finding.Unexplained, Side: side, Certainty: finding.Unknown, Severity: finding.Error,
		Summary: "The signature does not match, and no known mistake accounts for it: the secret is not the one that signed, or the content was changed.",
		Fix:     "Copy the secret again. " + whereSecretIs(s.Scheme) + " If it is right, compare the body with the sender's delivery log.",
	}
	if s.claim.Algorithm.Kind == scheme.Token {
		f.Summary = "The request's token is not the secret that whyhook holds, and no known mistake accounts for it."
		f.Fix = "Set the same value on both sides. " + whereSecretIs(s.Scheme)
	}
	if side == finding.Handler {
		f.Summary = "No known mistake gives the digest that your code computed."
		f.Fix = "Check that it was printed for this very request, and that the handler holds the same secret (print its length, not its value). `whyhook probe` asks the handler itself."
	}
	var labels []string
	for _, secret := range s.ring.starts() {
		if !slices.Contains(labels, secret.Label()) {
			labels = append(labels, secret.Label())
		}
	}
	f.Evidence = fmt.Sprintf("Tried %d ways of signing with %s.", e.tries, strings.Join(labels, " and "))
	if len(e.codes) > 0 {
		ruledOut := "Ruled out, alone and in likely pairs"
		if e.cutShort {
			ruledOut = "Tried in part"
		}
		f.Evidence += fmt.Sprintf(" %s: %s.", ruledOut, joinCodes(e.codes))
	}
	if e.cutShort {
		f.Evidence += " The search was cut short by its limit on work, size or nesting."
	}
	for _, secret := range s.ring.trusted {
		if secret.err != nil {
			f.Evidence += fmt.Sprintf(" %s gives no key as it stands: %v.", secret.Label(), secret.err)
		}
	}
	return f
}

func joinCodes(codes []finding.Code) string {
	names := make([]string, len(codes))
	for i, code := range codes {
		names[i] = string(code)
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}
