package inspect

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"fmt"
	"hash"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"whyhook/inspect/finding"
)

var (
	generatedCases = flag.Int("cases", 400, "how many cases to generate")
	generatorSeed  = flag.Uint64("seed", 1, "the generator's seed")
)

// trial is a delivery being spoilt. For a handler's fault, the delivery is the one that the handler thinks it got.
type trial struct {
	delivery
	r         *rand.Rand
	handler   bool
	forms     []written
	held      string
	env       []Secret
	tolerated bool
}

// A fault returns false where it does not apply. Two faults of one group are not paired.
type fault struct {
	code  finding.Code
	group string
	make  func(*trial) bool
}

// miscopy spoils one side's copy of the secret: whyhook's, or else the signer's.
func (c *trial) miscopy(edit func(string) string) bool {
	edited := edit(c.secret)
	if edited == c.secret {
		return false
	}
	if !c.handler {
		c.held = edited
		return true
	}
	c.key = []byte(edited)
	return c.sender.key == nil
}

// rewrite changes the body in transit, or else in the handler.
func (c *trial) rewrite(edit func(string) string) bool {
	before := c.body
	if c.handler {
		c.signedBody = edit(c.body)
		return c.signedBody != before && c.signsRawBody()
	}
	c.body = edit(c.body)
	return c.body != before && c.signsRawBody()
}

func (c *trial) signsRawBody() bool { return strings.Contains(c.content, "BODY") }

func (c *trial) rekey(key []byte) bool {
	changed := key != nil && !bytes.Equal(key, c.key)
	c.key = key
	return changed && c.hash != nil
}

func wrap(before, after string) func(string) string {
	return func(s string) string { return before + s + after }
}

func asLatin1(s string) string {
	var runes []rune
	for _, c := range []byte(s) {
		runes = append(runes, rune(c))
	}
	return string(runes)
}

func compress(s string, writer func(io.Writer) io.WriteCloser) string {
	var packed bytes.Buffer
	w := writer(&packed)
	_, _ = io.WriteString(w, s)
	w.Close()
	return packed.String()
}

