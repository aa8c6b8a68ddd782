package capture

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"whyhook/tunnel/wire"
)

const (
	sampleBody = "{\n  \"name\": \"Zoë's \\\"café\\\" 😀 100%!\"\n}"
	sampleHead = "POST /hooks?a=%2f HTTP/1.1\r\nHost: a.test\r\ncontent-type: application/json\r\nX-Signature: t=1,v1=ab\r\n"
)

var sample = sized(sampleHead, sampleBody)

func sized(head, body string) string {
	return fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", head, len(body), body)
}

func lf(text string) string   { return string(toLF([]byte(text))) }
func crlf(text string) string { return string(toCRLF([]byte(text))) }

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func parse(t failer, raw string) *wire.Request {
	t.Helper()
	req, err := wire.ParseRequest([]byte(raw))
	if err != nil {
		t.Fatalf("%q: %v", raw, err)
	}
	return req
}

func mustRead(t failer, file string, count int) []Item {
	t.Helper()
	items, err := Read("file", []byte(file))
	if err != nil || len(items) != count {
		t.Fatalf("%.500q: got %d requests, %v", file, len(items), err)
	}
	return items
}

func written(t failer, format Format, items ...Item) string {
	t.Helper()
	var out strings.Builder
	if err := Write(&out, format, items); err != nil {
		t.Fatalf("%v", err)
	}
	return out.String()
}

func TestRawAsPeopleSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(sample + "\n"))
	chunked := sampleHead + "Transfer-Encoding: chunked\r\n\r\n3;x\r\na\nb\r\n2\r\nc\n\r\n0\r\nT: 1\r\n\r\n"
	swap := func(old, with string) string { return strings.Replace(sample, old, with, 1) }
	for name, c := range map[string]struct {
		file, want, note string
		hand             bool
	}{
		"exact":            {file: sample, want: sample},
		"LF":               {file: lf(sample), want: sample},
		"CR LF":            {file: crlf(sample), want: sample, note: "saved as CR LF"},
		"final newline":    {file: lf(sample) + "\n", want: sample, note: "final newline"},
		"trailing spaces":  {file: strings.ReplaceAll(lf(sample), "{\n", "{  \n") + " \n", want: sample, note: "Spaces at the ends"},
		"BOM":              {file: "\ufeff" + sample, want: sample},
		"UTF-16":           {file: utf16, want: sample, note: "final newline"},
		"comments":         {file: "\n \n# a\n// b\n### c\n" + swap("X-Sig", "# d\nX-Sig") + "\n\n###\n", want: sample},
		"no version":       {file: swap(" HTTP/1.1", " "), want: sample},
		"HTTP/2":           {file: swap("HTTP/1.1", "HTTP/2"), want: sample},
		"absolute URL":     {file: swap("/hooks?a=%2f HTTP/1.1\r\nHost: a.test", "https://a.test/hooks?a=%2f"), want: sample},
		"pseudo-headers":   {file: swap("POST /hooks?a=%2f HTTP/1.1\r\nHost", ":method: POST\n:path: /hooks?a=%2f\n:authority"), want: sample},
		"untidy header":    {file: swap("X-Signature:", "  X-Signature :"), want: sample},
		"length too short": {file: sampleHead + "Content-Length: 3\r\n\r\n" + sampleBody, want: sample, note: "says 3", hand: true},
		"length too long":  {file: sampleHead + "Content-Length: 900\r\n\r\n" + sampleBody, want: sample, note: "says 900", hand: true},
		"no length":        {file: sampleHead + "\r\n" + sampleBody + "\n", want: sized(sampleHead, sampleBody+"\n"), hand: true},
		"signed newline":   {file: crlf(sized(sampleHead, "{}\n")), want: sized(sampleHead, "{}\n"), note: "saved as CR LF"},
		"signed CR LF":     {file: lf(sized(sampleHead, "[]\r\n")), want: sized(sampleHead, "[]\r\n"), note: "saved as LF"},
		"length at a URL":  {file: sampleHead + "Content-Length: 5\r\n\r\nhttp://a", want: sized(sampleHead, "http://a"), note: "says 5", hand: true},
		"heading in body":  {file: sampleHead + "\r\na\n### b\nc", want: sized(sampleHead, "a\n### b\nc"), hand: true},
		"no body":          {file: "GET /a\nHost: b", want: "GET /a HTTP/1.1\r\nHost: b\r\n\r\n"},
		"chunked":          {file: chunked, want: chunked},
		"chunked, LF":      {file: strings.TrimSuffix(lf(chunked), "\n"), want: chunked},
		"chunked, CR LF":   {file: crlf(chunked), want: chunked},
		"unchunked":        {file: sampleHead + "Transfer-Encoding: chunked\r\n\r\n" + sampleBody, want: sample, note: "chunk framing", hand: true},
		"unzipped":         {file: sampleHead + "Content-Encoding: gzip\r\nContent-Length: 30\r\n\r\n" + sampleBody, want: sample, note: "gzip", hand: true},
	} {
		item := mustRead(t, c.file, 1)[0]
		notes := strings.Join(item.Notes, " ")
		if string(item.Request.Raw()) != c.want || item.Hand != c.hand || !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
			t.Errorf("%s: got %q, %q, %v", name, item.Request.Raw(), notes, item.Hand)
		}
	}
}

