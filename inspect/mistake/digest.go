package mistake

import (
	"crypto"
	"fmt"
	"slices"
	"strings"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

func algorithmMistakes() (all []*Mistake) {
	entry := func(odds Odds, name, does string, change func(s *Signing) bool) {
		all = append(all, &Mistake{Code: finding.DigestAlgorithm, Step: Algorithm, Odds: odds, Name: name, does: does, change: change})
	}
	hashes := []crypto.Hash{crypto.SHA256, crypto.SHA1, crypto.SHA512, crypto.MD5, crypto.SHA384, crypto.SHA224}
	for i, hash := range hashes {
		entry(oddsByRank(i, 3, 5), hash.String(), "uses "+hash.String()+", which is not {provider}'s hash", func(s *Signing) bool {
			usual := s.Algorithm
			s.Algorithm.Hash = hash
			return usual.Hash != hash && usual.Kind != scheme.Token && usual.Kind != scheme.Ed25519
		})
	}
	secret := scheme.Content{{Kind: scheme.PartSecret}}
	plain := func(odds Odds, of string, before, after scheme.Content) {
		entry(odds, "plain hash of "+of, "takes a plain hash of "+of+" in place of an HMAC", func(s *Signing) bool {
			wasHMAC := s.Algorithm.Kind == scheme.HMAC
			s.Algorithm.Kind, s.Content = scheme.PlainHash, slices.Concat(before, s.Content, after)
			return wasHMAC
		})
	}
	plain(Uncommon, "the secret and then the content", secret, nil)
	plain(Uncommon, "the content and then the secret", nil, secret)
	plain(Uncommon, "the content with no secret", nil, nil)
	entry(Uncommon, "an HMAC for the plain hash", "takes an HMAC where {provider} takes a plain hash with the secret in it", func(s *Signing) bool {
		wasPlain := s.Algorithm.Kind == scheme.PlainHash
		s.Algorithm.Kind, s.Content = scheme.HMAC, dropPart(slices.Clone(s.Content), scheme.PartSecret)
		return wasPlain
	})
	entry(Uncommon, "key and content swapped", "passes the content as the HMAC's key and the secret as its message", func(s *Signing) bool {
		if s.Algorithm.Kind != scheme.HMAC || !s.HasKey() {
			return false
		}
		s.Key, s.Content = scheme.Key{Bytes: s.Signed()}, scheme.Content{literal(string(s.Key.Bytes))}
		return true
	})
	return all
}

var encodingNames = []described[scheme.Encoding]{
	{scheme.Hex, "hex", Common},
	{scheme.Base64, "base64", Common},
	{scheme.HexUpper, "upper-case hex", Common},
	{scheme.Base64OfHex, "base64 of its hex text", Common},
	{scheme.Base64Printed, "base64 within Python's b'…'", Uncommon},
	{scheme.Base64URL, "base64url without padding", Uncommon},
	{scheme.Base64Unpadded, "base64 without padding", Uncommon},
	{scheme.Base64URLPadded, "base64url", Uncommon},
}

func formatMistakes() (all []*Mistake) {
	for _, encoding := range encodingNames {
		all = append(all, Encoded(encoding.value))
	}
	for i, prefix := range []string{"", "sha256=", "v1=", "v0=", "sha1=", "v1,"} {
		m := Prefixed(prefix)
		m.Odds = oddsByRank(i, 1, 2)
		all = append(all, m)
	}
	return all
}

// Encoded is the mistake of writing the digest in that encoding.
func Encoded(encoding scheme.Encoding) *Mistake {
	known := described[scheme.Encoding]{encoding, string(encoding), Rare}
	if at := slices.IndexFunc(encodingNames, func(d described[scheme.Encoding]) bool { return d.value == encoding }); at >= 0 {
		known = encodingNames[at]
	}
	return &Mistake{
		Code: finding.DigestFormat, Step: Format, Odds: known.odds, Name: "digest in " + known.words,
		does: "writes the digest in " + known.words + ", which is not how {provider} writes it",
		change: func(s *Signing) bool {
			usual := s.Encoding
			s.Encoding = encoding
			return usual != encoding && s.Algorithm.Kind != scheme.Token
		},
	}
}

// Prefixed is the mistake of putting that prefix, or none, before the digest.
func Prefixed(prefix string) *Mistake {
	m := &Mistake{
		Code: finding.DigestFormat, Step: Format, Name: "digest after " + prefix,
		does: "puts " + prefix + " before the digest, which {provider} does not",
		change: func(s *Signing) bool {
			usual := s.Prefix
			s.Prefix = prefix
			return usual != prefix && s.Algorithm.Kind != scheme.Token
		},
	}
	if prefix == "" {
		m.Name, m.does = "digest without its prefix", "compares its bare digest with a header that starts with a prefix"
		m.wire = "The sender left out the prefix that {provider} puts before the digest."
	}
	return m
}

// On the wire the clock is read from the timestamp, with no search.
func clockMistakes() []*Mistake {
	return []*Mistake{{
		Code: finding.TimestampUnit, Step: Clock, Odds: Common, Name: "timestamp in the other unit", only: finding.Handler,
		does: "compares the timestamp with a clock in another unit: milliseconds against seconds",
		change: func(s *Signing) bool {
			other, ok := s.Scheme.Clock.Unit.Other()
			if !ok || s.Timestamp == "" {
				return false
			}
			s.Timestamp = other.Format(s.At)
			return true
		},
	}}
}

// Span words a length of time with no empty units: "5h", "5h30m", "9m".
func Span(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.Abs().Round(time.Second).String())
}

// ClockOff is the mistake of a handler whose clock is ahead by offset, or behind.
func ClockOff(offset time.Duration) *Mistake {
	way := "ahead"
	if offset < 0 {
		way = "behind"
	}
	return &Mistake{
		Code: finding.ClockSkew, Step: Clock, Odds: Uncommon, Name: fmt.Sprintf("timestamp %s %s", Span(offset), way),
		does: fmt.Sprintf("checks the timestamp against a clock that is about %s %s", Span(offset), way),
		change: func(s *Signing) bool {
			if s.Timestamp == "" {
				return false
			}
			s.At = s.At.Add(offset)
			s.Timestamp = s.Scheme.Clock.Unit.Format(s.At)
			return true
		},
	}
}
