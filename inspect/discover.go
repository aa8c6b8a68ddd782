package inspect

import (
	"slices"

	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// discoverable lists the secrets that a pass may rest on, those that look like a webhook's first.
func (v *Verifier) discoverable() []string {
	secrets := slices.DeleteFunc(slices.Clone(v.config.Secrets), func(s Secret) bool {
		return s.Configured != v.configured || mistake.IsPlaceholder(s.Value) || v.isPublic(s)
	})
	slices.SortStableFunc(secrets, func(a, b Secret) int { return resemblance(scheme.Discovered, b) - resemblance(scheme.Discovered, a) })
	values := make([]string, len(secrets))
	for i, secret := range secrets {
		values[i] = secret.Value
	}
	return values
}
