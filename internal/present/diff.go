package present

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"

	"whyhook/inspect/finding"
	"whyhook/internal/text"
)

// Span is a run of text that is safe to print.
type Span struct {
	Text    string
	Changed bool // the other side of a diff lacks it
	Marker  bool // it stands for a character that cannot be seen
}

// DiffRow is the same stretch of both forms. A row with neither side stands for bytes left out.
type DiffRow struct{ Left, Right []Span }

// Changed reports whether the two sides differ.
func (r DiffRow) Changed() bool {
	return slices.ContainsFunc(slices.Concat(r.Left, r.Right), func(s Span) bool { return s.Changed })
}

// Visible returns text with a marker for each character that cannot be seen. LF stays a line break.
func Visible(s string) []Span {
	return appendVisible(nil, s, false, func(r rune) bool { return r == '\n' || unicode.IsPrint(r) })
}

func appendVisible(spans []Span, s string, changed bool, seen func(rune) bool) []Span {
	start := 0
	for at := 0; at < len(s); {
		r, size := utf8.DecodeRuneInString(s[at:])
		if !seen(r) || r == utf8.RuneError && size == 1 {
			if at > start {
				spans = append(spans, Span{Text: s[start:at], Changed: changed})
			}
			spans, start = append(spans, Span{marker(s[at : at+size]), changed, true}), at+size
		}
		at += size
	}
	if start < len(s) {
		spans = append(spans, Span{Text: s[start:], Changed: changed})
	}
	return spans
}

func marker(character string) string {
	if character == " " {
		return "·"
	}
	return text.Line(character)
}

// DiffRows lays two forms side by side. A row ends where either form has a line
// break, so that indented JSON lines up with the same JSON on one line.
func DiffRows(d *finding.Diff) []DiffRow {
	// finding.NewDiff keeps this much, so such a form may go on, and the two stop at different places.
	const window = 2048
	cut := max(len(d.Left), len(d.Right)) >= window
	left, right := splitWords(d.Left[:min(len(d.Left), window)], d.Start > 0), splitWords(d.Right[:min(len(d.Right), window)], d.Start > 0)
	var rows rowWriter
	var l, r int
	shared := func(until int) {
		for ; l < until; l, r = l+1, r+1 {
			rows.add(left.words[l], right.words[r], false)
			rows.addSpaces(left.spaces[l], right.spaces[r])
		}
	}
	for _, edit := range lcs.DiffLines(left.words, right.words) {
		shared(edit.Start)
		if cut && rows.changed && (edit.End == len(left.words) || edit.ReplEnd == len(right.words)) {
			return rows.finish(d.Start > 0, cut)
		}
		was, wasSpace := left.between(edit.Start, edit.End)
		is, isSpace := right.between(edit.ReplStart, edit.ReplEnd)
		rows.add(was, is, true)
		rows.addSpaces(wasSpace, isSpace)
		l, r = edit.End, edit.ReplEnd
	}
	shared(len(left.words))
	return rows.finish(d.Start > 0, cut)
}

// wording is a text as words, each with the white space after it. Words alone
// are matched, since a change of spacing is too many edits for a bounded search.
type wording struct{ words, spaces []string }

var wordPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`("?\w+"?|\S)(\s*)`) })

func splitWords(form []byte, midway bool) wording {
	for skipped := 0; midway && skipped < utf8.UTFMax-1 && len(form) > 0 && !utf8.RuneStart(form[0]); skipped++ {
		form = form[1:]
	}
	s := string(form)
	w := wording{[]string{""}, []string{s[:len(s)-len(strings.TrimLeft(s, " \t\r\n\f"))]}}
	for _, match := range wordPattern().FindAllStringSubmatch(s, -1) {
		w.words, w.spaces = append(w.words, match[1]), append(w.spaces, match[2])
	}
	return w
}

// between returns a range of words, and apart from them the space after the last.
func (w wording) between(start, end int) (words, space string) {
	var joined strings.Builder
	for i := start; i < end; i++ {
		joined.WriteString(space + w.words[i])
		space = w.spaces[i]
	}
	return joined.String(), space
}

type rowWriter struct {
	rows    []DiffRow
	open    DiffRow
	changed bool
}

func (w *rowWriter) add(left, right string, changed bool) {
	seen := func(r rune) bool { return unicode.IsPrint(r) && (r != ' ' || !changed) }
	for left != "" || right != "" {
		l, r := firstLine(left), firstLine(right)
		left, right, w.changed = left[len(l):], right[len(r):], w.changed || changed
		w.open = DiffRow{appendVisible(w.open.Left, l, changed, seen), appendVisible(w.open.Right, r, changed, seen)}
		if strings.HasSuffix(l, "\n") || strings.HasSuffix(r, "\n") {
			w.endRow()
		}
	}
}

func firstLine(s string) string { return strings.SplitAfterN(s, "\n", 2)[0] }

// addSpaces marks only the part of two runs of white space that differs.
func (w *rowWriter) addSpaces(left, right string) {
	head, tail := 0, 0
	for head < min(len(left), len(right)) && left[head] == right[head] {
		head++
	}
	for tail < min(len(left), len(right))-head && left[len(left)-1-tail] == right[len(right)-1-tail] {
		tail++
	}
	w.add(left[:head], right[:head], false)
	w.add(left[head:len(left)-tail], right[head:len(right)-tail], true)
	w.add(left[len(left)-tail:], right[len(right)-tail:], false)
}

func (w *rowWriter) endRow() {
	if w.open.Left != nil || w.open.Right != nil {
		w.rows, w.open = append(w.rows, DiffRow{joinSpans(w.open.Left), joinSpans(w.open.Right)}), DiffRow{}
	}
}

func joinSpans(spans []Span) (joined []Span) {
	for _, span := range spans {
		if last := len(joined) - 1; last >= 0 && joined[last].Changed == span.Changed && joined[last].Marker == span.Marker {
			joined[last].Text += span.Text
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}

// finish leaves out the rows that are far from any change.
func (w *rowWriter) finish(moreBefore, moreAfter bool) (rows []DiffRow) {
	const context = 2
	w.endRow()
	leftOut := moreBefore
	for i, row := range w.rows {
		if w.changed && !slices.ContainsFunc(w.rows[max(0, i-context):min(len(w.rows), i+context+1)], DiffRow.Changed) {
			leftOut = true
			continue
		}
		if leftOut {
			rows = append(rows, DiffRow{})
		}
		rows, leftOut = append(rows, row), false
	}
	if leftOut || moreAfter {
		rows = append(rows, DiffRow{})
	}
	return rows
}
