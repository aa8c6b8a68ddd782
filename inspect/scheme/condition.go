package scheme

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"whyhook/tunnel/wire"
)

// test is one term of a condition: "PLACE", "PLACE=TEXT", "PLACE^=PREFIX"
// or "PLACE~=PATTERN", perhaps after "!".
type test struct {
	place
	negated, exact bool
	text           string
	pattern        *regexp.Regexp
}

// condition holds when all its tests do. It is written with " & " between them.
type condition []test

func (c *condition) UnmarshalText(text []byte) error {
	*c = nil
	for term := range strings.SplitSeq(string(text), " & ") {
		var t test
		term, t.negated = strings.CutPrefix(term, "!")
		term, t.text, t.exact = strings.Cut(term, "=")
		term, prefix := strings.CutSuffix(term, "^")
		t.exact = t.exact && !prefix
		if at, ok := strings.CutSuffix(term, "~"); ok {
			pattern, err := regexp.Compile("^(?:" + t.text + ")$")
			if err != nil {
				return err
			}
			term, t = at, test{negated: t.negated, pattern: pattern}
		}
		if err := t.UnmarshalText([]byte(term)); err != nil {
			return err
		}
		*c = append(*c, t)
	}
	return nil
}

func (c condition) holds(req *wire.Request) bool {
	for _, t := range c {
		if t.matches(req) == t.negated {
			return false
		}
	}
	return true
}

func (t test) matches(req *wire.Request) bool {
	if t.source == inBody && t.pattern != nil {
		return t.pattern.Match(req.Body())
	}
	if t.source == inBody {
		return bytes.HasPrefix(req.Body(), []byte(t.text)) && (!t.exact || len(req.Body()) == len(t.text))
	}
	value, ok := t.get(req)
	if t.pattern != nil {
		return ok && t.pattern.MatchString(value)
	}
	return ok && strings.HasPrefix(value, t.text) && (!t.exact || value == t.text)
}

type conditions []condition

func (cs conditions) any(req *wire.Request) bool {
	return slices.ContainsFunc(cs, func(c condition) bool { return c.holds(req) })
}
