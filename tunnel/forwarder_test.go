package tunnel_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/wire"
)

var small = tt.Post("h", "/", "{}")

func newForwarder(t *testing.T) *tunnel.Forwarder {
	forwarder := tunnel.NewForwarder()
	t.Cleanup(forwarder.Close)
	return forwarder
}

func wantStatus(t *testing.T, f *tunnel.Forwarder, target tunnel.Target, raw string, status int) *wire.Response {
	t.Helper()
	answer, err := f.Do(t.Context(), target, tt.Request(t, raw))
	if err != nil || answer.Status != status {
		t.Fatalf("got %v, %v; want status %d", answer, err, status)
	}
	return answer
}

func wantFailure(t *testing.T, err error, code string) {
	t.Helper()
	if failure, ok := errors.AsType[*tunnel.Failure](err); !ok || failure.Code != code {
		t.Fatalf("got %#v (%v), want %s", err, err, code)
	}
}

// reuses tells a handler whether a connection has carried a request before.
type reuses struct{ seen sync.Map }

func (r *reuses) again(conn net.Conn) bool {
	_, again := r.seen.LoadOrStore(conn, true)
	return again
}

func TestLocalhostIsBothLoopbacks(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip(err)
			}
			tt.Handle(listener, func(*wire.Request, net.Conn) string { return tt.OK })
			target, err := tunnel.ParseTarget(fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
			tt.Must(t, err)
			f := newForwarder(t)
			wantStatus(t, f, target, tt.Post("h", "/", "", "Connection: close"), http.StatusOK)
			wasReachable := f.Reachable(t.Context(), target)
			listener.Close()
			_, err = f.Do(t.Context(), target, tt.Request(t, small))
			wantFailure(t, err, tunnel.FailRefused)
			if !wasReachable || f.Reachable(t.Context(), target) {
				t.Error("Reachable is wrong")
			}
		})
	}
}

func TestALocalHandlerMaySignItsOwnCertificate(t *testing.T) {
	secure, plain := httptest.NewTLSServer(http.NotFoundHandler()), httptest.NewServer(http.NotFoundHandler())
	defer secure.Close()
	defer plain.Close()
	f := newForwarder(t)
	wantStatus(t, f, tunnel.Target{TLS: true, Host: secure.Listener.Addr().String()}, small, http.StatusNotFound)
	_, err := f.Do(t.Context(), tunnel.Target{TLS: true, Host: plain.Listener.Addr().String()}, tt.Request(t, small))
	wantFailure(t, err, tunnel.FailTLS)
}

func TestFailuresAreToldApart(t *testing.T) {
	for answer, code := range map[string]string{
		"":                               tunnel.FailNoAnswer,
		"HTTP/1.1 100 Continue\r\n\r\n":  tunnel.FailNoAnswer,
		"-ERR unknown command\r\n":       tunnel.FailBadAnswer,
		"HTTP/1.1 101 Switching\r\n\r\n": tunnel.FailBadAnswer,
		strings.TrimSuffix(tt.OK, "k"):   tunnel.FailBadAnswer,
	} {
		target := tt.Handle(tt.Listen(t), func(_ *wire.Request, conn net.Conn) string {
			fmt.Fprint(conn, answer)
			return ""
		})
		_, err := newForwarder(t).Do(t.Context(), target, tt.Request(t, small))
		wantFailure(t, err, code)
	}
}

func TestAnAnswerThatCannotBePassedOnKeepsItsStatus(t *testing.T) {
	for name, answer := range map[string]string{
		"broken header": "HTTP/1.1 201 Created\r\nbroken\r\n\r\n",
		"long head":     "HTTP/1.1 201 Created\r\nX-A: " + strings.Repeat("x", wire.MaxHead) + "\r\n\r\n",
		"large body":    "HTTP/1.1 201 Created\r\nContent-Length: 99999999999\r\n\r\n",
	} {
		target := tt.Handle(tt.Listen(t), func(*wire.Request, net.Conn) string { return answer })
		if got := wantStatus(t, newForwarder(t), target, small, http.StatusCreated); got.KeepAlive() {
			t.Errorf("%s: the connection would be used again", name)
		}
	}
}

