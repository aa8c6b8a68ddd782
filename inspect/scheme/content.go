package scheme

import (
	"fmt"
	"slices"
	"strings"
)

// PartKind says where a part of the signed content comes from.
type PartKind uint8

// The kinds of part.
const (
	PartText PartKind = iota
	PartBody
	PartTimestamp
	PartID
	PartURL
	PartMethod
	PartSecret
	PartForm // a form's names and values, decoded and sorted
	partAccount
	partPlace
)

var partNames = [...]string{"", "body", "timestamp", "id", "url", "method", "secret", "form", "account"}

// Part is one piece of the signed content.
type Part struct {
	Kind PartKind
	Text string // for PartText

	place  place
	filter string
	around string // written only if the value is present, with the value in place of "%"
}

// Content is what a scheme signs: its parts, one after another.
type Content []Part

// ParseContent reads a template such as "{id}.{timestamp}.{body}".
func ParseContent(template string) (Content, error) {
	var content Content
	for rest := template; rest != ""; {
		text, after, found := strings.Cut(rest, "{")
		if text != "" {
			content = append(content, Part{Text: text})
		}
		if !found {
			break
		}
		var inside string
		if inside, rest, found = strings.Cut(after, "}"); !found {
			return nil, fmt.Errorf("%q has a { with no }", template)
		}
		part, err := parsePart(inside)
		if err != nil {
			return nil, err
		}
		content = append(content, part)
	}
	return content, nil
}

func parsePart(text string) (Part, error) {
	var part Part
	text, part.around, _ = strings.Cut(text, "?")
	text, part.filter, _ = strings.Cut(text, "|")
	if part.filter != "" && filters[part.filter] == nil {
		return part, fmt.Errorf("unknown filter %q in {%s|%s}", part.filter, text, part.filter)
	}
	if kind := slices.Index(partNames[:], text); kind > 0 {
		part.Kind = PartKind(kind)
		return part, nil
	}
	if !strings.Contains(text, ".") {
		return part, fmt.Errorf("unknown part {%s}: use one of %v, or a place such as {header.NAME}", text, partNames[1:])
	}
	part.Kind = partPlace
	return part, part.place.UnmarshalText([]byte(text))
}

// UnmarshalText reads a template.
func (c *Content) UnmarshalText(template []byte) (err error) {
	*c, err = ParseContent(string(template))
	return err
}

// Has reports whether the content has a part of this kind.
func (c Content) Has(kind PartKind) bool {
	return slices.ContainsFunc(c, func(part Part) bool { return part.Kind == kind })
}

// String returns the template.
func (c Content) String() string {
	var template strings.Builder
	for _, part := range c {
		if part.Kind == PartText {
			template.WriteString(part.Text)
			continue
		}
		name := part.place.String()
		if part.Kind != partPlace {
			name = partNames[part.Kind]
		}
		template.WriteString("{" + name + tagged("|", part.filter) + tagged("?", part.around) + "}")
	}
	return template.String()
}

// tagged returns text after its tag, or nothing for no text.
func tagged(tag, text string) string {
	if text == "" {
		return ""
	}
	return tag + text
}
