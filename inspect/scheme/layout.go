package scheme

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// maxSignatures bounds the work that one request can ask for.
const maxSignatures = 32

// What a field of a signature header holds.
const (
	slotSignature = "{signature}"
	slotTimestamp = "{timestamp}"
	slotID        = "{id}"
)

// field is one piece of a format: a slot and the text around it, or text alone.
type field struct {
	space, prefix, slot, suffix string
}

// layout is how the signature shares its header with other values: "t={timestamp},v1={signature}".
type layout struct {
	fields    []field
	separator string
	spaces    bool // spaces around a field are tolerated
	signature field
}

func parseLayout(format, separator string, spaces bool) (layout, error) {
	l := layout{separator: separator, spaces: spaces}
	if strings.Count(format, slotSignature) != 1 {
		return l, errors.New("format must hold {signature} once")
	}
	for _, text := range l.split(format) {
		bare := strings.TrimLeft(text, " ")
		f := field{space: text[:len(text)-len(bare)], prefix: bare}
		for _, slot := range []string{slotSignature, slotTimestamp, slotID} {
			if prefix, suffix, ok := strings.Cut(bare, slot); ok {
				f.prefix, f.slot, f.suffix = prefix, slot, suffix
			}
		}
		if strings.ContainsAny(f.prefix+f.suffix, "{}") {
			return l, fmt.Errorf("format field %q: a field holds one of {signature}, {timestamp} and {id}, and separator must part the fields", text)
		}
		if f.slot == slotSignature {
			l.signature = f
		}
		l.spaces = l.spaces || f.space != ""
		l.fields = append(l.fields, f)
	}
	return l, nil
}

func (l *layout) split(value string) []string {
	if l.separator == "" {
		return []string{value}
	}
	return strings.Split(value, l.separator)
}

func (l *layout) has(slot string) bool {
	return slices.ContainsFunc(l.fields, func(f field) bool { return f.slot == slot })
}

// read takes from a header's value what the provider's verifier would.
func (l *layout) read(value string, c *Claim) {
	for position, more := 0, true; more; position++ {
		text := value
		if more = l.separator != ""; more {
			text, value, more = strings.Cut(value, l.separator)
		}
		if l.spaces {
			text = strings.Trim(text, " \t")
		}
		if l.separator == " " && more { // Some senders join their list with ", ".
			text = strings.TrimSuffix(text, ",")
		}
		for i, f := range l.fields {
			// A field with no name is known by its position. The last one may repeat.
			if f.slot == "" || f.prefix == "" && i != min(position, len(l.fields)-1) {
				continue
			}
			inside, named := strings.CutPrefix(text, f.prefix)
			if inside, closed := strings.CutSuffix(inside, f.suffix); named && closed {
				c.take(f.slot, inside)
				break
			}
		}
	}
}

func (c *Claim) take(slot, value string) {
	switch {
	case value == "":
	case slot == slotTimestamp:
		c.Timestamp = value
	case slot == slotID:
		c.ID = value
	case len(c.Signatures) < maxSignatures:
		c.Signatures = append(c.Signatures, value)
	}
}

var (
	digestPattern    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z0-9+/_-]{20,}={0,2}`) })
	labelPattern     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z][\w-]{0,19}[=,: ]$`) })
	timestampPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b\d{10}(\d{3})?\b`) })
)

// salvage finds what the strict reading missed, and says what is wrong with the value.
func (l *layout) salvage(value string, c *Claim) *Problem {
	problem := new(Problem)
	needsTime := l.has(slotTimestamp) && c.Timestamp == ""
	spaced, tolerant := Claim{}, *l
	tolerant.spaces = true
	if tolerant.read(value, &spaced); len(spaced.Signatures) > 0 && (spaced.Timestamp != "" || !l.has(slotTimestamp)) {
		c.Signatures, c.Timestamp = spaced.Signatures, spaced.Timestamp
		problem.Cause = fmt.Sprintf("has a space beside a %q, which the provider's verifier does not allow", l.separator)
		return problem
	}
	if found := timestampPattern().FindString(digestPattern().ReplaceAllString(value, "")); found != "" && l.has(slotTimestamp) {
		c.Timestamp = found
	}
	if needsTime {
		at := slices.IndexFunc(l.fields, func(f field) bool { return f.slot == slotTimestamp })
		problem.Cause = "has no " + l.fields[at].prefix + "<timestamp> field"
	}
	if len(c.Signatures) > 0 {
		return problem
	}
	for _, span := range digestPattern().FindAllStringIndex(value, maxSignatures) {
		c.Signatures = append(c.Signatures, value[span[0]:span[1]])
		problem.Prefix = labelPattern().FindString(value[max(0, span[0]-21):span[0]])
	}
	if !needsTime {
		problem.Cause = "has no " + l.signature.prefix + "<signature>" + l.signature.suffix + " field"
		problem.WrongPrefix = len(c.Signatures) > 0 && problem.Prefix != l.signature.prefix
	}
	return problem
}

// write lays out the signatures, each of which already has its prefix.
func (l *layout) write(timestamp, id string, signatures []string) string {
	var pieces []string
	for _, f := range l.fields {
		switch f.slot {
		case slotSignature:
			for _, signature := range signatures {
				pieces = append(pieces, f.space+signature+f.suffix)
			}
		case slotTimestamp:
			pieces = append(pieces, f.space+f.prefix+timestamp+f.suffix)
		case slotID:
			pieces = append(pieces, f.space+f.prefix+id+f.suffix)
		default:
			pieces = append(pieces, f.space+f.prefix)
		}
	}
	return strings.Join(pieces, l.separator)
}
