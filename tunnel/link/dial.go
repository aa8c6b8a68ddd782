package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"whyhook/internal/text"
	"whyhook/tunnel/internal/protocol"
)

const (
	handshakeTimeout  = 20 * time.Second
	maxHandshakeBytes = 1 << 20
	readBufferSize    = 256 << 10
)

// refusal is a failure to connect that points to a mistake in the settings.
// Once the link has been up, only a lasting one ends Run: the others may be a
// captive portal, or another client that will go away.
type refusal struct {
	error
	lasting bool
}

// dial opens the WebSocket.
func (c *client) dial(ctx context.Context) (*websocket.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var socket handshakeConn
	stop := func() bool { return true }
	dialer := websocket.Dialer{
		TLSClientConfig: &tls.Config{RootCAs: c.RootCAs},
		ReadBufferSize:  readBufferSize,
		WriteBufferSize: protocol.WriteBufferSize,
		WriteBufferPool: protocol.WriteBuffers,
		NetDialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dialRelay(ctx, c.relay)
			if err != nil {
				return nil, err
			}
			socket.Conn, stop = conn, context.AfterFunc(ctx, func() { conn.Close() })
			return &socket, nil
		},
	}
	origin := c.relay.String()
	conn, answer, err := dialer.DialContext(ctx, "ws"+strings.TrimPrefix(origin, "http")+protocol.Path, http.Header{
		"Authorization":         {"Bearer " + c.Token},
		protocol.HeaderVersion:  {strconv.Itoa(protocol.Version)},
		protocol.HeaderName:     {c.Name},
		protocol.HeaderInstance: {c.instance},
		protocol.HeaderOrigin:   {origin},
	})
	stop()
	if answer == nil {
		return nil, c.unreachable(err)
	}
	defer answer.Body.Close()
	if err != nil || answer.Header.Get(protocol.HeaderVersion) != strconv.Itoa(protocol.Version) {
		socket.Close()
		return nil, c.turnedAway(answer)
	}
	socket.upgraded = true
	return conn, nil
}

func (c *client) unreachable(err error) error {
	switch {
	case errors.As(err, new(tls.RecordHeaderError)):
		return &refusal{error: fmt.Errorf("the relay at %s does not speak TLS: use http://, or give the relay a certificate", c.relay)}
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return &refusal{error: fmt.Errorf("the relay at %s cannot be trusted: %s", c.relay, shown(err.Error()))}
	}
	return fmt.Errorf("cannot reach the relay at %s: %s", c.relay, shown(err.Error()))
}

func (c *client) turnedAway(answer *http.Response) error {
	said := answer.Status
	if strings.HasPrefix(answer.Header.Get("Content-Type"), "text/plain") {
		body, _ := io.ReadAll(answer.Body)
		said = strings.TrimPrefix(strings.TrimSpace(string(body)), "whyhook: ") + " (" + said + ")"
	}
	version, err := strconv.Atoi(answer.Header.Get(protocol.HeaderVersion))
	switch status := answer.StatusCode; {
	case err == nil && version != protocol.Version:
		return &refusal{errors.New(protocol.Mismatch(version, protocol.Version)), true}
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return fmt.Errorf("the relay at %s is not available: %s", c.relay, shown(said))
	case err != nil:
		return &refusal{error: fmt.Errorf("%s did not answer as a whyhook relay: %s; check the address, and that a proxy in front passes WebSockets", c.relay, shown(said))}
	default:
		return &refusal{fmt.Errorf("the relay at %s refused the link: %s", c.relay, shown(said)), status != http.StatusConflict}
	}
}

// shown makes a relay's words safe to print.
func shown(said string) string { return text.Line(text.Clip(said, 300)) }

// handshakeConn bounds the answer to the handshake, which net/http would read without limit.
type handshakeConn struct {
	net.Conn
	read     int
	upgraded bool
}

func (c *handshakeConn) Read(p []byte) (int, error) {
	if c.upgraded {
		return c.Conn.Read(p)
	}
	if c.read > maxHandshakeBytes {
		return 0, errors.New("its answer is too long")
	}
	n, err := c.Conn.Read(p)
	c.read += n
	return n, err
}
