package inspect

import (
	"compress/gzip"
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

func findingOf(t *testing.T, result Result, code finding.Code) finding.Finding {
	t.Helper()
	at := slices.IndexFunc(result.Findings, func(f finding.Finding) bool { return f.Code == code })
	if at < 0 {
		t.Fatalf("no %s in %s", code, show(result))
	}
	return result.Findings[at]
}

func TestOriginalFormsAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		signed, received string
		codes            []finding.Code
	}{
		"line ends dropped":        {prettyBody, strings.ReplaceAll(prettyBody, "\n", ""), []finding.Code{finding.BodyWhitespace}},
		"Ruby's line ends dropped": {"{\n  \"a\": {\n  }\n}", `{  "a": {  }}`, []finding.Code{finding.BodyWhitespace}},
		"keys sorted":              {`{"type":"a","id":1,"data":{"z":1,"b":2}}`, `{"data":{"b":2,"z":1},"id":1,"type":"a"}`, []finding.Code{finding.BodyReserialized}},
		"integer keys":             {`{"b":1,"c":2,"d":3,"e":4,"f":5,"7":6}`, `{"7":6,"b":1,"c":2,"d":3,"e":4,"f":5}`, []finding.Code{finding.BodyReserialized}},
		"a price":                  {`{"total":10.50,"count":2}`, `{"total":10.5,"count":2}`, []finding.Code{finding.BodyReserialized}},
		"form to JSON":             {"a=x+y&b=%C3%A9", `{"a":"x y","b":"é"}`, []finding.Code{finding.BodyFormReencoded}},
		"Python's str of dict":     {prettyBody, `{'type': 'order.paid', 'id': 'evt_1', 'name': 'Zoë'}`, []finding.Code{finding.BodyNotRaw}},
		"Python's bytes":           {"{\"a\":\"é\"}\n", `b'{"a":"\xc3\xa9"}\n'`, []finding.Code{finding.BodyNotRaw}},
		"a Buffer":                 {"{}", `{"type":"Buffer","data":[123,125]}`, []finding.Code{finding.BodyNotRaw}},
		"a JSON string":            {`{"a":1}`, `"{\"a\":1}"`, []finding.Code{finding.BodyNotRaw}},
		"Windows mojibake":         {`{"a":"€"}`, `{"a":"â‚¬"}`, []finding.Code{finding.BodyCharset}},
		"base64 and newline":       {`{"a":1}`, b64([]byte("{\"a\":1}\n")), []finding.Code{finding.BodyNotRaw, finding.BodyWhitespace}},
		"nothing signed":           {"", "\ufeff{}", []finding.Code{finding.BodyNotRaw}},
	} {
		t.Run(name, func(t *testing.T) {
			d := sample("github")
			d.signedBody, d.body = c.signed, c.received
			expect(t, explain(t, Config{Secrets: configured(d.secret)}, d.input(t), ""), finding.Fail, c.codes...)
		})
	}
}

func TestARewriteShowsItsDiffAndItsAuthor(t *testing.T) {
	d := sample("stripe")
	d.body = `{"type": "order.paid", "id": "evt_1", "name": "Zo\u00eb"}`
	f := findingOf(t, explain(t, Config{Secrets: configured(d.secret)}, d.input(t), ""), finding.BodyReserialized)
	if f.Diff.Offset != 1 || string(f.Diff.Right) != prettyBody || !strings.Contains(f.Evidence, "Python's json.dumps") {
		t.Errorf("%+v", f)
	}
}

func TestAnEditorsNewlineIsNamed(t *testing.T) {
	d := sample("github")
	d.body += "\n"
	for _, fromFile := range []bool{false, true} {
		in := d.input(t)
		in.FromFile = fromFile
		f := findingOf(t, explain(t, Config{Secrets: configured(d.secret)}, in, ""), finding.BodyWhitespace)
		if strings.Contains(f.Summary, "editor") != fromFile {
			t.Errorf("from a file %t: %s", fromFile, f.Summary)
		}
	}
}

func TestUnreadableHeaders(t *testing.T) {
	d := sample("github")
	for header, codes := range map[string][]finding.Code{
		d.digest():                    {finding.DigestFormat, finding.SignatureMalformed},
		"sha256=" + d.digest()[:32]:   {finding.SignatureMalformed},
		"sha256=" + d.digest()[:63]:   {finding.SignatureMalformed},
		"sha256=not a digest":         {finding.SignatureMalformed},
		"sha256=":                     {finding.SignatureMalformed},
		"":                            {finding.SignatureMalformed},
		"sha256=sha256=" + d.digest(): {finding.DigestFormat},
	} {
		expect(t, explain(t, Config{Secrets: configured(d.secret)}, patched(t, d.input(t), wire.SetHeader("X-Hub-Signature-256", header)), ""), finding.Fail, codes...)
	}
}

