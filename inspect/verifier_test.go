package inspect

import (
	"crypto/sha256"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

const prettyBody = "{\n  \"type\": \"order.paid\",\n  \"id\": \"evt_1\",\n  \"name\": \"Zoë\"\n}"

func sample(slug string) delivery {
	return senderOf(slug).delivery(randomBytes(rand.New(rand.NewPCG(5, 6))), prettyBody)
}

func inEnv(pairs ...string) (secrets []Secret) {
	for i := 0; i < len(pairs); i += 2 {
		secrets = append(secrets, Secret{Name: pairs[i], Value: pairs[i+1], Origin: ".env"})
	}
	return secrets
}

func patched(t *testing.T, in Input, patches ...wire.Patch) Input {
	t.Helper()
	var err error
	if in.Request, err = in.Request.With(patches...); err != nil {
		t.Fatal(err)
	}
	return in
}

func TestWhichSecretsCount(t *testing.T) {
	d := sample("stripe")
	const wrong = "whsec_another_endpoints_secret"
	for name, c := range map[string]struct {
		config  Config
		verdict finding.Verdict
		code    finding.Code
		matched string
	}{
		"none":                        {Config{}, finding.Unchecked, finding.SecretUnknown, ""},
		"a usual name":                {Config{Secrets: inEnv("STRIPE_WEBHOOK_SECRET", d.secret)}, finding.Pass, "", "STRIPE_WEBHOOK_SECRET"},
		"any candidate":               {Config{Secrets: inEnv("A", wrong, "B", d.secret)}, finding.Pass, "", "B"},
		"a candidate beside a name":   {Config{Secrets: inEnv("STRIPE_WEBHOOK_SECRET", wrong, "B", d.secret)}, finding.Pass, finding.SecretOther, "B"},
		"a wrong candidate":           {Config{Secrets: inEnv("A", wrong)}, finding.Unchecked, finding.SecretUnknown, ""},
		"a spoilt candidate":          {Config{Secrets: inEnv("A", d.secret+" ")}, finding.Unchecked, finding.SecretWhitespace, ""},
		"a wrong usual name":          {Config{Secrets: inEnv("STRIPE_WEBHOOK_SECRET", wrong)}, finding.Fail, finding.Unexplained, ""},
		"an empty usual name":         {Config{Secrets: inEnv("STRIPE_WEBHOOK_SECRET", "")}, finding.Fail, finding.SecretEmpty, ""},
		"configured before all":       {Config{Secrets: append(configured(wrong), inEnv("STRIPE_WEBHOOK_SECRET", d.secret)...)}, finding.Fail, finding.SecretOther, ""},
		"configured and empty":        {Config{Secrets: configured("")}, finding.Fail, finding.SecretEmpty, ""},
		"strict ignores candidates":   {Config{Strict: true, Secrets: inEnv("STRIPE_WEBHOOK_SECRET", wrong, "B", d.secret)}, finding.Fail, finding.SecretOther, ""},
		"a public key is no HMAC key": {Config{Secrets: inEnv("DISCORD_PUBLIC_KEY", d.secret)}, finding.Unchecked, finding.SecretUnknown, ""},
		"an API key":                  {Config{Secrets: configured("sk_test_0123456789")}, finding.Fail, finding.SecretOther, ""},
		"another provider named":      {Config{Provider: "github", Secrets: configured(d.secret)}, finding.Fail, finding.SignatureMissing, ""},
	} {
		t.Run(name, func(t *testing.T) {
			result := explain(t, c.config, d.input(t), "")
			if c.code == "" {
				expect(t, result, c.verdict)
			} else {
				expect(t, result, c.verdict, c.code)
			}
			if (result.Secret == nil) != (c.matched == "") || result.Secret != nil && result.Secret.Name != c.matched {
				t.Errorf("matched %v, want %q", result.Secret, c.matched)
			}
		})
	}
}

func TestAnEmptyKeyNeverPasses(t *testing.T) {
	d := sample("github")
	d.key = nil
	expect(t, explain(t, Config{Secrets: configured("")}, d.input(t), ""), finding.Fail, finding.SecretEmpty)
}

func TestAnUnlikelyCandidateIsRemembered(t *testing.T) {
	d := sample("stripe")
	v, in := newVerifier(t, Config{Secrets: append(crowdedEnv("whsec_wrong"), inEnv("LAST", d.secret)...)}), d.input(t)
	if first := v.Verify(in); first.Verdict != finding.Fail || !first.NeedsSearch {
		t.Fatalf("before the search: %s", show(first))
	}
	if v.Explain(t.Context(), in).Verdict != finding.Pass || v.Verify(in).Verdict != finding.Pass {
		t.Error("the candidate was not found and remembered")
	}
}

func TestTheVariableNamesTheVendor(t *testing.T) {
	d := sample("svix")
	for name, provider := range map[string]string{"CLERK_WEBHOOK_SECRET": "clerk", "RESEND_WEBHOOK_SECRET": "resend", "MY_SECRET": "svix"} {
		result := newVerifier(t, Config{Secrets: inEnv(name, d.secret)}).Verify(d.input(t))
		if result.Verdict != finding.Pass || result.Provider != provider {
			t.Errorf("%s: %s, want a pass for %s", name, show(result), provider)
		}
	}
}

func TestTheClock(t *testing.T) {
	d := sample("cogneris")
	config, in := Config{Secrets: configured(d.secret)}, d.input(t)

	in.ClockOffset = time.Hour
	expect(t, explain(t, config, in, ""), finding.Pass, finding.ClockSkew)

	in.ClockOffset, in.At = 0, arrival.Add(time.Hour)
	stale := newVerifier(t, config).Verify(in)
	if expect(t, stale, finding.Fail, finding.ClockSkew); stale.Secret == nil || stale.NeedsSearch {
		t.Error("a stale request with the right digest must name its secret and need no search")
	}
	config.Tolerance = 2 * time.Hour
	expect(t, explain(t, config, in, ""), finding.Pass)

	config.Tolerance, in.At = 0, time.Time{}
	expect(t, explain(t, config, in, ""), finding.Pass)
}

func TestDiscoveryIsRememberedAndConcurrent(t *testing.T) {
	for _, header := range []string{"X-Acme-Time: TS\nX-Acme-Mac: SIG", "X-Acme-Time: TS\nX-Signature: SIG"} {
		d := sample("github")
		d.headers, d.content, d.hash = header, "TS:BODY", sha256.New
		v, in := newVerifier(t, Config{Secrets: inEnv("OTHER", "some-unrelated-value", "ACME", d.secret)}), d.input(t)
		if v.Verify(in).Verdict != finding.Unchecked {
			t.Fatal("passed before any search")
		}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() { expect(t, v.Explain(t.Context(), in), finding.Pass, finding.SchemeDiscovered) })
		}
		group.Wait()
		result := v.Verify(in)
		if result.Verdict != finding.Pass || result.Provider != "discovered" || len(v.discovered) != 1 || !strings.Contains(result.Findings[0].Evidence, "{timestamp}:{body}") {
			t.Errorf("found %d schemes: %s", len(v.discovered), show(result))
		}
		d.body += "\n"
		if later := v.Explain(t.Context(), d.input(t)); !hasCode(later.Findings, finding.BodyWhitespace) {
			t.Errorf("a discovered scheme is not searched: %s", show(later))
		}
	}
}

