package relay

import (
	"bufio"
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/protocol"
	"whyhook/tunnel/wire"
)

const handshakeTimeout = 10 * time.Second

var errStopping = errors.New("the relay is stopping")

// serveLink holds a client's connection from its handshake to its end.
func (r *Relay) serveLink(ctx context.Context, req *wire.Request, conn net.Conn, reader *bufio.Reader) {
	defer conn.Close()
	if !r.startLink() {
		return
	}
	defer r.links.Done()
	l, refusal := r.openLink(req, &upgradeWriter{conn: conn, reader: reader})
	if refusal != nil {
		r.metrics.linksRefused.Inc()
		r.complain("link refused", "from", conn.RemoteAddr().String(), "status", refusal.Status, "cause", refusal.Cause)
		version := wire.Field{Name: protocol.HeaderVersion, Value: strconv.Itoa(protocol.Version)}
		_ = conn.SetWriteDeadline(time.Now().Add(handshakeTimeout))
		_, _ = conn.Write(ownAnswer(refusal.Status, refusal.Cause, version, wire.Field{Name: "Connection", Value: "close"}).Raw())
		return
	}
	defer context.AfterFunc(ctx, func() { l.conn.Close(errStopping) })()
	r.log.Info("link up", "tunnel", l.slot.name, "from", conn.RemoteAddr().String())
	r.certs.prepare(l.slot.name)
	r.log.Info("link down", "tunnel", l.slot.name, "cause", l.run().Error())
}

func (r *Relay) startLink() bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if !r.stopping {
		r.links.Add(1)
	}
	return !r.stopping
}

func (r *Relay) openLink(req *wire.Request, w *upgradeWriter) (*link, *wire.Error) {
	if version, _ := strconv.Atoi(req.Header.Get(protocol.HeaderVersion)); version != protocol.Version {
		return nil, &wire.Error{Status: http.StatusUpgradeRequired, Cause: protocol.Mismatch(protocol.Version, version)}
	}
	owner := ownerOf(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
	if !r.accepts(owner) {
		return nil, &wire.Error{Status: http.StatusUnauthorized, Cause: "the token is not one of this relay's; check --token or WHYHOOK_TOKEN"}
	}
	s, refusal := r.claim(req.Header.Get(protocol.HeaderName), owner)
	if refusal != nil {
		return nil, refusal
	}
	s.linking.Lock()
	defer s.linking.Unlock()
	instance := req.Header.Get(protocol.HeaderInstance)
	if !s.vacate(instance) {
		cause := fmt.Sprintf("another client is connected as %q; stop it, or choose another --name", s.name)
		return nil, &wire.Error{Status: http.StatusConflict, Cause: cause}
	}
	socket, err := w.upgrade(req)
	if err != nil {
		return nil, &wire.Error{Status: http.StatusBadRequest, Cause: "the WebSocket handshake is malformed"}
	}
	reached := req.Header.Get(protocol.HeaderOrigin)
	if !protocol.ValidOrigin(reached) {
		reached = tunnel.StatedOrigin(nil, r.address.overTLS)
	}
	return s.attach(protocol.NewConn(socket, r.silence), instance, reached), nil
}

// accepts compares with every token, in constant time.
func (r *Relay) accepts(owner Owner) bool {
	matches := 0
	for _, known := range r.owners {
		matches |= subtle.ConstantTimeCompare(known[:], owner[:])
	}
	return matches == 1
}

// claim returns the owner's tunnel of this name, which it makes if the name is free.
func (r *Relay) claim(name string, owner Owner) (*slot, *wire.Error) {
	if err := protocol.CheckName(name); err != nil {
		return nil, &wire.Error{Status: http.StatusBadRequest, Cause: err.Error()}
	}
	r.claiming.Lock()
	defer r.claiming.Unlock()
	switch s := r.find(name); {
	case s != nil && s.owner == owner:
		return s, nil
	case s != nil:
		return nil, &wire.Error{Status: http.StatusForbidden, Cause: fmt.Sprintf("the name %q belongs to another token; choose another --name", name)}
	case r.names[owner] >= maxNamesPerToken:
		return nil, &wire.Error{Status: http.StatusForbidden, Cause: fmt.Sprintf("this token already has %d names; use one of them", maxNamesPerToken)}
	}
	if err := r.queue.Claim(name, owner); err != nil {
		r.log.Error("cannot store a name", "tunnel", name, "error", err)
		return nil, &wire.Error{Status: http.StatusServiceUnavailable, Cause: "the relay cannot store a new name now"}
	}
	return r.add(Claim{Name: name, Owner: owner}), nil
}

// upgradeWriter is the little of net/http that the WebSocket library needs.
type upgradeWriter struct {
	http.ResponseWriter // never used: refusals are written by the caller
	conn                net.Conn
	reader              *bufio.Reader
}

func (w *upgradeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return w.conn, bufio.NewReadWriter(w.reader, bufio.NewWriterSize(w.conn, 16)), nil
}

func (w *upgradeWriter) upgrade(req *wire.Request) (*websocket.Conn, error) {
	parsed, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(req.Head())))
	if err != nil {
		return nil, err
	}
	upgrader := websocket.Upgrader{
		HandshakeTimeout: handshakeTimeout,
		ReadBufferSize:   8 << 10,
		WriteBufferSize:  protocol.WriteBufferSize,
		WriteBufferPool:  protocol.WriteBuffers,
		Error:            func(http.ResponseWriter, *http.Request, int, error) {},
	}
	return upgrader.Upgrade(w, parsed, http.Header{protocol.HeaderVersion: {strconv.Itoa(protocol.Version)}})
}
