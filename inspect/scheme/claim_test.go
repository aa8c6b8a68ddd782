package scheme

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"whyhook/tunnel/wire"
)

func TestProblemsKeepWhatALenientReaderFinds(t *testing.T) {
	for _, c := range []struct {
		slug, header, old, new string
		cause                  string
		wrongPrefix, matches   bool
	}{
		{"stripe", "Stripe-Signature", ",", ", ", "space", false, true},
		{"stripe", "Stripe-Signature", "t=1800000000,", "", "no t=", false, false},
		{"stripe", "Stripe-Signature", ",", ";", "no v1=", false, true},
		{"stripe", "Stripe-Signature", "v1=", "v0=", "no v1=", true, true},
		{"stripe", "Stripe-Signature", "t=1800000000", "t=soon", "cannot be read", false, false},
		{"github", "X-Hub-Signature-256", "sha256=", "", "no sha256=", true, true},
		{"github", "X-Hub-Signature-256", "sha256=", "SHA256=", "no sha256=", true, true},
		{"svix", "svix-signature", "v1,", "", "no v1,", true, true},
		{"svix", "svix-signature", "v1,", "v1=", "no v1,", true, true},
	} {
		s := find(c.slug)
		m, key := signedSample(s), must(s.signingKey(secretFor(s, 0)))
		claim := s.Read(patched(m, wire.SetHeader(c.header, strings.Replace(m.Request.Header.Get(c.header), c.old, c.new, 1))))
		st := claim.Steps
		st.Key = key
		_, matches := claim.Matches(st)
		p := claim.Problem
		if p == nil || p.Missing || !strings.Contains(p.Cause, c.cause) || p.WrongPrefix != c.wrongPrefix || matches != c.matches || claim.Verify(key).OK() {
			t.Errorf("%s with %q for %q: problem %+v, matches %v", c.slug, c.new, c.old, p, matches)
		}
	}
}

func TestWhatVerifiersTolerate(t *testing.T) {
	for _, c := range []struct {
		slug, header string
		change       func(string) string
		passes       bool
	}{
		{"cogneris", "Cogneris-Webhook-Signature", strings.NewReplacer(",", " , ").Replace, true},
		{"supabase", "webhook-signature", func(v string) string { return v + ", v1,b3RoZXI=" }, true},
		{"mollie", "X-Mollie-Signature", strings.NewReplacer("sha256=", "").Replace, true},
		{"stripe", "Stripe-Signature", func(v string) string { return v + ",v0=00" }, true},
		{"razorpay", "X-Razorpay-Signature", strings.ToUpper, false},
		{"shopify", "X-Shopify-Hmac-Sha256", strings.NewReplacer("=", "").Replace, false},
		// The legacy signature beside it is right, and must not decide.
		{"github", "X-Hub-Signature-256", func(string) string { return "sha256=" + strings.Repeat("0", 64) }, false},
	} {
		s := find(c.slug)
		m := signedSample(s)
		m = patched(m, wire.SetHeader(c.header, c.change(m.Request.Header.Get(c.header))))
		if got := accepts(Builtin(), m, testTime, secretFor(s, 0)) != nil; got != c.passes {
			t.Errorf("%s passes: %v\n%s", c.slug, got, m.Request.Head())
		}
	}
}

func TestABodyHashIsJudgedApart(t *testing.T) {
	for _, slug := range []string{"twilio", "netlify", "plaid", "qstash", "livekit", "messagebird", "rfc9421"} {
		s, body := find(slug), []byte(`{"amount":1}`)
		m := sign(s, must(s.Compose(testURL, "", body)), secretFor(s, 0), testTime)
		claim := s.Read(patched(m, wire.SetBody([]byte(`{"amount":2}`))))
		outcome := claim.Verify(must(s.signingKey(secretFor(s, 0))))
		if outcome.Signature == "" || !outcome.BodyAltered || outcome.OK() || !claim.HashesBody() || !claim.BodyMatches(body) {
			t.Errorf("%s: %+v", slug, outcome)
		}
	}
}

func TestEveryItemOfAnAdyenBatchCounts(t *testing.T) {
	s, item := find("adyen"), `{"NotificationRequestItem":{"pspReference":"N","eventCode":"CAPTURE"}}`
	body := `{"notificationItems":[` + strings.Replace(item, `"N"`, `"1"`, 1) + "," + strings.Replace(item, `"N"`, `"2"`, 1) + "]}"
	m := sign(s, must(s.Compose(testURL, "", []byte(body))), secretFor(s, 0), testTime)
	altered := patched(m, wire.SetBody([]byte(strings.Replace(string(m.Request.Body()), `"2"`, `"3"`, 1))))
	if accepts(Builtin(), m, testTime, secretFor(s, 0)) != s || accepts(Builtin(), altered, testTime, secretFor(s, 0)) != nil {
		t.Errorf("misjudged:\n%s", m.Request.Body())
	}
}

