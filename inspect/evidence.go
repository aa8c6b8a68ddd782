package inspect

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// maxNamedRewrite is the largest body for which it pays to find out what rewrote it.
const maxNamedRewrite = 256 << 10

// describe gives one finding for each mistake of an explanation.
func (e *enquiry) describe(s *suspect, found *explanation, side finding.Side) []finding.Finding {
	var findings []finding.Finding
	for _, m := range found.Mistakes {
		if m.Code == finding.SecretOther && side == finding.Wire && len(s.ring.trusted) == 0 {
			continue // Among mere candidates, none is the wrong one.
		}
		f := m.Finding(side, s.Scheme.Name, found.from.Label())
		f.Evidence = proof(found, side, s.claim.HashesBody() && m.Step == mistake.Body)
		e.addDetail(&f, m, s, found)
		findings = append(findings, f)
	}
	return findings
}

func proof(found *explanation, side finding.Side, hashed bool) string {
	var names []string
	for _, m := range found.Mistakes {
		names = append(names, m.Name)
	}
	outcome := "The signature matches"
	switch {
	case side == finding.Handler:
		outcome = "Your code's digest comes out"
	case hashed:
		outcome = "The signed hash of the body matches"
	}
	return fmt.Sprintf("%s when recomputed with: %s.", outcome, strings.Join(names, "; and "))
}

func (e *enquiry) addDetail(f *finding.Finding, m *mistake.Mistake, s *suspect, found *explanation) {
	right, mistaken := s.claim.Steps, "signed"
	if f.Side == finding.Handler {
		mistaken = "hashed"
	}
	switch m.Step {
	case mistake.Body:
		if f.Diff = e.diff("received", right.Body, mistaken, found.Body); f.Diff != nil {
			f.Evidence += fmt.Sprintf(" The body has %d bytes and the %s form %d; they first differ at offset %d.", len(right.Body), mistaken, len(found.Body), f.Diff.Offset)
		}
		if f.Side == finding.Wire && f.Code == finding.BodyReserialized && len(right.Body) < maxNamedRewrite {
			if rewriter := found.Rewriter(right.Body); rewriter != "" {
				f.Evidence += " What arrived is what " + rewriter + " makes of the signed form."
			}
		}
		if f.Side == finding.Wire && f.Code == finding.BodyWhitespace && e.in.FromFile {
			blameEditor(f, right.Body, found.Body)
		}
	case mistake.URL:
		f.Diff = e.diff("public URL", withoutCredentials(right.URL), mistaken, withoutCredentials(found.URL))
		if f.Side == finding.Wire && e.in.URLGuessed {
			f.Evidence += " Nobody gave whyhook the public URL, so it guessed one from the Host header; a handler that does the same fails too."
		}
	case mistake.Content:
		if found.Algorithm.Kind == right.Algorithm.Kind && !slices.ContainsFunc(found.Mistakes, func(m *mistake.Mistake) bool { return m.Step == mistake.Algorithm }) {
			changed := right
			changed.Content = found.Content
			f.Diff = e.diff(s.Scheme.Name+" signs", right.Shown(), mistaken, changed.Shown())
		}
		if !slices.ContainsFunc(right.Content, func(p scheme.Part) bool { return len(p.Text) > 32 }) {
			f.Evidence += fmt.Sprintf(" %s signs %q.", s.Scheme.Name, right.Content.String())
		}
	case mistake.Algorithm:
		f.Evidence += fmt.Sprintf(" %s uses %s.", s.Scheme.Name, right.Algorithm)
	case mistake.Format:
		f.Evidence += fmt.Sprintf(" %s writes it in %s.", s.Scheme.Name, right.Encoding)
	}
}

// blameEditor says so when the change is one that saving a file makes.
func blameEditor(f *finding.Finding, saved, signed []byte) {
	toLF := func(body []byte) []byte { return bytes.ReplaceAll(body, []byte("\r\n"), []byte("\n")) }
	switch {
	case bytes.Equal(bytes.TrimRight(saved, "\r\n"), bytes.TrimRight(signed, "\r\n")) && len(saved) > len(signed):
		f.Summary = "The saved body ends in a newline that was not signed, as an editor adds when it saves a file."
	case bytes.Equal(bytes.TrimRight(toLF(saved), "\n"), bytes.TrimRight(toLF(signed), "\n")):
		f.Summary += " An editor or git does that to a saved file."
	default:
		return
	}
	f.Fix = "The request was probably sound when it was sent. Save its bytes without an editor (`whyhook export` keeps them), or put the line ends back. If the handler got these same bytes, something on the way changed them."
}

// diff stars out every secret in sight, since a payload or a URL may hold one.
func (v *Verifier) diff(leftLabel string, left []byte, rightLabel string, right []byte) *finding.Diff {
	const shortest = 6 // Anything shorter occurs by chance.
	for _, secret := range v.config.Secrets {
		if value := []byte(strings.Trim(secret.Value, " \t\r\n\"'")); len(value) >= shortest && !mistake.IsPlaceholder(secret.Value) {
			stars := bytes.Repeat([]byte("*"), len(value))
			for _, form := range []*[]byte{&left, &right} {
				if bytes.Contains(*form, value) {
					*form = bytes.ReplaceAll(*form, value, stars)
				}
			}
		}
	}
	return finding.NewDiff(leftLabel, left, rightLabel, right)
}

var userInfo = regexp.MustCompile(`//[^/?]*@`)

func withoutCredentials(url string) []byte { return []byte(userInfo.ReplaceAllString(url, "//***@")) }
