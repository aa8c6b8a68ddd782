package wire

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
)

const chunkedRequest = "POST /a%2Fb//c/../d?x=1 HTTP/1.1\r\nhOsT:  h \r\nX-A:1\r\nX-A: 2\r\nTransfer-Encoding: chunked\r\n\r\n" +
	"3;ext=\"1\"\r\nabc\r\n02\r\nde\r\n0\r\nX-Sum: 5\r\n\r\n"

func reader(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

func mustParse(t *testing.T, raw string) *Request {
	t.Helper()
	r, err := ParseRequest([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestReadKeepsEveryByteAndStopsAtTheNextRequest(t *testing.T) {
	next := "GET /?q HTTP/1.0\r\n\r\n"
	for _, from := range []io.Reader{
		strings.NewReader(chunkedRequest + "\r\n" + next),
		iotest.OneByteReader(strings.NewReader(chunkedRequest + next)),
	} {
		buffered := bufio.NewReader(from)
		for _, want := range []struct{ raw, body string }{{chunkedRequest, "abcde"}, {next, ""}} {
			r, err := ReadRequest(buffered)
			if err != nil || string(r.Raw()) != want.raw || string(r.Body()) != want.body {
				t.Fatalf("got %v, %v; want %q", r, err, want.raw)
			}
		}
		if _, err := ReadRequest(buffered); !errors.Is(err, io.EOF) {
			t.Fatalf("at the end: %v", err)
		}
	}
}

func TestRefusals(t *testing.T) {
	const post = "POST / HTTP/1.1\r\n"
	const chunks = post + "Transfer-Encoding: chunked\r\n\r\n"
	var bomb bytes.Buffer
	zip := gzip.NewWriter(&bomb)
	if _, err := zip.Write(make([]byte, MaxBody+1)); err != nil || zip.Close() != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		raw    string
		status int
	}{
		"length with chunked":  {post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400},
		"two lengths":          {post + "Content-Length: 1\r\nContent-Length: 1\r\n\r\na", 400},
		"signed length":        {post + "Content-Length: +1\r\n\r\na", 400},
		"list of lengths":      {post + "Content-Length: 1,1\r\n\r\na", 400},
		"space before a colon": {post + "Host : h\r\n\r\n", 400},
		"folded line":          {post + "A: b\r\n c\r\n\r\n", 400},
		"bare LF":              {"POST / HTTP/1.1\nHost: h\n\n", 400},
		"bare CR":              {post + "A: b\rc\r\n\r\n", 400},
		"two hosts":            {post + "Host: a\r\nHost: b\r\n\r\n", 400},
		"other coding":         {post + "Transfer-Encoding: gzip, chunked\r\n\r\n", 400},
		"absolute target":      {"POST http://h/ HTTP/1.1\r\n\r\n", 400},
		"connect":              {"CONNECT h:1 HTTP/1.1\r\n\r\n", 405},
		"bad chunk size":       {chunks + "0x3\r\nabc\r\n0\r\n\r\n", 400},
		"chunk overruns":       {chunks + "1\r\nabc\r\n0\r\n\r\n", 400},
		"LF in chunk framing":  {chunks + "1;a\nb\r\n0\r\n\r\n", 400},
		"huge chunk":           {chunks + "ffffffffffffffffff\r\n", 413},
		"huge length":          {post + "Content-Length: 99999999999999999999999\r\n\r\n", 413},
		"one past the limit":   {post + fmt.Sprintf("Content-Length: %d\r\n\r\n", MaxBody+1), 413},
		"huge head":            {post + "A: " + strings.Repeat("a", MaxHead) + "\r\n\r\n", 431},
		"compression bomb":     {post + fmt.Sprintf("Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s", bomb.Len(), &bomb), 413},
	} {
		var refusal *Error
		if _, err := ReadRequest(reader(c.raw)); !errors.As(err, &refusal) || refusal.Status != c.status {
			t.Errorf("%s: got %v, want status %d", name, err, c.status)
		}
	}
}

func TestMessagesAtTheLimitsAreRead(t *testing.T) {
	head := fmt.Sprintf("POST / HTTP/1.1\r\nContent-Length: %d\r\nA: ", MaxBody)
	head += strings.Repeat("a", MaxHead-len(head)-4) + "\r\n\r\n"
	r, err := ReadRequest(reader(head + strings.Repeat("b", MaxBody)))
	if err != nil || len(r.Head()) != MaxHead || len(r.Body()) != MaxBody {
		t.Fatalf("error %v", err)
	}
}

func TestAnAnnouncedBodyIsNotAllocatedBeforeItComes(t *testing.T) {
	from := reader("POST / HTTP/1.1\r\nContent-Length: 30000000\r\n\r\nabc")
	r, err := ReadRequestHead(from)
	if err != nil {
		t.Fatal(err)
	}
	reserved := 0
	err = r.ReadBody(from, func(n int) error { reserved += n; return nil })
	if !errors.Is(err, io.ErrUnexpectedEOF) || reserved != firstPiece {
		t.Fatalf("reserved %d, error %v", reserved, err)
	}
}

func TestPatchesChangeOnlyWhatTheyName(t *testing.T) {
	original := mustParse(t, chunkedRequest)
	for _, c := range []struct {
		patch    Patch
		from, to string
	}{
		{SetTarget("/x"), "/a%2Fb//c/../d?x=1", "/x"},
		{SetHeader("Host", "new"), "hOsT:  h ", "hOsT:  new"},
		{SetHeader("x-a", "3"), "X-A:1\r\nX-A: 2", "X-A:3"},
		{AddHeader("B", "c"), "chunked\r\n", "chunked\r\nB: c\r\n"},
		{RemoveHeader("X-A"), "X-A:1\r\nX-A: 2\r\n", ""},
		{SetBody([]byte("hi")), "Transfer" + strings.SplitN(chunkedRequest, "Transfer", 2)[1], "Content-Length: 2\r\n\r\nhi"},
		{SetRequest([]byte("GET / HTTP/1.1\r\n\r\n")), chunkedRequest, "GET / HTTP/1.1\r\n\r\n"},
	} {
		patched, err := original.With(c.patch)
		if err != nil {
			t.Fatal(err)
		}
		if want := strings.Replace(chunkedRequest, c.from, c.to, 1); string(patched.Raw()) != want {
			t.Errorf("%s:\n got %q\nwant %q", c.patch, patched.Raw(), want)
		}
		if len(patched.Patches()) != 1 || string(original.Raw()) != chunkedRequest {
			t.Errorf("%s: not remembered, or the original changed", c.patch)
		}
	}
}

func TestATargetMayBeAWholeURLOfTheSameHost(t *testing.T) {
	const raw = "GET http://h/name/a?q HTTP/1.1\r\nHost: h\r\n\r\n"
	r := mustParse(t, raw)
	if r.Target != "/name/a?q" || string(r.Raw()) != raw {
		t.Errorf("got %q in %q", r.Target, r.Raw())
	}
	for want, patches := range map[string][]Patch{
		"GET http://h/a HTTP/1.1\r\nHost: h\r\n\r\n": {SetTarget("/a")},
		"GET /a HTTP/1.1\r\nHost: new\r\n\r\n":       {SetTarget("/a"), SetHeader("Host", "new")},
	} {
		if got, err := r.With(patches...); err != nil || string(got.Raw()) != want {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
	if _, err := ParseRequest([]byte(strings.Replace(raw, "Host: h", "Host: other", 1))); err == nil {
		t.Error("a request that names two hosts was accepted")
	}
}

func TestAPatchCannotInjectALine(t *testing.T) {
	for _, patch := range []Patch{
		SetHeader("A", "b\r\nC: d"), AddHeader("A\r\nC", "d"), SetTarget("/ HTTP/1.1\r\nA: /"), SetHeader("Content-Length", "9"),
	} {
		if _, err := mustParse(t, "GET / HTTP/1.1\r\n\r\n").With(patch); err == nil {
			t.Errorf("%s was applied", patch)
		}
	}
}

func TestReadResponse(t *testing.T) {
	for _, c := range []struct {
		raw, method, body string
		keepAlive         bool
	}{
		{"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nokNEXT", "POST", "ok", true},
		{"HTTP/1.0 200 OK\n\nto the end", "POST", "to the end", false},
		{"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\n", "HEAD", "", true},
		{"HTTP/1.1 204 No Content\r\nConnection: Close\r\n\r\n", "POST", "", false},
		{string(NewTextResponse(503, "later").Raw()), "POST", "later\n", true},
	} {
		r, err := ReadResponse(reader(c.raw), c.method)
		if err != nil || string(r.Body()) != c.body || r.KeepAlive() != c.keepAlive {
			t.Fatalf("%q: got %v, %v", c.raw, r, err)
		}
		if again, err := ParseResponse(r.Raw(), c.method); err != nil || again.Status != r.Status {
			t.Errorf("%q does not parse again: %v", c.raw, err)
		}
	}
}

// FuzzRequest holds the reader to net/http: what both accept, they frame alike.
func FuzzRequest(f *testing.F) {
	f.Add([]byte(chunkedRequest))
	f.Add([]byte("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2\r\n\r\n{}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ReadRequest(reader(string(data)))
		if err != nil {
			return
		}
		again, err := ParseRequest(r.Raw())
		if err != nil || !bytes.Equal(again.Body(), r.Body()) || !bytes.Contains(data, r.Raw()) {
			t.Fatalf("does not parse again: %v", err)
		}
		if same, err := r.With(SetTarget(r.Target)); err != nil || !bytes.Equal(same.Raw(), r.Raw()) {
			t.Fatalf("an idle patch changed bytes: %v", err)
		}
		if peer, err := http.ReadRequest(reader(string(r.Raw()))); err == nil {
			if body, err := io.ReadAll(peer.Body); err == nil && !bytes.Equal(body, r.Body()) {
				t.Fatalf("net/http reads body %q, not %q", body, r.Body())
			}
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nContent-Encoding: br\r\n\r\n1\r\na\r\n0\r\n\r\n"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := ReadResponse(reader(string(data)), "POST")
		if err != nil {
			return
		}
		if again, err := ParseResponse(r.Raw(), "POST"); err != nil || !bytes.Equal(again.Readable(), r.Readable()) {
			t.Fatalf("does not parse again: %v", err)
		}
	})
}