func TestComputedDigests(t *testing.T) {
	d := sample("github")
	config, in := Config{Secrets: configured(d.secret)}, d.input(t)
	for _, printed := range []string{d.digest(), " 'sha256=" + d.digest() + "'\n"} {
		if result := explain(t, config, in, printed); finding.AnyError(result.Findings) || !hasCode(result.Findings, finding.HandlerVerifies) {
			t.Errorf("%q: %s", printed, show(result))
		}
	}
	if f := findingOf(t, explain(t, config, in, strings.Repeat("ab", 32)), finding.Unexplained); f.Side != finding.Handler {
		t.Errorf("%+v", f)
	}
	if _, err := newVerifier(t, config).ExplainComputed(t.Context(), in, "?!"); err == nil {
		t.Error("nonsense was taken for a digest")
	}
	if _, err := newVerifier(t, Config{}).ExplainComputed(t.Context(), in, d.digest()); err == nil {
		t.Error("a digest was explained without a secret")
	}
}

func TestAComputedDigestOfUnsortedFields(t *testing.T) {
	d := sample("twilio")
	d.body, d.signedBody = "To=1&Body=a+b", "To=1&Body=a+b"
	in := d.input(t)
	d.content = "URLTo1Bodya b"
	expect(t, explain(t, Config{Secrets: configured(d.secret)}, in, d.digest()), finding.Pass, finding.SignedContent)
}

func TestAMaskedImportDoesNotBlameTheSender(t *testing.T) {
	d := sample("github")
	d.body = strings.Replace(d.body, "evt_1", "*****", 1)
	for masked, verdict := range map[string]finding.Verdict{"the value of TOKEN in the body": finding.Unchecked, "header Cookie": finding.Fail} {
		in := d.input(t)
		in.Masked = []string{masked}
		result := explain(t, Config{Secrets: configured(d.secret)}, in, "")
		if result.Verdict != verdict || hasCode(result.Findings, finding.CredentialsMasked) != (verdict == finding.Unchecked) {
			t.Errorf("%s: %s", masked, show(result))
		}
	}
}

func TestADiffHidesASecretInThePayload(t *testing.T) {
	d := sample("github")
	d.signedBody, d.body = `{"token": "`+d.secret+`"}`, `{"token":"`+d.secret+`"}`
	expect(t, explain(t, Config{Secrets: configured(d.secret)}, d.input(t), ""), finding.Fail, finding.BodyReserialized)
}

func TestRestore(t *testing.T) {
	for slug, bodies := range map[string][2]string{
		"stripe": {prettyBody, `{"type":"order.paid","id":"evt_1","name":"Zoë"}`},
		"slack":  {"text=a+%28b%29&x=", `{"text":"a (b)","x":""}`},
		"twilio": {"Body=a%20%28b%29&To=1", `{"Body":"a (b)","To":"1"}`},
	} {
		d := sample(slug)
		d.signedBody, d.body = bodies[0], bodies[1]
		body, ok := newVerifier(t, Config{Secrets: inEnv("ANY", d.secret)}).Restore(t.Context(), d.input(t), len(bodies[0]))
		if !ok || string(body) != bodies[0] {
			t.Errorf("%s: restored %q, %t", slug, body, ok)
		}
		if _, ok := newVerifier(t, Config{Secrets: configured("wrong")}).Restore(t.Context(), d.input(t), -1); ok {
			t.Errorf("%s: restored with a wrong secret", slug)
		}
	}
}

