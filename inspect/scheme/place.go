package scheme

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"golang.org/x/net/http/httpguts"

	"whyhook/tunnel/wire"
)

type source uint8

const (
	nowhere source = iota
	inHeader
	inJSON
	inForm
	inQuery
	inMethod
	inBody
)

var (
	sourceNames = [...]string{"", "header", "json", "form", "query", "method", "body"}
	sourceWords = [...]string{"", "header ", "JSON field ", "form field ", "query parameter ", "method", "body"}
)

// place is somewhere in a request that holds a value: "header.X-Id", "json.data.id".
type place struct {
	source source
	name   string
}

func (p *place) UnmarshalText(text []byte) error {
	from, name, _ := strings.Cut(string(text), ".")
	*p = place{source(max(0, slices.Index(sourceNames[:], from))), name}
	switch {
	case p.source == nowhere || (name == "") != (p.source >= inMethod):
		return fmt.Errorf("%q is not a place in a request: write header.NAME, json.PATH, form.NAME or query.NAME", text)
	case p.source == inHeader && !httpguts.ValidHeaderFieldName(name):
		return fmt.Errorf("%q is not a header name", name)
	case p.source == inJSON && strings.ContainsAny(name, `@#*?|\!{}[]():`):
		return fmt.Errorf("%q is not a JSON path: write names and indexes joined by dots", name)
	}
	return nil
}

func (p place) String() string { return strings.TrimSuffix(sourceNames[p.source]+"."+p.name, ".") }
func (p place) words() string  { return sourceWords[p.source] + p.name }
func (p place) inBody() bool   { return p.source == inJSON || p.source == inForm }

func (p place) is(other place) bool {
	return p.source != nowhere && p.source == other.source && strings.EqualFold(p.name, other.name)
}

// read takes the body apart from the request, since a mistake may have swapped it.
func (p place) read(req *wire.Request, body []byte) (string, bool) {
	switch p.source {
	case inHeader:
		return req.Header.Lookup(p.name)
	case inJSON:
		return lookupJSON(body, p.name)
	case inForm:
		// JSON text can hold "&name=" too.
		if startsJSON(body) || !bytes.Contains(body, []byte(p.name+"=")) {
			return "", false
		}
		return lookupParam(string(body), p.name)
	case inQuery:
		return lookupParam(req.Query(), p.name)
	case inMethod:
		return req.Method, true
	case inBody:
		return string(body), true
	}
	return "", false
}

// get reads the place as a handler would, after any decompression.
func (p place) get(req *wire.Request) (string, bool) {
	if p.inBody() {
		return p.read(req, req.Readable())
	}
	return p.read(req, req.Body())
}

func startsJSON(body []byte) bool {
	body = bytes.TrimLeft(body, jsonSpace)
	return len(body) > 0 && (body[0] == '{' || body[0] == '[')
}

const jsonSpace = " \t\r\n"

func lookupJSON(body []byte, path string) (string, bool) {
	if !startsJSON(body) {
		return "", false
	}
	if value, ok := lastMember(body, path); ok {
		return value, true
	}
	// Searching for the name is many times quicker than walking a body that lacks it.
	name := path[strings.LastIndexByte(path, '.')+1:]
	if isIndex := strings.Trim(name, "0123456789") == ""; !isIndex && !bytes.Contains(body, []byte(name)) {
		return "", false
	}
	switch value := gjson.GetBytes(body, path); value.Type {
	case gjson.Null:
		return "", false
	case gjson.String:
		return value.Str, true
	default:
		return value.Raw, true
	}
}

// lastMember reads an object's final member from the end, if it has this name and
// a plain string. Stripe and others put the event's type after all its data.
func lastMember(body []byte, name string) (string, bool) {
	ok := true
	cut := func(suffix string) {
		var found bool
		body, found = bytes.CutSuffix(bytes.TrimRight(body, jsonSpace), []byte(suffix))
		ok = ok && found
	}
	cut("}")
	cut(`"`)
	start := bytes.LastIndexByte(body, '"')
	if !ok || start < 0 {
		return "", false
	}
	value := body[start+1:]
	body = body[:start]
	cut(":")
	cut(`"` + name + `"`)
	cut(",")
	if !ok || bytes.IndexByte(value, '\\') >= 0 || strings.Contains(name, ".") {
		return "", false
	}
	return string(value), true
}

// ambiguous reports whether a handler could read another value here than whyhook
// does: of a repeated name, some parsers take the first and some the last.
func (p place) ambiguous(body []byte) bool {
	if p.source == inJSON {
		return !jsontext.Value(body).IsValid(jsontext.AllowInvalidUTF8(true))
	}
	return p.source == inForm && len(slices.DeleteFunc(parseParams(string(body)), func(q param) bool { return q.name != p.name })) > 1
}

// set returns the request with a value in this place.
func (p place) set(req *wire.Request, value, why string) (*wire.Request, error) {
	if old, ok := p.get(req); ok && old == value {
		return req, nil
	}
	switch p.source {
	case inHeader:
		return req.With(wire.SetHeader(p.name, value).Because(why))
	case inQuery:
		return req.With(wire.SetTarget(withQueryParam(req.Target, p.name, value)).Because(why))
	}
	body, err := p.setInBody(req.Readable(), value)
	if err != nil {
		return nil, err
	}
	return withPlainBody(req, body, why)
}

// setInBody changes only that value's bytes, and keeps a JSON number a number.
func (p place) setInBody(body []byte, value string) ([]byte, error) {
	switch {
	case p.source == inForm:
		return []byte(withParam(string(body), p.name, value)), nil
	case !startsJSON(body):
		return nil, fmt.Errorf("the %s cannot be set, because the body is not JSON", p.words())
	case gjson.GetBytes(body, p.name).Type == gjson.Number && gjson.Valid(value):
		return sjson.SetRawBytes(body, p.name, []byte(value))
	}
	return sjson.SetBytes(body, p.name, value)
}

func (p place) remove(req *wire.Request, why string) (*wire.Request, error) {
	if _, ok := p.get(req); !ok {
		return req, nil
	}
	switch p.source {
	case inHeader:
		return req.With(wire.RemoveHeader(p.name).Because(why))
	case inQuery:
		target := req.Path() + "?" + withoutParam(req.Query(), p.name)
		return req.With(wire.SetTarget(strings.TrimSuffix(target, "?")).Because(why))
	case inForm:
		return withPlainBody(req, []byte(withoutParam(string(req.Readable()), p.name)), why)
	}
	body, err := sjson.DeleteBytes(req.Readable(), p.name)
	if err != nil {
		return nil, err
	}
	return withPlainBody(req, body, why)
}

func withPlainBody(req *wire.Request, body []byte, why string) (*wire.Request, error) {
	patches := []wire.Patch{wire.SetBody(body).Because(why)}
	if req.Compressed() {
		patches = append(patches, wire.RemoveHeader("Content-Encoding").Because(why))
	}
	return req.With(patches...)
}

// places are tried in order.
type places []place

func (ps places) first(req *wire.Request) string {
	for _, p := range ps {
		if value, _ := p.get(req); value != "" {
			return value
		}
	}
	return ""
}
