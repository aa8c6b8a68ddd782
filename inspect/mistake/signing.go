package mistake

import (
	"bytes"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake/rewrite"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// KeyFunc turns a secret's text into a key.
type KeyFunc func(secret string) (scheme.Key, error)

// Signing is one way to sign one request: the scheme's steps with any mistakes
// made. It is a value, and safe for concurrent use: With returns another.
type Signing struct {
	scheme.Steps
	Scheme   *scheme.Scheme
	At       time.Time // when the request is sent or arrived
	Local    string    // the handler's own origin, such as http://localhost:3000, if known
	Mistakes []*Mistake

	secret string
	keyOf  KeyFunc
	keyErr error
	parsed *parsedBody
}

// NewSigning starts from the right steps. A secret that gives no key is
// allowed, since a mistake may repair it.
func NewSigning(s *scheme.Scheme, steps scheme.Steps, at time.Time, secret string, keyOf KeyFunc) Signing {
	signing := Signing{Steps: steps, Scheme: s, At: at, parsed: parse(steps.Body)}
	return signing.WithSecret(secret, keyOf)
}

// WithSecret signs with another secret, which is no mistake. The body is not parsed again.
func (s Signing) WithSecret(secret string, keyOf KeyFunc) Signing {
	s.secret, s.keyOf = secret, keyOf
	s.Key, s.keyErr = keyOf(secret)
	return s
}

// With makes the mistakes, in the order of their steps. It reports false if one
// of them does not apply to this request or changes nothing in it.
func (s Signing) With(mistakes ...*Mistake) (Signing, bool) {
	if len(mistakes) > 1 {
		mistakes = slices.Clone(mistakes)
		slices.SortStableFunc(mistakes, func(a, b *Mistake) int { return int(a.Step) - int(b.Step) })
	}
	for _, m := range mistakes {
		if !m.change(&s) {
			return s, false
		}
	}
	if len(s.Mistakes) == 1 && s.Mistakes[0].losesLayout && len(mistakes) == 1 && mistakes[0].Code == finding.BodyReserialized {
		return s, true // Finding the layout again is part of undoing that one mistake.
	}
	s.Mistakes = slices.Concat(s.Mistakes, mistakes)
	return s, true
}

// HasKey reports whether the secret, as it now stands, gives a key.
func (s Signing) HasKey() bool { return s.keyErr == nil }

// Write returns the request signed this way. Its body and URL stay as they were.
func (s Signing) Write() (*wire.Request, error) {
	if s.keyErr != nil {
		return nil, s.keyErr
	}
	return s.Scheme.Write(s.Steps)
}

// TooComplex reports whether the body is JSON that is too deep or large to rewrite.
func (s Signing) TooComplex() bool {
	_, err := s.parsed.json()
	return errors.Is(err, rewrite.ErrTooComplex)
}

func (s *Signing) setKey(secret string, keyOf KeyFunc) bool {
	before := *s
	*s = s.WithSecret(secret, keyOf)
	if !s.HasKey() {
		return secret != before.secret // A second mistake may yet repair it.
	}
	return !before.HasKey() || s.Key.Public != nil || !bytes.Equal(s.Key.Bytes, before.Key.Bytes)
}

// setBody takes nil to mean that the mistake does not apply.
func (s *Signing) setBody(body []byte) bool {
	if body == nil || bytes.Equal(body, s.Body) {
		return false
	}
	s.Body, s.parsed = body, parse(body)
	return true
}

// parsedBody reads a body at most once, however many mistakes rewrite it.
type parsedBody struct {
	body     []byte
	once     sync.Once
	document *rewrite.JSON
	fields   rewrite.Form
	err      error
}

func parse(body []byte) *parsedBody { return &parsedBody{body: body} }

func (p *parsedBody) json() (*rewrite.JSON, error) {
	p.once.Do(func() {
		if p.document, p.err = rewrite.ParseJSON(p.body); p.err != nil {
			p.fields = rewrite.ParseForm(p.body)
		}
	})
	return p.document, p.err
}

func (p *parsedBody) form() rewrite.Form {
	_, _ = p.json() // What is not JSON is read as a form.
	return p.fields
}

// KeyID is equal for signings with the same key.
func (s Signing) KeyID(seed maphash.Seed) uint64 {
	if !s.HasKey() || s.Key.Public != nil {
		return ^maphash.String(seed, s.secret)
	}
	return maphash.Bytes(seed, s.Key.Bytes)
}
