package scheme

import (
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// Encoding is how a signature's bytes are written as text.
type Encoding string

// The encodings, by the names that scheme files use.
const (
	Hex             Encoding = "hex"
	HexUpper        Encoding = "hex-upper"
	Base64          Encoding = "base64"
	Base64Unpadded  Encoding = "base64-unpadded"
	Base64URL       Encoding = "base64url"
	Base64URLPadded Encoding = "base64url-padded"
	Base64OfHex     Encoding = "base64-of-hex"  // of the hex text, as PHP's base64_encode(hash_hmac(...)) gives
	Base64Printed   Encoding = "base64-printed" // within b'...', as Python's str(b64encode(...)) gives

	verbatim Encoding = "text" // a token
)

// Encodings lists the ways to write a digest, the commonest first.
var Encodings = []Encoding{Hex, Base64, HexUpper, Base64URL, Base64URLPadded, Base64Unpadded, Base64OfHex}

func (e Encoding) base64() *base64.Encoding {
	switch e {
	case Base64, Base64OfHex, Base64Printed:
		return base64.StdEncoding
	case Base64Unpadded:
		return base64.RawStdEncoding
	case Base64URL:
		return base64.RawURLEncoding
	case Base64URLPadded:
		return base64.URLEncoding
	}
	return nil
}

// Encode writes a digest.
func (e Encoding) Encode(sum []byte) string {
	switch e {
	case Hex:
		return hex.EncodeToString(sum)
	case HexUpper:
		return strings.ToUpper(hex.EncodeToString(sum))
	case Base64OfHex:
		sum = hex.AppendEncode(nil, sum)
	case Base64Printed:
		return "b'" + Base64.Encode(sum) + "'"
	case verbatim:
		return string(sum)
	}
	return e.base64().EncodeToString(sum)
}

// Decode reads a digest that is written exactly as Encode would write it.
func (e Encoding) Decode(text string) ([]byte, bool) {
	sum, err := []byte(text), error(nil)
	switch e {
	case verbatim:
	case Hex, HexUpper:
		sum, err = hex.DecodeString(text)
	case Base64Printed:
		sum, err = e.base64().DecodeString(strings.TrimSuffix(strings.TrimPrefix(text, "b'"), "'"))
	default:
		sum, err = e.base64().DecodeString(text)
	}
	if e == Base64OfHex && err == nil {
		sum, err = hex.AppendDecode(nil, sum)
	}
	return sum, err == nil && e.Encode(sum) == text
}