func TestSeparators(t *testing.T) {
	items := mustRead(t, "### one\nPOST https://a.test/1\n\n{}\n\n### two\n# about\nGET /2\n###\nPOST /3\n\na=b\n\nPOST /4 HTTP/1.1\n\n[]", 4)
	for i, body := range []string{"{}", "", "a=b", "[]"} {
		if req := items[i].Request; req.Target != fmt.Sprint("/", i+1) || string(req.Body()) != body {
			t.Errorf("got %q", req.Raw())
		}
	}
	if items[0].URL != "https://a.test/1" || items[1].URL != "" {
		t.Errorf("got URLs %q and %q", items[0].URL, items[1].URL)
	}
}

func TestHAR(t *testing.T) {
	items := mustRead(t, `{"log":{"entries":[
	{"request":{"method":"GET","url":"data:text/plain,a"}},
	{"startedDateTime":"2027-01-04T19:00:00.5+01:00","request":{"method":"POST","url":"https://a.test/in?x=%2f#top","httpVersion":"h2",
	  "headers":[{"name":":authority","value":"a.test"},{"name":":path","value":"/in?x=%2f"},{"name":"content-length","value":"2"}],
	  "postData":{"mimeType":"a/b","text":"AP8=","encoding":"base64"}},
	 "response":{"status":400,"headers":[{"name":"content-encoding","value":"br"}],"content":{"text":"no"}}},
	{"request":{"method":"POST","url":"http://a.test","postData":{"params":[{"name":"b","value":"1 +"},{"name":"a","value":""}]}},"response":{"status":0}},
	{"request":{"method":"PUT","url":"http://a.test","headers":[{"name":"Content-Length","value":"9"}]}}]}}`, 3)
	first := items[0]
	if string(first.Request.Raw()) != "POST /in?x=%2f HTTP/1.1\r\nHost: a.test\r\ncontent-length: 2\r\nContent-Type: a/b\r\n\r\n\x00\xff" ||
		first.URL != "https://a.test/in?x=%2f" || !first.At.Equal(time.Date(2027, 1, 4, 18, 0, 0, 5e8, time.UTC)) ||
		string(first.Response.Raw()) != "HTTP/1.1 400 Bad Request\r\nContent-Length: 2\r\n\r\nno" {
		t.Errorf("got %q, %+v", first.Request.Raw(), first)
	}
	if form := items[1]; string(form.Request.Body()) != "b=1+%2B&a=" || form.Response != nil || len(form.Notes) != 1 || len(items[2].Notes) != 1 {
		t.Errorf("got %q, %+v", form.Request.Raw(), items[1:])
	}
}

