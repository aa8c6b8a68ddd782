package scheme

import (
	"crypto"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whyhook/tunnel/wire"
)

// discovery is a recipe that gave one of the request's digests.
type discovery struct {
	recipe
	digest digestSpan
	hash   crypto.Hash
	key    KeyRule
}

// scheme writes the discovery as a file and reads it back. It returns nil unless
// that scheme verifies the request, so what is printed is what was proven.
func (d discovery) scheme(m Message, seen *sighting, secret string) *Scheme {
	for _, separator := range []string{"", " ", ",", ";", "&", "|", ":", "."} {
		format, rotates, ok := d.format(m.Request, seen, separator)
		if !ok {
			continue
		}
		s, err := Parse(Discovered, []byte(d.file(m.Request, seen, format, separator, rotates)))
		if err != nil {
			continue
		}
		claim := s.Read(m)
		if key, err := d.key.Key(secret); err == nil && claim.Verify(key).OK() {
			return s
		}
	}
	return nil
}

// used returns the timestamp or the id that the recipe signs, or nil.
func (r recipe) used(timestamp bool) *value {
	for _, v := range r.order {
		if v != nil && (v.unit != "") == timestamp {
			return v
		}
	}
	return nil
}

// timestamp is the signed one, or else one that shares the signature's header and so changes with each request.
func (d discovery) timestamp(seen *sighting) *value {
	if signed := d.used(true); signed != nil {
		return signed
	}
	if at := slices.IndexFunc(seen.times, func(v *value) bool { return v.at == d.digest.at }); at >= 0 {
		return seen.times[at]
	}
	return nil
}

// steadyField matches a field whose text around the slot will be the same in later requests.
var steadyField = sync.OnceValue(func() *regexp.Regexp {
	const label = `[A-Za-z][A-Za-z_-]*\d{0,3}[A-Za-z_-]*`
	return regexp.MustCompile(`^ *(` + label + ` )?(` + label + `[=,:/]?[":]?)?\{\w+\}[":]?$`)
})

// format turns the signature's header into a template, if this separator parts its fields.
func (d discovery) format(req *wire.Request, seen *sighting, separator string) (format string, rotates, ok bool) {
	type slot struct {
		*value
		name string
	}
	slots := []slot{{&d.digest.value, slotSignature}, {d.timestamp(seen), slotTimestamp}, {d.used(false), slotID}}
	for i, other := range seen.digests {
		if other.start != d.digest.start && len(other.text) == len(d.digest.text) {
			slots = append(slots, slot{&seen.digests[i].value, "{other}"})
		}
	}
	slots = slices.DeleteFunc(slots, func(s slot) bool { return s.value == nil || s.at != d.digest.at })
	slices.SortFunc(slots, func(a, b slot) int { return b.start - a.start })
	text := req.Header.Get(d.digest.at.name)
	for _, s := range slots {
		if !strings.HasPrefix(text[min(s.start, len(text)):], s.text) {
			return "", false, false
		}
		text = text[:s.start] + s.name + text[s.start+len(s.text):]
	}
	var fields []string
	for _, field := range (&layout{separator: separator}).split(text) {
		if strings.Contains(field, "{") && !steadyField().MatchString(field) {
			return "", false, false
		}
		if strings.Contains(field, "{other}") {
			rotates = true
			continue
		}
		fields = append(fields, field)
	}
	return strings.Join(fields, separator), rotates, true
}

func (d discovery) file(req *wire.Request, seen *sighting, format, separator string, rotates bool) string {
	var out strings.Builder
	set := func(key, template, text string) {
		if text != "" {
			fmt.Fprintf(&out, "%s = "+template+"\n", key, text)
		}
	}
	flag := func(key string, on bool) {
		if on {
			out.WriteString(key + " = true\n")
		}
	}
	timestamp, id := d.timestamp(seen), d.used(false)
	set("slug", "%q", Discovered)
	set("name", "%q", "Sender of "+d.digest.at.name)
	set("confidence", "%q", "discovered")
	set("event", "[%q]", eventPlace(req))
	set("id", "[%q]", idPlace(req, id))
	if d.key != (KeyRule{Decode: KeyText}) {
		set("keys", "[{ %s }]", strings.TrimPrefix(fmt.Sprintf("strip = %q, decode = %q", d.key.Prefix, d.key.Decode), `strip = "", `))
	}
	if timestamp != nil {
		set("time", `{ unit = %q } # add window = "5m" to refuse old requests`, string(timestamp.unit))
	}
	out.WriteString("\n[[signature]]\n")
	set("in", "%q", d.digest.at.String())
	flag("shared", Builtin().index.byHeader[strings.ToLower(d.digest.at.name)] != nil)
	if format != slotSignature {
		set("format", "%q", format)
	}
	set("separator", "%q", separator)
	flag("rotates", rotates)
	if timestamp != nil && timestamp.whole {
		set("timestamp", "[%q]", timestamp.at.String())
	}
	if id != nil && id.whole {
		set("id", "%q", id.at.String())
	}
	set("content", "%q", d.write(func(v *value) string {
		if v == id {
			return slotID
		}
		return slotTimestamp
	}, "{body}"))
	set("algorithm", "%q", Algorithm{HMAC, d.hash}.fileName())
	set("encoding", "%q", string(d.digest.encodings[0]))
	if len(d.digest.encodings) > 1 {
		set("or_encoding", "%q # this one request fits both", string(d.digest.encodings[1]))
	}
	return out.String()
}

func eventPlace(req *wire.Request) string {
	for _, field := range req.Header {
		name := strings.ToLower(field.Name)
		if strings.HasSuffix(name, "-event") || strings.HasSuffix(name, "-event-type") || strings.HasSuffix(name, "-topic") {
			return place{inHeader, field.Name}.String()
		}
	}
	for _, name := range []string{"type", "event", "event_type", "eventType"} {
		if event, _ := lookupJSON(req.Body(), name); event != "" && !startsJSON([]byte(event)) {
			return place{inJSON, name}.String()
		}
	}
	return ""
}

// idPlace trusts only a signed id or a header that says it names the delivery:
// a wrong guess, such as an account's id, would make every delivery a duplicate.
func idPlace(req *wire.Request, signed *value) string {
	if signed != nil && signed.whole && surveyPatterns().idName.MatchString(signed.at.name) {
		return signed.at.String()
	}
	for _, field := range req.Header {
		name := strings.TrimSuffix(strings.ToLower(field.Name), "-id")
		if strings.HasSuffix(name, "-delivery") || strings.HasSuffix(strings.ToLower(field.Name), "-event-id") {
			return place{inHeader, field.Name}.String()
		}
	}
	return ""
}
