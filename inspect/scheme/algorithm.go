package scheme

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/hmac"
	_ "crypto/md5" // Hashes are found through crypto.Hash.
	"crypto/rand"
	"crypto/rsa"
	_ "crypto/sha1" // As above.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"errors"
	"fmt"
	"math/big"
	"strings"
)

// Kind is a family of signing algorithms.
type Kind uint8

// The kinds of algorithm. Those from Ed25519 on use a pair of keys.
const (
	HMAC      Kind = iota
	PlainHash      // of the content alone, which may hold the secret
	Token          // the secret itself is sent
	Ed25519
	ECDSA    // the signature in ASN.1 DER
	ECDSARaw // the signature as r and s, side by side
	RSA      // PKCS #1 v1.5
	RSAPSS
)

var kindPrefixes = [...]string{"hmac-", "", "token", "ed25519", "ecdsa-", "ecdsa-raw-", "rsa-", "rsa-pss-"}

// Algorithm turns a key and content into a signature.
type Algorithm struct {
	Kind Kind
	Hash crypto.Hash // 0 for Token and Ed25519
}

// Asymmetric reports whether a public key verifies.
func (a Algorithm) Asymmetric() bool { return a.Kind >= Ed25519 }

// String returns a name such as "HMAC-SHA256".
func (a Algorithm) String() string {
	switch a.Kind {
	case Token:
		return "plain token"
	case Ed25519:
		return "Ed25519"
	}
	return strings.ToUpper(a.fileName())
}

func (a Algorithm) fileName() string {
	if a.Hash == 0 {
		return kindPrefixes[a.Kind]
	}
	return kindPrefixes[a.Kind] + strings.ToLower(strings.ReplaceAll(a.Hash.String(), "-", ""))
}

var hashNames = map[string]crypto.Hash{
	"md5": crypto.MD5, "sha1": crypto.SHA1, "sha224": crypto.SHA224,
	"sha256": crypto.SHA256, "sha384": crypto.SHA384, "sha512": crypto.SHA512,
}

// UnmarshalText reads the name that scheme files use.
func (a *Algorithm) UnmarshalText(name []byte) error {
	for i, prefix := range kindPrefixes {
		kind := Kind(i)
		rest, ok := strings.CutPrefix(strings.ToLower(string(name)), prefix)
		hashless := kind == Token || kind == Ed25519
		if ok && (hashless && rest == "" || !hashless && hashNames[rest] != 0) {
			*a = Algorithm{kind, hashNames[rest]}
			return nil
		}
	}
	return fmt.Errorf("unknown algorithm %q: use token, ed25519, or a hash (sha1, sha256, sha512, ...) "+
		"alone or after hmac-, ecdsa-, ecdsa-raw-, rsa- or rsa-pss-", name)
}

// fits keeps each key to its own kind of algorithm.
func (a Algorithm) fits(key Key) bool {
	switch key.Public.(type) {
	case nil:
		return !a.Asymmetric()
	case ed25519.PublicKey:
		return a.Kind == Ed25519
	case *ecdsa.PublicKey:
		return a.Kind == ECDSA || a.Kind == ECDSARaw
	case *rsa.PublicKey:
		return a.Kind == RSA || a.Kind == RSAPSS
	}
	return false
}

var errCannotSign = errors.New("a public key can verify but cannot sign: give the private key as the secret")

// Sum returns the signature's bytes, before they are encoded.
func (st Steps) Sum() ([]byte, error) {
	switch {
	case !st.Algorithm.fits(st.Key):
		return nil, fmt.Errorf("this is not a key for %s", st.Algorithm)
	case st.Algorithm.Kind == Token:
		return st.Key.Bytes, nil
	case st.Algorithm.Kind == HMAC:
		mac := hmac.New(st.Algorithm.Hash.New, st.Key.Bytes)
		st.writeContent(mac)
		return mac.Sum(nil), nil
	case st.Algorithm.Kind == PlainHash:
		return st.prehash(), nil
	case st.Key.Private == nil:
		return nil, errCannotSign
	}
	if private, ok := st.Key.Private.(*ecdsa.PrivateKey); ok && st.Algorithm.Kind == ECDSARaw {
		r, s, err := ecdsa.Sign(rand.Reader, private, st.prehash())
		if err != nil {
			return nil, err
		}
		size := (private.Params().BitSize + 7) / 8
		return append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...), nil
	}
	var options crypto.SignerOpts = st.Algorithm.Hash
	if st.Algorithm.Kind == RSAPSS {
		options = &rsa.PSSOptions{SaltLength: rsa.PSSSaltLengthEqualsHash, Hash: st.Algorithm.Hash}
	}
	return st.Key.Private.Sign(rand.Reader, st.prehash(), options)
}

// prehash returns what a key pair signs: the content's hash or, for Ed25519, the content.
func (st *Steps) prehash() []byte {
	if st.Algorithm.Hash == 0 {
		return st.Signed()
	}
	hash := st.Algorithm.Hash.New()
	st.writeContent(hash)
	return hash.Sum(nil)
}

func (a Algorithm) verifyPublic(key Key, prehash, signature []byte) bool {
	switch public := key.Public.(type) {
	case ed25519.PublicKey:
		return ed25519.Verify(public, prehash, signature)
	case *ecdsa.PublicKey:
		if a.Kind == ECDSA {
			return ecdsa.VerifyASN1(public, prehash, signature)
		}
		size := (public.Params().BitSize + 7) / 8
		return len(signature) == 2*size &&
			ecdsa.Verify(public, prehash, new(big.Int).SetBytes(signature[:size]), new(big.Int).SetBytes(signature[size:]))
	case *rsa.PublicKey:
		if a.Kind == RSAPSS {
			return rsa.VerifyPSS(public, a.Hash, prehash, signature, nil) == nil
		}
		return rsa.VerifyPKCS1v15(public, a.Hash, prehash, signature) == nil
	}
	return false
}
