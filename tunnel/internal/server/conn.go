package server

import (
	"bufio"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"whyhook/tunnel/wire"
)

const (
	never = math.MaxInt64
	// A body or an answer must move at 4 KiB a second on average.
	timePerByte = time.Second / 4096
	usualHead   = 8 << 10
	writePiece  = 32 << 10
	// How long a refused sender may go on writing, so that a reset does not destroy the refusal.
	lingerTime = 5 * time.Second
	// What a request counts for beside its bytes, so that a budget bounds connections too.
	requestCost = 64 << 10
	// The first byte of a TLS handshake.
	tlsRecord = 0x16
)

var (
	errTooSlow = &wire.Error{Status: http.StatusRequestTimeout, Cause: "the request came too slowly"}
	errUpgrade = &wire.Error{Status: http.StatusBadRequest, Cause: "WebSocket and other upgrades are not tunnelled"}
	errNotTLS  = &wire.Error{Status: http.StatusBadRequest, Cause: "this port speaks plain HTTP; use http://"}
)

// conn is one sender's connection.
type conn struct {
	server *server
	socket net.Conn
	stream net.Conn // socket, or TLS over it
	reader *bufio.Reader

	// Shared with the sweep, and in its clock.
	deadline  atomic.Int64 // never, while the endpoint works
	lastHeard atomic.Int64 // in real time: it orders evictions
	idle      atomic.Bool

	inHead, inBody bool
	headBytes      int
	budget         *Budget
	held           int64
	turn           *turn // nil until the request is large
}

func newConn(s *server, socket net.Conn) *conn {
	c := &conn{server: s, socket: socket, stream: socket}
	if s.TLS != nil {
		c.stream = tls.Server(socket, s.TLS)
	}
	c.reader = bufio.NewReader(c)
	c.lastHeard.Store(time.Now().UnixNano())
	c.allow(s.Patience)
	return c
}

func (c *conn) allow(wait time.Duration) { c.deadline.Store(c.server.now.Load() + int64(wait)) }

func (c *conn) interrupt() { _ = c.socket.SetDeadline(time.Unix(1, 0)) }

// Read charges a long head for its bytes, and lets a body earn time by them.
func (c *conn) Read(p []byte) (int, error) {
	n, err := c.stream.Read(p)
	if c.inHead {
		if c.headBytes += n; c.headBytes > usualHead && c.reserve(n) != nil {
			return 0, errBusy
		}
	}
	if c.inBody {
		earned := c.deadline.Load() + int64(n)*int64(timePerByte)
		c.deadline.Store(min(earned, c.server.now.Load()+int64(c.server.Patience)))
		c.lastHeard.Store(time.Now().UnixNano())
	}
	return n, err
}

// serve answers requests until the connection ends, or a plan takes it over.
func (c *conn) serve() (hijack func(net.Conn, *bufio.Reader)) {
	for c.awaitRequest() {
		req, err := c.readHead()
		if err != nil {
			c.refuse("", err)
			return nil
		}
		plan := c.server.Admit(req)
		if plan.Hijack != nil {
			return plan.Hijack
		}
		if !c.follow(plan, req) {
			return nil
		}
		c.lastHeard.Store(time.Now().UnixNano())
		c.allow(6 * c.server.Patience)
	}
	return nil
}

func (c *conn) awaitRequest() bool {
	c.idle.Store(true)
	if c.server.stopping.Load() {
		return false
	}
	first, err := c.reader.Peek(1)
	c.idle.Store(false)
	if err != nil {
		if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
			c.stream = c.socket
			c.refuse("", &wire.Error{Status: http.StatusBadRequest, Cause: "this port speaks TLS; use https://"})
		}
		return false
	}
	if first[0] == tlsRecord {
		c.refuse("", errNotTLS)
		return false
	}
	c.allow(c.server.Patience)
	return true
}

func (c *conn) readHead() (*wire.Request, error) {
	c.inHead, c.headBytes, c.budget = true, c.reader.Buffered(), c.server.longHeads
	req, err := wire.ReadRequestHead(c.reader)
	c.inHead = false
	c.release()
	return req, err
}

