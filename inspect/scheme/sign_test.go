package scheme

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"whyhook/tunnel/wire"
)

const testURL = "https://hooks.example.test/in/a?b=2&a=1"

var testTime = time.Unix(1_800_000_000, 0)

// testKeys holds two private keys of each kind.
var testKeys = sync.OnceValue(func() map[Kind][]crypto.Signer {
	keys := map[Kind][]crypto.Signer{}
	for i := range byte(2) {
		keys[Ed25519] = append(keys[Ed25519], ed25519.NewKeyFromSeed(bytes.Repeat([]byte{i + 1}, 32)))
		keys[ECDSA] = append(keys[ECDSA], must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
		keys[RSA] = append(keys[RSA], must(rsa.GenerateKey(rand.Reader, 1024)))
	}
	keys[ECDSARaw] = keys[ECDSA]
	return keys
})

func privatePEM(key crypto.Signer) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}))
}

func publicPEM(key crypto.Signer) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))}))
}

func otherSecrets() []string {
	return []string{"", publicPEM(testKeys()[Ed25519][1]), publicPEM(testKeys()[RSA][1]), "whsec_b3RoZXI="}
}

// secretFor returns the first or second of two secrets that a scheme can sign with.
func secretFor(s *Scheme, which int) string {
	if r := s.rules[0]; r.Content.Has(partAccount) {
		return []string{"WH-1\n", "WH-2\n"}[which] + privatePEM(testKeys()[r.Algorithm.Kind][which])
	} else if r.Algorithm.Asymmetric() {
		return privatePEM(testKeys()[r.Algorithm.Kind][which])
	}
	sum, rule := sha256.Sum256([]byte{byte(which)}), s.KeyRules[0]
	switch rule.Decode {
	case KeyBase64:
		return rule.Prefix + Base64.Encode(sum[:])
	case KeyBase64URL:
		return Base64URL.Encode(sum[:])
	}
	return Hex.Encode(sum[:])
}

func find(slug string) *Scheme { return must(Builtin().Find(slug)) }

func sign(s *Scheme, req *wire.Request, secret string, at time.Time) Message {
	signed := must(s.Sign(Message{req, testURL}, secret, at))
	return Message{signed, SignedURL(testURL, signed)}
}

func signedSample(s *Scheme) Message {
	return sign(s, must(s.Compose(testURL, "", nil)), secretFor(s, 0), testTime)
}

func patched(m Message, patches ...wire.Patch) Message {
	return Message{must(m.Request.With(patches...)), m.URL}
}

func eachScheme(t *testing.T, check func(*testing.T, *Scheme)) {
	t.Helper()
	for _, s := range Builtin().All() {
		t.Run(s.Slug, func(t *testing.T) { check(t, s) })
	}
}

func TestEverySchemeVerifiesWhatItSigns(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		m, secret := signedSample(s), secretFor(s, 0)
		if accepts(Builtin(), m, testTime, secret) == nil {
			t.Fatalf("refused (%+v):\n%s", s.Read(m).Problem, m.Request.Raw())
		}
		if by := accepts(Builtin(), m, testTime, append(otherSecrets(), secretFor(s, 1))...); by != nil {
			t.Errorf("%s accepts another key", by.Slug)
		}
		detected := false
		for _, d := range Builtin().Detect(m.Request) {
			detected = detected || d.Scheme == s
		}
		if !detected {
			t.Errorf("not among the detections of:\n%s", m.Request.Head())
		}
		if claim := s.Read(Message{must(s.Strip(m.Request)), m.URL}); claim.Problem == nil || !claim.Problem.Missing {
			t.Errorf("stripped, its problem is %+v", claim.Problem)
		}
	})
}

