package relay_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/relay"
	"whyhook/tunnel/wire"
)

const (
	host      = "app.hooks.test"
	oddAnswer = "HTTP/1.1 418 odd  Words\r\nx-b:1\r\nX-B:  2 \r\nTransfer-Encoding: chunked\r\n\r\n02;e=1\r\nno\r\n0\r\nX-T: 1\r\n\r\n"
)

func randomBytes(random *rand.Rand, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32())}).Read(data)
	return string(data)
}

func listedRequests() []string {
	random := rand.New(rand.NewPCG(1, 1))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	fmt.Fprint(zipper, `{"a": 1}`)
	zipper.Close()
	return []string{
		tt.Post(host, "/", "{\n  \"a\": 1.0,\n  \"é\": \"\\u00e9\"\n}\n", "Content-Type: application/json"),
		tt.Post(host, "/", `{"a":1,"a":2}`),
		tt.Post(host, "/", "b=%7e+x&a=%20&a", "Content-Type: application/x-www-form-urlencoded"),
		tt.Post(host, "/", randomBytes(random, 5000)),
		tt.Post(host, "/", zipped.String(), "Content-Encoding: gzip"),
		"POST / HTTP/1.1\r\nHost: " + host + "\r\nTransfer-Encoding: chunked\r\n\r\n3;x=\"y\"\r\nabc\r\n002\r\nde\r\n0\r\nX-Sum: 5\r\n\r\n",
		tt.Post(host, "/", ""),
		tt.Post(host, "/a%2Fb//c/../d", "x"),
		"PUT /? HTTP/1.1\r\nz:1\r\nhOsT:   APP.Hooks.Test.:80\t\r\nX-A: 1\r\nx-a:\r\nX-A: é\r\ncontent-LENGTH:01\r\n\r\nx",
		tt.Post(host, "/healthz", "a tunnel's own path"),
		tt.Post(host, "/_whyhook/link", "so is this", "Whyhook-Protocol: 1"),
		tt.Post(host, "/", "from Java", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAEAAEAA"),
		tt.Post(host, "/", "asked first", "Expect: 100-continue"),
		tt.Post(host, "/", randomBytes(random, 25<<20)),
	}
}

func generatedRequests() []string {
	random := rand.New(rand.NewPCG(2, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	requests := make([]string, 200)
	for i := range requests {
		lines := []string{pick("Host", "host", "HOST") + ":" + pick("", " ", " \t ") + host + pick("", " ")}
		for range random.IntN(8) {
			lines = append(lines, pick("X-A", "x-a", "Cookie", "x_Y.z", "TE")+":"+pick("", " ", "  ")+pick("", "1", "a, b", "\xff\xfe", "\"q\" ", "a:b"))
		}
		body := randomBytes(random, random.IntN(1<<random.IntN(19)))
		if random.IntN(3) == 0 {
			lines = append(lines, pick("Transfer-Encoding: chunked", "transfer-encoding:Chunked"))
			var chunks strings.Builder
			for len(body) > 0 {
				size := 1 + random.IntN(len(body))
				fmt.Fprintf(&chunks, pick("%x", "%X", "%06x")+"%s\r\n%s\r\n", size, pick("", ";a", ";a=\"b\""), body[:size])
				body = body[size:]
			}
			body = chunks.String() + "0\r\n" + pick("", "X-T: 1\r\n") + "\r\n"
		} else {
			lines = append(lines, fmt.Sprint(pick("Content-Length: ", "content-length:0"), len(body)))
		}
		random.Shuffle(len(lines), func(a, b int) { lines[a], lines[b] = lines[b], lines[a] })
		target := "/" + pick("", "a", "%2f", "/", "..", "é") + pick("", "/", "/./b", ";p") + pick("", "?", "?a=%zz&&a", "?/?#")
		requests[i] = pick("POST", "PUT", "PATCH", "PURGE") + " " + target + " HTTP/1.1\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n" + body
	}
	return requests
}

func forwarding(t testing.TB, target tunnel.Target) func(tunnel.Arrival) *wire.Response {
	forwarder := tunnel.NewForwarder()
	t.Cleanup(forwarder.Close)
	return func(arrival tunnel.Arrival) *wire.Response {
		req, err := tunnel.Route{Target: target, Prefix: arrival.Prefix}.Apply(arrival.Request)
		if err != nil {
			return wire.NewTextResponse(http.StatusInternalServerError, err.Error())
		}
		answer, err := forwarder.Do(context.Background(), target, req)
		if err != nil {
			return wire.NewTextResponse(http.StatusBadGateway, err.Error())
		}
		return answer
	}
}

func TestTheHandlerReadsWhatTheSenderWrote(t *testing.T) {
	t.Parallel()
	read := make(chan string, 1)
	target := tt.Handle(tt.Listen(t), func(req *wire.Request, _ net.Conn) string {
		read <- string(req.Raw())
		return oddAnswer
	})
	s := startRelay(t, relay.Config{Domain: "hooks.test"})
	s.connect("app", &tt.Receiver{OnReceive: forwarding(t, target)})
	sender := tt.Dial(t, s.address)
	gets := []string{tt.Get(host, "/?b=2&a=%2f+&b"), tt.Get(host, "/healthz"), tt.Get(host, "/metrics")}
	for _, raw := range append(append(gets, listedRequests()...), generatedRequests()...) {
		if answer := sender.Put(raw).Expect(http.StatusTeapot); string(answer.Raw()) != oddAnswer {
			t.Fatalf("the answer became %q", answer.Raw())
		}
		if got := <-read; got != raw {
			t.Fatalf("sent %.200q, and the handler read %.200q", raw, got)
		}
	}
}

func TestTheQueueKeepsEveryByte(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{Domain: "hooks.test"})
	s.claim("app")
	requests := append(listedRequests(), generatedRequests()[:30]...)
	sender := tt.Dial(t, s.address)
	for _, raw := range requests {
		sender.Put(raw).Expect(http.StatusAccepted)
	}
	receiver := new(tt.Receiver)
	s.connect("app", receiver)
	for i, kept := range receiver.Kept.Await(t, len(requests)) {
		if string(kept.Request.Raw()) != requests[i] {
			t.Fatalf("sent %.200q, and kept %.200q", requests[i], kept.Request.Raw())
		}
	}
}

func TestEachOfManySendersGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.connect("app", &tt.Receiver{OnReceive: func(arrival tunnel.Arrival) *wire.Response {
		return wire.NewResponse(http.StatusOK, nil, arrival.Request.Body())
	}})
	var senders sync.WaitGroup
	for n := range 32 {
		sender := tt.Dial(t, s.address)
		senders.Go(func() {
			for i := range 30 {
				body := strings.Repeat(fmt.Sprint(n, "/", i, " "), 1+i*i*n)
				if got := sender.Put(tt.Post("h", "/app", body)).Expect(http.StatusOK).Body(); string(got) != body {
					t.Errorf("sent %.20q, got %.20q", body, got)
				}
			}
		})
	}
	senders.Wait()
}