// follow carries out a plan, and reports whether the connection may be used again.
func (c *conn) follow(plan Plan, req *wire.Request) bool {
	answer := plan.Answer
	if answer != nil && req.StatedLength() != 0 {
		c.answerAndLinger(req.Method, answer)
		return false
	}
	if answer == nil {
		c.budget = plan.Budget
		if err := c.readBody(req); err != nil {
			c.release()
			c.refuse(req.Method, err)
			return false
		}
		defer c.release()
		c.deadline.Store(never)
		answer = plan.Endpoint.Deliver(req, c.stream)
		if size := answer.Size(); size > requestCost && c.reserve(size) != nil { // A slow reader would hold it.
			c.refuse(req.Method, errBusy)
			return false
		}
	}
	if c.write(answer.RawFor(req.Method)) != nil {
		return false
	}
	again := req.KeepAlive() && answer.KeepAlive() && (req.Proto == "HTTP/1.1" || answer.Header.HasToken("Connection", "keep-alive"))
	if !again && c.reader.Buffered() > 0 {
		c.linger()
	}
	return again
}

func (c *conn) readBody(req *wire.Request) error {
	// Java's client offers h2c on every plain request, and does not mind being ignored.
	if upgrade := req.Header.Get("Upgrade"); upgrade != "" && !strings.EqualFold(upgrade, "h2c") {
		return errUpgrade
	}
	if err := c.reserve(requestCost + req.Size()); err != nil {
		return err
	}
	if !c.budget.fits(req.StatedLength()) {
		return errBusy
	}
	if req.ExpectsContinue() {
		if err := c.write([]byte("HTTP/1.1 100 Continue\r\n\r\n")); err != nil {
			return err
		}
	}
	c.allow(c.server.Patience)
	c.inBody = true
	err := req.ReadBody(c.reader, func(n int) error {
		if c.turn == nil && c.held+int64(n) > largeRequest {
			c.awaitTurn(req)
		}
		return c.reserve(n)
	})
	if c.inBody = false; c.turn != nil {
		c.turn.shrinkTo(2 * c.held)
	}
	return err
}

func (c *conn) awaitTurn(req *wire.Request) {
	size := req.StatedLength()
	if req.Chunked() || req.Header.Has("Content-Encoding") {
		size = unknownSize
	}
	c.deadline.Store(never)
	c.turn = c.budget.turns.await(size, c.server.Patience/3)
	c.allow(c.server.Patience)
}

func (c *conn) reserve(n int) error {
	if !c.budget.take(int64(n)) {
		return errBusy
	}
	c.held += int64(n)
	return nil
}

func (c *conn) release() {
	if c.held > 0 {
		c.budget.add(-c.held)
		c.held = 0
	}
	if c.turn != nil {
		c.turn.end()
		c.turn = nil
	}
}

func (c *conn) write(data []byte) error {
	for len(data) > 0 {
		c.allow(c.server.Patience)
		n, err := c.stream.Write(data[:min(len(data), writePiece)])
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return nil
}

// refuse tells the sender why its request could not be read. method is "" if its head could not.
func (c *conn) refuse(method string, err error) {
	refusal, ok := errors.AsType[*wire.Error](err)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		refusal = errTooSlow
	case errors.Is(err, io.ErrUnexpectedEOF):
		refusal = &wire.Error{Status: http.StatusBadRequest, Cause: "the request is cut short"}
	case !ok:
		return
	}
	if c.server.OnRefuse != nil {
		c.server.OnRefuse(refusal)
	}
	var header wire.Header
	if refusal == errBusy {
		header = wire.Header{{Name: "Retry-After", Value: "1"}}
	}
	c.answerAndLinger(method, wire.NewTextResponse(refusal.Status, "whyhook: "+refusal.Cause, header...))
}

// answerAndLinger sends one of whyhook's own answers to a sender that may still be writing.
func (c *conn) answerAndLinger(method string, answer *wire.Response) {
	header := append(wire.Header{{Name: "Connection", Value: "close"}}, answer.Header...)
	c.allow(c.server.Patience)
	_ = c.socket.SetDeadline(time.Time{})
	if c.write(wire.NewResponse(answer.Status, header, answer.Body()).RawFor(method)) == nil {
		c.linger()
	}
}

func (c *conn) linger() {
	if half, ok := c.stream.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	c.idle.Store(true)
	if !c.server.stopping.Load() {
		c.allow(min(lingerTime, c.server.Patience))
		_, _ = io.CopyN(io.Discard, c.socket, 4*wire.MaxBody)
	}
}
