package probe

import (
	"bytes"
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// suspect is a mistake with a rough chance of being the handler's. The chances
// only order the search: no conclusion rests on them.
type suspect struct {
	*mistake.Mistake
	chance float64
}

func byChance(a, b suspect) int { return cmp.Compare(b.chance, a.chance) }

// usualChances is for the first mistake of each kind; later ones get less.
var usualChances = map[finding.Code]float64{
	finding.URLMismatch:       .4,
	finding.SecretOther:       .2,
	finding.SecretEncoding:    .2,
	finding.BodyFormReencoded: .12,
	finding.SecretPrefix:      .12,
	finding.BodyNotRaw:        .11,
	finding.DigestFormat:      .1,
	finding.SecretWhitespace:  .08,
	finding.SignedContent:     .12,
	finding.SecretEmpty:       .09,
	finding.TimestampUnit:     .07,
	finding.SecretQuoted:      .06,
	finding.BodyReserialized:  .06,
	finding.SecretPadding:     .04,
	finding.ClockSkew:         .04,
	finding.DigestAlgorithm:   .04,
	finding.BodyWhitespace:    .05,
	finding.BodyCharset:       .03,
	finding.BodyCompressed:    .01,
}

// suspects lists the mistakes that change how a specimen is signed, likeliest
// first. Of several that give the same bytes, it keeps the likeliest.
func (p *probe) suspects(s *specimen, clue answer.Clue) []suspect {
	var all []suspect
	seen := map[fingerprint]bool{s.fingerprint(nil): true}
	ranks := map[finding.Code]float64{}
	for _, candidate := range p.byOdds(slices.Concat(p.secretMistakes(), p.clockMistakes(), mistake.Catalogue(finding.Handler))) {
		t := theory{candidate.Mistake}
		if id := s.fingerprint(t); !seen[id] && t.apply(s.signing).HasKey() {
			seen[id] = true
			ranks[candidate.Code]++
			usual := p.chanceOf(candidate.Code, s, clue) * p.fits(candidate.Mistake, s) / math.Pow(ranks[candidate.Code], .8)
			// The constant puts every single mistake but the rarest before the long tail of pairs.
			candidate.chance = (usual + .012) * math.Pow(candidate.chance, .6)
			all = append(all, candidate)
		}
	}
	slices.SortStableFunc(all, byChance)
	return all
}

// byOdds weighs mistakes by the catalogue's odds and the handler's language.
func (p *probe) byOdds(mistakes []*mistake.Mistake) []suspect {
	own := p.language()
	all := make([]suspect, len(mistakes))
	for i, m := range mistakes {
		all[i] = suspect{m, math.Pow(.2, float64(m.Odds))}
		switch named := languagesOf(m); {
		case own == "" || named == nil:
		case slices.Contains(named, own):
			all[i].chance = min(1.5, all[i].chance*4)
		default:
			all[i].chance /= 30
		}
	}
	slices.SortStableFunc(all, byChance)
	return all
}

// fits weighs the few mistakes that some deliveries invite.
func (p *probe) fits(m *mistake.Mistake, s *specimen) float64 {
	mistaken := theory{m}.apply(s.signing)
	switch {
	case m.Step == mistake.Body && len(mistaken.Body) == 0 && s.signing.Request.Header.MediaType() == formType:
		return 4 // Frameworks read a form before the handler runs.
	case m.Step == mistake.URL && strings.Contains(s.signing.URL, "?") && !strings.Contains(mistaken.URL, "?"):
		return 2.5
	case m.Step == mistake.Format && mistaken.Prefix == "" && strings.HasPrefix(s.signing.Prefix, "sha"):
		return 2
	case m.Step == mistake.Format && mistaken.Prefix != s.signing.Prefix:
		return .4
	case m.Step == mistake.Format && mistaken.Encoding == scheme.HexUpper && !slices.Contains([]string{"Java", ".NET", ""}, p.language()):
		return .4
	case m.Code == finding.SecretWhitespace && !bytes.HasSuffix(mistaken.Key.Bytes, []byte("\n")):
		return .7
	case m.Code == finding.SecretPrefix && len(mistaken.Key.Bytes) > len(p.Signer.Secret.Value):
		return .1
	}
	return 1
}

func (p *probe) chanceOf(code finding.Code, s *specimen, clue answer.Clue) float64 {
	chance, secret := usualChances[code], p.Signer.Secret.Value
	decoded := string(p.key.Bytes) != secret
	if at := slices.Index(clue.Codes, code); at >= 0 {
		return 8 / float64(at+1)
	}
	switch code {
	case finding.SecretEncoding:
		if !decoded {
			chance /= 5
		}
	case finding.BodyReserialized:
		if s != p.kit.bare { // Only {} gets past most serializers.
			chance *= 5
		}
	case finding.SecretPadding:
		if !strings.HasSuffix(secret, "=") {
			chance /= 8
		}
	case finding.SecretOther:
		if len(p.others) > 0 && kinship(p.Signer, p.others[0]) < sameProvider {
			chance /= 5
		}
	case finding.DigestFormat, finding.DigestAlgorithm, finding.SignedContent, finding.TimestampUnit, finding.ClockSkew:
		if clue.Mismatch && !clue.Loose { // An SDK gets these steps right.
			chance /= 10
		}
	}
	return chance
}

func (p *probe) language() string { return languages[answer.Stack(p.telltale)] }

var languages = map[string]string{
	"express": "JavaScript", "next": "JavaScript", "nest": "JavaScript", "fastify": "JavaScript", "hono": "JavaScript", "node": "JavaScript",
	"django": "Python", "flask": "Python", "fastapi": "Python", "python": "Python",
	"rails": "Ruby", "rack": "Ruby", "laravel": "PHP", "php": "PHP", "spring": "Java", "aspnet": ".NET",
	"java": "Java", "go": "Go",
}

// languageMarks are each language, and the words in a mistake's name that tie it to that language.
var languageMarks = [][]string{
	{"JavaScript", "Node", "JSON.stringify", "[object ", "undefined", "qs.", "URLSearchParams", "encodeURIComponent"},
	{"Python", "Python", "None", "b''", "json.dumps", "Flask", "Django", "Werkzeug", "orjson"},
	{"PHP", "PHP", "json_encode", "text []", "text Array"},
	{"Ruby", "Ruby", "Rails"},
	{"Java", "Java", "Jackson", "Gson", "org.json"},
	{".NET", ".NET", "System.", "Newtonsoft"},
	{"Go", "Go's"},
}

func languagesOf(m *mistake.Mistake) (named []string) {
	name := strings.ReplaceAll(m.Name, "JavaScript", "Node")
	for _, marks := range languageMarks {
		if slices.ContainsFunc(marks[1:], func(mark string) bool { return strings.Contains(name, mark) }) {
			named = append(named, marks[0])
		}
	}
	return named
}

// How close another secret is to the right one.
const (
	unrelated = iota
	anySecret
	sameProvider
)

func kinship(signer inspect.Signer, other inspect.Secret) int {
	name, prefix := strings.ToUpper(other.Name), prefixOf(signer.Secret.Value)
	switch {
	case other.Configured, slices.Contains(signer.Scheme.Env, other.Name), strings.Contains(name, strings.ToUpper(signer.Scheme.Slug)),
		prefix != "" && prefix == prefixOf(other.Value) && len(other.Value) == len(signer.Secret.Value), name != "" && other.Name == signer.Secret.Name:
		return sameProvider
	case strings.Contains(name, "SECRET"), strings.Contains(name, "TOKEN"), strings.Contains(name, "KEY"):
		return anySecret
	}
	return unrelated
}

// prefixOf returns a mark such as "whsec_", or "".
func prefixOf(secret string) string {
	const longest = 8
	if at := strings.IndexByte(secret, '_'); at > 0 && at <= longest && strings.Trim(secret[:at], "abcdefghijklmnopqrstuvwxyz") == "" {
		return secret[:at+1]
	}
	return ""
}

// likelySecrets returns the other secrets that are worth a request each.
func likelySecrets(signer inspect.Signer) (likely []inspect.Secret) {
	const most = 10
	others := slices.Clone(signer.Others)
	slices.SortStableFunc(others, func(a, b inspect.Secret) int { return kinship(signer, b) - kinship(signer, a) })
	seen := map[string]bool{signer.Secret.Value: true}
	for _, other := range others {
		if !seen[other.Value] && len(likely) < most {
			seen[other.Value] = true
			likely = append(likely, other)
		}
	}
	return likely
}

func (p *probe) secretMistakes() (all []*mistake.Mistake) {
	for _, other := range p.others {
		odds := mistake.Uncommon
		if kinship(p.Signer, other) == sameProvider {
			odds = mistake.Common
		}
		all = append(all, mistake.OtherSecret(other.Value, other.Label(), odds))
	}
	return all
}

// clockMistakes are the offsets of time zones and of drift. The handler's Date
// header and this machine's zone are the best guesses.
func (p *probe) clockMistakes() (all []*mistake.Mistake) {
	if !p.timed {
		return nil
	}
	_, east := time.Now().Zone()
	offsets := []time.Duration{-time.Duration(east) * time.Second, time.Duration(east) * time.Second}
	if len(p.log) > 0 {
		if date, ok := dateOf(p.log[0].Response); ok && time.Until(date).Abs() > 2*time.Minute {
			offsets = slices.Insert(offsets, 0, time.Until(date).Round(time.Minute))
		}
	}
	for _, hours := range []float64{5, -1, 8, -2, 1, -9, -5.5, 4, -8, 7, 2, -5, 6, -3, 3, .15, -.15, 9, 5.5, -7, -4, -10, -6, .3, -.3, .5, -.5, 10, -11, -12, -13} {
		offsets = append(offsets, time.Duration(hours*float64(time.Hour)).Round(time.Minute))
	}
	for _, offset := range offsets {
		if offset != 0 {
			all = append(all, mistake.ClockOff(offset))
		}
	}
	for _, m := range all[:3] {
		m.Odds = mistake.Common
	}
	return all
}

func dateOf(resp *wire.Response) (time.Time, bool) {
	if resp == nil {
		return time.Time{}, false
	}
	date, err := http.ParseTime(resp.Header.Get("Date"))
	return date, err == nil
}