func TestDamageIsNamed(t *testing.T) {
	page, _ := Embed([]Item{{Request: parse(t, sample)}})
	chunked := "POST / HTTP/1.1\nTransfer-Encoding: chunked\n\n"
	for file, want := range map[string]string{
		"":                                                   "no request",
		"POST / HTTP/1.1\rA: b\r\r{}":                        "CR alone",
		"\n\nhello":                                          "line 3: expected a first line",
		"HTTP/1.1 200 OK\n\n":                                "line 1: this is an answer",
		"\x1f\x8b\x08\x00":                                   "not text",
		sample[:60]:                                          "line 3: the file is cut short",
		sample[:len(sample)-9]:                               "line 8: the body is cut short",
		"POST /\nA: b\n{\"a\":1}\n":                          "line 3: a header is not",
		"POST /\nA: \x1b\n\n":                                "line 2: header A holds a control",
		chunked + "5\nab":                                    "cut short",
		chunked + "1\nab\n0\n\n":                             "line 4: the chunk does not have",
		`{"id":"evt_1"}`:                                     "not a HAR",
		"{\"log\":\n{\"entries\":[":                          "line 2: the HAR is damaged",
		"{\"log\":{\"entries\":[\n\n{}]}}":                   "line 3: the entry has no request",
		`{"log":{"entries":[{"request":1}]}}`:                "request cannot be a JSON number",
		"<html></html>":                                      "holds no deliveries",
		"<p>\n" + page[:len(page)-9]:                         "line 2: the page is cut short",
		page[:70] + "AAAA" + page[74:]:                       "damaged",
		strings.Replace(page, "v1", "v2", 1):                 "newer whyhook",
		"curl a.test -d @body.json":                          `reads the file "body.json"`,
		"curl a.test -H @headers":                            `reads the file "headers"`,
		"curl a.test -F a=b":                                 "boundary",
		"curl a.test \\\n -d \"$(id)\"":                      "line 2: the command has a variable or a substitution",
		"curl a.test -d `id`":                                "substitution",
		"curl a.test -d \"$BODY\"":                           "variable",
		"curl a.test \\\n -d 'a":                             "line 2: the command is damaged or cut short",
		"curl a.test -H":                                     "--header has no value",
		"curl a.test\n -d a":                                 "line 2: this is not a plain curl command",
		"curl a.test; id":                                    "not a plain curl command",
		"curl a.test?a=1&b=2":                                "put quotes around",
		"curl file:///a":                                     "not http",
		"curl a.test \\\r -d a":                              "CR alone",
		"curl -s":                                            "no URL",
		"curl a.test -X $'A / HTTP/1.1\\r\\nB:'":             "line break",
		"cat body | curl a.test -d @-":                       "comes from cat",
		"curl ^\"a.test":                                     "quote is not closed",
		"curl " + strings.Repeat("$(", 1<<20):                "nesting is deeper",
		"POST /\n" + strings.Repeat("A: b\n", 20000):         "64 KiB",
		"POST /\n\n" + strings.Repeat("a", wire.MaxBody+1):   "32 MiB",
		strings.Repeat("GET / HTTP/1.1\r\n\r\n", maxItems+1): "100,000",
	} {
		if items, err := Read("saved", []byte(file)); items != nil || err == nil || !strings.HasPrefix(err.Error(), "saved: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", file, err, want)
		}
	}
}

