package mistake

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

var errNoKey = errors.New("the secret gives no key that way")

// rekey makes the key from the secret's text in another way; nil means that it cannot.
func rekey(code finding.Code, odds Odds, name, does string, key func(secret string) []byte) *Mistake {
	keyOf := func(secret string) (scheme.Key, error) {
		if made := key(secret); made != nil {
			return scheme.Key{Bytes: made}, nil
		}
		return scheme.Key{}, errNoKey
	}
	return &Mistake{Code: code, Step: Key, Odds: odds, Name: name, does: does, change: func(s *Signing) bool {
		return !s.Algorithm.Asymmetric() && (code == finding.SecretEmpty || !IsPlaceholder(s.secret)) && s.setKey(s.secret, keyOf)
	}}
}

func encodingMistakes() []*Mistake {
	const code = finding.SecretEncoding
	const fixAlphabet = "Decode the secret with the alphabet that it is written in: base64url has - and _ where base64 has + and /."
	const wrongAlphabet = "The secret from {secret} is in the wrong alphabet: the sender's is written in "
	alphabet := func(name string, pairs ...string) *Mistake {
		swap := strings.NewReplacer(pairs...)
		return editSecret(code, Common, "secret in the "+name+" alphabet", "uses the secret rewritten in the "+name+" alphabet", func(s string) string {
			rest := withoutPrefix(s)
			return strings.TrimSuffix(s, rest) + swap.Replace(rest)
		}).fixedBy(fixHeldSecret, "")
	}
	wrapped := func(name string, decode func(string) []byte) *Mistake {
		return editSecret(code, Uncommon, "secret unwrapped from "+name, "", func(s string) string { return string(decode(s)) }).
			wireOnly("The secret from {secret} is the "+name+" of the real secret.").fixedBy(fixHeldSecret, "")
	}
	return []*Mistake{
		alphabet("base64", "-", "+", "_", "/").wireOnly(wrongAlphabet + "base64."), alphabet("base64url", "+", "-", "/", "_").wireOnly(wrongAlphabet + "base64url."),
		rekey(code, Common, "secret as text", "uses the secret's text as the key, where {provider} decodes it first", func(s string) []byte { return []byte(s) }),
		rekey(code, Common, "secret as text after its prefix", "uses the text after the secret's prefix as the key, without decoding it", func(s string) []byte { return []byte(withoutPrefix(s)) }),
		rekey(code, Common, "secret decoded from base64", "decodes the secret from base64, which is not how {provider} makes the key", func(s string) []byte { return strictBase64(withoutPrefix(s)) }),
		rekey(code, Common, "secret decoded from hex", "decodes the secret from hex, which is not how {provider} makes the key", func(s string) []byte { return strictHex(withoutPrefix(s)) }),
		rekey(code, Common, "secret decoded without - and _", "decodes the secret as standard base64, which silently drops its - and _", func(s string) []byte { return droppingBase64(withoutPrefix(s)) }).
			fixedBy(fixSender, fixAlphabet),
		rekey(code, Uncommon, "secret decoded leniently from base64", "decodes the secret from base64, skipping what is not base64", func(s string) []byte { return nodeBase64(withoutPrefix(s)) }),
		rekey(code, Uncommon, "secret encoded in base64", "encodes the secret in base64 and uses that as the key", func(s string) []byte { return base64.StdEncoding.AppendEncode(nil, []byte(s)) }),
		rekey(code, Uncommon, "decoded secret read as UTF-8", "turns the decoded key into a string, which replaces its bytes that are not UTF-8", func(s string) []byte { return replaceInvalid(strictBase64(withoutPrefix(s))) }),
		rekey(code, Uncommon, "decoded secret read as Latin-1", "turns the decoded key into a string (atob), which is then hashed as UTF-8", func(s string) []byte { return misread(latin1)(strictBase64(withoutPrefix(s))) }),
		wrapped("base64", strictBase64), wrapped("hex", strictHex),
		rekey(code, Rare, "secret encoded in hex", "encodes the secret in hex and uses that as the key", func(s string) []byte { return hex.AppendEncode(nil, []byte(s)) }),
		rekey(code, Rare, "decoded secret in hex", "uses the hex text of the decoded secret as the key", func(s string) []byte { return hex.AppendEncode(nil, strictBase64(withoutPrefix(s))) }),
		rekey(code, Rare, "secret in UTF-16", "uses the secret in UTF-16 (Encoding.Unicode) as the key", func(s string) []byte { return toUTF16([]byte(s)) }),
		rekey(code, Rare, "secret in Latin-1", "uses the secret in Latin-1 as the key", func(s string) []byte { return narrow(latin1)([]byte(s)) }),
		editSecret(code, Rare, "secret with spaces for +", "uses the secret with a space for each +, as after URL decoding", func(s string) string { return strings.ReplaceAll(s, "+", " ") }),
		editSecret(code, Rare, "secret with + for spaces", "", func(s string) string { return strings.ReplaceAll(s, " ", "+") }).
			wireOnly("The secret from {secret} has a space for each +, as after URL decoding.").fixedBy(fixHeldSecret, ""),
		editSecret(code, Rare, "secret without percent escapes", "", strings.NewReplacer("%2B", "+", "%2F", "/", "%3D", "=").Replace).
			wireOnly("The secret from {secret} is percent-encoded.").fixedBy(fixHeldSecret, ""),
	}
}