func TestAnUnknownSchemeIsUnchecked(t *testing.T) {
	d := sample("github")
	d.headers = "X-Acme-Mac: SIG"
	expect(t, explain(t, Config{Secrets: configured("not the secret that signed")}, d.input(t), ""), finding.Unchecked, finding.SchemeUnknown)
}

func TestNewVerifierRefusesWhatCannotWork(t *testing.T) {
	key := sample("telnyx").secret
	for name, c := range map[string]struct {
		config Config
		want   string
	}{
		"unknown provider":  {Config{Provider: "strpe"}, "stripe"},
		"unreadable key":    {Config{Provider: "telnyx", Secrets: configured("hunter2")}, "--secret is not a key for Telnyx"},
		"a key in quotes":   {Config{Provider: "telnyx", Secrets: configured(`"` + key + `"`)}, ""},
		"a secret to blame": {Config{Provider: "svix", Secrets: configured("not base64!")}, ""},
	} {
		if _, err := NewVerifier(c.config); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestSignerSignsWithTheKeyRuleThatMatched(t *testing.T) {
	d := sample("standard-webhooks")
	d.key = []byte(d.secret) // Polar's older secrets are used whole.
	v, in := newVerifier(t, Config{Provider: "polar", Secrets: configured("whsec_b3RoZXI=", d.secret)}), d.input(t)
	signer, err := v.Signer(in)
	if err != nil {
		t.Fatal(err)
	}
	later := arrival.Add(time.Hour)
	signed, err := signer.Sign(in.Request, in.URL, later)
	if err != nil {
		t.Fatal(err)
	}
	d.setTime(later, false)
	if got := signed.Header.Get("webhook-signature"); got != "v1,"+d.digest() || len(signer.Others) != 1 {
		t.Errorf("signed %s with %d others, want v1,%s", got, len(signer.Others), d.digest())
	}
}

func TestSignerNeverGuessesASecret(t *testing.T) {
	v, d := newVerifier(t, Config{Secrets: inEnv("SESSION_SECRET", "some-unrelated-value")}), sample("stripe")
	if _, err := v.Signer(d.input(t)); err == nil || !strings.Contains(err.Error(), "STRIPE_WEBHOOK_SECRET") || v.HasSecret("stripe") {
		t.Errorf("got %v", err)
	}
	if _, err := newVerifier(t, Config{Secrets: configured(sample("telnyx").secret)}).SignerFor("telnyx"); err == nil {
		t.Error("a public key signs")
	}
}
