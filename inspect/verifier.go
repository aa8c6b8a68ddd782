package inspect

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// Config is what a Verifier judges by.
type Config struct {
	Schemes   *scheme.Registry // nil for the built-in ones
	Secrets   []Secret
	Provider  string        // "" to detect it
	Tolerance time.Duration // 0 for each scheme's own window
	Strict    bool          // trust only configured secrets and usual names
}

// Result is the verdict on one request.
type Result struct {
	Verdict            finding.Verdict
	Provider           string
	Scheme             *scheme.Scheme // nil if none was recognised
	Secret             *Secret        // whose digest matched, whatever the clock; else nil
	EventType, EventID string
	SignedAt           time.Time // zero if the scheme has no timestamp
	Handshake          bool
	Signature          string // the signature text that matched
	Findings           []finding.Finding
	NeedsSearch        bool // Explain can say more
}

// Verifier judges requests against one set of secrets. It is safe for concurrent use.
type Verifier struct {
	config     Config
	configured bool           // a --secret flag was given, so candidates do not count
	provider   *scheme.Scheme // nil unless one was named
	schemes    atomic.Pointer[scheme.Registry]
	keyrings   sync.Map // keyringID to *keyring

	discovering sync.Mutex
	discovered  []string // the files of the schemes found so far
}

// NewVerifier fails for an unknown provider, or for a configured secret that
// cannot be the public key which the named provider needs.
func NewVerifier(config Config) (*Verifier, error) {
	if config.Schemes == nil {
		config.Schemes = scheme.Builtin()
	}
	config.Secrets = slices.Clone(config.Secrets)
	v := &Verifier{config: config, configured: slices.ContainsFunc(config.Secrets, func(s Secret) bool { return s.Configured })}
	v.schemes.Store(config.Schemes)
	if config.Provider == "" {
		return v, nil
	}
	var err error
	if v.provider, err = config.Schemes.Find(config.Provider); err != nil {
		return nil, err
	}
	// A shared secret that does not decode is no usage error: the search names what is wrong with it.
	if ring := v.keyring(v.provider, true); v.configured && v.provider.Asymmetric() && !slices.ContainsFunc(ring.trusted, (*held).repairable) {
		return nil, fmt.Errorf("%s is not a key for %s: %w", ring.trusted[0].Label(), v.provider.Name, ring.trusted[0].err)
	}
	return v, nil
}

// Verify gives the verdict and the findings that need no search.
func (v *Verifier) Verify(in Input) Result { return v.report(in, v.check(in, false)) }

// suspect is a scheme that the request may be signed by.
type suspect struct {
	scheme.Detection
	ring  *keyring
	claim scheme.Claim
	read  bool
}

// match is a key under which a signature verifies.
type match struct {
	held     *held
	keyIndex int
	scheme.Outcome
}

// checked is what the plain check found out.
type checked struct {
	suspects []suspect
	best     *suspect // nil if no scheme is recognised
	match             // zero if nothing matched
}

func (v *Verifier) suspects(in Input) []suspect {
	if v.provider != nil {
		return []suspect{{Scheme: v.provider, Named: true, Signed: true, ring: v.keyring(v.provider, true)}}
	}
	detections := v.schemes.Load().Detect(in.Request)
	suspects := make([]suspect, len(detections))
	for i, detection := range detections {
		suspects[i].Detection, suspects[i].ring = detection, v.keyring(detection.Scheme, detection.Named)
	}
	return suspects
}

func (s *suspect) claimOf(in Input) *scheme.Claim {
	if !s.read {
		s.claim, s.read = s.Scheme.Read(scheme.Message{Request: in.Request, URL: in.URL}), true
	}
	return &s.claim
}

func (s *suspect) try(in Input, secrets ...*held) (match, bool) {
	for _, secret := range secrets {
		for i, key := range secret.keys {
			if outcome := s.claimOf(in).Verify(key); outcome.Signature != "" {
				return match{secret, i, outcome}, true
			}
		}
	}
	return match{}, false
}

// check tries the secrets as they are. Unless it is thorough, it leaves out the
// unlikely candidates where a usual name is set, so that a flood of bad
// signatures costs little; one that a thorough check finds is remembered.
func (v *Verifier) check(in Input, thorough bool) checked {
	c := checked{suspects: v.suspects(in)}
	for i := range c.suspects {
		s := &c.suspects[i]
		if s.Twin && v.configured {
			continue
		}
		if remembered := s.ring.remembered.Load(); c.accept(in, s, s.ring.trusted...) || remembered != nil && c.accept(in, s, remembered) {
			return c
		}
	}
	c.best = likeliest(c.suspects)
	if v.configured || v.config.Strict || c.best == nil {
		return c
	}
	thorough = thorough || len(c.best.ring.trusted) == 0
	for i := range c.suspects {
		s := &c.suspects[i]
		candidates := s.ring.others
		if !thorough {
			candidates = candidates[:s.ring.likely]
		}
		if !s.Twin && c.accept(in, s, candidates...) {
			s.ring.remembered.Store(c.held)
			break
		}
	}
	return c
}

