package secrets

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"whyhook/inspect"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

const planted = "whsec_c2VjcmV0LWtleS9mb3I+dGVzdHM/Pz4+"

func knowing(secrets ...string) *Masker {
	var known []inspect.Secret
	for _, value := range secrets {
		known = append(known, inspect.Secret{Value: value, Configured: true})
	}
	return NewMasker(known, []string{"X-Provider-Says"})
}

func answer(t testing.TB, raw string) *wire.Response {
	t.Helper()
	resp, err := wire.ParseResponse([]byte(raw), "POST")
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func request(t testing.TB, raw string) *wire.Request {
	t.Helper()
	req, err := wire.ParseRequest([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return req
}

func starsFor(text string) string { return strings.Repeat("*", len(text)) }

func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted[1 : len(quoted)-1])
}

func TestEscapedSecretIsCoveredExactly(t *testing.T) {
	const secret = `p&ss <w/rd>+'é😀"x%41`
	for _, form := range []string{
		secret, html.EscapeString(secret), url.QueryEscape(secret), url.PathEscape(secret), jsonEscape(secret),
		`p&amp;ss &lt;w&#x2F;rd&gt;+&#039;&eacute;😀&quot;x%41`,
		`p\u0026ss <w\/rd>\u002B'\u00e9\ud83d\ude00\"x%41`,
		`p&ss <w/rd>+\'\xc3\xa9\xf0\x9f\x98\x80"x%41`,
		html.EscapeString(jsonEscape(secret)), url.QueryEscape(url.QueryEscape(secret)),
		hex.EncodeToString([]byte(secret)), fmt.Sprintf("%X", secret),
	} {
		const before, after = `a &amp; b%20\n `, ` &lt;\t%2F`
		if got := knowing(secret).Text(before + form + after); got != before+starsFor(form)+after {
			t.Errorf("%s: got %s", form, got)
		}
	}
}

func TestSpellingsOfAKey(t *testing.T) {
	bare := strings.TrimPrefix(planted, "whsec_")
	key, _ := base64.StdEncoding.DecodeString(bare)
	for _, form := range []string{planted, bare, string(key), hex.EncodeToString(key), base64.RawURLEncoding.EncodeToString(key)} {
		if got := knowing(planted + "\n").Text("<" + form + ">"); got != "<"+starsFor(form)+">" {
			t.Errorf("%s: got %s", form, got)
		}
	}
}

func TestBase64AtAnyAlignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z][!-~]{6,60}[a-z]`).Draw(t, "secret")
		around := rapid.SliceOfN(rapid.Byte(), 0, 70)
		alphabet := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "alphabet")
		encoded := alphabet.EncodeToString(slices.Concat(around.Draw(t, "before"), []byte(secret), around.Draw(t, "after")))
		if len(encoded) > 60 && alphabet == base64.StdEncoding {
			encoded = encoded[:60] + "\n" + encoded[60:min(120, len(encoded))] + "\n" + encoded[min(120, len(encoded)):]
		}
		if got := knowing(secret).Text(encoded); strings.Count(got, "*") < len(secret)*8/6-1 {
			t.Fatalf("got %s", got)
		}
	})
}

func TestWhichValuesAreSecrets(t *testing.T) {
	for line, hidden := range map[string]string{
		"APP_URL=http://localhost:3000":                            "",
		"TOKEN_URL=https://login.example.test/token":               "",
		"STRIPE_PRICE_ID=price_1MoBy5LkdIwHu7ixZhnattbh":           "",
		"STRIPE_PUBLISHABLE_KEY=pk_test_0123456789abcdef":          "",
		"GREETING=Thanks for your order":                           "",
		"SUPPORT=help@shop.example.test":                           "",
		"SHOP=my-store.myshopify.com":                              "",
		"UPLOADS=/var/lib/app/uploads":                             "",
		"DB_PASSWORD=password":                                     "",
		"DB_PASSWORD=seven77":                                      "",
		"DB_PASSWORD=hunter22":                                     "hunter22",
		"PASSWORD_DB=hunter22":                                     "hunter22",
		"PGPASSWORD=hunter22":                                      "hunter22",
		"SMTP_PASS=correct horse":                                  "correct horse",
		"NEXT_PUBLIC_HOOK_SECRET=oops-in-public":                   "oops-in-public",
		"HOOK=correct-horse-battery":                               "correct-horse-battery",
		"HOOK_ID=whsec_abcdefghijklmnop":                           "whsec_abcdefghijklmnop",
		"DATABASE_URL=postgres://app:s3cr%40t-pw@db:5432/app":      "s3cr%40t-pw",
		"REDIS=redis://cache:6379?password=0123456789":             "0123456789",
		"SQL_DB=Server=db;Password=0123456789;Pooling=true":        "0123456789",
		"CHAT_URL=https://hooks.slack.com/services/T1/B1/Zx9Yw8Vu": "Zx9Yw8Vu",
	} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, ".env"), line)
		_, value, _ := strings.Cut(line, "=")
		got := NewMasker(Private(Sources{Dirs: []string{dir}}), nil).Text(value)
		if want := strings.Replace(value, hidden, starsFor(hidden), 1); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestPrivateTakesPasswordsFromTheEnvironment(t *testing.T) {
	t.Setenv("SOME_PASSWORD", "from-the-shell")
	t.Setenv("SOME_SETTING", "not-a-secret-0123456789")
	if got := NewMasker(Private(Sources{}), nil).Text("from-the-shell not-a-secret-0123456789"); got != "************** not-a-secret-0123456789" {
		t.Error(got)
	}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return packed.String()
}

func sized(head, body string) string {
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(body), body)
}

func TestAnswer(t *testing.T) {
	const ok, secret, hidden = "HTTP/1.1 200 OK\r\n", "0ur-s3cret", "**********"
	const zipped = ok + "Content-Encoding: gzip\r\n"
	long := strings.Repeat("filler ", 50)
	for name, c := range map[string]struct{ raw, want string }{
		"head and body": {
			sized("HTTP/1.1 500 "+secret+"\r\nx-debug:  "+secret+" \r\nSet-Cookie: a=b\r\n", "is "+secret),
			sized("HTTP/1.1 500 "+hidden+"\r\nx-debug:  "+hidden+" \r\nSet-Cookie: a=b\r\n", "is "+hidden),
		},
		"until close": {"HTTP/1.0 200 OK\nA: b\n\n" + secret, "HTTP/1.0 200 OK\nA: b\n\n" + hidden},
		"across chunks": {
			ok + "Transfer-Encoding: chunked\r\n\r\n5;x\r\n.0ur-\r\n7\r\ns3cret.\r\n0\r\nT: " + secret + "\r\n\r\n",
			ok + "Transfer-Encoding: chunked\r\n\r\n5;x\r\n.****\r\n7\r\n******.\r\n0\r\nT: " + hidden + "\r\n\r\n",
		},
		"compressed":       {sized(zipped, gzipped(long+secret)), sized(ok, long+hidden)},
		"compressed, safe": {sized(zipped, gzipped(long)), ""},
		"cut short":        {sized(zipped, gzipped(long + secret)[:40]), sized(ok, "")},
		"twice compressed": {sized(ok+"Content-Encoding: gzip, gzip\r\n", gzipped(gzipped(secret))), sized(ok, "")},
		"mislabelled":      {sized(ok+"Content-Encoding: UTF-8\r\n", secret), sized(ok+"Content-Encoding: UTF-8\r\n", hidden)},
		"safe":             {sized(ok, "0ur-s3cre"), ""},
	} {
		resp := answer(t, c.raw)
		got := knowing(secret).Answer(nil, resp)
		if c.want == "" && got != resp || c.want != "" && string(got.Raw()) != c.want || string(resp.Raw()) != c.raw {
			t.Errorf("%s: got %q", name, got.Raw())
		}
	}
}

func jwt(claims string) string {
	return "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
}

func TestRequestHeaders(t *testing.T) {
	for line, want := range map[string]string{
		"Authorization: Basic dXNlcjpwYXNz":         "Authorization: Basic ********",
		"authorization:Bearer " + jwt(`{"sub":1}`):  "authorization:Bearer ********",
		"Authorization: two words":                  "Authorization: ********",
		"Cookie: a=b":                               "Cookie: ********",
		"X-Api-Key: k":                              "X-Api-Key: ********",
		"apikey: k":                                 "apikey: ********",
		"X-Gitlab-Token: t":                         "X-Gitlab-Token: ********",
		"X-Provider-Says: t":                        "X-Provider-Says: ********",
		"Referer: https://a.test/?token=t&a=1":      "Referer: https://a.test/?token=********&a=1",
		"X-Debug: " + planted:                       "X-Debug: " + starsFor(planted),
		"Authorization: HMAC c2ln":                  "",
		"Authorization: " + jwt(`{"sha256":"abc"}`): "",
		"Stripe-Signature: t=1,v1=ab":               "",
		"MessageBird-Signature-JWT: a.b.c":          "",
		"X-Event-Key: repo:push":                    "",
		"Idempotency-Key: 1":                        "",
		"X-Pusher-Key: 1":                           "",
		"Paypal-Auth-Algo: SHA256withRSA":           "",
		"X-Authorization-Digest: HMACSHA256":        "",
	} {
		req := request(t, "POST / HTTP/1.1\r\n"+line+"\r\n\r\n")
		got, masked := knowing(planted).Request(req)
		if want == "" && (got != req || masked != nil) || want != "" && (string(got.Raw()) != "POST / HTTP/1.1\r\n"+want+"\r\n\r\n" || len(masked) != 1) {
			t.Errorf("%s: got %q, %q", line, got.Raw(), masked)
		}
		if again, _ := knowing(planted).Request(got); again != got {
			t.Errorf("%s: masked twice", line)
		}
	}
}

func TestSharing(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("user:open-sesame"))
	req := request(t, sized("POST /in?a=%2f&hub.verify_token=tok%2Fen-1234&bodySHA256=ab HTTP/1.1\r\nAuthorization: Basic "+basic+"\r\n", planted))
	masker := knowing(planted)
	got, masked := masker.Request(req)
	want := []string{"query parameter hub.verify_token", "header Authorization", "a configured secret in the body"}
	if got.Target != "/in?a=%2f&hub.verify_token=********&bodySHA256=ab" || string(got.Body()) != starsFor(planted) || !slices.Equal(masked, want) {
		t.Errorf("got %q, %q", got.Raw(), masked)
	}
	resp, masked := masker.SharedAnswer(req, answer(t, sized("HTTP/1.1 200 OK\r\nSet-Cookie: s=1\r\n", "open-sesame tok/en-1234")))
	if string(resp.Raw()) != sized("HTTP/1.1 200 OK\r\nSet-Cookie: ********\r\n", "*********** ***********") || len(masked) != 3 {
		t.Errorf("got %q, %q", resp.Raw(), masked)
	}
	if got := masker.URL("https://u:p@a.test/x@y?apiKey=1&q=2"); got != "https://********@a.test/x@y?apiKey=********&q=2" {
		t.Error(got)
	}
}

func FuzzAnswer(f *testing.F) {
	f.Add("a&amp;\\u00e9%41\n", `sec"ret&<1>`, "\\ud83d", 3)
	f.Fuzz(func(t *testing.T, before, secret, after string, cut int) {
		if len(strings.Trim(secret, "*")) < minMasked || strings.Contains(secret, "*") {
			t.Skip()
		}
		body := before + secret + after
		cut = 1 + int(uint(cut)%uint(len(body)-1))
		resp := answer(t, fmt.Sprintf("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n%x\r\n%s\r\n0\r\n\r\n", cut, body[:cut], len(body)-cut, body[cut:]))
		if got := knowing(secret).Answer(nil, resp); bytes.Contains(got.Body(), []byte(secret)) {
			t.Errorf("got %q", got.Raw())
		}
	})
}