var faultKinds = []fault{
	{finding.SecretWhitespace, "secret", func(c *trial) bool {
		return c.hash != nil && c.miscopy(pick(c.r, wrap("", "\n"), wrap("", "\r\n"), wrap("", "\r"), wrap(" ", ""), wrap("", " "), wrap("", "\t"), wrap("\ufeff", ""), wrap("", "\u200b"), wrap("", "\u00a0")))
	}},
	{finding.SecretQuoted, "secret", func(c *trial) bool {
		if c.handler {
			return c.miscopy(pick(c.r, wrap(`"`, `"`), wrap("'", "'")))
		}
		return c.miscopy(pick(c.r, wrap(`"`, `"`), wrap("'", "'"), wrap("MY_SECRET=", ""), wrap("export KEY='", "'"), wrap("“", "”")))
	}},
	{finding.SecretPadding, "secret", func(c *trial) bool {
		c.tolerated = c.sender.key != nil
		return c.hash != nil && c.miscopy(pick(c.r, wrap("", "="), func(s string) string { return strings.TrimRight(s, "=") }))
	}},
	{finding.SecretPrefix, "secret", func(c *trial) bool {
		if c.sender.key == nil && c.r.IntN(2) == 0 {
			return c.miscopy(strings.NewReplacer("whsec_", "", "wsk_", "").Replace)
		}
		return c.miscopy(wrap("whsec_", ""))
	}},
	{finding.SecretEncoding, "secret", func(c *trial) bool {
		if c.sender.key != nil && !c.handler && c.r.IntN(3) == 0 {
			return c.miscopy(func(s string) string {
				return s[:6] + strings.NewReplacer("+", "-", "/", "_", "-", "+", "_", "/").Replace(s[6:])
			})
		}
		if c.sender.key != nil {
			return c.rekey([]byte(pick(c.r, c.secret, strings.TrimPrefix(c.secret, "whsec_"))))
		}
		key, err := pick(c.r, hex.DecodeString, base64.StdEncoding.DecodeString)(c.secret)
		return err == nil && c.rekey(key)
	}},
	{finding.SecretOther, "secret", func(c *trial) bool {
		other := c.sender.delivery(randomBytes(c.r), "")
		c.env = []Secret{{Name: "SESSION_KEY", Value: b64(randomBytes(c.r)), Origin: ".env"}, {Name: "OLD_VALUE", Value: other.secret, Origin: ".env"}}
		c.key = other.key
		return true
	}},
	{finding.SecretEmpty, "secret", func(c *trial) bool { return c.rekey([]byte(pick(c.r, "", "undefined", "None"))) }},
	{finding.BodyReserialized, "body", func(c *trial) bool { return !c.form && c.reencode() }},
	{finding.BodyReserialized, "body", func(c *trial) bool { return !c.form && c.reencode() }},
	{finding.BodyFormReencoded, "body", func(c *trial) bool { return c.form && c.reencode() }},
	{finding.BodyWhitespace, "body", func(c *trial) bool {
		if c.r.IntN(3) == 0 {
			c.body += pick(c.r, "\n", "\r\n")
			c.signedBody = c.body
			return c.rewrite(strings.TrimSpace)
		}
		return c.rewrite(pick(c.r, wrap("", "\n"), wrap("", "\r\n"), wrap("\ufeff", ""), strings.NewReplacer("\n", "\r\n").Replace, strings.NewReplacer("\n", "").Replace))
	}},
	{finding.BodyCharset, "body", func(c *trial) bool {
		toUTF16 := func(s string) (out string) {
			for _, unit := range utf16.Encode([]rune(s)) {
				out += string([]byte{byte(unit), byte(unit >> 8)})
			}
			return out
		}
		return c.rewrite(pick(c.r, asLatin1, asLatin1, toUTF16))
	}},
	{finding.BodyNotRaw, "body", func(c *trial) bool {
		if c.handler {
			return c.rewrite(func(string) string { return pick(c.r, "", "[object Object]", "{}", "undefined", "Array") })
		}
		return c.rewrite(func(s string) string { return b64([]byte(s)) })
	}},
	{finding.BodyCompressed, "body", func(c *trial) bool {
		packed := compress(c.body, pick(c.r, func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }, func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }))
		return !c.handler && c.rewrite(func(string) string { return packed })
	}},
	{finding.URLMismatch, "url", func(c *trial) bool {
		other := strings.NewReplacer(pick(c.r, []string{"https:", "http:"}, []string{"orders?", "orders/?"}, []string{"?tenant=7&kind=a%20b", ""}, []string{"hooks.example.test", "localhost:3000"})...).Replace(publicURL)
		if c.handler {
			c.signedURL = other
		} else {
			c.url = other
		}
		return strings.Contains(c.content, "URL")
	}},
	{finding.DigestFormat, "format", func(c *trial) bool {
		usual := c.encode
		c.encode = pick(c.r, hex.EncodeToString, b64, b64url, func(sum []byte) string { return strings.ToUpper(hex.EncodeToString(sum)) })
		sample := []byte("\xfb\xff\xfe\xff")
		return usual(sample) != c.encode(sample)
	}},
	{finding.DigestAlgorithm, "algorithm", func(c *trial) bool {
		usual := c.hash
		c.hash = pick[func() hash.Hash](c.r, sha1.New, sha256.New, sha512.New, md5.New, sha512.New384)
		return usual != nil && usual().Size() != c.hash().Size()
	}},
	{finding.SignedContent, "content", func(c *trial) bool {
		usual := c.content
		c.content = pick(c.r, "BODY", "TSBODY", "TS:BODY", "TS.BODY", "BODY.TS", strings.ReplaceAll(usual, ".", ""))
		return strings.Contains(usual, "TS") && c.content != usual
	}},
	{finding.ClockSkew, "clock", func(c *trial) bool {
		offset := pick(c.r, -301*time.Second, -time.Hour, 301*time.Second, 48*time.Hour)
		c.setTime(arrival.Add(offset), c.millis)
		c.tolerated = c.pastOnly && offset > 0
		return c.window && !c.handler
	}},
	{finding.TimestampUnit, "clock", func(c *trial) bool {
		c.setTime(arrival, !c.millis)
		c.tolerated = c.pastOnly
		return c.window && !c.handler
	}},
	{finding.Unexplained, "all", func(c *trial) bool {
		if c.r.IntN(2) == 0 {
			return c.rewrite(func(s string) string { return strings.Replace(s, "1", "2", 1) })
		}
		c.key = c.sender.delivery(randomBytes(c.r), "").key
		return true
	}},
}

