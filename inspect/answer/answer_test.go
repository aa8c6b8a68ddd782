package answer

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

const asHTML = "Content-Type: text/html; charset=utf-8"

func response(status int, body string, lines ...string) *wire.Response {
	var header wire.Header
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header = append(header, wire.Field{Name: name, Value: value})
	}
	return wire.NewResponse(status, header, []byte(body))
}

func exchange(t testing.TB, verdict finding.Verdict, resp *wire.Response) Exchange {
	t.Helper()
	req, err := wire.NewRequest("POST", "/hooks?token=hunter2", wire.Header{{Name: "Host", Value: "shop.example.test:8443"}}, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	return Exchange{Request: req, Response: resp, Verdict: verdict, Provider: "stripe", DeliveryID: 42}
}

func gzipped(s string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(s))
	w.Close()
	return out.String()
}

// debugPage has the shape of Django's: the error, then source code and settings.
func debugPage(title, message string) string {
	return `<!DOCTYPE html><html><head><title>` + title + `
	  at /hooks</title><style>h1 { color: red }</style></head><body><h1>` + title + ` at /hooks</h1>
	  <pre class="exception_value">` + message + `</pre><table>` + strings.Repeat("<tr><th>Setting</th><td>x</td></tr>", 9) +
		`<tr><td>CSRF_FAILURE_VIEW</td><td>db-password-hunter2</td></tr></table></body></html>`
}

func TestRead(t *testing.T) {
	for name, c := range map[string]struct {
		verdict finding.Verdict
		resp    *wire.Response
		want    string // each finding's severity and code
		says    string
	}{
		"plain 2xx":           {finding.Pass, response(200, "ok", asHTML), "", ""},
		"TwiML":               {finding.Pass, response(200, "<Response/>", asHTML), "", ""},
		"home page":           {finding.Pass, response(200, "<!DOCTYPE html><title>Shop</title>", asHTML), "warning route-not-found", "web page"},
		"PHP crash":           {finding.Pass, response(200, "<br />\n<b>Fatal error</b>:  Uncaught", asHTML), "warning handler-refused", "fatal"},
		"2xx to a fail":       {finding.Fail, response(204, ""), "warning accepts-forged", "whyhook does not"},
		"2xx to an unchecked": {finding.Unchecked, response(204, ""), "", ""},
		"no reason":           {finding.Pass, response(401, "Unauthorized"), "error handler-refused", "whyhook probe 42"},
		"mismatch":            {finding.Pass, response(400, "No signatures found matching the expected signature. Are you passing the raw request body?"), "error handler-refused", "verifier ran"},
		"mismatch as 404":     {finding.Pass, response(404, "invalid signature"), "error handler-refused", "verifier ran"},
		"unchecked refusal":   {finding.Unchecked, response(400, ""), "error handler-refused", "could not check"},
		"right refusal":       {finding.Fail, response(400, "Timestamp outside the tolerance zone"), "", ""},
		"404 to a fail":       {finding.Fail, response(404, ""), "error route-not-found", "POST /hooks."},
		"cause over mismatch": {finding.Pass, response(400, "No signatures found matching the expected signature\n\nNote: The provided signing secret contains whitespace."), "error secret-whitespace", ""},
		"JSON escapes":        {finding.Pass, response(500, `{"error":{"message":"The \"data\" argument must be of type string"}}`, "X-Powered-By: Express"), "error body-not-raw", "express.raw"},
		"HTML escapes":        {finding.Pass, response(500, debugPage("TypeError", "key: expected bytes or bytearray, but got &#x27;NoneType&#x27;"), asHTML), "error secret-empty", ""},
		"compressed":          {finding.Pass, response(400, gzipped("message TIMESTAMP too old"), "Content-Encoding: gzip"), "error clock-skew", ""},
		"deep in a page":      {finding.Pass, response(500, debugPage("KeyError", "city"), asHTML), "error handler-refused", "before or after"},
		"slash":               {finding.Pass, response(308, "", "Location: /hooks/?token=hunter2"), "error redirect", "Add the final slash"},
		"https":               {finding.Pass, response(301, "", "Location: https://shop.example.test/hooks"), "error redirect", "--forwarded on"},
		"login page":          {finding.Pass, response(307, "", "Location: /sign-in?next=/hooks"), "error auth-required, warning redirect", ""},
		"challenge":           {finding.Pass, response(401, "", "WWW-Authenticate: Bearer"), "error auth-required", ""},
		"Django CSRF":         {finding.Pass, response(403, "<html><h1>Forbidden <span>(403)</span></h1><p>CSRF verification failed.</p>", asHTML), "error csrf", "@csrf_exempt"},
		"Laravel CSRF":        {finding.Pass, response(419, ""), "error csrf", ""},
		"Django host":         {finding.Pass, response(400, debugPage("DisallowedHost", "Invalid HTTP_HOST header"), asHTML), "error host-refused", `ALLOWED_HOSTS += ["shop.example.test"]`},
		"Rails host":          {finding.Pass, response(403, "<!DOCTYPE html><h1>Blocked hosts: x</h1>", asHTML), "error host-refused", `config.hosts << "shop.example.test"`},
		"Vite host":           {finding.Pass, response(403, `Blocked request. This host ("x") is not allowed.`), "error host-refused", `allowedHosts: ["shop.example.test"]`},
		"too large":           {finding.Pass, response(413, "", "X-Powered-By: Express"), "error body-too-large", "100 kB"},
		"media type":          {finding.Pass, response(415, ""), "error content-type-refused", ""},
		"Workers":             {finding.Pass, response(400, "SubtleCryptoProvider cannot be used in a synchronous context."), "error verifier-error", "constructEventAsync"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			var said []string
			for _, f := range Read(exchange(t, c.verdict, c.resp)) {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Code))
				said = append(said, f.Summary, f.Evidence, f.Fix)
				if f.Certainty == finding.Proven || f.Summary == "" || f.Evidence == "" || f.Fix == "" {
					t.Errorf("proven or incomplete: %+v", f)
				}
			}
			if words := strings.Join(said, " "); strings.Join(got, ", ") != c.want || !strings.Contains(words, c.says) || strings.Contains(words, "hunter2") {
				t.Errorf("got %q saying %q; want %q saying %q", got, words, c.want, c.says)
			}
		})
	}
}

