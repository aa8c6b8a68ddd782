package probe

import (
	"slices"
	"strings"

	"whyhook/inspect/mistake"
)

// theory is the mistakes that a handler is thought to make.
type theory []*mistake.Mistake

func (t theory) with(m *mistake.Mistake) theory { return append(slices.Clip(t), m) }

func (t theory) without(m *mistake.Mistake) theory {
	return slices.DeleteFunc(slices.Clone(t), func(other *mistake.Mistake) bool { return other == m })
}

func (t theory) withoutStep(step mistake.Step) theory {
	return slices.DeleteFunc(slices.Clone(t), func(m *mistake.Mistake) bool { return m.Step == step })
}

// at returns the last mistake made at a step, or nil.
func (t theory) at(step mistake.Step) *mistake.Mistake {
	for _, m := range slices.Backward(t) {
		if m.Step == step {
			return m
		}
	}
	return nil
}

// reshapes reports whether the theory changes how the signature's header looks,
// so that even a handler without these mistakes may answer it differently.
func (t theory) reshapes() bool {
	return slices.ContainsFunc(t, func(m *mistake.Mistake) bool { return m.Step >= mistake.Algorithm })
}

// apply makes each mistake that changes anything, and returns those.
func (t theory) apply(signing mistake.Signing) mistake.Signing {
	ordered := slices.Clone(t)
	slices.SortStableFunc(ordered, func(a, b *mistake.Mistake) int { return int(a.Step) - int(b.Step) })
	for _, m := range ordered {
		if changed, ok := signing.With(m); ok {
			signing = changed
		}
	}
	return signing
}

func (t theory) String() string {
	if len(t) == 0 {
		return "signed correctly"
	}
	names := make([]string, len(t))
	for i, m := range t {
		names[i] = m.Name
	}
	return "signed as: " + strings.Join(names, " + ")
}
