// Package text makes a stranger's bytes safe to show: nothing it returns can
// move a terminal's cursor or hide from a reader.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line escapes every control or invisible character and invalid byte, line ends too.
func Line(s string) string { return escape(s, false) }

// Block is Line, except that LF stays a line break.
func Block(s string) string { return escape(s, true) }

// Clip returns Line of at most limit bytes of s, with an ellipsis if there were more.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return Line(s)
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return Line(s[:limit]) + "…"
}

func escape(s string, keepLF bool) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, `\x%02x`, s[0])
		case r == '\n' && keepLF, unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			quoted := fmt.Sprintf("%+q", r)
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		s = s[size:]
	}
	return out.String()
}