func TestASignedFieldCannotBeGivenTwice(t *testing.T) {
	for slug, add := range map[string]func(body string) string{
		"aws-sns":   func(body string) string { return strings.TrimSuffix(body, "}") + `,"Message":"forged","more":1}` },
		"adyen":     func(body string) string { return strings.TrimSuffix(body, "}") + `,"notificationItems":[]}` },
		"braintree": func(body string) string { return body + "&bt%5Fpayload=forged" },
	} {
		s := find(slug)
		m := signedSample(s)
		if accepts(Builtin(), patched(m, wire.SetBody([]byte(add(string(m.Request.Body()))))), testTime, secretFor(s, 0)) != nil {
			t.Errorf("%s passes a value that a handler would read instead of the signed one", slug)
		}
	}
}

func TestAMistakenSignatureMatchesOnlyThatMistake(t *testing.T) {
	mistakes := map[string]func(*Steps){
		"key":       func(st *Steps) { st.Key.Bytes = []byte("other") },
		"body":      func(st *Steps) { st.Body = []byte("[object Object]") },
		"content":   func(st *Steps) { st.Content = must(ParseContent("{body}:{method}")) },
		"algorithm": func(st *Steps) { st.Algorithm = Algorithm{PlainHash, crypto.MD5} },
		"encoding":  func(st *Steps) { st.Encoding = Base64OfHex },
	}
	for _, slug := range []string{"stripe", "github", "svix", "slack"} {
		for name, mistake := range mistakes {
			s := find(slug)
			m, key := signedSample(s), must(s.signingKey(secretFor(s, 0)))
			draft := must(s.Draft(m, key, testTime))
			mistake(&draft)
			written := must(s.Write(draft))
			claim := s.Read(Message{written, m.URL})
			st := claim.Steps
			st.Key = key
			mistake(&st)
			if _, ok := claim.Matches(st); !ok || claim.Verify(key).OK() || string(written.Body()) != string(m.Request.Body()) {
				t.Errorf("%s with a mistaken %s:\n%s", slug, name, written.Raw())
			}
		}
	}
}

func TestTokensAreCheckedAgainstAJWTLibrary(t *testing.T) {
	s, private := find("plaid"), testKeys()[ECDSA][0]
	token := signedSample(s).Request.Header.Get("Plaid-Verification")
	if _, err := must(jose.ParseSignedCompact(token, []jose.SignatureAlgorithm{jose.ES256})).Verify(private.Public()); err != nil {
		t.Error(err)
	}
}

func TestATokenCannotChooseItsAlgorithm(t *testing.T) {
	s, public := find("plaid"), publicPEM(testKeys()[ECDSA][0])
	m := signedSample(s)
	claims := strings.Split(m.Request.Header.Get("Plaid-Verification"), ".")[1]
	payload, _ := Base64URL.Decode(claims)
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: []byte(public)}, nil))
	for _, token := range []string{must(must(signer.Sign(payload)).CompactSerialize()), Base64URL.Encode([]byte(`{"alg":"none"}`)) + "." + claims + "."} {
		if accepts(Builtin(), patched(m, wire.SetHeader("Plaid-Verification", token)), testTime, public) != nil {
			t.Errorf("accepted %s", token)
		}
	}
}

func TestATokenExpires(t *testing.T) {
	s := find("qstash")
	claim := s.Read(signedSample(s))
	for offset, want := range map[time.Duration]Freshness{-time.Minute: Future, 5 * time.Minute: Fresh, 6 * time.Minute: Stale} {
		if got := claim.Freshness(testTime.Add(offset), 0); got != want {
			t.Errorf("after %v: %v", offset, got)
		}
	}
}

