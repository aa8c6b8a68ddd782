package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// Signer signs as a provider does.
type Signer struct {
	Scheme *scheme.Scheme
	Secret Secret
	Others []Secret // the other secrets in sight, likeliest first

	keyOf mistake.KeyFunc // the key rule that matched; nil for the scheme's main one
}

// Sign returns the request with a fresh signature in place of any it had.
func (s Signer) Sign(req *wire.Request, url string, at time.Time) (*wire.Request, error) {
	signing, err := s.Draft(req, url, at)
	if err != nil {
		return nil, err
	}
	return signing.Write()
}

// Draft returns the right way to sign the request, to which mistakes can be added.
func (s Signer) Draft(req *wire.Request, url string, at time.Time) (mistake.Signing, error) {
	keyOf := s.keyOf
	if keyOf == nil {
		keyOf = (&keyring{keysOf: func(secret string) ([]scheme.Key, error) { return s.Scheme.Keys(secret, true) }}).keyFunc(0)
	}
	key, err := keyOf(s.Secret.Value)
	if err != nil {
		return mistake.Signing{}, fmt.Errorf("%s: %w", s.Secret.Label(), err)
	}
	steps, err := s.Scheme.Draft(scheme.Message{Request: req, URL: url}, key, at)
	if err != nil {
		return mistake.Signing{}, err
	}
	return mistake.NewSigning(s.Scheme, steps, at, s.Secret.Value, keyOf), nil
}

// Signer returns the scheme and secret that the request's signature matches,
// or else its detected scheme with a configured secret or one under a usual name.
func (v *Verifier) Signer(in Input) (Signer, error) {
	c := v.checkOrDiscover(context.Background(), in)
	if c.best == nil {
		return Signer{}, errors.New("no known scheme signs this request; name one with --provider")
	}
	if c.held != nil && c.best.Scheme.CanSign(c.held.Value) == nil {
		return c.held.signer(c.keyIndex), nil
	}
	return c.best.ring.signer()
}

// SignerFor returns the provider's scheme with a configured secret or one under a usual name.
func (v *Verifier) SignerFor(provider string) (Signer, error) {
	s, err := v.schemes.Load().Find(provider)
	if err != nil {
		return Signer{}, err
	}
	return v.keyring(s, true).signer()
}

func (r *keyring) signer() (Signer, error) {
	var refusal error
	for _, secret := range r.trusted {
		err := cmp.Or(secret.err, r.scheme.CanSign(secret.Value))
		if err == nil {
			return secret.signer(0), nil
		}
		refusal = cmp.Or(refusal, fmt.Errorf("cannot sign as %s with %s: %w", r.scheme.Name, secret.Label(), err))
	}
	return Signer{}, cmp.Or(refusal, fmt.Errorf("no secret to sign as %s: %s", r.scheme.Name, howToGiveSecret(r.scheme)))
}

func (h *held) signer(keyIndex int) Signer {
	signer := Signer{Scheme: h.ring.scheme, Secret: h.Secret, keyOf: h.ring.keyFunc(keyIndex)}
	for _, group := range [][]*held{h.ring.trusted, h.ring.others} {
		for _, other := range group {
			if other.Value != h.Value && !other.placeholder && !other.public {
				signer.Others = append(signer.Others, other.Secret)
			}
		}
	}
	return signer
}
