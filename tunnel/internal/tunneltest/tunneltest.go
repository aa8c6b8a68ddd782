// Package tunneltest has the sender, handler and receiver that the tunnel's tests share.
package tunneltest

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Listen opens a free port on loopback.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Start runs a service until stop is called or the test ends. It must then return nil.
func Start(t testing.TB, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

// Accept serves each connection on its own goroutine, and closes it afterwards.
func Accept(listener net.Listener, serve func(net.Conn)) {
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
}

// Handle plays a handler that writes whatever answer returns, and hangs up when that is "".
func Handle(listener net.Listener, answer func(*wire.Request, net.Conn) string) tunnel.Target {
	Accept(listener, func(conn net.Conn) {
		for reader := bufio.NewReaderSize(conn, 32<<10); ; {
			req, err := wire.ReadRequest(reader)
			if err != nil {
				return
			}
			if n, _ := conn.Write([]byte(answer(req, conn))); n == 0 {
				return
			}
		}
	})
	return tunnel.Target{Host: listener.Addr().String()}
}

// OK is a handler's plain answer.
const OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// Post writes a request with a body and any further header lines.
func Post(host, target, body string, lines ...string) string {
	head := append([]string{"POST " + target + " HTTP/1.1", "Host: " + host, "Content-Length: " + strconv.Itoa(len(body))}, lines...)
	return strings.Join(head, "\r\n") + "\r\n\r\n" + body
}

// Get writes a request without a body.
func Get(host, target string) string {
	return "GET " + target + " HTTP/1.1\r\nHost: " + host + "\r\n\r\n"
}

// Request parses a request that must be valid.
func Request(t testing.TB, raw string) *wire.Request {
	t.Helper()
	req, err := wire.ParseRequest([]byte(raw))
	Must(t, err)
	return req
}

// Sender is a provider's connection.
type Sender struct {
	net.Conn
	Reader *bufio.Reader
	t      testing.TB
}

// Dial connects a sender.
func Dial(t testing.TB, address string) *Sender {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	Must(t, err)
	return NewSender(t, conn)
}

// NewSender sends on an open connection, which it closes when the test ends.
func NewSender(t testing.TB, conn net.Conn) *Sender {
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(2 * time.Minute))
	return &Sender{conn, bufio.NewReader(conn), t}
}

// Put writes bytes.
func (s *Sender) Put(raw string) *Sender {
	s.t.Helper()
	_, err := s.Write([]byte(raw))
	Must(s.t, err)
	return s
}

// Expect reads an answer, which must have this status.
func (s *Sender) Expect(status int) *wire.Response {
	s.t.Helper()
	answer, err := wire.ReadResponse(s.Reader, http.MethodPost)
	Must(s.t, err)
	if answer.Status != status {
		s.t.Fatalf("got %q, want status %d", answer.Raw(), status)
	}
	return answer
}

// Log is a list that goroutines add to.
type Log[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends an item.
func (l *Log[T]) Add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, item)
}

// All returns the items so far.
func (l *Log[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// Await returns the items once there are at least n.
func (l *Log[T]) Await(t testing.TB, n int) []T {
	t.Helper()
	testenv.Eventually(t, strconv.Itoa(n)+" items", func() bool { return len(l.All()) >= n })
	return l.All()
}

// Find returns the first item that matches, once there is one.
func (l *Log[T]) Find(t testing.TB, what string, match func(T) bool) T {
	t.Helper()
	testenv.Eventually(t, what, func() bool { return slices.ContainsFunc(l.All(), match) })
	all := l.All()
	return all[slices.IndexFunc(all, match)]
}

// Receiver notes what arrives. By default it answers 200 and keeps everything.
type Receiver struct {
	Received, Kept Log[tunnel.Arrival]
	Statuses       Log[tunnel.LinkStatus]
	OnReceive      func(tunnel.Arrival) *wire.Response
	OnKeep         func([]tunnel.Arrival) error
}

// Receive implements tunnel.Receiver.
func (r *Receiver) Receive(arrival tunnel.Arrival) *wire.Response {
	r.Received.Add(arrival)
	if r.OnReceive != nil {
		return r.OnReceive(arrival)
	}
	return wire.NewTextResponse(http.StatusOK, "handled")
}

// Keep implements tunnel.Receiver.
func (r *Receiver) Keep(batch []tunnel.Arrival) error {
	if r.OnKeep != nil {
		if err := r.OnKeep(batch); err != nil {
			return err
		}
	}
	for _, arrival := range batch {
		r.Kept.Add(arrival)
	}
	return nil
}

// AwaitState returns the first status in this state.
func (r *Receiver) AwaitState(t testing.TB, state tunnel.LinkState) tunnel.LinkStatus {
	t.Helper()
	return r.Statuses.Find(t, "the link to be "+string(state), func(s tunnel.LinkStatus) bool { return s.State == state })
}