func (c *checked) accept(in Input, s *suspect, secrets ...*held) bool {
	found, ok := s.try(in, secrets...)
	if !ok {
		return false
	}
	c.best, c.match = s, found
	if vendor := c.vendorOf(found.held); vendor != s {
		if again, ok := vendor.try(in, found.held); ok {
			c.best, c.match = vendor, again
		}
	}
	return true
}

// vendorOf chooses among vendors that sign alike. A variable's name tells which one the
// user means, unless it is as plain as WEBHOOK_SECRET and the request names its sender.
func (c *checked) vendorOf(secret *held) *suspect {
	if len(c.suspects) == 1 || secret.Name == "" {
		return c.best
	}
	at := slices.IndexFunc(c.suspects, func(s suspect) bool { return slices.Contains(s.Scheme.Env, secret.Name) })
	switch {
	case at < 0:
		return c.best
	case c.suspects[0].Named && resemblance(c.suspects[at].Scheme.Slug, secret.Secret) < vendorsName:
		return &c.suspects[0]
	}
	return &c.suspects[at]
}

// likeliest picks whom to report when nothing matches: a vendor whose usual variable is set, or else the first.
func likeliest(suspects []suspect) *suspect {
	for i := range suspects {
		if s := &suspects[i]; s.ring.named && s.Signed == suspects[0].Signed {
			return s
		}
	}
	if len(suspects) == 0 {
		return nil
	}
	return &suspects[0]
}

func (v *Verifier) report(in Input, c checked) Result {
	if c.best == nil {
		return Result{Verdict: finding.Unchecked, NeedsSearch: true}
	}
	s, claim := c.best.Scheme, c.best.claimOf(in)
	result := Result{
		Verdict: finding.Fail, Provider: s.Slug, Scheme: s, SignedAt: claim.Time,
		EventType: s.EventType(in.Request), EventID: s.EventID(in.Request), Handshake: s.IsHandshake(in.Request),
	}
	missing := claim.Problem != nil && claim.Problem.Missing
	switch {
	case c.Signature != "" && c.OK():
		result.Secret, result.Signature = &c.held.Secret, c.Signature
		result.Findings = v.soundSignatureFindings(in, c)
		if !finding.AnyError(result.Findings) {
			result.Verdict = finding.Pass
		}
	case missing && s.UnsignedHandshake(in.Request):
		result.Verdict = finding.Unchecked
	case missing:
		result.Findings = append([]finding.Finding{v.missingSignature(in, c.best)}, v.clockFindings(in, c.best, false)...)
	case c.Signature == "" && len(c.best.ring.trusted) == 0, maskingBreaks(in, c.best):
		result.Verdict, result.NeedsSearch = finding.Unchecked, true
	default:
		result.NeedsSearch = true
	}
	return result
}

func (v *Verifier) soundSignatureFindings(in Input, c checked) []finding.Finding {
	findings := v.clockFindings(in, c.best, true)
	if c.held.keys[c.keyIndex].Repadded {
		findings = append(findings, toleratedPadding(c.best.Scheme, c.held.Secret))
	}
	if c.held.placeholder {
		findings = append(findings, placeholderPasses(c.held.Secret))
	}
	if !c.held.Configured && !slices.Contains(c.best.Scheme.Env, c.held.Name) && len(c.best.ring.trusted) > 0 {
		findings = append(findings, candidatePasses(c.held.Secret, c.best.ring.trusted[0].Secret))
	}
	if c.best.Scheme.Slug == scheme.Discovered {
		findings = append(findings, c.best.ring.discovery)
	}
	return findings
}

// SignedContent returns what the scheme signs, with a placeholder for a secret in it.
func (v *Verifier) SignedContent(in Input) []byte {
	c := v.check(in, false)
	if c.best == nil || c.best.claimOf(in).Algorithm.Kind == scheme.Token {
		return nil
	}
	return c.best.claim.Shown()
}

// signing starts a recomputation from the request's own claim.
func (s *suspect) signing(in Input, secret *held, keyIndex int) mistake.Signing {
	return mistake.NewSigning(s.Scheme, s.claimOf(in).Steps, in.At, secret.Value, s.ring.keyFunc(keyIndex))
}
