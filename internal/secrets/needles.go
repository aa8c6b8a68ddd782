package secrets

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
)

// minMasked is the shortest secret that is looked for: a shorter one matches ordinary text.
const minMasked = 8

const filterBits = 16

// span is where a secret stands in a text.
type span struct {
	start, end int
	label      string
}

type needle struct{ text, label string }

// needles finds any of many strings in one pass, by their first eight bytes.
type needles struct {
	filter  [1 << filterBits / 64]uint64
	byStart map[uint64][]needle
}

func filterSlot(start uint64) (word, bit uint64) {
	hash := start * 0x9e3779b97f4a7c15 >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// add makes a secret known in each spelling and encoding.
func (n *needles) add(secret, label string) {
	if n.byStart == nil {
		n.byStart = make(map[uint64][]needle)
	}
	for _, spelling := range spellings(secret) {
		for _, text := range encodings(spelling) {
			start := binary.LittleEndian.Uint64([]byte(text[:minMasked]))
			if !slices.ContainsFunc(n.byStart[start], func(known needle) bool { return known.text == text }) {
				n.byStart[start] = append(n.byStart[start], needle{text, label})
				word, bit := filterSlot(start)
				n.filter[word] |= bit
			}
		}
	}
}

// find appends the longest match at each place. Matches may overlap.
func (n *needles) find(found []span, text []byte) []span {
	for i := 0; i+minMasked <= len(text); i++ {
		start := binary.LittleEndian.Uint64(text[i:])
		if word, bit := filterSlot(start); n.filter[word]&bit == 0 {
			continue
		}
		var longest needle
		for _, known := range n.byStart[start] {
			if length := known.match(text[i:]); length > len(longest.text) {
				longest = needle{known.text[:length], known.label}
			}
		}
		end := i + len(longest.text)
		switch last := len(found) - 1; {
		case end == i:
		case last >= 0 && found[last].label == longest.label && found[last].start <= i && i <= found[last].end:
			found[last].end = max(found[last].end, end)
		default:
			found = append(found, span{i, end, longest.label})
		}
	}
	return found
}

// match returns how much of the needle starts the text: all of it, the part before an ellipsis that cut it short, or 0.
func (n needle) match(text []byte) int {
	length := 0
	for length < min(len(n.text), len(text)) && text[length] == n.text[length] {
		length++
	}
	if rest := text[length:]; length == len(n.text) || bytes.HasPrefix(rest, []byte("…")) || bytes.HasPrefix(rest, []byte("...")) {
		return length
	}
	return 0
}

// spellings returns a secret as a handler may hold it: tidied, without its prefix, or decoded into a key.
func spellings(secret string) []string {
	tidy := strings.Trim(secret, " \t\r\n\"'\ufeff\u200b\u00a0")
	all := []string{tidy, strings.ReplaceAll(tidy, " ", "+")}
	if len(tidy) < minMasked {
		all = append(all, secret)
	}
	bare := tidy
	if _, after, ok := strings.Cut(tidy, "whsec_"); ok {
		bare = after
	}
	unpadded := strings.TrimRight(bare, "=")
	all = append(all, bare, unpadded)
	for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		if key, err := alphabet.DecodeString(unpadded); err == nil && len(key) >= minCandidate {
			all = append(all, string(key))
		}
	}
	if key, err := hex.DecodeString(bare); err == nil {
		all = append(all, string(key))
	}
	for line := range strings.Lines(tidy) { // A PEM block is printed with any line ends, or in part.
		if line = strings.TrimSpace(line); len(line) >= minCandidate && !strings.HasPrefix(line, "-----") {
			all = append(all, line)
		}
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(text string) bool { return len(text) < minMasked })
}

// encodings returns text as it is, in hex, in UTF-16 of either order, and as it shows inside longer base64 at each alignment.
func encodings(text string) []string {
	lower := hex.EncodeToString([]byte(text))
	all := []string{text, lower, strings.ToUpper(lower), strings.Join(strings.Split(text, ""), "\x00")}
	for lead := range 3 {
		shifted := append(make([]byte, lead), text...)
		// The characters at either end also hold bits of whatever stands beside the secret.
		from, to := (lead*8+5)/6, len(shifted)*8/6
		for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			encoded := alphabet.EncodeToString(shifted)
			all = append(all, encoded[from:to], encoded[from:])
		}
	}
	return all
}
