package rewrite

import (
	"bytes"
	"net/url"
	"slices"
	"strings"
)

// Form is a decoded application/x-www-form-urlencoded body, in its order.
type Form []FormField

// FormField is one name and value.
type FormField struct{ Name, Value string }

// ParseForm returns nil for a body that is not a form.
func ParseForm(body []byte) Form {
	const maxFields = 10_000
	if !bytes.Contains(body, []byte("=")) || bytes.Count(body, []byte("&")) > maxFields {
		return nil
	}
	var form Form
	for pair := range strings.SplitSeq(string(body), "&") {
		name, value, _ := strings.Cut(pair, "=")
		if strings.ContainsAny(name, "{\"<") {
			return nil
		}
		if pair != "" {
			form = append(form, FormField{unescape(name), unescape(value)})
		}
	}
	return form
}

// unescape keeps a stray % as it is, as most form parsers do.
func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return strings.ReplaceAll(text, "+", " ")
}

// FormEncoder is a library call that writes a form.
type FormEncoder struct {
	Name       string
	Space      string
	Kept       string // the punctuation that is not escaped
	LowerHex   bool
	Sorted     bool
	DropsBlank bool
	Plain      bool // nothing is escaped
}

// FormEncoders lists the modelled calls, the most used first.
func FormEncoders() []FormEncoder {
	return []FormEncoder{
		{Name: "Node's querystring.stringify", Space: "%20", Kept: "-_.~!*'()"},
		{Name: "Python's urlencode", Space: "+", Kept: "-_.~"},
		{Name: "URLSearchParams, or Java's or Ruby's form encoder", Space: "+", Kept: "-_.*"},
		{Name: "qs.stringify, or another RFC 3986 encoder", Space: "%20", Kept: "-_.~"},
		{Name: "PHP's http_build_query", Space: "+", Kept: "-_."},
		{Name: "Go's url.Values.Encode, or Rails' to_query", Space: "+", Kept: "-_.~", Sorted: true},
		{Name: "qs.stringify in RFC 1738 format", Space: "+", Kept: "-_.~()"},
		{Name: "encodeURIComponent with + for a space", Space: "+", Kept: "-_.~!*'()"},
		{Name: "Python's urlencode after parse_qsl, which drops blank values", Space: "+", Kept: "-_.~", DropsBlank: true},
		{Name: "Python's quote", Space: "%20", Kept: "-_.~/"},
		{Name: "Django's QueryDict.urlencode with a safe slash", Space: "+", Kept: "-_.~/"},
		{Name: "Werkzeug's url_encode", Space: "+", Kept: "-_.~!$'()*,/:;?@"},
		{Name: "Ruby's CGI.escape", Space: "+", Kept: "-_.~*"},
		{Name: ".NET's HttpUtility.UrlEncode", Space: "+", Kept: "-_.!*()", LowerHex: true},
		{Name: ".NET's WebUtility.UrlEncode", Space: "+", Kept: "-_.!*()"},
		{Name: "an encoder that writes lower-case escapes", Space: "+", Kept: "-_.~", LowerHex: true},
		{Name: "a form encoder with %20 for a space", Space: "%20", Kept: "-_.*"},
		{Name: "an RFC 3986 encoder that sorts names", Space: "%20", Kept: "-_.~", Sorted: true},
		{Name: "the query-string package, which sorts names", Space: "%20", Kept: "-_.~!*'()", Sorted: true},
		{Name: "URLSearchParams after sort()", Space: "+", Kept: "-_.*", Sorted: true},
		{Name: "joining the decoded fields without escaping them", Plain: true},
	}
}

// Encode writes the form as that encoder does.
func (f Form) Encode(encoder FormEncoder) []byte {
	if encoder.Sorted {
		f = slices.Clone(f)
		slices.SortStableFunc(f, func(a, b FormField) int { return strings.Compare(a.Name, b.Name) })
	}
	out := []byte{}
	for _, field := range f {
		if encoder.DropsBlank && field.Value == "" {
			continue
		}
		if len(out) > 0 {
			out = append(out, '&')
		}
		out = encoder.escape(append(encoder.escape(out, field.Name), '='), field.Value)
	}
	return out
}

func (e FormEncoder) escape(out []byte, text string) []byte {
	digits := "0123456789ABCDEF"
	if e.LowerHex {
		digits = "0123456789abcdef"
	}
	for _, c := range []byte(text) {
		switch {
		case e.Plain, 'a' <= c|0x20 && c|0x20 <= 'z', '0' <= c && c <= '9', strings.IndexByte(e.Kept, c) >= 0:
			out = append(out, c)
		case c == ' ':
			out = append(out, e.Space...)
		default:
			out = append(out, '%', digits[c>>4], digits[c&15])
		}
	}
	return out
}

// JSON returns the object that a form parser makes: a repeated name holds a list.
func (f Form) JSON() *JSON {
	doc := &JSON{root: value{kind: '{'}}
	text := func(s string) value {
		v := value{kind: '"', text: []byte(strings.ToValidUTF8(s, "\ufffd"))}
		v.matters = escapesThatMatter(v.text)
		v.raw = appendString(nil, &v, 0)
		doc.matters |= v.matters
		doc.size += len(v.raw) + 1
		return v
	}
	places := map[string]int{}
	for _, field := range f {
		place, seen := places[field.Name]
		if !seen {
			name := text(field.Name)
			places[field.Name] = len(doc.root.children)
			doc.root.children = append(doc.root.children, member{&name, text(field.Value)})
			continue
		}
		held := &doc.root.children[place].value
		if held.kind != '[' {
			*held = value{kind: '[', children: []member{{value: *held}}}
		}
		held.children = append(held.children, member{value: text(field.Value)})
	}
	return doc
}

// Form undoes Form.JSON. It returns nil unless the document is an object of strings and lists of them.
func (j *JSON) Form() Form {
	if j.root.kind != '{' {
		return nil
	}
	var form Form
	for _, field := range j.root.children {
		items := []member{field}
		if field.value.kind == '[' {
			items = field.value.children
		}
		for _, item := range items {
			if item.value.kind != '"' {
				return nil
			}
			form = append(form, FormField{string(field.key()), string(item.value.text)})
		}
	}
	return form
}

// Text returns the characters of a document that is one string.
func (j *JSON) Text() []byte { return j.root.text }

// Quote returns text as one JSON string.
func Quote(text []byte, escapes Escapes) []byte {
	text = bytes.ToValidUTF8(text, []byte("\ufffd"))
	return appendString(nil, &value{text: text, matters: escapesThatMatter(text)}, escapes)
}