func TestCancellingStopsTheWait(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	target := tt.Handle(tt.Listen(t), func(*wire.Request, net.Conn) string {
		cancel()
		<-t.Context().Done()
		return ""
	})
	_, err := newForwarder(t).Do(ctx, target, tt.Request(t, small))
	if wantFailure(t, err, tunnel.FailTimeout); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestAnEarlyAnswerIsRead(t *testing.T) {
	large := tt.Post("h", "/", strings.Repeat("x", 16<<20))
	for name, c := range map[string]struct {
		answer string
		waits  bool
	}{
		"then hangs up":        {"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", false},
		"ended by hanging up":  {"HTTP/1.0 413 Too Large\r\n\r\nno", false},
		"and then never reads": {"HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n", true},
	} {
		t.Run(name, func(t *testing.T) {
			listener := tt.Listen(t)
			tt.Accept(listener, func(conn net.Conn) {
				_, _ = wire.ReadRequestHead(bufio.NewReader(conn))
				if fmt.Fprint(conn, c.answer); c.waits {
					<-t.Context().Done()
				}
			})
			for _, raw := range []string{large, tt.Post("h", "/", strings.Repeat("x", 20<<10))} {
				wantStatus(t, newForwarder(t), tunnel.Target{Host: listener.Addr().String()}, raw, http.StatusRequestEntityTooLarge)
			}
		})
	}
}

func TestAHandlerThatAcceptsFirstStillGetsTheWholeBody(t *testing.T) {
	const size = 16 << 20
	listener, read := tt.Listen(t), make(chan int64, 1)
	tt.Accept(listener, func(conn net.Conn) {
		reader := bufio.NewReader(conn)
		_, _ = wire.ReadRequestHead(reader)
		fmt.Fprint(conn, tt.OK)
		n, _ := io.CopyN(io.Discard, reader, size)
		read <- n
	})
	wantStatus(t, newForwarder(t), tunnel.Target{Host: listener.Addr().String()}, tt.Post("h", "/", strings.Repeat("x", size)), http.StatusOK)
	if n := <-read; n != size {
		t.Errorf("it read %d bytes", n)
	}
}

func TestACrashOnAReusedConnectionIsReportedAndNotRepeated(t *testing.T) {
	for _, resets := range []bool{false, true} {
		var conns reuses
		var requests atomic.Int64
		target := tt.Handle(tt.Listen(t), func(_ *wire.Request, conn net.Conn) string {
			if requests.Add(1); !conns.again(conn) {
				return tt.OK
			}
			if resets {
				_ = conn.(*net.TCPConn).SetLinger(0)
			}
			return ""
		})
		f, sent := newForwarder(t), int64(0)
		var err error
		testenv.Eventually(t, "a reused connection", func() bool {
			sent++
			_, err = f.Do(t.Context(), target, tt.Request(t, small))
			return err != nil
		})
		if wantFailure(t, err, tunnel.FailNoAnswer); requests.Load() != sent {
			t.Errorf("%d were sent, and the handler read %d", sent, requests.Load())
		}
	}
}

func TestAConnectionThatTheHandlerClosedIsNotItsFailure(t *testing.T) {
	var conns reuses
	var requests, closed atomic.Int64
	last := make(chan net.Conn, 1)
	target := tt.Handle(tt.Listen(t), func(_ *wire.Request, conn net.Conn) string {
		if requests.Add(1); conns.again(conn) {
			last <- conn
		}
		return tt.OK
	})
	f, sent := newForwarder(t), int64(0)
	testenv.Eventually(t, "reused connections", func() bool {
		for range 3 { // One right after the close finds it by writing, and one after a pause by looking.
			sent++
			if wantStatus(t, f, target, small, http.StatusOK); len(last) > 0 {
				(<-last).Close()
				closed.Add(1)
			}
		}
		return closed.Load() >= 10
	})
	if requests.Load() != sent {
		t.Errorf("%d were sent, and the handler read %d", sent, requests.Load())
	}
}

func TestConnectionsAreNotReusedWhereThatCouldHurt(t *testing.T) {
	for name, c := range map[string]struct{ request, answer string }{
		"after chunks":      {"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", tt.OK},
		"Django":            {small, "HTTP/1.1 200 OK\r\nServer: WSGIServer/0.2 CPython/3.11.2\r\nContent-Length: 0\r\n\r\n"},
		"asked to close":    {tt.Post("h", "/", "", "Connection: close"), tt.OK},
		"a longer answer":   {small, tt.OK + "more"},
		"a GET with a body": {"GET" + small[len("POST"):], tt.OK},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var conns reuses
			target := tt.Handle(tt.Listen(t), func(_ *wire.Request, conn net.Conn) string {
				if conns.again(conn) {
					t.Error("reused")
				}
				return c.answer
			})
			f := newForwarder(t)
			for range 8 {
				wantStatus(t, f, target, c.request, http.StatusOK)
				time.Sleep(10 * time.Millisecond)
			}
		})
	}
}

func TestReuseStopsOnceAnAnswerStalls(t *testing.T) {
	var conns reuses
	var stalls atomic.Int64
	target := tt.Handle(tt.Listen(t), func(_ *wire.Request, conn net.Conn) string {
		fmt.Fprint(conn, strings.TrimSuffix(tt.OK, "ok"))
		if conns.again(conn) {
			stalls.Add(1)
			time.Sleep(400 * time.Millisecond)
		}
		return "ok"
	})
	f := newForwarder(t)
	testenv.Eventually(t, "a stall", func() bool { return wantStatus(t, f, target, small, http.StatusOK).OK() && stalls.Load() > 0 })
	for range 8 {
		wantStatus(t, f, target, small, http.StatusOK)
		time.Sleep(10 * time.Millisecond)
	}
	if stalls.Load() != 1 {
		t.Errorf("%d answers stalled", stalls.Load())
	}
}
