package scheme

import (
	"slices"
	"strings"

	"whyhook/tunnel/wire"
)

// Detection is a scheme that a request may be signed by.
type Detection struct {
	Scheme  *Scheme
	Named   bool // the request names this vendor, by its User-Agent or its own headers
	Signed  bool // the scheme's signature is present
	Generic bool // only a header that many senders use points to this scheme
	Twin    bool // an earlier detection verifies in just the same way

	rule     *rule
	position int
}

// clue is a reason to look closer at a scheme: a header that starts with prefix.
type clue struct {
	position int
	prefix   string
}

type index struct {
	byHeader   map[string][]clue // by lower-case name
	headerless []int             // schemes that no header gives away
}

func newIndex(schemes []*Scheme) index {
	x := index{byHeader: map[string][]clue{}}
	for position, s := range schemes {
		note := func(at place, prefix string) {
			if name := strings.ToLower(at.name); at.source == inHeader {
				x.byHeader[name] = append(x.byHeader[name], clue{position, prefix})
			}
		}
		for _, r := range s.rules {
			if r.In.source != inHeader && !slices.Contains(x.headerless, position) {
				x.headerless = append(x.headerless, position)
			}
			for _, at := range append(places{r.In}, r.Also...) {
				note(at, "")
			}
		}
		for _, mark := range s.file.Detect {
			if note(mark[0].place, mark[0].text); mark[0].source == inQuery {
				x.headerless = append(x.headerless, position)
			}
		}
	}
	return x
}

// Detect returns the schemes that the request may be signed by, the likeliest first.
func (r *Registry) Detect(req *wire.Request) []Detection {
	var room [24]int
	positions := room[:0]
	var lower [64]byte
	for _, field := range req.Header {
		name := lower[:copy(lower[:], field.Name)]
		for i, c := range name {
			if 'A' <= c && c <= 'Z' {
				name[i] = c + 'a' - 'A'
			}
		}
		for _, c := range r.index.byHeader[string(name)] {
			if strings.HasPrefix(field.Value, c.prefix) && !slices.Contains(positions, c.position) {
				positions = append(positions, c.position)
			}
		}
	}
	found := r.examine(req, positions, make([]Detection, 0, len(positions)))
	if !slices.ContainsFunc(found, func(d Detection) bool { return !d.Generic }) {
		rest := slices.DeleteFunc(slices.Clone(r.index.headerless), func(p int) bool { return slices.Contains(positions, p) })
		found = r.examine(req, rest, found)
	}
	if found = settle(req, found); len(found) <= 1 {
		return found
	}
	return shortlist(found)
}

// examine keeps the schemes that the request's head names, or whose signature it has.
func (r *Registry) examine(req *wire.Request, positions []int, found []Detection) []Detection {
	for _, position := range positions {
		s := r.schemes[position]
		d := Detection{Scheme: s, position: position, rule: s.ruleIn(req)}
		d.Signed = d.rule != nil && d.rule.When.holds(req)
		d.Named = slices.ContainsFunc(s.file.Detect, func(mark condition) bool { return !mark[0].inBody() && mark.holds(req) })
		d.Generic = d.Signed && d.rule.Shared && !d.Named
		if d.Signed || d.Named {
			found = append(found, d)
		}
	}
	return found
}

// settle looks closer where the head names no sender: at the shape of a signature
// in a shared header, and then at the shape of the body.
func settle(req *wire.Request, found []Detection) []Detection {
	if slices.ContainsFunc(found, func(d Detection) bool { return d.Named && d.Signed }) {
		return found
	}
	found = slices.DeleteFunc(found, func(d Detection) bool { return d.Generic && !d.Scheme.fits(req) })
	for i, d := range found {
		if d.Signed && d.Scheme.file.Detect.any(req) {
			found[i].Named, found[i].Generic = true, false
		}
	}
	return found
}

func (s *Scheme) fits(req *wire.Request) bool {
	return slices.ContainsFunc(s.rules, func(r *rule) bool { return r.Use != useCopy && r.fits(req) })
}

// fits reports whether the request holds something shaped like this rule's signature.
func (r *rule) fits(req *wire.Request) bool {
	value, _ := r.In.read(req, req.Body())
	if !strings.Contains(value, r.layout.signature.prefix) || value == "" {
		return false
	}
	c := r.claim(Message{Request: req})
	if c.Problem != nil {
		return false
	}
	if r.Algorithm.Kind == Token || r.Algorithm.Asymmetric() || r.Routine != "" {
		return true
	}
	return slices.ContainsFunc(c.Signatures, func(signature string) bool {
		sum, ok := r.Encoding.Decode(signature)
		if !ok && r.OrEncoding != "" {
			sum, ok = r.OrEncoding.Decode(signature)
		}
		return ok && len(sum) == r.Algorithm.Hash.Size()
	})
}

func (d Detection) strength() int {
	switch {
	case d.Generic:
		return 0
	case !d.Signed:
		return 1
	case !d.Named:
		return 2
	}
	return 3
}

// shortlist keeps the best-supported detections, so that a weaker signature
// beside the provider's own never decides the verdict.
func shortlist(found []Detection) []Detection {
	slices.SortFunc(found, func(a, b Detection) int {
		if a.strength() != b.strength() {
			return b.strength() - a.strength()
		}
		// Of two that are both named, the rarer imitates the commoner, as Gitea does GitHub.
		if a.Named && a.Scheme.file.Rank > 0 && b.Scheme.file.Rank > 0 {
			return b.position - a.position
		}
		return a.position - b.position
	})
	best, kept := found[0], found[:1]
	for _, d := range found[1:] {
		relative := d.Signed && best.Signed && d.Scheme.family == best.Scheme.family && d.rule.In == best.rule.In
		// A user's own scheme for a built-in provider's header is meant to be tried.
		own := d.Signed && !d.Generic && d.Scheme.file.Rank == 0
		if d.strength() == best.strength() || relative || own {
			d.Generic, d.Twin = d.Generic && best.Generic, slices.ContainsFunc(kept, d.verifiesAs)
			kept = append(kept, d)
		}
	}
	return kept
}

func (d Detection) verifiesAs(earlier Detection) bool {
	a, b := d.rule, earlier.rule
	if !d.Signed || !earlier.Signed || a.Routine != "" || b.Routine != "" {
		return false
	}
	for _, keyRule := range d.Scheme.KeyRules {
		if (d.Named || !keyRule.Vendor) && (keyRule.Vendor || !slices.Contains(earlier.Scheme.KeyRules, keyRule)) {
			return false
		}
	}
	return a.In == b.In && a.ID == b.ID && a.Format == b.Format && a.Algorithm == b.Algorithm && a.Encoding == b.Encoding &&
		slices.Equal(a.Content, b.Content) && slices.Equal(a.Timestamp, b.Timestamp) && d.Scheme.Clock == earlier.Scheme.Clock
}
