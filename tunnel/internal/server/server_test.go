package server_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel/internal/server"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/wire"
)

// echo answers with the body. At /wait it first waits for release.
type echo struct {
	address string
	budget  *server.Budget
	waiting tt.Log[string]
	release chan struct{}
	stop    func()
}

func (e *echo) Deliver(req *wire.Request, _ net.Conn) *wire.Response {
	if req.Path() == "/wait" {
		e.waiting.Add(req.Target)
		<-e.release
	}
	return wire.NewResponse(http.StatusOK, nil, req.Body())
}

func start(t *testing.T, config server.Config, budget int64) *echo {
	t.Parallel()
	listener := tt.Listen(t)
	e := &echo{address: listener.Addr().String(), budget: server.NewBudget(budget), release: make(chan struct{})}
	config.Admit = func(req *wire.Request) server.Plan {
		if req.Path() == "/unknown" {
			return server.Plan{Answer: wire.NewTextResponse(http.StatusNotFound, "no")}
		}
		return server.Plan{Endpoint: e, Budget: e.budget}
	}
	e.stop = tt.Start(t, func(ctx context.Context) error { return server.Serve(ctx, listener, config) })
	return e
}

func wantClosed(t *testing.T, sender *tt.Sender) {
	t.Helper()
	if rest, err := io.ReadAll(sender.Reader); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %q, %v; want the end", rest, err)
	}
}

func TestPipelinedRequestsAreAnsweredInOrder(t *testing.T) {
	e := start(t, server.Config{}, 1<<20)
	sender := tt.Dial(t, e.address).Put(tt.Post("h", "/", "1") + tt.Get("h", "/unknown") + tt.Post("h", "/", "2", "Connection: close") + tt.Post("h", "/", "3"))
	first := sender.Expect(http.StatusOK)
	sender.Expect(http.StatusNotFound)
	if second := sender.Expect(http.StatusOK); string(first.Body())+string(second.Body()) != "12" {
		t.Errorf("got %q and %q", first.Body(), second.Body())
	}
	wantClosed(t, sender)
}

func TestASenderThatAsksFirstIsToldToContinue(t *testing.T) {
	e := start(t, server.Config{}, 1<<20)
	sender := tt.Dial(t, e.address).Put(strings.TrimSuffix(tt.Post("h", "/", "body", "Expect: 100-continue"), "body"))
	if line, err := sender.Reader.Peek(len("HTTP/1.1 100")); err != nil || string(line) != "HTTP/1.1 100" {
		t.Fatalf("got %q, %v", line, err)
	}
	sender.Put("body").Expect(http.StatusOK)
}