func TestNoAnswer(t *testing.T) {
	var summaries []string
	for _, code := range []string{"connection_refused", "no_answer", "bad_answer", "tls", "timeout"} {
		x := exchange(t, finding.Pass, nil)
		x.ErrorCode = code
		found := Read(x)
		if len(found) != 1 || found[0].Code != finding.HandlerUnreachable || slices.Contains(summaries, found[0].Summary) {
			t.Fatalf("%s: %+v", code, found)
		}
		summaries = append(summaries, found[0].Summary)
	}
}

func TestEveryPhraseGivesAWholeFinding(t *testing.T) {
	for _, p := range phrases() {
		want := finding.HandlerRefused
		if !p.Mismatch {
			want = p.Codes[0]
		}
		for _, words := range p.Words {
			found := Read(exchange(t, finding.Pass, response(400, "Error: "+words+" (the payload)")))
			if len(found) != 1 || found[0].Code != want || found[0].Summary == "" || found[0].Fix == "" || strings.Contains(found[0].Evidence, "(the payload)") {
				t.Errorf("%q gives %+v; want %s", words, found, want)
			}
		}
	}
}

func TestAStrangersHostIsNotOfferedAsCode(t *testing.T) {
	x := exchange(t, finding.Pass, response(400, "Invalid HTTP_HOST header"))
	x.Request, _ = x.Request.With(wire.SetHeader("Host", `x"]+[run()]+["`))
	if fix := Read(x)[0].Fix; strings.Contains(fix, "run()") {
		t.Error(fix)
	}
}

func TestGist(t *testing.T) {
	for want, resp := range map[string]*wire.Response{
		"KeyError at /hooks: 'city'":       response(500, debugPage("KeyError", "&#x27;city&#x27;"), asHTML),
		"Error: TypeError: x is undefined": response(500, "<!DOCTYPE html><title>Error</title><pre>TypeError: x is undefined<br> at /srv/app.js</pre>", asHTML),
		`{ "error": "no" }`:                response(400, "{\n  \"error\": \"no\"\n}"),
		"KeyError at /hooks 'city'":        response(500, "KeyError at /hooks\n'city'\nPASSWORD = hunter2"),
		`\x1b[2Jgone`:                      response(400, "\x1b[2Jgone"),
		strings.Repeat("x", 200) + "…":     response(400, strings.Repeat("x", 5000)),
	} {
		if got := Gist(resp); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTailorAddsAdviceOnceAndToACopy(t *testing.T) {
	flask := response(401, "", "Server: Werkzeug/2.2.2 Python/3.11")
	plain := []finding.Finding{{Code: finding.BodyReserialized, Side: finding.Handler, Fix: "Verify the raw body.\nConfirm it."}}
	lines := strings.Split(Tailor(Tailor(plain, flask), flask)[0].Fix, "\n")
	if Stack(flask) != "flask" || len(lines) != 3 || !strings.Contains(lines[1], "get_data") || strings.Contains(plain[0].Fix, "Flask") {
		t.Errorf("got %q from %q", lines, plain[0].Fix)
	}
}

func TestAPlain2xxAllocatesNothing(t *testing.T) {
	x := exchange(t, finding.Pass, response(200, `{"received":true}`, "Content-Type: application/json"))
	if allocations := testing.AllocsPerRun(10, func() { Read(x) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
