package mistake

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// The codecs here return nil for input that the real one would refuse.

const bom = "\ufeff"

var (
	latin1      = charmap.ISO8859_1
	windows1252 = charmap.Windows1252
	toStandard  = strings.NewReplacer("-", "+", "_", "/")
)

func strictHex(text string) []byte { return unlessFailed(hex.DecodeString(text)) }

// strictBase64 takes either alphabet, with or without padding.
func strictBase64(text string) []byte {
	if strings.ContainsAny(text, "\r\n") {
		return nil
	}
	return unlessFailed(base64.RawStdEncoding.DecodeString(toStandard.Replace(strings.TrimRight(text, "="))))
}

// nodeBase64 is Buffer.from(text, "base64"): it takes both alphabets and skips what is in neither.
func nodeBase64(text string) []byte {
	text, rest, _ := strings.Cut(text, "=")
	if strings.Trim(rest, "=") != "" {
		return nil
	}
	return droppingBase64(toStandard.Replace(text))
}

// droppingBase64 is Python's b64decode and PHP's base64_decode, which skip all that is not in the standard alphabet.
func droppingBase64(text string) []byte {
	if strings.ContainsFunc(text, invisible) || strings.ContainsAny(text, "\"'`“‘<\\,;") {
		return nil // These are mistakes of their own, which skipping would hide.
	}
	text = strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '+' || r == '/' {
			return r
		}
		return -1
	}, text)
	if len(text)%4 == 1 {
		text = text[:len(text)-1]
	}
	return strictBase64(text)
}

func unlessFailed(decoded []byte, err error) []byte {
	if err != nil || len(decoded) == 0 {
		return nil
	}
	return decoded
}

// misread reads bytes in a one-byte character set, and writes them as UTF-8.
// A byte that the set leaves undefined keeps its value, as on Windows and the web.
func misread(set *charmap.Charmap) func([]byte) []byte {
	return func(body []byte) (out []byte) {
		for _, c := range body {
			r := set.DecodeByte(c)
			if r == utf8.RuneError {
				r = rune(c)
			}
			out = utf8.AppendRune(out, r)
		}
		return out
	}
}

// narrow writes UTF-8 text in a one-byte character set, with ? for what does not fit. It undoes misread.
func narrow(set *charmap.Charmap) func([]byte) []byte {
	return eachNonASCII(func(out []byte, r rune) []byte {
		if c, ok := set.EncodeRune(r); ok {
			return append(out, c)
		}
		if r <= 0xff {
			return append(out, byte(r))
		}
		return append(out, '?')
	})
}

// eachNonASCII copies ASCII, and lets write decide what becomes of every other character.
func eachNonASCII(write func(out []byte, r rune) []byte) func([]byte) []byte {
	return func(body []byte) []byte {
		out := make([]byte, 0, len(body))
		for _, r := range string(body) {
			if r < utf8.RuneSelf {
				out = append(out, byte(r))
			} else {
				out = write(out, r)
			}
		}
		return out
	}
}

// replaceEach writes the same text for every byte of a non-ASCII character, or once for each of its UTF-16 units.
func replaceEach(units func(rune) int, with string) func([]byte) []byte {
	return eachNonASCII(func(out []byte, r rune) []byte {
		for range units(r) {
			out = append(out, with...)
		}
		return out
	})
}

func decodeWith(set encoding.Encoding) func([]byte) []byte {
	return func(body []byte) []byte { return unlessFailed(set.NewDecoder().Bytes(body)) }
}

func replaceInvalid(body []byte) []byte { return decodeWith(unicode.UTF8)(body) }

func toUTF16(body []byte) []byte {
	return unlessFailed(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().Bytes(body))
}

func fromUTF16(body []byte) []byte {
	if bytes.IndexByte(body[:min(len(body), 4)], 0) < 0 {
		return nil
	}
	order := unicode.LittleEndian
	if body[0] == 0 {
		order = unicode.BigEndian
	}
	return decodeWith(unicode.UTF16(order, unicode.UseBOM))(body)
}
