package answer

import (
	_ "embed"
	"slices"
	"strings"
	"sync"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// stack is an entry of stacks.toml, which describes the fields.
type stack struct {
	Name                    string
	Headers, Spelling, Body []string
	RawBody                 string `toml:"raw_body"`
	Fix                     map[finding.Code]string
}

//go:embed stacks.toml
var stacksFile string

var stacks = sync.OnceValue(func() []stack {
	return embedded[struct{ Stack []stack }](stacksFile).Stack
})

// Stack names the framework or language that wrote an answer, such as "express"
// or "django". It returns "" if the answer does not show it.
func Stack(resp *wire.Response) string { return stackOf(resp).Name }

func stackOf(resp *wire.Response) stack {
	if resp == nil {
		return stack{}
	}
	head, body := strings.ToLower(string(resp.Head())), resp.Readable()
	start := string(body[:min(len(body), 16<<10)])
	for _, s := range stacks() {
		if containsAny(head, s.Headers...) || containsAny(string(resp.Head()), s.Spelling...) || containsAny(start, s.Body...) {
			return s
		}
	}
	return stack{}
}

// Tailor returns the findings with advice for the framework that wrote the
// answer. The advice follows the first line of each fix.
func Tailor(findings []finding.Finding, resp *wire.Response) []finding.Finding {
	if len(findings) == 0 {
		return findings
	}
	s, tailored := stackOf(resp), slices.Clone(findings)
	for i, f := range tailored {
		advice := s.advice(f.Code)
		if f.Side != finding.Handler || f.Severity == finding.Note || strings.Contains(f.Fix, advice) {
			continue
		}
		first, rest, _ := strings.Cut(f.Fix, "\n")
		tailored[i].Fix = strings.TrimSpace(first + "\n" + advice + "\n" + rest)
	}
	return tailored
}

func (s stack) advice(code finding.Code) string {
	switch code {
	case finding.BodyReserialized, finding.BodyNotRaw, finding.BodyFormReencoded, finding.BodyCharset,
		finding.BodyWhitespace, finding.BodyAltered, finding.ParsesBeforeVerify:
		return s.RawBody
	}
	return s.Fix[code]
}
