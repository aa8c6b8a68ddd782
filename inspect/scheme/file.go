package scheme

import (
	"bytes"
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// file is a scheme file. docs/providers.md describes each key.
type file struct {
	Slug         string   `toml:"slug"`
	Name         string   `toml:"name"`
	Rank         int      `toml:"rank"`
	Like         string   `toml:"like"`
	Confidence   string   `toml:"confidence"`
	Note         string   `toml:"note"`
	Env          []string `toml:"env"`
	SecretAt     string   `toml:"secret_at"`
	SecretPrefix string   `toml:"secret_prefix"`
	Timeout      duration `toml:"timeout"`
	Harm         string   `toml:"harm"`

	Detect                 conditions `toml:"detect"`
	Handshake              conditions `toml:"handshake"`
	UnsignedHandshake      conditions `toml:"unsigned_handshake"`
	TestsWithBadSignatures bool       `toml:"tests_with_bad_signatures"`

	Event     places `toml:"event"`
	Action    place  `toml:"action"`
	ID        places `toml:"id"`
	AttemptID place  `toml:"attempt_id"`

	Keys       []KeyRule        `toml:"keys"`
	Time       *timeTable       `toml:"time"`
	Signatures []signatureTable `toml:"signature"`
	Samples    []sample         `toml:"sample"`
}

type timeTable struct {
	Unit     Unit     `toml:"unit"`
	Window   duration `toml:"window"`
	PastOnly bool     `toml:"past_only"`
}

type signatureTable struct {
	In         place     `toml:"in"`
	Also       places    `toml:"also"`
	When       condition `toml:"when"`
	Use        use       `toml:"use"`
	Shared     bool      `toml:"shared"`
	Format     string    `toml:"format"`
	Separator  string    `toml:"separator"`
	Spaces     bool      `toml:"spaces"`
	Rotates    bool      `toml:"rotates"`
	Timestamp  places    `toml:"timestamp"`
	ID         place     `toml:"id"`
	Content    Content   `toml:"content"`
	OrContent  []Content `toml:"or_content"`
	Algorithm  Algorithm `toml:"algorithm"`
	Encoding   Encoding  `toml:"encoding"`
	OrEncoding Encoding  `toml:"or_encoding"`
	Routine    string    `toml:"routine"`
	JWT        *jwtTable `toml:"jwt"`
}

// use marks a signature that is sent beside the main one.
type use string

const (
	useLegacy use = "legacy" // verified only where the main one is absent
	useCopy   use = "copy"   // never verified
)

// duration is a struct because the decoder would take a bare number for an integer type.
type duration struct{ time.Duration }

func (d *duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil || parsed < 0 {
		return fmt.Errorf(`%q is not a length of time such as "30s" or "5m"`, text)
	}
	d.Duration = parsed
	return nil
}

// Parse reads a user's scheme file. Its slug, unless it states one, is the file's name.
func Parse(filename string, data []byte) (*Scheme, error) {
	return parse(filename, data, func(slug string) (*Scheme, error) { return Builtin().Find(slug) })
}

const maxFileSize = 64 << 10

func parse(filename string, data []byte, find func(slug string) (*Scheme, error)) (*Scheme, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s:1: a scheme file may not be larger than 64 KiB", filename)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	s := &Scheme{source: string(data)}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&s.file); err != nil {
		return nil, syntaxError(filename, s.source, err)
	}
	written := s.source
	if s.file.Slug == "" {
		s.file.Slug = strings.ToLower(strings.TrimSuffix(filepath.Base(filename), filepath.Ext(filename)))
		s.source = fmt.Sprintf("slug = %q\n%s", s.file.Slug, written)
	}
	if bad := s.build(find); bad != nil {
		return nil, fmt.Errorf("%s:%d: %w", filename, bad.line(written), bad.cause)
	}
	return s, nil
}

func (s *Scheme) build(find func(slug string) (*Scheme, error)) *fault {
	f := &s.file
	if f.Slug == "" || strings.Trim(f.Slug, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return &fault{key: "slug", cause: fmt.Errorf("slug %q may hold only a-z, 0-9, - and _", f.Slug)}
	}
	if bad := f.checkNames(); bad != nil {
		return bad
	}
	s.family = f.Slug
	if f.Like != "" {
		parent, err := find(f.Like)
		if err != nil {
			return &fault{key: "like", cause: err}
		}
		s.family = parent.family
		f.inherit(&parent.file)
	}
	s.Slug, s.Name, s.Confidence = f.Slug, cmp.Or(f.Name, f.Slug), cmp.Or(f.Confidence, "user")
	s.Env, s.SecretAt, s.Harm = f.Env, f.SecretAt, f.Harm
	s.Clock.Unit = Seconds
	if f.Time != nil {
		s.Clock = Clock{cmp.Or(f.Time.Unit, Seconds), f.Time.Window.Duration, f.Time.PastOnly}
	}
	if len(f.Signatures) == 0 {
		return &fault{cause: errors.New(`there is no [[signature]] table, and no like = "provider" to take one from`)}
	}
	for i, table := range f.Signatures {
		r := &rule{signatureTable: table, scheme: s}
		if key, err := r.build(); err != nil {
			return &fault{signature: i + 1, key: key, cause: err}
		}
		s.rules = append(s.rules, r)
	}
	if s.rules[0].Use != "" {
		return &fault{signature: 1, key: "use", cause: errors.New("the first signature is the main one, and takes no use")}
	}
	if s.Clock.Window > 0 && !slices.ContainsFunc(s.rules, (*rule).hasTime) {
		return &fault{key: "time", cause: errors.New(`a window needs a timestamp: put {timestamp} in format, or add timestamp = ["header.NAME"]`)}
	}
	s.KeyRules = slices.Clone(f.Keys)
	if len(s.KeyRules) == 0 {
		s.KeyRules = []KeyRule{{}}
	}
	usual := KeyText
	if s.Asymmetric() {
		usual = KeyPublic
	}
	for i := range s.KeyRules {
		s.KeyRules[i].Decode = cmp.Or(s.KeyRules[i].Decode, usual)
	}
	return nil
}

