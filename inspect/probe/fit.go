package probe

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"whyhook/inspect/answer"
	"whyhook/inspect/scheme"
)

// Some handlers take only a body with certain fields: they validate it before
// verifying, or verify a typed object that they write out again. A fitted
// envelope has those of the delivery's fields, all blank.

// fitted returns an envelope with the delivery's fields of those names, or nil if it has none.
func (p *probe) fitted(names []string) *specimen {
	document := gjson.ParseBytes(p.Delivery.Request.Readable())
	if p.kit.bare == nil || !document.IsObject() || blank(document, names) == "{}" {
		return nil
	}
	s := &specimen{name: "blank event with the fields it needs", envelope: func() []byte { return []byte(blank(document, names)) }}
	if p.prepare(s) != nil {
		return nil
	}
	return s
}

// blank keeps a value's type and the named members of its objects, in the order of names.
func blank(value gjson.Result, names []string) string {
	switch {
	case value.IsObject():
		var members []string
		fields := value.Map()
		for _, name := range names {
			if field, ok := fields[name]; ok {
				text := blank(field, names)
				if field.Type == gjson.String && strings.HasSuffix(strings.ToLower(name), "id") {
					text = `"` + nonce() + `"`
				}
				members = append(members, `"`+name+`":`+text)
			}
		}
		return "{" + strings.Join(members, ",") + "}"
	case value.IsArray():
		return "[]"
	case value.Type == gjson.String:
		return `"` + scheme.HarmlessEvent + `"`
	case value.Type == gjson.Number:
		return "0"
	case value.IsBool():
		return "false"
	}
	return "null"
}

// missingFields returns the words of an answer that complains of a missing field.
func missingFields(t trial) []string {
	if t.Response == nil || t.OK() || answer.ReadClue(t.Response).Words != "" {
		return nil
	}
	said := answer.Message(t.Response)
	if !regexp.MustCompile(`(?i)required|missing`).MatchString(said) {
		return nil
	}
	return regexp.MustCompile(`\w+`).FindAllString(said, -1)
}

func union(names, more []string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// usualStructs are the fields that hand-written event types most often declare.
var usualStructs = [][]string{{"id", "type", "data"}, {"type"}, {"id", "type"}, {"type", "data"}, {"type", "id", "data"}, {"action"}, {"event"}}
