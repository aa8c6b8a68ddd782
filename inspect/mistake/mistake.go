// Package mistake is the catalogue of known ways to get a scheme wrong. Each
// entry swaps one step of signing, so the same entry can recompute a received
// signature, recompute a digest that a user's code printed, or sign a request
// as a mistaken handler would expect it.
package mistake

import (
	"cmp"
	"slices"
	"sync"

	"whyhook/inspect/finding"
)

// Step is the part of signing that a mistake changes. Mistakes combine in this order.
type Step uint8

// The steps.
const (
	Body Step = iota
	Key
	URL
	Content
	Algorithm
	Format // the digest's encoding or prefix
	Clock
)

// Odds is how often a mistake is met.
type Odds uint8

// The odds, likeliest first.
const (
	Common Odds = iota
	Uncommon
	Rare
)

// Mistake is one entry of the catalogue. It is shared and never changes.
type Mistake struct {
	Code finding.Code
	Step Step
	Odds Odds
	Name string // a short label for what is signed: "secret + a newline"

	does        string // what the sender or the handler does: "trims the body"
	wire        string // the summary on the wire, where the sender is not the one to blame
	wireFix     string // in place of the code's usual fix
	codeFix     string // the same, for a handler
	only        finding.Side
	outer       bool                  // it takes off a layer, under which the body may be changed again
	losesLayout bool                  // what it uncovers is JSON whose spacing and escapes are unknown
	change      func(s *Signing) bool // false if it does not apply or changes nothing
}

// Unwraps reports whether the mistake takes a layer off the body, such as gzip
// or base64, so that a second change to the body may lie under it.
func (m *Mistake) Unwraps() bool { return m.outer }

// Catalogue lists the mistakes that can be made on that side, likeliest first.
// The slice is shared: do not change it.
func Catalogue(side finding.Side) []*Mistake { return catalogues()[side] }

var catalogues = sync.OnceValue(func() map[finding.Side][]*Mistake {
	all := slices.Concat(keyMistakes(), textMistakes(), notRawMistakes(), serializerMistakes(), formMistakes(),
		urlMistakes(), contentMistakes(), algorithmMistakes(), formatMistakes(), clockMistakes())
	slices.SortStableFunc(all, func(a, b *Mistake) int { return cmp.Compare(a.Odds, b.Odds) })
	bySide := map[finding.Side][]*Mistake{}
	for _, side := range []finding.Side{finding.Wire, finding.Handler} {
		bySide[side] = slices.DeleteFunc(slices.Clone(all), func(m *Mistake) bool { return m.only != "" && m.only != side })
	}
	return bySide
})

// oddsByRank gives the first entries of a list that is in order of use the best odds.
func oddsByRank(rank, common, uncommon int) Odds {
	switch {
	case rank < common:
		return Common
	case rank < uncommon:
		return Uncommon
	}
	return Rare
}

func (m *Mistake) onWire(summary string) *Mistake { m.wire = summary; return m }

func (m *Mistake) wireOnly(summary string) *Mistake { m.only = finding.Wire; return m.onWire(summary) }

func (m *Mistake) handlerOnly() *Mistake { m.only = finding.Handler; return m }

func (m *Mistake) fixedBy(wire, handler string) *Mistake {
	m.wireFix, m.codeFix = wire, handler
	return m
}

func (m *Mistake) unwrapping() *Mistake { m.outer = true; return m }
