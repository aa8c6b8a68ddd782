package scheme

import (
	"crypto"
	"crypto/rand"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"html"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Reasons that a secret gives no key. No error of this package holds a secret.
var (
	ErrEmptyKey  = errors.New("the secret is empty")
	ErrPublicKey = errors.New("the secret is a certificate or one of a pair of keys, and this scheme needs a shared secret")
)

// Key is what an algorithm signs or verifies with.
type Key struct {
	Bytes    []byte // a shared secret
	Public   crypto.PublicKey
	Private  crypto.Signer
	Account  string // configuration that is signed but not sent: PayPal's webhook id
	Repadded bool   // base64 "=" was added or lost, which verifiers tolerate
}

func (k Key) empty() bool { return len(k.Bytes) == 0 && k.Public == nil }

// Decoding is how a secret's text becomes a key.
type Decoding string

// The decodings, by the names that scheme files use.
const (
	KeyText      Decoding = "text"
	KeyBase64    Decoding = "base64"
	KeyBase64URL Decoding = "base64url"
	KeyHex       Decoding = "hex"
	KeyPublic    Decoding = "public" // a public or private key, or a certificate
	keyNFKD      Decoding = "nfkd"
	keyHTML      Decoding = "html"
	keySHA1      Decoding = "sha1"
)

var decodings = []Decoding{KeyText, KeyBase64, KeyBase64URL, KeyHex, KeyPublic, keyNFKD, keyHTML, keySHA1}

// KeyRule is one way from a secret to a key.
type KeyRule struct {
	Prefix string   `toml:"strip,omitempty"` // taken off if present
	Decode Decoding `toml:"decode"`
	Vendor bool     `toml:"vendor,omitempty"` // applies only where the vendor is named
}

// Key applies the rule. Of a key set it returns the first key.
func (k KeyRule) Key(secret string) (Key, error) {
	keys, err := k.keys(secret)
	if err != nil {
		return Key{}, err
	}
	return keys[0], nil
}

func (k KeyRule) keys(secret string) ([]Key, error) {
	text := strings.TrimPrefix(secret, k.Prefix)
	switch {
	case text == "":
		return nil, ErrEmptyKey
	case k.Decode == KeyPublic:
		// Bare bytes could as well be the scheme's shared secret, so a prefix must be there to tell.
		return parseKeyPairs(text, k.Prefix == "" || text != secret)
	case isKeyPair(text):
		return nil, ErrPublicKey
	}
	key, err := k.Decode.apply(text)
	if err != nil {
		return nil, err
	}
	// HMAC pads its key with zeros, so zeros alone are the empty key.
	if !slices.ContainsFunc(key.Bytes, func(b byte) bool { return b != 0 }) {
		return nil, ErrEmptyKey
	}
	return []Key{key}, nil
}

func (d Decoding) apply(text string) (Key, error) {
	switch d {
	case KeyBase64, KeyBase64URL:
		usual, bare := Base64, Base64Unpadded
		if d == KeyBase64URL {
			usual, bare = Base64URL, Base64URL
		}
		unpadded := strings.TrimRight(text, "=")
		decoded, err := bare.base64().DecodeString(unpadded)
		// Go's decoder skips line ends; providers' verifiers do not.
		if err != nil || strings.ContainsAny(text, "\r\n") {
			return Key{}, errors.New("the secret is not valid " + string(d))
		}
		return Key{Bytes: decoded, Repadded: len(text) != usual.base64().EncodedLen(len(decoded))}, nil
	case KeyHex:
		decoded, err := hex.DecodeString(text)
		if err != nil {
			return Key{}, errors.New("the secret is not valid hex")
		}
		return Key{Bytes: decoded}, nil
	case keyNFKD:
		text = norm.NFKD.String(text)
	case keyHTML:
		text = html.UnescapeString(text)
	case keySHA1:
		sum := sha1.Sum([]byte(text))
		return Key{Bytes: sum[:]}, nil
	}
	return Key{Bytes: []byte(text)}, nil
}

// Keys returns every key that the provider's verifier could make of a secret.
// named says that the user or the request names this vendor. others are the
// other secrets in sight, for a scheme that needs an account id beside its key.
func (s *Scheme) Keys(secret string, named bool, others ...string) ([]Key, error) {
	if s.rules[0].Content.Has(partAccount) {
		return s.accountKeys(secret, others)
	}
	return s.plainKeys(secret, named)
}

func (s *Scheme) plainKeys(secret string, named bool) ([]Key, error) {
	var all []Key
	var first error
	for _, keyRule := range s.KeyRules {
		if keyRule.Vendor && !named {
			continue
		}
		keys, err := keyRule.keys(secret)
		if first == nil || errors.Is(first, ErrPublicKey) && err != nil {
			first = err
		}
		for _, key := range keys {
			if slices.ContainsFunc(s.rules, func(r *rule) bool { return r.algorithmFor(key).fits(key) }) {
				all = append(all, key)
			}
		}
	}
	switch {
	case len(all) > 0:
		return all, nil
	case first != nil:
		return nil, first
	}
	return nil, errors.New("this is not a key for " + s.rules[0].Algorithm.String())
}

// accountKeys pairs each account id with each key. One secret may hold both: the id, then the key.
func (s *Scheme) accountKeys(secret string, others []string) ([]Key, error) {
	if secret == "" {
		return nil, ErrEmptyKey
	}
	split := func(text string) (string, []Key) {
		account, rest, ok := strings.Cut(text, pemStart)
		if !ok {
			if keys, err := s.plainKeys(text, true); err == nil {
				return "", keys
			}
			return text, nil
		}
		keys, _ := s.plainKeys(pemStart+rest, true) // An unreadable key is reported below, as a missing one.
		return strings.TrimSpace(account), keys
	}
	var paired []Key
	pair := func(account string, keys []Key) {
		for _, key := range keys {
			if key.Account = account; account != "" {
				paired = append(paired, key)
			}
		}
	}
	account, keys := split(secret)
	pair(account, keys)
	for _, other := range others {
		if otherAccount, otherKeys := split(other); keys == nil {
			pair(account, otherKeys)
		} else if account == "" {
			pair(otherAccount, keys)
		}
	}
	if len(paired) == 0 {
		return nil, errors.New(s.Name + " needs two secrets: the webhook's id, and the signing certificate as PEM")
	}
	return paired, nil
}

// NewSecret returns a random secret of the form that the scheme's verifiers take.
func (s *Scheme) NewSecret() (string, error) {
	if s.Asymmetric() {
		return "", errors.New(s.Name + " signs with a key of its own, so there is no shared secret to generate")
	}
	random := make([]byte, 32)
	_, _ = rand.Read(random) // It does not fail.
	switch main := s.KeyRules[0]; main.Decode {
	case KeyBase64:
		return main.Prefix + Base64.Encode(random), nil
	case KeyBase64URL:
		return main.Prefix + Base64URL.Encode(random), nil
	default:
		return main.Prefix + s.file.SecretPrefix + Hex.Encode(random), nil
	}
}
