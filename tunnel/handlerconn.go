package tunnel

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"whyhook/tunnel/wire"
)

const (
	dialTimeout = 10 * time.Second
	// A request up to this size fits the socket's buffers, so writing it cannot wait on the handler.
	maxInlineWrite = 60 << 10
	// How long a handler that answered before it had read the body may go on reading.
	lateReadTime = 10 * time.Second
)

// DialTCP connects to host:port. It takes localhost to mean both 127.0.0.1 and
// ::1, whatever the hosts file says.
func DialTCP(ctx context.Context, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	host, port, _ := net.SplitHostPort(address)
	if !isLocalhost(host) {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := dialer.DialContext(ctx, "tcp", "127.0.0.1:"+port)
	if err != nil {
		if conn, err := dialer.DialContext(ctx, "tcp", "[::1]:"+port); err == nil {
			return conn, nil
		}
	}
	return conn, err
}

// handlerConn is one connection to a handler, used for one request at a time.
type handlerConn struct {
	net.Conn          // tcp, or TLS over it
	tcp      net.Conn // the socket
	reader   *bufio.Reader
	abort    func()        // closes the socket, from any goroutine
	dialTime time.Duration // about one round trip

	reused    bool
	idleSince time.Time
	written   chan error // the outcome of a write that runs beside the read; else nil
	writeErr  error
	stalled   bool // the last answer was small, and yet stopped halfway
}

func dialHandler(ctx context.Context, target Target) (*handlerConn, error) {
	start := time.Now()
	tcp, err := DialTCP(ctx, target.Host)
	if err != nil {
		if ctx.Err() != nil {
			return nil, interrupted(ctx)
		}
		return nil, &Failure{FailRefused, fmt.Errorf("cannot connect to %s: %w", target.Host, rootCause(err))}
	}
	conn := &handlerConn{Conn: tcp, tcp: tcp, abort: func() { tcp.Close() }, dialTime: time.Since(start)}
	if target.TLS {
		if conn.Conn, err = handshake(ctx, tcp, target); err != nil {
			conn.abort()
			return nil, err
		}
	}
	conn.reader = bufio.NewReader(conn.Conn)
	return conn, nil
}

func handshake(ctx context.Context, tcp net.Conn, target Target) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(target.Host)
	// Nobody stands between two processes of one machine, and development certificates are self-signed.
	secure := tls.Client(tcp, &tls.Config{ServerName: host, InsecureSkipVerify: target.Local(), NextProtos: []string{"http/1.1"}})
	err := secure.HandshakeContext(ctx)
	socketErr, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return secure, nil
	case ctx.Err() != nil:
		return nil, interrupted(ctx)
	case errors.Is(err, io.EOF) || socketErr != nil && socketErr.Op != "remote error":
		return nil, &Failure{FailNoAnswer, errors.New("the handler closed the connection during the TLS handshake")}
	case errors.As(err, new(tls.RecordHeaderError)):
		return nil, &Failure{FailTLS, fmt.Errorf("%s does not speak TLS; use http:// in the target", target.Host)}
	}
	return nil, &Failure{FailTLS, fmt.Errorf("TLS with %s: %w", target.Host, err)}
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

