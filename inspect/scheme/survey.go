package scheme

import (
	"cmp"
	"crypto"
	"regexp"
	"slices"
	"strings"
	"sync"

	"whyhook/tunnel/wire"
)

// Limits on what discovery considers, which bound its search.
const (
	maxSurveyedValue = 1024
	maxTimes         = 3
	maxIDs           = 5
	maxTags          = 5
)

// value is a piece of a request that may be signed, or be the signature.
type value struct {
	at    place
	text  string
	start int  // within the header's value
	whole bool // it is all of that value
	unit  Unit // "" unless it is a timestamp
}

type digestSpan struct {
	value
	sum       []byte
	encodings []Encoding // two where this text does not tell the base64 alphabets apart
}

// sighting is what a request holds that a recipe could use.
type sighting struct {
	digests    []digestSpan
	times, ids []*value
	tags       []string
}

var discoveryHashes = []crypto.Hash{crypto.SHA256, crypto.SHA1, crypto.SHA512}

func (seen *sighting) hashes() []crypto.Hash {
	return slices.DeleteFunc(slices.Clone(discoveryHashes), func(hash crypto.Hash) bool {
		return !slices.ContainsFunc(seen.digests, func(d digestSpan) bool { return len(d.sum) == hash.Size() })
	})
}

var surveyPatterns = sync.OnceValue(func() (p struct{ word, tag, transport, idName *regexp.Regexp }) {
	p.word = regexp.MustCompile(`[\w-]+=?`)
	p.tag = regexp.MustCompile(`\bv\d{1,2}\b`)
	p.transport = regexp.MustCompile(`(?i)^(host|user-agent|accept.*|content-(type|length|encoding)|connection|cache-control|cookie|` +
		`transfer-encoding|via|forwarded|x-forwarded-.*|x-real-ip|cf-.*|trace(parent|state)|baggage|sentry-trace|x-amzn-trace-id)$`)
	p.idName = regexp.MustCompile(`(?i)(id|delivery|nonce|idempotency-key|message|msg)$`)
	return p
})

func survey(req *wire.Request) *sighting {
	seen, patterns := new(sighting), surveyPatterns()
	for _, field := range req.Header {
		if patterns.transport.MatchString(field.Name) || field.Value == "" || len(field.Value) > maxSurveyedValue {
			continue
		}
		at := place{inHeader, field.Name}
		digests := digestsIn(at, field.Value)
		seen.digests = append(seen.digests, digests[:min(len(digests), maxSignatures-len(seen.digests))]...)
		rest := []byte(field.Value)
		for _, d := range digests {
			copy(rest[d.start:], strings.Repeat(" ", len(d.text)))
		}
		seen.tags = append(seen.tags, patterns.tag.FindAllString(string(rest), maxTags)...)
		// A long id can look like a digest.
		if len(digests) == 0 || digests[0].whole && patterns.idName.MatchString(field.Name) {
			seen.note(&value{at: at, text: field.Value, whole: true})
			continue
		}
		for _, span := range patterns.word.FindAllIndex(rest, maxSignatures) {
			if word := field.Value[span[0]:span[1]]; len(word) >= 4 && !strings.HasSuffix(word, "=") {
				seen.note(&value{at: at, text: word, start: span[0]})
			}
		}
	}
	if id, _ := lookupJSON(req.Body(), "id"); id != "" && len(id) < maxSurveyedValue && !strings.Contains(id, "\x00") {
		seen.ids = append(seen.ids, &value{at: place{inJSON, "id"}, text: id, whole: true})
	}
	slices.SortStableFunc(seen.ids, func(a, b *value) int { return cmp.Compare(idLikeness(b), idLikeness(a)) })
	seen.times, seen.ids = seen.times[:min(len(seen.times), maxTimes)], seen.ids[:min(len(seen.ids), maxIDs)]
	var tags []string
	for _, tag := range append(seen.tags, "v1", "v0", "v2", "v3") {
		if !slices.Contains(tags, tag) && len(tags) < maxTags {
			tags = append(tags, tag)
		}
	}
	seen.tags = tags
	return seen
}

func (seen *sighting) note(v *value) {
	if !v.whole || !surveyPatterns().idName.MatchString(v.at.name) {
		for _, unit := range []Unit{Seconds, Milliseconds, RFC3339} {
			if at, ok := unit.Parse(v.text); ok && at.Year() > 2000 && at.Year() < 2200 {
				v.unit = unit
				seen.times = append(seen.times, v)
				return
			}
		}
	}
	seen.ids = append(seen.ids, v)
}

func idLikeness(v *value) int {
	likeness := 0
	if v.at.source == inHeader && (!v.whole || surveyPatterns().idName.MatchString(v.at.name)) {
		likeness += 2
	}
	if len(v.text) >= 8 && strings.ContainsAny(v.text, "0123456789") && !strings.Contains(v.text, " ") {
		likeness++
	}
	return likeness
}

// digestsIn finds each run of text that is a whole digest, perhaps after a label such as "sha256-".
func digestsIn(at place, text string) []digestSpan {
	var found []digestSpan
	for _, span := range digestPattern().FindAllStringIndex(text, maxSignatures) {
		for start := span[0]; start < span[1]; start++ {
			if start > span[0] && !strings.ContainsAny(text[start-1:start], "-_/") {
				continue
			}
			d := digestSpan{at: at, text: text[start:span[1]], start: start, whole: span[1]-start == len(text)}
			for _, encoding := range []Encoding{Hex, HexUpper, Base64, Base64URL, Base64URLPadded, Base64Unpadded} {
				sum, ok := encoding.Decode(d.text)
				if ok && slices.ContainsFunc(discoveryHashes, func(hash crypto.Hash) bool { return hash.Size() == len(sum) }) {
					d.sum, d.encodings = sum, append(d.encodings, encoding)
				}
			}
			if d.sum != nil {
				found = append(found, d)
			}
		}
	}
	return found
}