func TestRefusalsCanBeReadAndTheServerServesOn(t *testing.T) {
	e := start(t, server.Config{}, 10<<20)
	const post = "POST / HTTP/1.1\r\n"
	large := strings.Repeat("x", 11<<20)
	for name, c := range map[string]struct {
		raw    string
		status int
	}{
		"length with chunked":    {tt.Post("h", "/", "x", "Transfer-Encoding: chunked"), 400},
		"two lengths":            {tt.Post("h", "/", "x", "Content-Length: 1"), 400},
		"space before colon":     {tt.Post("h", "/", "x", "X-A : 1"), 400},
		"folded line":            {tt.Post("h", "/", "x", "X-A: 1", " 2"), 400},
		"bare LF":                {"GET / HTTP/1.1\nHost: h\n\n", 400},
		"bad chunk":              {post + "Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400},
		"TLS":                    {"\x16\x03\x01", 400},
		"HTTP/2":                 {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400},
		"WebSocket":              {"GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n", 400},
		"CONNECT":                {"CONNECT h:443 HTTP/1.1\r\n\r\n", 405},
		"large head":             {tt.Post("h", "/", "", "X-A: "+large), 431},
		"large body, not sent":   {post + "Expect: 100-continue\r\nContent-Length: 33554433\r\n\r\n", 413},
		"large body, being sent": {post + "Content-Length: 99999999999\r\n\r\n" + large, 413},
		"over budget, not sent":  {post + "Content-Length: 11000000\r\n\r\n", 429},
		"over budget, in chunks": {post + "Transfer-Encoding: chunked\r\n\r\nb00000\r\n" + large, 429},
		"for nobody":             {tt.Post("h", "/unknown", large), 404},
	} {
		t.Run(name, func(t *testing.T) {
			sender := tt.Dial(t, e.address).Put(c.raw)
			if answer := sender.Expect(c.status); answer.KeepAlive() || c.status == 429 && !answer.Header.Has("Retry-After") {
				t.Errorf("got %q", answer.Raw())
			}
			wantClosed(t, sender)
		})
	}
	tt.Dial(t, e.address).Put(tt.Post("h", "/", "x")).Expect(http.StatusOK)
	testenv.Eventually(t, "the budget to be given back", func() bool { return e.budget.Used() == 0 })
}

func TestACompressedBodyCountsAtItsFullSize(t *testing.T) {
	e := start(t, server.Config{}, 40<<20)
	zipped := func(path string, size int) string {
		var body bytes.Buffer
		zipper, _ := gzip.NewWriterLevel(&body, gzip.BestSpeed)
		_, _ = zipper.Write(make([]byte, size))
		zipper.Close()
		return tt.Post("h", path, body.String(), "Content-Encoding: gzip")
	}
	tt.Dial(t, e.address).Put(zipped("/", wire.MaxBody+1)).Expect(http.StatusRequestEntityTooLarge)
	var held []*tt.Sender
	for n := range 12 {
		held = append(held, tt.Dial(t, e.address).Put(zipped("/wait", 3<<20)))
		e.waiting.Await(t, n+1)
	}
	tt.Dial(t, e.address).Put(zipped("/", 5<<20)).Expect(http.StatusTooManyRequests)
	close(e.release)
	for _, sender := range held {
		sender.Expect(http.StatusOK)
	}
}

func TestBytesInFlightAreBounded(t *testing.T) {
	e := start(t, server.Config{}, 1<<20)
	body := strings.Repeat("x", 400<<10)
	first := tt.Dial(t, e.address).Put(tt.Post("h", "/wait", body))
	e.waiting.Await(t, 1)
	tt.Dial(t, e.address).Put(tt.Post("h", "/", body+body)).Expect(http.StatusTooManyRequests)
	tt.Dial(t, e.address).Put(tt.Post("h", "/", "small")).Expect(http.StatusOK)
	close(e.release)
	first.Expect(http.StatusOK)
}

func TestUnfinishedLongHeadsAreBoundedAndSpareUsualOnes(t *testing.T) {
	e := start(t, server.Config{Patience: time.Hour}, 1<<20)
	long := "POST / HTTP/1.1\r\nX-A: " + strings.Repeat("x", 60<<10)
	refused := make(chan bool, 400)
	for range cap(refused) {
		sender := tt.Dial(t, e.address).Put(long)
		go func() {
			answer, err := wire.ReadResponse(sender.Reader, http.MethodPost)
			refused <- err == nil && answer.Status == http.StatusTooManyRequests
		}()
	}
	if !<-refused {
		t.Error("none was refused")
	}
	tt.Dial(t, e.address).Put(tt.Post("h", "/", "x")).Expect(http.StatusOK)
}

func TestSlowSendersTimeOutAndSlowHandlersDoNot(t *testing.T) {
	e := start(t, server.Config{Patience: 500 * time.Millisecond}, 1<<20)
	patient := tt.Dial(t, e.address).Put(tt.Post("h", "/wait", "x"))
	idle, head := tt.Dial(t, e.address), tt.Dial(t, e.address).Put("POST / HT")
	drip := tt.Dial(t, e.address).Put("POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n")
	go func() {
		for _, err := drip.Write([]byte("x")); err == nil; _, err = drip.Write([]byte("x")) {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	head.Expect(http.StatusRequestTimeout)
	drip.Expect(http.StatusRequestTimeout)
	wantClosed(t, idle)
	close(e.release)
	patient.Expect(http.StatusOK)
}

func TestIdleSocketsGiveWayToSenders(t *testing.T) {
	e := start(t, server.Config{MaxConns: 4, Patience: time.Hour}, 1<<20)
	served := tt.Dial(t, e.address).Put(tt.Post("h", "/wait", "x"))
	e.waiting.Await(t, 1)
	oldest := tt.Dial(t, e.address)
	for range 20 {
		tt.Dial(t, e.address)
	}
	tt.Dial(t, e.address).Put(tt.Post("h", "/", "x")).Expect(http.StatusOK)
	wantClosed(t, oldest)
	close(e.release)
	served.Expect(http.StatusOK)
}

func TestStoppingFinishesAnswersInFlight(t *testing.T) {
	e := start(t, server.Config{}, 1<<20)
	idle := tt.Dial(t, e.address).Put(tt.Post("h", "/", "x"))
	idle.Expect(http.StatusOK)
	sender := tt.Dial(t, e.address).Put(tt.Post("h", "/wait", "x"))
	e.waiting.Await(t, 1)
	go e.stop()
	wantClosed(t, idle)
	close(e.release)
	sender.Expect(http.StatusOK)
}
