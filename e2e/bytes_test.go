package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"whyhook/internal/hooktest"
)

const host = "Host: hooks.example.test\r\n"

func noise(size int) string {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return string(data)
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.String()
}

func listedRequests() map[string]string {
	return map[string]string{
		"pretty JSON":    hooktest.Stripe("/hook", "{\r\n  \"id\": \"evt_1\",\n\t\"name\" : \"Zo\\u00eb Zoë\", \"n\": 1.50\n}\n", secret, time.Now()),
		"duplicate keys": hooktest.GitHub("/hook", "a", `{"a":1,"a":2}`, secret),
		"a form":         "POST /sms HTTP/1.1\r\n" + host + "Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 22\r\n\r\nb=%7e+x&a=%2F&a=&c=%20",
		"binary":         hooktest.Post("/hook", "\x00"+noise(70_000)),
		"gzip":           hooktest.Post("/hook", gzipped(`{"a": 1}`), "Content-Encoding: gzip"),
		"chunked":        "POST /hook HTTP/1.1\r\n" + host + "Transfer-Encoding: chunked\r\nTrailer: X-Sum\r\n\r\n03;a=\"b c\"\r\n{\"a\r\nA;x\r\n\": 123456}\r\n0;end\r\nX-Sum:  7\r\n\r\n",
		"an empty body":  hooktest.Post("/hook", ""),
		"GET":            "GET /hook?b=%2f&a=1+2&&a HTTP/1.1\r\n" + host + "\r\n",
		"an odd path":    hooktest.Post("/a%2Fb//c/../d", "{}"),
		"odd headers":    "POST /hook HTTP/1.1\r\nx-B:1\r\nCONTENT-length:   2  \r\nX-a:\tz\t\r\nhOsT: hooks.example.test\r\nx-b: 2\r\nX-Empty:\r\nx-B:1\r\nX-Latin: \xe9\r\n\r\n{}",
		"25 MB":          hooktest.GitHub("/hook", "b", noise(25_000_000), secret),
	}
}

func randomRequest(r *rand.Rand) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	field := func(name, value string) string {
		name = strings.Map(func(c rune) rune { return []rune(pick(strings.ToUpper(string(c)), strings.ToLower(string(c))))[0] }, name)
		return name + ":" + pick("", " ", "  ", "\t") + value + pick("", " ", "\t") + "\r\n"
	}
	target := make([]string, r.IntN(6))
	for i := range target {
		target[i] = pick("a", "/", "..", "%2F", "%2e", "?", "&x=", ";", "+", "~", "é")
	}
	fields := []string{field("Host", "hooks.example.test")}
	for range r.IntN(8) {
		fields = append(fields, field(pick("X-A", "Accept", "Cookie", "X_B", "TE", "X-Forwarded-For", "Authorization"), pick("", "a, b", "\xff", `"q"`, "a  b")))
	}
	body := noise(r.IntN(1 << r.IntN(20)))
	if r.IntN(2) == 0 {
		fields = append(fields, field("Content-Length", fmt.Sprint(len(body))))
	} else {
		var framed strings.Builder
		for body != "" {
			size := 1 + r.IntN(len(body))
			fmt.Fprintf(&framed, pick("%x", "%X", "00%x")+"%s\r\n%s\r\n", size, pick("", ";a", ";a=b"), body[:size])
			body = body[size:]
		}
		fields, body = append(fields, field("Transfer-Encoding", "chunked")), framed.String()+"0\r\n"+pick("", field("X-T", "1"))+"\r\n"
	}
	r.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
	return pick("POST", "PUT", "PATCH", "DELETE") + " /" + strings.Join(target, "") + " HTTP/1.1\r\n" + strings.Join(fields, "") + "\r\n" + body
}

func TestSenderHandlerRecordAndReplayHaveTheSameBytes(t *testing.T) {
	t.Parallel()
	requests, r := listedRequests(), rand.New(rand.NewPCG(1, 2))
	for n := range 25 {
		requests[fmt.Sprint("random ", n)] = randomRequest(r)
	}
	handler := hooktest.NewHandler(t)
	u := newTunnel(t, handler.Addr, "--secret", secret)
	for name, sent := range requests {
		before := len(handler.Got())
		hooktest.Send(t, u.addr, sent, 200)
		shown := u.run("show", "last", "--raw")
		u.run("replay", "last")
		got := handler.Got()[before:]
		if len(got) != 2 {
			t.Fatalf("%s: the handler got %d requests, want 2", name, len(got))
		}
		for where, raw := range map[string][]byte{"the handler": got[0].Raw(), "show --raw": shown, "the replay": got[1].Raw()} {
			if string(raw) != sent {
				t.Errorf("%s: %s has %.300q, want %.300q", name, where, raw, sent)
			}
		}
	}
	if passed := u.list("--signature", "pass"); len(passed) != 3 {
		t.Errorf("%d signatures pass, want 3", len(passed))
	}
}
