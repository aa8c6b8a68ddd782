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
		{rewrite.Spaced, "with a space after each comma and colon", Common},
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

// styles combines them, but for the pairs of unusual choices.
func styles() (all []described[rewrite.Style]) {
	for _, layout := range layouts() {
		for _, spelling := range spellings() {
			if odds := layout.odds + spelling.odds; odds <= Rare || spelling.value == rewrite.AsWritten {
				style := rewrite.Style{Layout: layout.value, Escapes: spelling.value}
				all = append(all, described[rewrite.Style]{style, describe(layout.words, spelling.words), min(odds, Rare)})
			}
		}
	}
	return all
}

func originalForms() (all []*Mistake) {
	for _, style := range styles() {
		all = append(all, originalForm(style.odds, style.words, style.value))
		if style.value.FinalNewline = true; style.odds < Rare || style.value.Escapes == 0 {
			all = append(all, originalForm(min(style.odds+1, Rare), describe(style.words, "with a final newline"), style.value))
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
	add := func(guesses []rewrite.Guess, odds Odds, inStyle func(described[rewrite.Style]) bool) {
		for _, style := range styles() {
			for _, style.value.Guess = range guesses {
				if inStyle(style) {
					all = append(all, originalForm(min(odds+style.odds, Rare), describe(style.words, restored(style.value.Guess)), style.value))
				}
			}
		}
	}
	plain := func(style described[rewrite.Style]) bool {
		python := style.value.Layout == rewrite.Spaced
		return style.odds == Common && (python && style.value.Escapes == rewrite.NonASCII || !python && style.value.Escapes == 0)
	}
	add(doc.LikelyGuesses(), Uncommon, func(style described[rewrite.Style]) bool { return style.odds < Rare || style.value.Escapes == 0 })
	add(doc.EmptyListGuesses(), Rare, func(style described[rewrite.Style]) bool {
		return plain(style) || style.odds == Common && style.value.Layout == rewrite.Compact
	})
	add(doc.DecimalGuesses(), Rare, plain)
	add(doc.OrderGuesses(maxOrders), Rare, plain)
	return all
}

func restored(guess rewrite.Guess) string {
	var words []string
	if guess.Objects != nil {
		words = append(words, "with {} where it now has []")
	}
	if guess.Decimals != nil {
		words = append(words, "with decimal zeros that its numbers have lost")
	}
	if guess.Shuffle > 0 {
		words = append(words, "with its keys in another order")
	}
	return strings.Join(words, ", ")
}
