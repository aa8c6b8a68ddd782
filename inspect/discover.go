package inspect

import (
	"context"
	"slices"
	"time"

	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// checkOrDiscover is the thorough check, with discovery if that matches nothing.
func (v *Verifier) checkOrDiscover(ctx context.Context, in Input) checked {
	c := v.check(in, true)
	if c.Signature == "" && v.discover(ctx, in, c) {
		return v.check(in, true)
	}
	return c
}

// discover looks for an unlisted scheme where no listed one is surely the sender's, and remembers what it finds.
func (v *Verifier) discover(ctx context.Context, in Input, c checked) bool {
	const maxDiscovered, backstop = 64, 10 * time.Second
	surelyListed := func(s suspect) bool {
		userMeansIt := s.ring.named && resemblance(s.Scheme.Slug, s.ring.trusted[0].Secret) >= vendorsName
		return s.Scheme.Slug != scheme.Discovered && (!s.Generic || userMeansIt)
	}
	if v.provider != nil || v.config.Strict || slices.ContainsFunc(c.suspects, surelyListed) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, backstop)
	defer cancel()
	secrets := v.discoverable(in)
	if len(secrets) == 0 {
		return false
	}
	found, _, ok := scheme.Discover(ctx, scheme.Message{Request: in.Request, URL: in.URL}, secrets)
	if !ok {
		return false
	}
	v.discovering.Lock()
	defer v.discovering.Unlock()
	if !slices.Contains(v.discovered, found.TOML()) && len(v.discovered) < maxDiscovered {
		v.discovered = append(v.discovered, found.TOML())
		v.schemes.Store(v.schemes.Load().With(found))
	}
	return true
}

// discoverable lists the secrets that a pass may rest on, those that look like a webhook's first.
// Each is tried with hundreds of recipes, so a large body gets few of them.
func (v *Verifier) discoverable(in Input) []string {
	const bytesTimesSecrets = 1 << 20
	secrets := slices.DeleteFunc(slices.Clone(v.config.Secrets), func(s Secret) bool {
		return s.Configured != v.configured || mistake.IsPlaceholder(s.Value) || v.isPublic(s)
	})
	slices.SortStableFunc(secrets, func(a, b Secret) int { return resemblance(scheme.Discovered, b) - resemblance(scheme.Discovered, a) })
	secrets = secrets[:min(len(secrets), 1+bytesTimesSecrets/(1+len(in.Request.Body())))]
	values := make([]string, len(secrets))
	for i, secret := range secrets {
		values[i] = secret.Value
	}
	return values
}
