package mistake

import (
	"bytes"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake/rewrite"
)

// On the wire a rewritten body is all there is, and the sender's serializer is
// unknown. These entries try its choices one by one, with the numbers as they came.

type described[T any] struct {
	value T
	words string
	odds  Odds
}

func layouts() []described[rewrite.Layout] {
	two := rewrite.Indented("  ")
	windows, open, openObjects := two, two, two
	windows.Newline, open.Empty, openObjects.Empty = "\r\n", rewrite.EmptyOpen, rewrite.EmptyObjects
	return []described[rewrite.Layout]{
		{rewrite.Compact, "in compact form", Common},
		{two, "indented by 2 spaces", Common},
		{rewrite.Spaced, "with a space after each , and :", Common},
		{rewrite.Indented("    "), "indented by 4 spaces", Uncommon},
		{rewrite.Indented("\t"), "indented by tabs", Uncommon},
		{windows, "indented by 2 spaces, with CR LF line ends", Rare},
		{open, "indented by 2 spaces, with line breaks in {} and []", Rare},
		{openObjects, "indented by 2 spaces, with a line break in {}", Rare},
		{rewrite.Indented(" "), "indented by 1 space", Rare},
		{rewrite.Indented("   "), "indented by 3 spaces", Rare},
		{rewrite.Layout{Colon: ": ", Comma: ","}, "with a space after each :", Rare},
		{rewrite.Layout{Colon: " : ", Comma: ",", Indent: "  ", Newline: "\n", Empty: rewrite.EmptyJackson}, "in Jackson's pretty layout", Rare},
	}
}

func spellings() []described[rewrite.Escapes] {
	const html = rewrite.HTML | rewrite.Separators
	return []described[rewrite.Escapes]{
		{0, "", Common},
		{rewrite.NonASCII, "with non-ASCII text escaped", Common},
		{rewrite.Slash | html, "with / < > and & escaped", Common},
		{rewrite.NonASCII | rewrite.Slash, "with / and non-ASCII text escaped", Common},
		{html, "with < > and & escaped", Common},
		{rewrite.AsWritten, "", Uncommon},
		{rewrite.Slash, "with / escaped", Uncommon},
		{rewrite.NonASCII | html, "with < > & and non-ASCII text escaped", Uncommon},
		{rewrite.NonASCII | rewrite.Slash | html, "with / < > & and non-ASCII text escaped", Uncommon},
		{rewrite.NonASCII | rewrite.UpperHex, "with non-ASCII text escaped in upper case", Rare},
		{html | rewrite.Apostrophe | rewrite.Equals, "with Gson's escapes", Rare},
	}
}

func originalForms() (all []*Mistake) {
	for _, layout := range layouts() {
		for _, spelling := range spellings() {
			style, words := rewrite.Style{Layout: layout.value, Escapes: spelling.value}, describe(layout.words, spelling.words)
			odds := min(layout.odds+spelling.odds, Rare)
			if layout.odds+spelling.odds > Rare && spelling.value != rewrite.AsWritten {
				continue
			}
			all = append(all, originalForm(odds, words, style))
			if style.FinalNewline = true; odds < Rare || spelling.value == 0 {
				all = append(all, originalForm(min(odds+1, Rare), describe(words, "with a final newline"), style))
			}
		}
	}
	for _, layout := range layouts()[:3] {
		all = append(all,
			originalForm(Rare, describe(layout.words, "with its keys sorted"), rewrite.Style{Layout: layout.value, Order: rewrite.Sorted}),
			originalForm(Rare, describe(layout.words, "with its integer keys last"), rewrite.Style{Layout: layout.value, Order: rewrite.IntegersTrail}),
		)
	}
	return all
}

func originalForm(odds Odds, words string, style rewrite.Style) *Mistake {
	const told = rewrite.NonASCII | rewrite.Slash | rewrite.HTML
	return changeJSON(finding.BodyReserialized, odds, "the JSON "+words, "", func(_ *Signing, doc *rewrite.JSON) []byte {
		if style.Escapes&told != 0 && doc.Simplify(style.Escapes) == 0 {
			return nil // The entry with no escapes writes the same.
		}
		return doc.Write(style)
	}).wireOnly(rewrittenFrom(words))
}

func describe(first, second string) string { return strings.TrimSuffix(first+", "+second, ", ") }

// Rewriter names a serializer that makes the received body from the signed one, or gives "".
func (s Signing) Rewriter(received []byte) string {
	doc, err := s.parsed.json()
	if err != nil {
		return ""
	}
	const mostUsed = 20
	for _, serializer := range rewrite.Serializers()[:mostUsed] {
		if bytes.Equal(doc.Write(serializer.Style), received) {
			return serializer.Name
		}
	}
	return ""
}

// Guesses lists further original forms of this body, which put back what a
// serializer throws away: {} that became [], decimal zeros, and the key order.
func (s Signing) Guesses() (all []*Mistake) {
	const maxOrders = 144
	doc, err := s.parsed.json()
	if err != nil {
		return nil
	}
	styles := []described[rewrite.Style]{
		{rewrite.Style{Layout: rewrite.Compact}, "in compact form", Uncommon},
		{rewrite.Style{Layout: rewrite.Indented("  ")}, "indented by 2 spaces", Uncommon},
		{rewrite.Style{Layout: rewrite.Spaced, Escapes: rewrite.NonASCII}, "in Python's style", Uncommon},
		{rewrite.Style{Layout: rewrite.Compact, Escapes: rewrite.Slash | rewrite.HTML | rewrite.Separators}, "with / < > and & escaped", Uncommon},
		{rewrite.Style{Layout: rewrite.Compact, Escapes: rewrite.AsWritten}, "in compact form", Rare},
		{rewrite.Style{Layout: rewrite.Indented("    ")}, "indented by 4 spaces", Rare},
	}
	add := func(styles []described[rewrite.Style], guesses []rewrite.Guess, odds Odds, words string) {
		for _, style := range styles {
			for _, style.value.Guess = range guesses {
				all = append(all, originalForm(max(odds, style.odds), describe(style.words, words), style.value))
			}
		}
	}
	add(styles, doc.EmptyListGuesses(), Uncommon, "with {} where it now has []")
	add(styles[:3], doc.DecimalGuesses(), Rare, "with decimal zeros that its numbers have lost")
	add(styles[:3], doc.OrderGuesses(maxOrders), Rare, "with its keys in another order")
	return all
}
