// Package scheme describes how providers sign, as data, and holds the one engine
// that signs and verifies by those descriptions. Each step of that work is a
// plain value (see Steps), so that a caller can swap one and see what follows.
package scheme

import (
	"slices"
	"strings"
	"time"

	"whyhook/tunnel/wire"
)

// Message is a request and the whole public URL that it was posted to.
type Message struct {
	Request *wire.Request
	URL     string
}

// Scheme is how one provider signs. It never changes once parsed.
type Scheme struct {
	Slug       string
	Name       string
	Confidence string    // what the signing rule rests on: "sdk", "official-docs", ...
	Env        []string  // the secret's usual variable names
	SecretAt   string    // where the provider shows the secret
	Harm       string    // why no event is harmless to a handler, or ""
	Clock      Clock     // how its timestamp is written and judged
	KeyRules   []KeyRule // how a secret becomes a key; the first is the main one

	file   file   // with what it inherits filled in
	source string // the file as written
	family string // the slug at the root of its chain of "like"
	rules  []*rule
}

// rule is one signature that a scheme may carry.
type rule struct {
	signatureTable
	scheme  *Scheme
	layout  layout
	routine routine
	where   string
}

// TOML returns the scheme's file, which Parse reads back.
func (s *Scheme) TOML() string { return s.source }

// Timeout is how long the provider waits for an answer, or 0 if that is not known.
func (s *Scheme) Timeout() time.Duration { return s.file.Timeout.Duration }

// TestsWithBadSignatures reports whether the provider sends wrong signatures on purpose.
func (s *Scheme) TestsWithBadSignatures() bool { return s.file.TestsWithBadSignatures }

// Rotates reports whether a request can carry a signature for each of several secrets.
func (s *Scheme) Rotates() bool { return s.rules[0].Rotates }

// Asymmetric reports whether the scheme is verified with public keys alone.
func (s *Scheme) Asymmetric() bool {
	return !slices.ContainsFunc(s.rules, func(r *rule) bool { return !r.Algorithm.Asymmetric() })
}

// SignsURL reports whether the signature depends on the public URL.
func (s *Scheme) SignsURL() bool { return s.rules[0].covers(PartURL) }

// SignsBody reports whether any change to the body breaks the signature.
func (s *Scheme) SignsBody() bool { return s.rules[0].covers(PartBody) || s.rules[0].covers(PartForm) }

// SignsTime reports whether the timestamp is signed.
func (s *Scheme) SignsTime() bool {
	r := s.rules[0]
	return r.covers(PartTimestamp) || len(r.Timestamp) > 0 && s.signs(r.Timestamp[0])
}

// SignsID reports whether the id that EventID reads is signed.
func (s *Scheme) SignsID() bool { return len(s.file.ID) > 0 && s.signs(s.file.ID[0]) }

func (s *Scheme) signs(at place) bool {
	r := s.rules[0]
	named := func(part Part) bool { return part.place.is(at) || part.Kind == PartID && r.ID.is(at) }
	return at.inBody() && s.SignsBody() || slices.ContainsFunc(r.Content, named)
}

func (r *rule) covers(kind PartKind) bool {
	if r.Algorithm.Kind == Token {
		return false
	}
	return r.Content.Has(kind) || r.routine.covers != nil && r.routine.covers(r, kind)
}

// EventType returns the kind of event that the request carries, or "".
func (s *Scheme) EventType(req *wire.Request) string {
	event := s.file.Event.first(req)
	if event == "" || s.file.Action.source == nowhere {
		return event
	}
	// An action leads its payload, and a large payload that has none is not worth reading.
	const lead = 1024
	body := req.Readable()
	if action, _ := s.file.Action.read(req, body[:min(len(body), lead)]); action != "" {
		return event + "." + action
	}
	return event
}

// SplitEvent parts an event type such as issues.opened, where the provider sends it in two places.
func (s *Scheme) SplitEvent(eventType string) (event, action string) {
	if s.file.Action.source == nowhere || strings.Count(eventType, ".") != 1 {
		return eventType, ""
	}
	event, action, _ = strings.Cut(eventType, ".")
	return event, action
}

// EventID returns the id that stays the same when the provider retries, or "".
func (s *Scheme) EventID(req *wire.Request) string { return s.file.ID.first(req) }

// IsHandshake reports whether the provider needs the handler's own answer to this request.
func (s *Scheme) IsHandshake(req *wire.Request) bool {
	return s.file.Handshake.any(req) || s.UnsignedHandshake(req)
}

// UnsignedHandshake reports whether the request is a handshake that has no signature by design.
func (s *Scheme) UnsignedHandshake(req *wire.Request) bool { return s.file.UnsignedHandshake.any(req) }

// SignedURL returns the public URL of a request after signing, which for some
// schemes changes its query.
func SignedURL(url string, signed *wire.Request) string {
	if hash, ok := lookupParam(signed.Query(), twilioBodyHash); ok {
		return withQueryParam(url, twilioBodyHash, hash)
	}
	return url
}
