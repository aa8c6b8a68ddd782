package secrets

import (
	"bytes"
	"slices"
	"strings"

	"whyhook/inspect"
)

// Masker hides secrets and credentials. It never changes, and is safe for concurrent use.
//
// A known secret is overwritten with as many asterisks as it has bytes, so that
// lengths, chunk framing and binary formats stay right.
type Masker struct {
	known             []*needles
	credentialHeaders []string
	fields            bool // also hide a body's fields by their names
}

// NewMasker hides those of the known values that are secrets: not a plain URL,
// host or id that merely shares their file. credentialHeaders are the providers'
// headers that carry a secret in clear.
func NewMasker(known []inspect.Secret, credentialHeaders []string) *Masker {
	set := new(needles)
	for _, secret := range known {
		label := "a configured secret"
		if secret.Name != "" {
			label = "the value of " + secret.Name
		}
		for _, part := range secretParts(secret) {
			set.add(part, label)
		}
	}
	return (&Masker{credentialHeaders: slices.Clone(credentialHeaders)}).knowing(set)
}

func (m *Masker) knowing(more *needles) *Masker {
	if len(more.byStart) == 0 {
		return m
	}
	return &Masker{known: append(slices.Clip(m.known), more), credentialHeaders: m.credentialHeaders}
}

// Bytes hides known secrets. It returns data itself if there are none, and never changes it.
func (m *Masker) Bytes(data []byte) []byte { return cover(data, m.find(data, escapeDepth)) }

// Text is Bytes for prose, which may quote an answer: it also hides what stands under a credential's name.
func (m *Masker) Text(text string) string {
	data := m.Bytes([]byte(text))
	return string(cover(data, namedCredentials(data)))
}

// URL hides known secrets, the userinfo and credential-like query values.
func (m *Masker) URL(address string) string {
	address, _ = maskURL(address)
	return m.Text(address)
}

func (m *Masker) find(text []byte, depth int) []span {
	if len(text) < minMasked || len(m.known) == 0 {
		return nil
	}
	var found []span
	for _, set := range m.known {
		found = set.find(found, text)
	}
	if depth == 0 {
		return found
	}
	for _, escaping := range escapings {
		if inner := m.find(escaping.undo(text), depth-1); len(inner) > 0 {
			escaping.locate(text, inner)
			found = append(found, inner...)
		}
	}
	return found
}

func cover(data []byte, spans []span) []byte {
	if len(spans) == 0 {
		return data
	}
	covered := bytes.Clone(data)
	for _, secret := range spans {
		for i := secret.start; i < secret.end; i++ {
			covered[i] = '*'
		}
	}
	return covered
}

// tally lists what was masked, each thing once.
type tally []string

func (t *tally) add(what ...string) {
	if entry := strings.Join(what, " "); !slices.Contains(*t, entry) {
		*t = append(*t, entry)
	}
}

// hide is Bytes, and tallies what it found in this place.
func (m *Masker) hide(data []byte, place string, masked *tally) []byte {
	spans := m.find(data, escapeDepth)
	if m.fields {
		spans = append(spans, namedCredentials(cover(data, spans))...)
	}
	for _, secret := range spans {
		masked.add(secret.label, "in", place)
	}
	return cover(data, spans)
}
