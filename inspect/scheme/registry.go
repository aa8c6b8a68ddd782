package scheme

import (
	"embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"whyhook/internal/text"
)

// Discovered is the slug of every scheme that Discover finds.
const Discovered = "discovered"

//go:embed providers/*.toml
var providerFiles embed.FS

// Registry is a set of schemes. It never changes, and is safe for concurrent use.
type Registry struct {
	schemes []*Scheme // users' own first, then the most used
	index   index
}

// Builtin returns the schemes that whyhook comes with.
func Builtin() *Registry { return builtin() }

var builtin = sync.OnceValue(loadBuiltin)

// loadBuiltin panics on a bad embedded file, which every test would show.
func loadBuiltin() *Registry {
	loaded := map[string]*Scheme{}
	var load func(slug string) (*Scheme, error)
	load = func(slug string) (*Scheme, error) {
		if s := loaded[slug]; s != nil {
			return s, nil
		}
		data, err := providerFiles.ReadFile("providers/" + slug + ".toml")
		if err == nil {
			loaded[slug], err = parse(slug+".toml", data, load)
		}
		return loaded[slug], err
	}
	entries, _ := providerFiles.ReadDir("providers") // The embed directive has checked it.
	schemes := make([]*Scheme, len(entries))
	for i, entry := range entries {
		var err error
		if schemes[i], err = load(strings.TrimSuffix(entry.Name(), ".toml")); err != nil {
			panic(err)
		}
	}
	slices.SortStableFunc(schemes, func(a, b *Scheme) int { return a.file.Rank - b.file.Rank })
	return newRegistry(schemes)
}

func newRegistry(schemes []*Scheme) *Registry {
	return &Registry{schemes: schemes, index: newIndex(schemes)}
}

// With returns the registry with more schemes, which come first in detection.
// One replaces any other of its slug, but discovered schemes add up.
func (r *Registry) With(extra ...*Scheme) *Registry {
	schemes := slices.Clone(r.schemes)
	for _, added := range extra {
		schemes = slices.DeleteFunc(schemes, func(s *Scheme) bool {
			return s.Slug == added.Slug && (s.Slug != Discovered || s.source == added.source)
		})
		schemes = slices.Insert(schemes, 0, added)
	}
	return newRegistry(schemes)
}

// All returns the schemes: users' own, then the built-in ones, the most used first.
func (r *Registry) All() []*Scheme { return slices.Clone(r.schemes) }

// Find returns the scheme with this slug, in any letter case.
func (r *Registry) Find(slug string) (*Scheme, error) {
	var slugs []string
	for _, s := range r.schemes {
		if strings.EqualFold(s.Slug, slug) {
			return s, nil
		}
		slugs = append(slugs, s.Slug)
	}
	if near := text.Nearest(slug, slugs); len(near) > 0 {
		return nil, fmt.Errorf("unknown provider %q: did you mean %s?", slug, strings.Join(near, " or "))
	}
	return nil, fmt.Errorf("unknown provider %q: `whyhook providers` lists the known ones", slug)
}

// EnvNames returns every scheme's usual variable names.
func (r *Registry) EnvNames() []string {
	var names []string
	for _, s := range r.schemes {
		names = append(names, s.Env...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CredentialHeaders returns the headers that carry a secret in clear.
func (r *Registry) CredentialHeaders() []string {
	names := []string{"X-Hook-Secret"} // Asana's handshake delivers the key in it.
	for _, s := range r.schemes {
		for _, rule := range s.rules {
			if rule.Algorithm.Kind == Token && rule.In.source == inHeader {
				names = append(names, rule.In.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