// roundTrip reads the answer even if the write fails: a handler may refuse a body without reading it.
func (c *handlerConn) roundTrip(req *wire.Request) (*wire.Response, error) {
	c.written, c.writeErr = nil, nil
	if req.Size() <= maxInlineWrite {
		_, c.writeErr = req.WriteTo(c.Conn)
	} else {
		written := make(chan error, 1)
		c.written = written
		go func() {
			_, err := req.WriteTo(c.Conn)
			written <- err
		}()
	}
	start, err := c.reader.Peek(1)
	if err != nil {
		if c.reused && c.closedBeforeRequest(err) {
			return nil, errStale
		}
		return nil, noAnswer(err)
	}
	if start[0] != 'H' { // Another protocol may never send the blank line that ends a head.
		return nil, &Failure{FailBadAnswer, errors.New("the answer is not HTTP; if the handler speaks TLS, use https:// in the target")}
	}
	firstPiece, firstAt := c.reader.Buffered(), time.Now()
	answer, err := wire.ReadResponse(c.reader, req.Method)
	if partial, ok := errors.AsType[*wire.StatusOnlyError](err); ok {
		return statusAlone(partial, req.Method), nil
	}
	switch {
	case errors.Is(err, io.EOF): // after an interim answer
		return nil, noAnswer(err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, &Failure{FailBadAnswer, errors.New("the handler closed the connection in the middle of its answer")}
	case err != nil:
		return nil, &Failure{FailBadAnswer, fmt.Errorf("cannot read the handler's answer: %w", rootCause(err))}
	case answer.Status == http.StatusSwitchingProtocols:
		return nil, &Failure{FailBadAnswer, errors.New("the handler switched protocols, which is not tunnelled")}
	}
	size := answer.Size()
	c.stalled = firstPiece < size && size < c.reader.Size() && time.Since(firstAt) >= stallTime
	return answer, nil
}

// statusAlone stands in for an answer that cannot be passed on. The handler has
// had its say, so sending the delivery again would make it act twice.
func statusAlone(answer *wire.StatusOnlyError, method string) *wire.Response {
	closing := wire.Field{Name: "Connection", Value: "close"}
	if method == http.MethodHead {
		return wire.NewResponse(answer.Status, wire.Header{closing}, nil)
	}
	return wire.NewTextResponse(answer.Status, "whyhook kept only the status of the handler's answer: "+answer.Error(), closing)
}

func noAnswer(err error) *Failure {
	if errors.Is(err, io.EOF) {
		return &Failure{FailNoAnswer, errors.New("the handler closed the connection without an answer")}
	}
	return &Failure{FailNoAnswer, fmt.Errorf("the handler gave no answer: %w", rootCause(err))}
}

// closedBeforeRequest tells a stale connection from a crash. A socket that was
// already closed resets the request's bytes, so that the next write fails. One
// that read them and then closed has had nothing to reset.
func (c *handlerConn) closedBeforeRequest(readErr error) bool {
	if c.written != nil {
		_ = c.tcp.SetWriteDeadline(time.Now().Add(time.Second))
		c.writeErr = <-c.written
	}
	if c.writeErr != nil || !errors.Is(readErr, io.EOF) {
		return c.writeErr != nil
	}
	time.Sleep(min(2*c.dialTime, time.Second))
	_ = c.tcp.SetWriteDeadline(time.Time{})
	_, err := c.tcp.Write([]byte("\r\n"))
	return err != nil
}

// finishWriting reports whether the whole request is written. If not, the
// connection is closed, after a handler that accepted it has had time to read on.
func (c *handlerConn) finishWriting(answer *wire.Response) bool {
	if c.written != nil {
		select {
		case c.writeErr = <-c.written:
		default:
			if !answer.OK() {
				c.abort()
				return false
			}
			_ = c.tcp.SetWriteDeadline(time.Now().Add(lateReadTime))
			go func() {
				<-c.written //nolint:errcheck // The answer has come, however the write ends.
				c.abort()
			}()
			return false
		}
	}
	if c.writeErr != nil {
		c.abort()
	}
	return c.writeErr == nil
}

// reusable reports whether the handler is sure to read the next request from its first byte.
func (c *handlerConn) reusable(req *wire.Request, answer *wire.Response) bool {
	if !req.KeepAlive() || !answer.KeepAlive() || c.reader.Buffered() > 0 || req.Chunked() || req.Header.Has("Expect") {
		return false
	}
	if len(req.Body()) > 0 && (req.Method == http.MethodGet || req.Method == http.MethodHead) {
		return false
	}
	// These development servers write answers in pieces, or leave an unread body in the stream.
	server := answer.Header.Get("Server")
	return !strings.Contains(server, "Python") && !strings.HasPrefix(server, "WSGIServer") && !strings.HasPrefix(server, "WEBrick")
}