// inherit takes how the parent signs and what it sends, but nothing that names it.
func (f *file) inherit(parent *file) {
	f.Signatures, f.Keys = orList(f.Signatures, parent.Signatures), orList(f.Keys, parent.Keys)
	f.Event, f.ID = orList(f.Event, parent.Event), orList(f.ID, parent.ID)
	f.Action, f.AttemptID = cmp.Or(f.Action, parent.Action), cmp.Or(f.AttemptID, parent.AttemptID)
	f.Samples, f.Time = orList(f.Samples, parent.Samples), cmp.Or(f.Time, parent.Time)
	f.Harm = cmp.Or(f.Harm, parent.Harm)
}

func orList[T any](own, inherited []T) []T {
	if own != nil {
		return own
	}
	return inherited
}

// build fills in the defaults. With an error it returns the key at fault.
func (r *rule) build() (key string, err error) {
	r.where = r.In.words()
	if r.Algorithm == (Algorithm{}) {
		r.Algorithm = Algorithm{HMAC, crypto.SHA256}
	}
	if r.JWT != nil {
		r.Routine, r.Encoding = "jwt", Base64URL
	}
	var known bool
	if r.routine, known = routineNamed(r.Routine); !known || r.Routine == "jwt" && r.JWT == nil {
		return "routine", fmt.Errorf("unknown routine %q", r.Routine)
	}
	if r.Encoding = cmp.Or(r.Encoding, Hex); r.Algorithm.Kind == Token {
		r.Encoding = verbatim
	} else if r.Content == nil && r.Routine == "" {
		r.Content = Content{{Kind: PartBody}}
	}
	if r.layout, err = parseLayout(cmp.Or(r.Format, slotSignature), r.Separator, r.Spaces); err != nil {
		return "format", err
	}
	return r.check()
}

func (r *rule) hasTime() bool {
	return len(r.Timestamp) > 0 || r.layout.has(slotTimestamp) || r.covers(PartTimestamp) && !r.Content.Has(PartTimestamp)
}

func (r *rule) check() (key string, err error) {
	unwritable := func(p place) bool { return p.source >= inMethod }
	switch {
	case r.In.source == nowhere || unwritable(r.In):
		return "in", errors.New(`say where the signature is, such as in = "header.X-Signature"`)
	case slices.ContainsFunc(r.Timestamp, unwritable) || unwritable(r.ID):
		return "timestamp", errors.New("a timestamp or an id is in a header, a field or a query parameter")
	case len(r.Also) > 0 && slices.ContainsFunc(append(places{r.In}, r.Also...), func(p place) bool { return p.source != inHeader }):
		return "also", errors.New("also lists further headers, for a signature that is in a header")
	case r.Content.Has(PartTimestamp) && !r.hasTime():
		return "content", errors.New(`content holds {timestamp}: put {timestamp} in format, or add timestamp = ["header.NAME"]`)
	case r.Content.Has(PartID) && r.ID.source == nowhere && !r.layout.has(slotID):
		return "content", errors.New(`content holds {id}: put {id} in format, or add id = "header.NAME"`)
	case r.In.inBody() && r.Content.Has(PartBody):
		return "content", errors.New("a signature inside the body cannot sign {body}: name the signed fields in content")
	case r.JWT != nil && r.JWT.algorithmName(r.Algorithm) == "":
		return "algorithm", fmt.Errorf("a JWT cannot be signed with %s", r.Algorithm)
	}
	for _, content := range append([]Content{r.Content}, r.OrContent...) {
		if content != nil && !slices.ContainsFunc(content, func(part Part) bool { return part.Kind != PartText }) {
			return "content", errors.New(`content signs nothing of the request: write its parts in braces, such as "{body}"`)
		}
		if r.Algorithm.Kind == PlainHash && !content.Has(PartSecret) {
			return "algorithm", errors.New("anyone can compute a plain hash: put {secret} in content, or use hmac-" + r.Algorithm.fileName())
		}
	}
	return "", nil
}