func TestASearchThatCannotFinishSaysSo(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	bomb := compress(strings.Repeat("0", 30<<20), func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	for name, c := range map[string]struct {
		ctx  context.Context
		body string
	}{
		"deep":      {t.Context(), strings.Repeat("[", 5000) + strings.Repeat("]", 5000)},
		"a bomb":    {t.Context(), bomb},
		"cancelled": {cancelled, prettyBody + "\n"},
	} {
		d := sample("github")
		d.body = c.body
		f := findingOf(t, newVerifier(t, Config{Secrets: configured(d.secret)}).Explain(c.ctx, d.input(t)), finding.Unexplained)
		if !strings.Contains(f.Evidence, "cut short") {
			t.Errorf("%s: %s", name, f.Evidence)
		}
	}
}

func TestAnOrdinarySearchIsExhausted(t *testing.T) {
	d := sizedDelivery("stripe", 10<<10)
	f := findingOf(t, explain(t, Config{Secrets: configured("whsec_wrong")}, d.input(t), ""), finding.Unexplained)
	if !strings.Contains(f.Evidence, "Ruled out") || f.Certainty == finding.Proven {
		t.Errorf("%+v", f)
	}
}

func TestACommonPairIsFoundInALargeBody(t *testing.T) {
	d := sizedDelivery("stripe", 1<<20)
	d.body = strings.ReplaceAll(d.body, "/", `\/`)
	expect(t, explain(t, Config{Secrets: configured(d.secret + "\n")}, d.input(t), ""), finding.Fail, finding.SecretWhitespace, finding.BodyReserialized)
}

// signedSample is a request of a scheme with a shared secret, signed by whyhook itself.
func signedSample(t *testing.T, s *scheme.Scheme) (Input, Signer) {
	secret, err := s.NewSecret()
	if err != nil {
		t.Fatal(err)
	}
	signer := Signer{Scheme: s, Secret: configured(secret)[0]}
	request, err := s.Compose(publicURL, "", nil)
	if err == nil {
		request, err = signer.Sign(request, publicURL, arrival)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Input{Request: request, URL: scheme.SignedURL(publicURL, request), At: arrival}, signer
}

func TestEverySchemeIsExplained(t *testing.T) {
	for _, s := range scheme.Builtin().All() {
		if s.Asymmetric() {
			continue
		}
		t.Run(s.Slug, func(t *testing.T) {
			in, signer := signedSample(t, s)
			secret := signer.Secret.Value
			with := func(secret string) Config { return Config{Provider: s.Slug, Secrets: configured(secret)} }
			expect(t, explain(t, with(secret), in, ""), finding.Pass)
			expect(t, explain(t, with(secret+"\n"), in, ""), finding.Fail, finding.SecretWhitespace)
			if shown := newVerifier(t, with(secret)).SignedContent(in); strings.Contains(string(shown), secret) {
				t.Errorf("the signed content shows the secret")
			}
			if body := in.Request.Body(); s.SignsBody() && body[0] == '{' {
				spaced := patched(t, in, wire.SetBody(slices.Concat([]byte("{ "), body[1:])))
				expect(t, explain(t, with(`"`+secret+`"`), spaced, ""), finding.Fail, finding.SecretQuoted, finding.BodyReserialized)
			}
			if s.SignsURL() {
				in.URL = strings.Replace(in.URL, "orders?", "orders/?", 1)
				expect(t, explain(t, with(secret), in, ""), finding.Fail, finding.URLMismatch)
			}
		})
	}
}

func TestATokenForAnotherURL(t *testing.T) {
	s, _ := scheme.Builtin().Find("qstash")
	in, signer := signedSample(t, s)
	in.URL = "https://elsewhere.test/hook"
	expect(t, explain(t, Config{Secrets: []Secret{signer.Secret}}, in, ""), finding.Fail, finding.URLMismatch)
}

// What a probe signs with a mistake, --computed must name: the entries are the same.
func TestHandlerMistakesComeBackByName(t *testing.T) {
	d := sample("svix")
	d.body, d.signedBody = prettyBody+"\n", prettyBody+"\n"
	v, in := newVerifier(t, Config{Secrets: configured(d.secret)}), d.input(t)
	signer, _ := v.Signer(in)
	right, err := signer.Draft(in.Request, in.URL, arrival)
	if err != nil {
		t.Fatal(err)
	}
	codes := map[string][]finding.Code{}
	for _, m := range mistake.Catalogue(finding.Handler) {
		if mistaken, ok := right.With(m); ok && mistaken.HasKey() && m.Step != mistake.Clock && mistaken.Prefix == right.Prefix {
			digest, _ := mistaken.Digest()
			codes[digest] = append(codes[digest], m.Code)
		}
	}
	delete(codes, d.digest())
	delete(codes, "b'"+d.digest()+"'") // Python prints the right digest this way too, if it is bytes.
	for digest, alike := range codes {
		result, err := v.ExplainComputed(t.Context(), in, digest)
		if err != nil || len(result.Findings) != 1 || !slices.Contains(alike, result.Findings[0].Code) {
			t.Errorf("want one of %v, got %v: %s", alike, err, show(result))
		}
	}
	if len(codes) < 100 {
		t.Errorf("only %d mistakes applied", len(codes))
	}
}

func FuzzExplain(f *testing.F) {
	for _, s := range senders {
		d := sample(s.slug)
		f.Add(d.input(f).Request.Raw(), d.secret+" ")
	}
	f.Fuzz(func(t *testing.T, raw []byte, secret string) {
		request, err := wire.ParseRequest(raw)
		if err != nil {
			return
		}
		v, in := newVerifier(t, Config{Secrets: configured(secret)}), Input{Request: request, URL: publicURL, At: arrival}
		if result := v.Explain(t.Context(), in); result.Verdict == finding.Fail && !finding.AnyError(result.Findings) {
			t.Errorf("a fail with no error: %s", show(result))
		}
	})
}
