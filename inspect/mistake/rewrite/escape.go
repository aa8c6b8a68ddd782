package rewrite

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Escapes says which characters a serializer escapes beyond what JSON demands.
type Escapes uint16

// The escapes that real serializers choose among.
const (
	NonASCII     Escapes = 1 << iota // é as \u00e9
	Slash                            // / as \/
	HTML                             // < > &
	Separators                       // U+2028 and U+2029
	Apostrophe                       // '
	Equals                           // =
	QuoteAsHex                       // " as \u0022
	PlusBacktick                     // + and `
	Astral                           // beyond U+FFFF only
	Delete                           // U+007F
	OrgJSON                          // </, U+0080 to U+009F and U+2000 to U+20FF
	UpperHex                         // \u00E9
	AsWritten                        // every string keeps its spelling, but for HTML and Separators
	mandatory                        // quotes, backslashes and control characters
)

var asciiEscapes = func() (table [utf8.RuneSelf]Escapes) {
	for c := range ' ' {
		table[c] = mandatory | UpperHex
	}
	table['"'], table['\\'], table['/'] = mandatory|QuoteAsHex, mandatory, Slash|OrgJSON
	table['<'], table['>'], table['&'] = HTML|UpperHex, HTML|UpperHex, HTML
	table['\''], table['='], table[0x7f] = Apostrophe, Equals|UpperHex, Delete|UpperHex
	table['+'], table['`'] = PlusBacktick|UpperHex, PlusBacktick
	return table
}()

// escapesOf returns the choices that bear on how r is written.
func escapesOf(r rune) Escapes {
	switch {
	case r < utf8.RuneSelf:
		return asciiEscapes[r]
	case r == '\u2028' || r == '\u2029':
		return NonASCII | UpperHex | OrgJSON | Separators
	case r < 0xa0 || 0x2000 <= r && r < 0x2100:
		return NonASCII | UpperHex | OrgJSON
	case r > 0xffff:
		return NonASCII | UpperHex | Astral
	}
	return NonASCII | UpperHex
}

func escapesThatMatter(text []byte) (matters Escapes) {
	for _, r := range string(text) {
		matters |= escapesOf(r)
	}
	return matters
}

func appendString(out []byte, v *value, escapes Escapes) []byte {
	text, active := v.text, escapes&^UpperHex|mandatory
	if escapes&AsWritten != 0 {
		text, active = v.raw[1:len(v.raw)-1], escapes&(HTML|Separators)
	}
	out = append(out, '"')
	if v.matters&active == 0 {
		return append(append(out, text...), '"')
	}
	copied := 0
	for i, r := range string(text) {
		reasons := escapesOf(r) & active
		if reasons == 0 || r == '/' && reasons == OrgJSON && (i == 0 || text[i-1] != '<') {
			continue
		}
		out = appendEscape(append(out, text[copied:i]...), r, escapes)
		copied = i + utf8.RuneLen(r)
	}
	return append(append(out, text[copied:]...), '"')
}

var shortEscapes = [...]byte{'"': '"', '\\': '\\', '/': '/', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}

func appendEscape(out []byte, r rune, escapes Escapes) []byte {
	if int(r) < len(shortEscapes) && shortEscapes[r] != 0 && (r != '"' || escapes&QuoteAsHex == 0) {
		return append(out, '\\', shortEscapes[r])
	}
	if r > 0xffff {
		high, low := utf16.EncodeRune(r)
		return appendEscape(appendEscape(out, high, escapes), low, escapes)
	}
	digits := "0123456789abcdef"
	if escapes&UpperHex != 0 {
		digits = "0123456789ABCDEF"
	}
	return append(out, '\\', 'u', digits[r>>12], digits[r>>8&15], digits[r>>4&15], digits[r&15])
}