// awkwardBody is made of what each format treats specially.
func awkwardBody() *rapid.Generator[string] {
	piece := rapid.SampledFrom([]string{
		"a", "é", "\x00", "\xff", "\r", "\n", "\r\n", "\t", "\x1b[2J", "'", `"`, `\`, "@", "$(id)", "`id`", "!", "^", "%s", "&", " ", "#", "{",
		"\n###\n", "\nGET / HTTP/1.1\r\n\r\n", "\nEND_OF_BODY\n", "\n" + maskedComment + "x\n", embedOpen + "v1\n-->", "\ufeff", "\u202e",
	})
	return rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

func TestEveryFormatComesBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var items []Item
		for range rapid.IntRange(1, 3).Draw(t, "count") {
			body := awkwardBody().Draw(t, "body")
			raw := sized(sampleHead+"X-Empty:\r\n", body)
			if body != "" && rapid.Bool().Draw(t, "chunked") {
				raw = fmt.Sprintf("%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", sampleHead, len(body), body)
			}
			items = append(items, Item{
				Request: parse(t, raw), URL: "https://a.test/hooks?a=%2f", At: time.Unix(1798000000, 5).UTC(),
				Masked: rapid.SliceOfN(rapid.Just("header Cookie"), 0, 2).Draw(t, "masked"),
			})
		}
		page, _ := Embed(items)
		files := map[Format]string{"page": "# Title\n\nText\n```\n" + embedOpen + "v1\n-->\n```\n" + crlf(page) + "\n"}
		for _, format := range []Format{HTTP, HAR, Curl} {
			files[format] = written(t, format, items...)
		}
		for format, file := range files {
			for i, got := range mustRead(t, file, len(items)) {
				want := items[i]
				exact := format == HTTP || format == "page"
				if exact && !bytes.Equal(got.Request.Raw(), want.Request.Raw()) || !sameRequest(got.Request, want.Request) ||
					!slices.Equal(got.Masked, want.Masked) || got.Notes != nil {
					t.Fatalf("%s: got %q, %+v from %q", format, got.Request.Raw(), got, file)
				}
				if (format != HTTP || len(want.Masked) > 0) && (got.URL != want.URL || !got.At.Equal(want.At)) {
					t.Fatalf("%s: got %+v", format, got)
				}
			}
		}
	})
}

func sameRequest(a, b *wire.Request) bool {
	fields := func(req *wire.Request) wire.Header {
		return slices.DeleteFunc(slices.Clone(req.Header), isFramingField)
	}
	return a.Method == b.Method && a.Target == b.Target && bytes.Equal(a.Body(), b.Body()) && slices.Equal(fields(a), fields(b))
}

func TestUnmaskedHTTPIsTheBytesAlone(t *testing.T) {
	if got := written(t, HTTP, Item{Request: parse(t, sample), URL: "https://a.test/", At: time.Now()}); got != sample {
		t.Errorf("got %q", got)
	}
}

func TestAnswerAndRecordComeBack(t *testing.T) {
	item := Item{Request: parse(t, sample), Response: wire.NewTextResponse(400, "no"), Record: json.RawMessage(`{"signature":"pass"}`)}
	page, _ := Embed([]Item{item})
	fromPage, fromHAR := mustRead(t, "<p>"+page, 1)[0], mustRead(t, written(t, HAR, item), 1)[0]
	if !bytes.Equal(fromPage.Response.Raw(), item.Response.Raw()) || !bytes.Equal(fromHAR.Response.Raw(), item.Response.Raw()) ||
		!bytes.Equal(fromPage.Record, item.Record) || !fromHAR.At.IsZero() {
		t.Errorf("got %+v and %+v", fromPage, fromHAR)
	}
}

func FuzzRead(f *testing.F) {
	item := Item{Request: parse(f, sized(sampleHead, "\x00")), Masked: []string{"a"}}
	for _, seed := range []string{
		sample, written(f, HAR, item), written(f, Curl, item), "POST /\nTransfer-Encoding: chunked\n\n1\na\n0\n",
		`curl a -sXPUT -d $'\u00e9\x41' -d "\"" -d @- <<E` + "\na\nE\n", "curl ^\"a^\" ^\n -d \"\"\"\"",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		items, err := Read("file", file)
		if exact, wrong := wire.ParseRequest(file); wrong == nil && strings.Trim(exact.Method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == "" && !isCurl(exact.Method) {
			if err != nil || len(items) != 1 || !bytes.Equal(items[0].Request.Raw(), file) {
				t.Fatalf("a well-formed request changed: %v", err)
			}
		}
		for _, item := range items {
			if got := mustRead(t, written(t, Curl, item), 1)[0]; !bytes.Equal(got.Request.Body(), item.Request.Body()) {
				t.Fatalf("got %q", got.Request.Raw())
			}
		}
	})
}

func BenchmarkRead(b *testing.B) {
	item := Item{Request: parse(b, sized(sampleHead, strings.Repeat(sampleBody, 25000)))}
	for _, format := range []Format{HTTP, HAR, Curl} {
		file := written(b, format, item)
		b.Run(string(format), func(b *testing.B) {
			b.SetBytes(int64(len(file)))
			for b.Loop() {
				mustRead(b, file, 1)
			}
		})
	}
}
