// Package wire holds one HTTP/1.1 message with its exact bytes, and patches to
// them. A message is parsed as a view of those bytes and never rebuilt from it.
package wire

import (
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Field is one header line. Value has no surrounding spaces.
type Field struct {
	Name, Value string
}

// Header is a message's fields, in the order and letter case they came in.
type Header []Field

// Lookup returns the first value of the named field, ignoring the name's case.
func (h Header) Lookup(name string) (string, bool) {
	for _, field := range h {
		if field.Is(name) {
			return field.Value, true
		}
	}
	return "", false
}

// Get is Lookup with "" for an absent field.
func (h Header) Get(name string) string {
	value, _ := h.Lookup(name)
	return value
}

// Has reports whether the named field is present, even if empty.
func (h Header) Has(name string) bool {
	_, ok := h.Lookup(name)
	return ok
}

// Values returns every value of the named field.
func (h Header) Values(name string) []string {
	var values []string
	for _, field := range h {
		if field.Is(name) {
			values = append(values, field.Value)
		}
	}
	return values
}

// HasToken reports whether the named comma-separated field lists token.
func (h Header) HasToken(name, token string) bool {
	for _, field := range h {
		if field.Is(name) && httpguts.HeaderValuesContainsToken([]string{field.Value}, token) {
			return true
		}
	}
	return false
}

// MediaType returns Content-Type in lower case, without its parameters.
func (h Header) MediaType() string {
	mediaType, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

// Is reports whether the field has this name, ignoring case.
func (f Field) Is(name string) bool {
	return len(f.Name) == len(name) && strings.EqualFold(f.Name, name)
}

func (f Field) check() error {
	if !httpguts.ValidHeaderFieldName(f.Name) {
		return malformed("%q is not a header name", clip(f.Name))
	}
	if !httpguts.ValidHeaderFieldValue(f.Value) {
		return malformed("header %s holds a control character", clip(f.Name))
	}
	return nil
}

func (f Field) line() string { return f.Name + ": " + f.Value }

func parseField(line string) (Field, error) {
	if line[0] == ' ' || line[0] == '\t' {
		return Field{}, malformed("a header line is folded")
	}
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		return Field{}, malformed("a header line has no colon")
	}
	if strings.HasSuffix(name, " ") || strings.HasSuffix(name, "\t") {
		return Field{}, malformed("header %q has a space before its colon", clip(name))
	}
	field := Field{name, strings.Trim(value, " \t")}
	return field, field.check()
}
