package secrets

import (
	"bytes"
	"html"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Every language escapes its own choice of characters, in its own spelling. So
// a text is unescaped and searched again, instead of guessing each escaped form.

// escapeDepth covers one escaping inside another, such as JSON in a page.
const escapeDepth = 2

// escaping reads the escape at text[at]. Its size is 0 if there is none.
type escaping struct {
	lead byte
	read func(text []byte, at int) (plain string, size int)
}

var escapings = [...]escaping{{'%', readPercent}, {'&', readEntity}, {'\\', readBackslash}, {'\n', readBase64Wrap}}

// each calls visit for every escape in text.
func (e escaping) each(text []byte, visit func(at, size int, plain string)) {
	for at := 0; ; {
		skip := bytes.IndexByte(text[at:], e.lead)
		if skip < 0 {
			return
		}
		at += skip
		plain, size := e.read(text, at)
		if size > 0 {
			visit(at, size, plain)
		}
		at += max(size, 1)
	}
}

// undo returns nil if text holds no such escape.
func (e escaping) undo(text []byte) []byte {
	var undone []byte
	copied := 0
	e.each(text, func(at, size int, plain string) {
		if undone == nil {
			undone = make([]byte, 0, len(text))
		}
		undone = append(append(undone, text[copied:at]...), plain...)
		copied = at + size
	})
	if undone == nil {
		return nil
	}
	return append(undone, text[copied:]...)
}

// locate turns spans in undo(text) into spans in text.
func (e escaping) locate(text []byte, spans []span) {
	offsets := make([]*int, 0, 2*len(spans))
	for i := range spans {
		offsets = append(offsets, &spans[i].start, &spans[i].end)
	}
	slices.SortFunc(offsets, func(a, b *int) int { return *a - *b })
	shift := 0
	e.each(text, func(at, size int, plain string) {
		for ; len(offsets) > 0 && *offsets[0]+shift <= at; offsets = offsets[1:] {
			*offsets[0] += shift
		}
		shift += size - len(plain)
	})
	for _, offset := range offsets {
		*offset += shift
	}
}

func hexAt(text []byte, at, digits int) (rune, bool) {
	if at+digits > len(text) {
		return 0, false
	}
	value, err := strconv.ParseUint(string(text[at:at+digits]), 16, 16)
	return rune(value), err == nil
}

func readPercent(text []byte, at int) (string, int) {
	if value, ok := hexAt(text, at+1, 2); ok {
		return string([]byte{byte(value)}), 3
	}
	return "", 0
}

func readEntity(text []byte, at int) (string, int) {
	const longest = len("&DiacriticalGrave;")
	size := bytes.IndexAny(text[at+1:min(at+longest, len(text))], ";&") + 2
	if size < len("&lt;") || text[at+size-1] != ';' {
		return "", 0
	}
	plain := html.UnescapeString(string(text[at : at+size]))
	if len(plain) >= size {
		return "", 0
	}
	return plain, size
}

func readBackslash(text []byte, at int) (string, int) {
	if at+1 == len(text) {
		return "", 0
	}
	switch next := text[at+1]; next {
	case 'x':
		if value, ok := hexAt(text, at+2, 2); ok {
			return string([]byte{byte(value)}), 4
		}
	case 'u':
		first, ok := hexAt(text, at+2, 4)
		if second, paired := hexAt(text, at+8, 4); paired && utf16.IsSurrogate(first) {
			return string(utf16.DecodeRune(first, second)), 12
		} else if ok {
			return string(first), 6
		}
	default:
		const escaped, meant = `nrtbf\/"'#$`, "\n\r\t\b\f\\/\"'#$"
		if i := strings.IndexByte(escaped, next); i >= 0 {
			return meant[i : i+1], 2
		}
	}
	return "", 0
}

// readBase64Wrap drops the line break that some encoders add after 60 characters or more.
func readBase64Wrap(text []byte, at int) (string, int) {
	const shortestLine = 60
	if at < shortestLine {
		return "", 0
	}
	for _, c := range slices.Backward(text[at-shortestLine : at]) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '/' || c > '9') && c != '+' {
			return "", 0
		}
	}
	return "", 1
}
