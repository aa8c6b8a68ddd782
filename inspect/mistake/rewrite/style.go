package rewrite

import (
	"bytes"
	"slices"
	"strconv"
	"time"
)

// Layout is a serializer's spacing.
type Layout struct {
	Colon, Comma string
	Indent       string
	Newline      string // "" for one line
	Empty        EmptyLayout
}

// EmptyLayout tells apart the pretty printers that agree on all else.
type EmptyLayout uint8

// The ways to lay out {} and [].
const (
	EmptyTight   EmptyLayout = iota
	EmptyOpen                // Ruby before json 2.8: line breaks inside both
	EmptyObjects             // a line break inside {} alone
	EmptyJackson             // { } and [ ], with every array on one line
)

// The one-line layouts.
var (
	Compact = Layout{Colon: ":", Comma: ","}
	Spaced  = Layout{Colon: ": ", Comma: ", "}
)

// Indented is the usual pretty layout.
func Indented(indent string) Layout {
	return Layout{Colon: ": ", Comma: ",", Indent: indent, Newline: "\n"}
}

// Style is every choice that a serializer makes.
type Style struct {
	Layout
	Escapes      Escapes
	Order        Order
	Numbers      Numbers
	Associative  bool // PHP arrays: {} and {"0":a,"1":b} become lists
	DropNulls    bool // fields that are null are left out
	ShortDates   bool // Newtonsoft: an ISO date loses its fraction's trailing zeros, and moves to the server's zone, taken to be UTC
	FinalNewline bool
	Guess        Guess
}

// Write returns the document in that style.
func (j *JSON) Write(style Style) []byte {
	w := writer{style: style, out: make([]byte, 0, j.size+j.size/4), limit: 8*j.size + 1<<16}
	w.value(&j.root, nil, 0)
	if len(w.out) > w.limit {
		return nil
	}
	if style.FinalNewline {
		w.out = append(w.out, '\n')
	}
	return w.out
}

// Simplify drops the escapes that change nothing in this document, so that
// styles with the same result can be recognised before they are written.
func (j *JSON) Simplify(escapes Escapes) Escapes { return escapes & (j.matters | AsWritten) }

type writer struct {
	style Style
	out   []byte
	limit int // indenting deep JSON multiplies its size
}

func (w *writer) value(v *value, field []byte, depth int) {
	switch v.kind {
	case '"':
		if w.style.ShortDates {
			v = shortDate(v)
		}
		w.out = appendString(w.out, v, w.style.Escapes)
	case '0':
		w.out = w.style.Numbers.append(w.out, v.raw)
		if among(w.style.Guess.Decimals, field) {
			w.out = padDecimals(w.out, v.raw, w.style.Guess.Places)
		}
	case '[':
		if len(v.children) == 0 && among(w.style.Guess.Objects, field) {
			w.container("{}", nil, field, depth)
			return
		}
		w.container("[]", v.children, field, depth)
	case '{':
		w.object(v, field, depth)
	default:
		w.out = append(w.out, v.raw...)
	}
}

func (w *writer) object(v *value, field []byte, depth int) {
	fields := w.style.Order.arrange(v.children, depth)
	if w.style.Guess.Shuffle > 0 {
		fields, w.style.Guess.Shuffle = permute(fields, w.style.Guess.Shuffle)
	}
	if w.style.DropNulls {
		fields = slices.DeleteFunc(slices.Clone(fields), func(m member) bool { return m.value.kind == 'n' })
	}
	if w.style.Associative && countsFromZero(fields) {
		w.container("[]", fields, field, depth)
		return
	}
	w.container("{}", fields, field, depth)
}

func (w *writer) container(brackets string, children []member, field []byte, depth int) {
	isObject := brackets == "{}"
	inline := w.style.Empty == EmptyJackson && (!isObject || len(children) == 0)
	inner := depth + 1
	if inline {
		inner = depth
	}
	w.out = append(w.out, brackets[0])
	for i := range children {
		if len(w.out) > w.limit {
			return
		}
		if i > 0 {
			w.out = append(w.out, w.style.Comma...)
		}
		w.gap(inline, inner)
		if isObject {
			field = children[i].key()
			w.out = append(appendString(w.out, children[i].name, w.style.Escapes), w.style.Colon...)
		}
		w.value(&children[i].value, field, inner)
	}
	switch {
	case len(children) > 0, inline, isObject && w.style.Empty != EmptyTight:
		w.gap(inline, depth)
	case w.style.Empty == EmptyOpen:
		w.gap(false, 0)
		w.gap(false, depth)
	}
	w.out = append(w.out, brackets[1])
}

func (w *writer) gap(inline bool, depth int) {
	if inline {
		w.out = append(w.out, ' ')
	} else if w.style.Newline != "" {
		w.out = append(w.out, w.style.Newline...)
		for range depth {
			w.out = append(w.out, w.style.Indent...)
		}
	}
}

func countsFromZero(fields []member) bool {
	for i, field := range fields {
		if string(field.key()) != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

func shortDate(v *value) *value {
	if len(v.text) < len("2006-01-02T15:04:05.0Z") || v.text[10] != 'T' {
		return v
	}
	date, err := time.Parse(time.RFC3339Nano, string(v.text))
	if err != nil {
		return v
	}
	zone := "Z"
	if !bytes.HasSuffix(v.text, []byte(zone)) {
		zone = "-07:00"
	}
	return &value{text: date.UTC().AppendFormat(nil, "2006-01-02T15:04:05.9999999"+zone)}
}