func BenchmarkAnswer(b *testing.B) {
	var secrets []string
	for i := range 50 {
		secrets = append(secrets, fmt.Sprintf("whsec_%032x", i*0x9e3779b97f4a7c))
	}
	masker := knowing(secrets...)
	for name, body := range map[string]string{"tiny": `{"received":true}`, "page": strings.Repeat("<p>a &amp; b</p>\n", 4000)} {
		resp := answer(b, sized("HTTP/1.1 200 OK\r\nX-Powered-By: Express\r\nContent-Type: application/json\r\nDate: Mon, 04 Jan 2027 18:00:00 GMT\r\n", body))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				masker.Answer(nil, resp)
			}
		})
	}
}

func TestEverySchemeKeepsItsSignatureAndLosesItsToken(t *testing.T) {
	registry, signed := scheme.Builtin(), 0
	masker := NewMasker(nil, registry.CredentialHeaders())
	for _, s := range registry.All() {
		const address, secret = "https://a.test/in", "00112233445566778899aabbccddeeff"
		req, err := s.Compose(address, "", nil)
		if err != nil || s.CanSign(secret) != nil {
			continue
		}
		if req, err = s.Sign(scheme.Message{Request: req, URL: address}, secret, time.Now()); err != nil {
			t.Fatalf("%s: %v", s.Slug, err)
		}
		signed++
		inClear := !bytes.Equal(knowing(secret).Bytes(req.Raw()), req.Raw())
		got, masked := masker.Request(req)
		if inClear != (got != req) || !bytes.Equal(knowing(secret).Bytes(got.Raw()), got.Raw()) {
			t.Errorf("%s: masked %q in %q", s.Slug, masked, req.Head())
		}
	}
	if signed < 50 {
		t.Errorf("only %d schemes were tried", signed)
	}
}
