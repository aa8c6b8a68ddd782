package inspect

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// held is a secret with the keys that one scheme makes of it.
type held struct {
	Secret
	keys        []scheme.Key
	err         error
	placeholder bool // empty, or a word such as "undefined"
	public      bool // anyone could sign with it
	ring        *keyring
}

// keyring sorts the secrets in sight for one scheme.
type keyring struct {
	keysOf     func(secret string) ([]scheme.Key, error)
	scheme     *scheme.Scheme
	trusted    []*held // the configured secrets; with none, those under a usual name
	others     []*held // the other candidates, likeliest first
	likely     int     // how many of those resemble this provider's secret
	named      bool    // a trusted secret bears a usual name
	remembered atomic.Pointer[held]
	discovery  finding.Finding // for a discovered scheme, the note that holds its file
}

type keyringID struct {
	scheme *scheme.Scheme
	named  bool
}

func (v *Verifier) keyring(s *scheme.Scheme, named bool) *keyring {
	ring, ok := v.keyrings.Load(keyringID{s, named})
	if !ok {
		ring, _ = v.keyrings.LoadOrStore(keyringID{s, named}, v.newKeyring(s, named))
	}
	return ring.(*keyring)
}

func (v *Verifier) newKeyring(s *scheme.Scheme, named bool) *keyring {
	const maxLikely = 3
	values := make([]string, len(v.config.Secrets))
	for i, secret := range v.config.Secrets {
		values[i] = secret.Value
	}
	ring := &keyring{scheme: s, keysOf: func(secret string) ([]scheme.Key, error) { return s.Keys(secret, named, values...) }}
	for _, secret := range v.config.Secrets {
		h := &held{Secret: secret, placeholder: mistake.IsPlaceholder(secret.Value), ring: ring}
		h.keys, h.err = ring.keysOf(secret.Value)
		usual := slices.Contains(s.Env, secret.Name)
		if !usual && !s.Asymmetric() && v.isPublic(secret) {
			if h.keys = slices.DeleteFunc(h.keys, func(k scheme.Key) bool { return k.Public == nil }); len(h.keys) == 0 {
				h.err, h.public = scheme.ErrPublicKey, true
			}
		}
		switch {
		case secret.Configured, usual && !v.configured:
			ring.trusted, ring.named = append(ring.trusted, h), ring.named || usual
		case !h.placeholder:
			ring.others = append(ring.others, h)
		}
	}
	slices.SortStableFunc(ring.others, func(a, b *held) int { return cmp.Compare(resemblance(s.Slug, b.Secret), resemblance(s.Slug, a.Secret)) })
	for ring.likely < min(len(ring.others), maxLikely) && resemblance(s.Slug, ring.others[ring.likely].Secret) >= vendorsName {
		ring.likely++
	}
	if s.Slug == scheme.Discovered {
		ring.discovery = discoveryNote(s)
	}
	return ring
}

// isPublic reports whether a variable's name says that its value is no secret.
func (v *Verifier) isPublic(secret Secret) bool {
	if secret.Name == "" {
		return false
	}
	return strings.HasSuffix(secret.Name, "PUBLIC_KEY") || strings.Contains(secret.Name, "PUBLISHABLE") ||
		slices.ContainsFunc(v.config.Schemes.All(), func(s *scheme.Scheme) bool { return s.Asymmetric() && slices.Contains(s.Env, secret.Name) })
}

const vendorsName = 4

// resemblance scores how much a candidate looks like this provider's signing secret.
func resemblance(slug string, secret Secret) (score int) {
	name := strings.ToUpper(secret.Name)
	vendor, _, _ := strings.Cut(strings.ToUpper(slug), "-")
	if slices.Contains(strings.Split(name, "_"), vendor) {
		score += vendorsName
	}
	if strings.Contains(name, "HOOK") || strings.Contains(name, "SIGN") || strings.Contains(secret.Value, "whsec_") {
		score += 2
	}
	if strings.Contains(name, "SECRET") {
		score++
	}
	return score
}

// keyFunc follows one of the scheme's key rules, where it has several.
func (r *keyring) keyFunc(keyIndex int) mistake.KeyFunc {
	return func(secret string) (scheme.Key, error) {
		keys, err := r.keysOf(secret)
		if err != nil {
			return scheme.Key{}, err
		}
		return keys[min(keyIndex, len(keys)-1)], nil
	}
}

func (h *held) isKeyPair() bool { return len(h.keys) > 0 && h.keys[0].Public != nil }

// repairable reports whether the secret gives a key, as it is or with one mistake undone.
func (h *held) repairable() bool {
	if h.err == nil || h.placeholder {
		return true
	}
	signing := mistake.NewSigning(h.ring.scheme, scheme.Steps{}, time.Time{}, h.Value, h.ring.keyFunc(0))
	return slices.ContainsFunc(mistake.Catalogue(finding.Wire), func(m *mistake.Mistake) bool {
		if m.Step != mistake.Key {
			return false
		}
		repaired, ok := signing.With(m)
		return ok && repaired.HasKey() && repaired.Key.Public != nil
	})
}

// HasSecret reports whether a secret is configured, or set under one of the provider's usual names.
func (v *Verifier) HasSecret(provider string) bool {
	if v.configured {
		return true
	}
	s, err := v.schemes.Load().Find(provider)
	return err == nil && len(v.keyring(s, true).trusted) > 0
}
