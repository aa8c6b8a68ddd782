// Package rewrite models what real parsers, serializers and text codecs do to
// a body, so that the result can be hashed without running them.
package rewrite

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"io"
	"slices"
)

// These bound the tree's memory and the writer's recursion.
const (
	maxDepth  = 256
	maxValues = 400_000
)

// ErrTooComplex means that the JSON is nested too deeply or holds too many values to model.
var ErrTooComplex = errors.New("the JSON is too deep or too large to rewrite")

// JSON is a document parsed once, with its order, repeats and spellings kept.
type JSON struct {
	root    value
	size    int
	matters Escapes // the escapes that change at least one string
}

type value struct {
	kind     jsontext.Kind
	matters  Escapes
	raw      []byte // a literal as written
	text     []byte // a string's characters
	children []member
}

// member is a field of an object, or with no name an item of an array.
type member struct {
	name  *value
	value value
}

func (m member) key() []byte { return m.name.text }

// ParseJSON reads a body that holds exactly one JSON value.
func ParseJSON(body []byte) (*JSON, error) {
	p := parser{body: body, decoder: jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))}
	root, err := p.value(0)
	if err != nil {
		return nil, err
	}
	if _, err := p.decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the JSON value")
	}
	return &JSON{root: root, size: len(body), matters: p.matters}, nil
}

type parser struct {
	body    []byte
	decoder *jsontext.Decoder
	values  int
	matters Escapes
}

func (p *parser) value(depth int) (value, error) {
	if p.values++; depth > maxDepth || p.values > maxValues {
		return value{}, ErrTooComplex
	}
	v := value{kind: p.decoder.PeekKind()}
	if v.kind != '{' && v.kind != '[' {
		return p.literal(v)
	}
	if _, err := p.decoder.ReadToken(); err != nil {
		return v, err
	}
	for next := p.decoder.PeekKind(); next != '}' && next != ']'; next = p.decoder.PeekKind() {
		var child member
		if v.kind == '{' {
			name, err := p.literal(value{kind: '"'})
			if err != nil {
				return v, err
			}
			child.name = &name
		}
		var err error
		if child.value, err = p.value(depth + 1); err != nil {
			return v, err
		}
		v.children = append(v.children, child)
	}
	_, err := p.decoder.ReadToken()
	return v, err
}

func (p *parser) literal(v value) (value, error) {
	raw, err := p.decoder.ReadValue()
	if err != nil {
		return v, err
	}
	end := int(p.decoder.InputOffset())
	v.raw = p.body[end-len(raw) : end]
	if v.kind != '"' {
		return v, nil
	}
	v.text = v.raw[1 : len(v.raw)-1]
	if bytes.IndexByte(v.text, '\\') >= 0 {
		v.text, err = jsontext.AppendUnquote(nil, v.raw)
	}
	v.matters = escapesThatMatter(v.text)
	p.matters |= v.matters
	return v, err
}

// walk visits every value with the name of the nearest field that holds it.
func (v *value) walk(field string, visit func(field string, v *value)) {
	visit(field, v)
	for i := range v.children {
		child := &v.children[i]
		if child.name != nil {
			field = string(child.key())
		}
		child.value.walk(field, visit)
	}
}

// fieldsWith lists the distinct names of the fields whose value fits.
func (j *JSON) fieldsWith(limit int, fits func(*value) bool) []string {
	var names []string
	j.root.walk("", func(field string, v *value) {
		if len(names) < limit && fits(v) && !slices.Contains(names, field) {
			names = append(names, field)
		}
	})
	return names
}