func TestPublicKeysAreReadInEveryUsualForm(t *testing.T) {
	s, private := find("discord"), testKeys()[Ed25519][0]
	public, text := private.Public().(ed25519.PublicKey), publicPEM(private)
	jwk := string(must(json.Marshal(jose.JSONWebKey{Key: public})))
	other := string(must(json.Marshal(jose.JSONWebKey{Key: testKeys()[Ed25519][1].Public()})))
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	selfEvident := []string{
		text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", `\n`), strings.ReplaceAll(text, "\n", " "),
		jwk, `{"keys":[` + other + "," + jwk + "]}", `{"key":` + jwk + "}", Base64.Encode(must(x509.MarshalPKIXPublicKey(public))),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
	}
	for _, secret := range append([]string{Hex.Encode(public), Base64.Encode(public) + "\n"}, selfEvident...) {
		if accepts(Builtin(), signedSample(s), testTime, secret) != s || !errors.Is(s.CanSign(secret), errCannotSign) {
			t.Errorf("misread %q", secret)
		}
	}
	for _, secret := range append(selfEvident, "whpk_"+Base64.Encode(public)) {
		if _, err := find("github").Keys(secret, true); !errors.Is(err, ErrPublicKey) {
			t.Errorf("%q as an HMAC key: %v", secret, err)
		}
	}
}

func TestStandardWebhooksTakeEitherKindOfSignature(t *testing.T) {
	s, private := find("standard-webhooks"), testKeys()[Ed25519][0].(ed25519.PrivateKey)
	shared := signedSample(s)
	paired := sign(s, shared.Request, "whsk_"+Base64.Encode(private), testTime)
	both := patched(shared, wire.SetHeader("webhook-signature", shared.Request.Header.Get("webhook-signature")+" "+paired.Request.Header.Get("webhook-signature")))
	for _, secret := range []string{secretFor(s, 0), "whpk_" + Base64.Encode(private.Public().(ed25519.PublicKey))} {
		if accepts(Builtin(), both, testTime, secret) != s {
			t.Errorf("%.5s is refused", secret)
		}
	}
}

func TestSecretsBecomeKeysStrictly(t *testing.T) {
	for _, c := range []struct {
		slug, secret string
		named        bool
		want         string // "" for an error
		repadded     bool
	}{
		{"svix", "whsec_aGk/Pw==", false, "hi??", false},
		{"svix", "aGk/Pw", false, "hi??", true},
		{"svix", "whsec_aGk_Pw==", false, "", false},
		{"svix", "whsec_aGk/Pw==\n", false, "", false},
		{"svix", "whsec_", false, "", false},
		{"svix", "whsec_AAAA", false, "", false},
		{"cogneris", "aGk_Pw", false, "hi??", false},
		{"cogneris", "aGk_Pw==", false, "hi??", true},
		{"stripe", "whsec_a \n", false, "whsec_a \n", false},
		{"stripe", "", false, "", false},
		{"polar", "polar_whs_a", false, "", false},
		{"polar", "polar_whs_a", true, "polar_whs_a", false},
		{"supabase", "v1,whsec_aGk=", false, "", false},
		{"supabase", "v1,whsec_aGk=", true, "hi", false},
		{"woocommerce", "a&amp;b", false, "a&b", false},
	} {
		var key Key
		if keys, err := find(c.slug).Keys(c.secret, c.named); err == nil {
			key = keys[0]
		}
		if string(key.Bytes) != c.want || key.Repadded != c.repadded {
			t.Errorf("%s reads %q as %+v", c.slug, c.secret, key)
		}
	}
}

func TestNewSecretsSign(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		secret, err := s.NewSecret()
		if (err != nil) != s.Asymmetric() || err == nil && (s.CanSign(secret) != nil || secret == must(s.NewSecret())) {
			t.Errorf("%q, %v", secret, err)
		}
	})
}

func FuzzSignatureHeader(f *testing.F) {
	schemes := Builtin().All()
	var samples []Message
	for i, s := range schemes {
		samples = append(samples, signedSample(s))
		signature, _ := s.rules[0].In.get(samples[i].Request)
		f.Add(uint8(i), signature, samples[i].Request.Header.Get("Signature-Input"), samples[i].Request.Body())
	}
	f.Fuzz(func(t *testing.T, which uint8, signature, input string, body []byte) {
		s, m := schemes[int(which)%len(schemes)], samples[int(which)%len(schemes)]
		req, err := m.Request.With(wire.SetBody(body), wire.SetHeader("Signature-Input", input))
		if err == nil {
			req, err = s.rules[0].In.set(req, signature, "")
		}
		if err != nil {
			return
		}
		m.Request = req
		if by := accepts(Builtin(), m, testTime, secretFor(s, 1)); by != nil {
			t.Errorf("%s accepts a key that never signed", by.Slug)
		}
		s.Read(m).Shown()
		s.EventType(req)
		s.IsHandshake(req)
		survey(req)
		_, _ = s.WithNewID(req) // An error is fine; a panic is not.
		_, _ = s.Sign(m, secretFor(s, 0), testTime)
	})
}
