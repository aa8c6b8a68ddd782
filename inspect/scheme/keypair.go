package scheme

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/tidwall/gjson"
)

const pemStart = "-----BEGIN"

var errNotKeyPair = errors.New("the secret is not a public key, a private key or a certificate (PEM, JWK, JWKS or base64 DER)")

// isKeyPair reports whether text is plainly half of a key pair, which others may know.
func isKeyPair(text string) bool {
	if strings.Contains(text, pemStart) || strings.HasPrefix(text, "whpk_") || strings.HasPrefix(text, "whsk_") {
		return true
	}
	// DER starts with a sequence, which base64 writes as "M".
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "M") && !strings.HasPrefix(text, "{") {
		return false
	}
	_, err := parseKeyPairs(text, false)
	return err == nil
}

// parseKeyPairs reads keys in any usual form. bare also allows an Ed25519 key's own bytes.
func parseKeyPairs(text string, bare bool) ([]Key, error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	switch {
	case strings.HasPrefix(text, "{"):
		return parseJWKs(text)
	case strings.Contains(text, pemStart):
		return parsePEM(text)
	}
	data, err := hex.DecodeString(text)
	if err != nil {
		data, err = decodeLooseBase64(text)
	}
	switch {
	case err != nil:
		return nil, errNotKeyPair
	case bare && len(data) == ed25519.PublicKeySize:
		return []Key{{Public: ed25519.PublicKey(data)}}, nil
	case bare && len(data) == ed25519.PrivateKeySize:
		if private := ed25519.NewKeyFromSeed(data[:ed25519.SeedSize]); private.Equal(ed25519.PrivateKey(data)) {
			return []Key{keyOf(private)}, nil
		}
	}
	return parseDER(data)
}

func decodeLooseBase64(text string) ([]byte, error) {
	return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "="))
}

// parsePEM reads the first key, which in a chain of certificates is the signer's.
// Keys reach .env files with their line ends escaped or turned into spaces.
func parsePEM(text string) ([]Key, error) {
	pieces := strings.Split(strings.NewReplacer(`\r`, "", `\n`, "\n").Replace(text), "-----")
	for i := 1; i+2 < len(pieces); i += 4 {
		rebuilt := fmt.Sprintf("-----%s-----\n%s\n-----%s-----\n", pieces[i], strings.TrimSpace(pieces[i+1]), pieces[i+2])
		if block, _ := pem.Decode([]byte(rebuilt)); block != nil {
			if keys, err := parseDER(block.Bytes); err == nil {
				return keys, nil
			}
		}
	}
	return nil, errors.New("the PEM text holds no readable key or certificate: it may be cut short or encrypted")
}

func parseDER(der []byte) ([]Key, error) {
	if key, err := x509.ParsePKIXPublicKey(der); err == nil {
		return []Key{{Public: key}}, nil
	}
	if certificate, err := x509.ParseCertificate(der); err == nil {
		return []Key{{Public: certificate.PublicKey}}, nil
	}
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return []Key{keyOf(key)}, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return []Key{keyOf(key)}, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return []Key{keyOf(key)}, nil
	}
	if key, err := x509.ParsePKCS1PublicKey(der); err == nil {
		return []Key{{Public: key}}, nil
	}
	return nil, errNotKeyPair
}

// parseJWKs reads one JWK, a set under "keys", or Plaid's answer with its key under "key".
func parseJWKs(text string) ([]Key, error) {
	entries := append(gjson.Get(text, "keys").Array(), gjson.Get(text, "key"), gjson.Parse(text))
	var keys []Key
	for _, entry := range entries {
		var jwk jose.JSONWebKey
		if json.Unmarshal([]byte(entry.Raw), &jwk) == nil && jwk.Valid() {
			if _, shared := jwk.Key.([]byte); !shared {
				keys = append(keys, keyOf(jwk.Key))
			}
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the JSON holds no readable JWK")
	}
	return keys, nil
}

func keyOf(parsed crypto.PublicKey) Key {
	if private, ok := parsed.(crypto.Signer); ok {
		return Key{Public: private.Public(), Private: private}
	}
	return Key{Public: parsed}
}