func TestSigningAgainReplacesTheOldSignature(t *testing.T) {
	later := testTime.Add(24 * time.Hour)
	eachScheme(t, func(t *testing.T, s *Scheme) {
		first := signedSample(s)
		m := sign(s, first.Request, secretFor(s, 1), later)
		if accepts(Builtin(), m, later, secretFor(s, 1)) == nil || accepts(Builtin(), m, later, secretFor(s, 0)) != nil {
			t.Errorf("only the new key should pass:\n%s", m.Request.Raw())
		}
		if s.EventID(m.Request) != s.EventID(first.Request) {
			t.Error("the id changed")
		}
	})
}

func TestWhatASchemeSaysItSignsIsSigned(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		m, secret := signedSample(s), secretFor(s, 0)
		passes := func(m Message, at time.Time) bool { return accepts(Builtin(), m, at, secret) != nil }
		longer := " "
		if !startsJSON(m.Request.Body()) {
			longer = "&more=1"
		}
		if passes(patched(m, wire.SetBody([]byte(string(m.Request.Body())+longer))), testTime) == s.SignsBody() {
			t.Errorf("SignsBody is %v, wrongly", s.SignsBody())
		}
		if passes(Message{m.Request, strings.Replace(m.URL, "/in/", "/out/", 1)}, testTime) == s.SignsURL() {
			t.Errorf("SignsURL is %v, wrongly", s.SignsURL())
		}
		if id := s.EventID(m.Request); id != "" {
			renewed := Message{must(s.WithNewID(m.Request)), m.URL}
			if s.EventID(renewed.Request) == id || passes(renewed, testTime) == s.SignsID() {
				t.Errorf("the id is not renewed, or SignsID is %v, wrongly", s.SignsID())
			}
		} else if len(s.file.ID) > 0 {
			t.Error("the sample has no id")
		}
		if window := s.Clock.Window; window > 0 {
			if !passes(m, testTime.Add(window)) || passes(m, testTime.Add(window+time.Second)) {
				t.Error("the window does not end where it should")
			}
			if passes(m, testTime.Add(-window-time.Second)) != s.Clock.PastOnly {
				t.Error("a future timestamp is misjudged")
			}
		}
	})
}

func TestSamplesCarryTheirEvent(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		for _, sm := range s.file.Samples {
			if body := filler()(sm.Body, "x"); !sm.isForm() && !gjson.Valid(body) || sm.Harmless != "" && !sm.isForm() && !gjson.Valid(filler()(sm.Harmless, "x")) {
				t.Errorf("a sample is not JSON: %s", body)
			}
		}
		m := signedSample(s)
		harmless := sign(s, must(s.Harmless(m.Request)), secretFor(s, 0), testTime)
		if accepts(Builtin(), harmless, testTime, secretFor(s, 0)) == nil {
			t.Errorf("the harmless event is refused:\n%s", harmless.Request.Raw())
		}
		if len(s.file.Event) == 0 || s.Harm != "" {
			return
		}
		if got := s.EventType(m.Request); !strings.HasPrefix(got, s.file.Samples[0].Event) || got == "" {
			t.Errorf("the sample's event is %q", got)
		}
		// Some envelopes need no type to be harmless: an empty batch, or a ping.
		typed := s.file.Event[0].source == inHeader || strings.Contains(cmp.Or(s.file.Samples[0].Harmless, s.file.Samples[0].Body), "<event>")
		if got := s.EventType(harmless.Request); strings.Contains(got, HarmlessEvent) != typed || got == s.EventType(m.Request) {
			t.Errorf("the harmless event is %q", got)
		}
	})
}

func TestRotationPassesWithEitherSecret(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		m := signedSample(s)
		old := must(s.Draft(m, must(s.signingKey(secretFor(s, 0))), testTime))
		next := old
		next.Key = must(s.signingKey(secretFor(s, 1)))
		both, err := s.Write(old, next)
		if (err == nil) != s.Rotates() {
			t.Fatalf("Rotates is %v, and Write says: %v", s.Rotates(), err)
		}
		for which := 0; s.Rotates() && which < 2; which++ {
			if accepts(Builtin(), Message{both, m.URL}, testTime, secretFor(s, which)) == nil {
				t.Errorf("secret %d is refused:\n%s", which, both.Head())
			}
		}
	})
}
