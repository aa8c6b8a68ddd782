package scheme

import (
	"crypto"
	"slices"
	"time"

	"whyhook/tunnel/wire"
)

// Claim is what a request says about its own signature.
type Claim struct {
	Steps                // the right steps for this request, with no key yet
	Where      string    // "header Stripe-Signature"
	Signatures []string  // without their prefix; for a Token, the credential itself
	Time       time.Time // zero if the request gives none
	Problem    *Problem  // if set, the fields above hold what a lenient reader finds

	notBefore, expires time.Time
	bodyHash           *bodyHash
	urlHash            string  // SHA-256 of the URL that a token was made for
	alternatives       []Claim // any one of these may verify instead
	companions         []Claim // each of these must verify too
}

// Problem is why the provider's verifier could not read a claim.
type Problem struct {
	Missing     bool   // absent, rather than malformed
	Cause       string // a clause that holds none of the sender's text
	WrongPrefix bool   // a digest is there, but after Prefix instead of the scheme's own
	Prefix      string
}

// bodyHash is a hash of the body that is signed in the body's place.
type bodyHash struct {
	hash     crypto.Hash
	encoding Encoding
	digest   string
}

func (h bodyHash) of(body []byte) string {
	hash := h.hash.New()
	hash.Write(body)
	return h.encoding.Encode(hash.Sum(nil))
}

// Read returns the request's claim under this scheme.
func (s *Scheme) Read(m Message) Claim {
	r := s.ruleIn(m.Request)
	if r == nil {
		c := s.rules[0].claim(m)
		c.Problem = &Problem{Missing: true, Cause: "the " + c.Where + " is absent"}
		return c
	}
	c := r.claim(m)
	// One header may list signatures of several kinds, such as v1 and v1a.
	for _, other := range s.rules {
		if other == r || other.In != r.In || other.When != nil || other.Use == useCopy || !other.fits(m.Request) {
			continue
		}
		if alternative := other.claim(m); c.Problem != nil && c.Problem.WrongPrefix {
			c = alternative
		} else if alternative.Problem == nil {
			c.alternatives = append(c.alternatives, alternative)
		}
	}
	return c
}

// ruleIn returns the first rule whose signature the request carries, if possible one whose condition holds.
func (s *Scheme) ruleIn(req *wire.Request) *rule {
	var unmet *rule
	for _, r := range s.rules {
		switch {
		case r.Use == useCopy || !r.present(req):
		case r.When.holds(req):
			return r
		case unmet == nil:
			unmet = r
		}
	}
	return unmet
}

func (r *rule) present(req *wire.Request) bool {
	_, ok := r.In.read(req, req.Body())
	return ok || r.Also.first(req) != ""
}

func (r *rule) steps(m Message) Steps {
	st := Steps{
		Request: m.Request, Body: m.Request.Body(), URL: m.URL, rule: r,
		Content: r.Content, Algorithm: r.Algorithm, Encoding: r.Encoding, Prefix: r.layout.signature.prefix,
	}
	st.Timestamp = r.Timestamp.first(m.Request)
	st.ID, _ = r.ID.get(m.Request)
	return st
}

func (r *rule) claim(m Message) Claim {
	c := Claim{Steps: r.steps(m), Where: r.where}
	value, _ := r.In.read(m.Request, c.Body)
	r.layout.read(value, &c)
	if r.Rotates && r.Separator == "" && r.In.source == inHeader {
		for _, field := range m.Request.Header {
			if field.Is(r.In.name) && field.Value != value {
				r.layout.read(field.Value, &c)
			}
		}
	}
	for _, also := range r.Also {
		more, _ := also.read(m.Request, c.Body)
		r.layout.read(more, &c)
	}
	switch {
	case value == "" && len(c.Signatures) == 0:
		c.malformed("is empty")
	case len(c.Signatures) == 0 || c.Timestamp == "" && r.layout.has(slotTimestamp):
		c.Problem = r.layout.salvage(value, &c)
		c.Problem.Cause = "the " + c.Where + " " + c.Problem.Cause
	}
	// A signature inside the body covers some fields only, so each must have one reading.
	if r.In.source == inJSON && r.In.ambiguous(c.Body) ||
		r.In.source == inForm && slices.ContainsFunc(r.Content, func(part Part) bool { return part.place.ambiguous(c.Body) }) {
		c.malformed("is in a body that repeats a name or does not parse")
	}
	if r.routine.read != nil {
		r.routine.read(&c)
	}
	c.readTime()
	if c.ID == "" && r.ID.source != nowhere {
		c.lacks(r.ID)
	}
	return c
}

func (c *Claim) readTime() {
	r := c.rule
	if c.Timestamp == "" {
		if len(r.Timestamp) > 0 && r.Content.Has(PartTimestamp) {
			c.lacks(r.Timestamp[0])
		}
		return
	}
	if at, ok := r.scheme.Clock.Unit.Parse(c.Timestamp); ok {
		c.Time = at
	} else if c.Problem == nil && r.scheme.Clock.Window > 0 {
		c.Problem = &Problem{Cause: "the timestamp cannot be read as " + string(r.scheme.Clock.Unit)}
	}
}

// malformed and lacks keep the first problem found.
func (c *Claim) malformed(cause string) {
	if c.Problem == nil {
		c.Problem = &Problem{Cause: "the " + c.Where + " " + cause}
	}
}

func (c *Claim) lacks(signed place) {
	if c.Problem == nil {
		c.Problem = &Problem{Missing: true, Cause: "the " + signed.words() + ", which the signature needs, is absent"}
	}
}
