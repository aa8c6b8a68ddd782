package rewrite

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"
)

// Printer is how a language prints a parsed document when asked for a string.
type Printer struct {
	Name                    string
	openMap, pair, comma    string
	closeMap                string
	isTrue, isFalse, isNull string
	order                   Order
	numbers                 Numbers
	quote                   func(out, text []byte) []byte
}

// Printers lists the modelled ones, the most used first.
func Printers() []Printer {
	bare := func(out, text []byte) []byte { return append(out, text...) }
	return []Printer{
		{"Python's str() of the parsed body", "{", ": ", ", ", "}", "True", "False", "None", Inserted, PythonNumbers, pythonString},
		{"Ruby's to_s of the parsed body", "{", "=>", ", ", "}", "true", "false", "nil", Inserted, RubyNumbers, rubyString},
		{"Ruby 3.4's to_s of the parsed body", "{", " => ", ", ", "}", "true", "false", "nil", Inserted, RubyNumbers, rubyString},
		{"Java's toString() of the parsed body", "{", "=", ", ", "}", "true", "false", "null", Inserted, JavaNumbers, bare},
		{"Go's fmt.Sprint of the parsed body", "map[", ":", " ", "]", "true", "false", "<nil>", Sorted, goPrinted, bare},
	}
}

// Print returns the document as the printer shows it.
func (j *JSON) Print(p Printer) []byte { return p.append(make([]byte, 0, j.size), &j.root) }

func (p Printer) append(out []byte, v *value) []byte {
	open, children, end := "[", v.children, "]"
	switch v.kind {
	case '"':
		return p.quote(out, v.text)
	case '0':
		return p.numbers.append(out, v.raw)
	case 't':
		return append(out, p.isTrue...)
	case 'f':
		return append(out, p.isFalse...)
	case 'n':
		return append(out, p.isNull...)
	case '{':
		open, children, end = p.openMap, p.order.arrange(children, 0), p.closeMap
	}
	out = append(out, open...)
	for i := range children {
		if i > 0 {
			out = append(out, p.comma...)
		}
		if children[i].name != nil {
			out = append(p.quote(out, children[i].key()), p.pair...)
		}
		out = p.append(out, &children[i].value)
	}
	return append(out, end...)
}

// PythonBytes returns b'...', which is what str() makes of bytes.
func PythonBytes(body []byte) []byte {
	quote := pythonQuote(body)
	out := append(make([]byte, 0, 2*len(body)), 'b', quote)
	for _, c := range body {
		out = appendPythonRune(out, rune(c), quote, ' ' <= c && c <= '~')
	}
	return append(out, quote)
}

func pythonString(out, text []byte) []byte {
	quote := pythonQuote(text)
	out = append(out, quote)
	for _, r := range string(text) {
		out = appendPythonRune(out, r, quote, unicode.IsPrint(r))
	}
	return append(out, quote)
}

func pythonQuote(text []byte) byte {
	if bytes.IndexByte(text, '\'') >= 0 && bytes.IndexByte(text, '"') < 0 {
		return '"'
	}
	return '\''
}

func appendPythonRune(out []byte, r rune, quote byte, printable bool) []byte {
	const digits = "0123456789abcdef"
	switch {
	case r == rune(quote) || r == '\\':
		return append(out, '\\', byte(r))
	case printable:
		return utf8.AppendRune(out, r)
	case r == '\n' || r == '\r' || r == '\t':
		return append(out, '\\', shortEscapes[r])
	case r <= 0xff:
		return append(out, '\\', 'x', digits[r>>4], digits[r&15])
	case r <= 0xffff:
		return fmt.Appendf(out, `\u%04x`, r)
	}
	return fmt.Appendf(out, `\U%08x`, r)
}

func rubyString(out, text []byte) []byte {
	out = append(out, '"')
	for i, r := range string(text) {
		switch {
		case r != '/' && int(r) < len(shortEscapes) && shortEscapes[r] != 0:
			out = append(out, '\\', shortEscapes[r])
		case r == '\x1b':
			out = append(out, `\e`...)
		case r == '#' && i+1 < len(text) && bytes.IndexByte([]byte("{$@"), text[i+1]) >= 0:
			out = append(out, '\\', '#')
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp):
			out = fmt.Appendf(out, `\u%04X`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}
