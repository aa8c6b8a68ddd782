// Package hooktest plays the two ends of a webhook for tests: a sender and a handler, both on loopback.
package hooktest

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

// Answer is what a handler does with a request. nil hangs up without an answer.
type Answer func(*wire.Request) *wire.Response

// Status answers every request alike.
func Status(status int) Answer {
	return func(*wire.Request) *wire.Response { return wire.NewTextResponse(status, http.StatusText(status)) }
}

// HangUp reads a request and closes the connection.
func HangUp(*wire.Request) *wire.Response { return nil }

// Handler keeps the exact bytes of what it reads. It answers 200 until told otherwise.
type Handler struct {
	Addr string

	t        testing.TB
	mu       sync.Mutex
	listener net.Listener
	conns    []net.Conn
	answer   Answer
	got      []*wire.Request
}

// NewHandler starts a handler, which stops with the test.
func NewHandler(t testing.TB) *Handler {
	h := &Handler{Addr: FreeAddr(t), t: t, answer: Status(http.StatusOK)}
	h.Start()
	t.Cleanup(h.Stop)
	return h
}

var handedOut sync.Map

// FreeAddr returns a port below those that systems pick for themselves, so it stays free while its server is down.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 100 {
		addr := fmt.Sprint("127.0.0.1:", 10000+rand.IntN(22000))
		if _, used := handedOut.LoadOrStore(addr, true); used {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil && listener.Close() == nil {
			return addr
		}
	}
	t.Fatal("no free port")
	return ""
}

// Start opens the port again after Stop.
func (h *Handler) Start() {
	h.t.Helper()
	var listener net.Listener
	// A child process that is being started holds a closed port for a moment.
	testenv.Eventually(h.t, h.Addr+" to be free", func() bool {
		listener, _ = net.Listen("tcp", h.Addr)
		return listener != nil
	})
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listener = listener
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go h.serve(listener, conn)
		}
	}()
}

// Stop closes the port and every connection.
func (h *Handler) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listener != nil {
		h.listener.Close()
	}
	for _, conn := range h.conns {
		conn.Close()
	}
	h.listener, h.conns = nil, nil
}

func (h *Handler) serve(from net.Listener, conn net.Conn) {
	defer conn.Close()
	h.mu.Lock()
	running := h.listener == from
	h.conns = append(h.conns, conn)
	h.mu.Unlock()
	for reader := bufio.NewReader(conn); running; {
		request, err := wire.ReadRequest(reader)
		if err != nil {
			return
		}
		h.mu.Lock()
		answer := h.answer
		h.got = append(h.got, request)
		h.mu.Unlock()
		response := answer(request)
		if response == nil {
			return
		}
		_, err = conn.Write(response.RawFor(request.Method))
		running = err == nil
	}
}

// Answer sets what the handler does from now on.
func (h *Handler) Answer(answer Answer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

// Pause keeps each request waiting, as at a breakpoint, until resume gives the status to answer with.
func (h *Handler) Pause() (resume func(status int)) {
	resumed := make(chan struct{})
	var answer Answer
	var once sync.Once
	h.Answer(func(request *wire.Request) *wire.Response {
		<-resumed
		return answer(request)
	})
	resume = func(status int) {
		once.Do(func() {
			answer = Status(status)
			close(resumed)
		})
	}
	h.t.Cleanup(func() { resume(http.StatusOK) })
	return resume
}

// Got returns the requests so far.
func (h *Handler) Got() []*wire.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.got)
}

// Await returns the requests once there are at least n.
func (h *Handler) Await(n int) []*wire.Request {
	h.t.Helper()
	testenv.Eventually(h.t, fmt.Sprint(n, " requests at the handler"), func() bool { return len(h.Got()) >= n })
	return h.Got()
}