func (c *trial) reencode() bool {
	other := pick(c.r, c.forms...)
	// Each form was written from the plain original, so a handler can only make it from a body that has lost nothing.
	if c.handler && regexp.MustCompile(`\\[u/]|"rate": ?19,`).MatchString(c.body) {
		return false
	}
	return (c.handler || !other.lossy) && c.rewrite(func(string) string { return other.text })
}

func difference(body, signed string) string {
	diff := finding.NewDiff("", []byte(body), "", []byte(signed))
	if diff == nil {
		return "the body is as signed"
	}
	from := max(0, diff.Offset-diff.Start-10)
	return fmt.Sprintf("body %.70q, signed %.70q", diff.Left[from:], diff.Right[from:])
}

func randomBytes(r *rand.Rand) []byte {
	random := make([]byte, 32)
	for i := range random {
		random[i] = byte(r.Uint32())
	}
	return random
}

// Some generated cases cannot be undone, such as a body that lost both its {} and its decimal zeros, so a share may be missed. None may be misnamed.
func TestGeneratedFaultsAreNamed(t *testing.T) {
	r := rand.New(rand.NewPCG(*generatorSeed, 0))
	var documents, forms []string
	for range 24 {
		documents, forms = append(documents, randomJSON(r, r.IntN(30))), append(forms, randomForm(r))
	}
	bodies := map[bool][][]written{false: writeAll(t, documents, false), true: writeAll(t, forms, true)}
	named := 0
	for done := 0; done < *generatedCases; {
		c := trial{r: r, handler: r.IntN(4) == 0}
		s := pick(r, senders...)
		c.forms = pick(r, bodies[s.form]...)
		original := pick(r, c.forms...)
		c.delivery = s.delivery(randomBytes(r), original.text)
		c.held = c.secret
		sound := c.delivery
		made := []fault{pick(r, faultKinds...), pick(r, faultKinds...)}
		if made[0].group == made[1].group || made[0].group == "all" || made[1].group == "all" || r.IntN(2) == 0 {
			made = made[:1]
		}
		verdict, codes := finding.Pass, []finding.Code{}
		if original.lossy || c.handler && s.hash == nil || slices.ContainsFunc(made, func(f fault) bool {
			c.tolerated = false
			applies := f.make(&c)
			if codes = append(codes, f.code); !c.tolerated && !c.handler {
				verdict = finding.Fail
			}
			return !applies
		}) {
			continue
		}
		done++
		in, computed := c.input(t), ""
		if c.handler {
			sound.body, sound.signedBody = c.body, c.body
			in, computed = sound.input(t), c.digest()
		}
		config := Config{Secrets: append(configured(c.held), c.env...)}
		if s.slug == "teams" { // Its header is too common to go by once the digest looks odd.
			config.Provider = s.slug
		}
		result := explain(t, config, in, computed)
		missed, wrong := faults(result, verdict, codes)
		switch {
		case wrong != nil:
			t.Errorf("case %d, %s with %v, handler %t: falsely proven %v\n%s", done, s.slug, codes, c.handler, wrong, show(result))
		case missed != nil:
			t.Logf("case %d, %s with %v, handler %t: missed %v\n%s", done, s.slug, codes, c.handler, missed, difference(c.body, c.signedBody))
		default:
			named++
		}
	}
	t.Logf("named %d of %d", named, *generatedCases)
	if named*100 < *generatedCases*97 {
		t.Error("fewer than 97% were named")
	}
}
