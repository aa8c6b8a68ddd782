// Package link is the client of a relay. It keeps one tunnel connected, and
// passes what arrives to a tunnel.Receiver.
package link

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/backoff"
	"whyhook/tunnel/internal/protocol"
)

// Config says which tunnel to hold.
type Config struct {
	RelayURL, Name, Token string
	AllowPlain            bool                    // send the token without TLS beyond this machine
	OnStatus              func(tunnel.LinkStatus) // called one at a time; it must not block
	RootCAs               *x509.CertPool          // nil for the system's
	Silence               time.Duration           // after this the link counts as dead; zero for 15 s
}

// ErrPlain is why Run refuses an http:// relay beyond this machine without AllowPlain.
var ErrPlain = errors.New("the token would cross the network unencrypted")

// NewName returns a tunnel name that cannot be guessed.
func NewName() string { return strings.ToLower(rand.Text()[:20]) }

// client is what outlives each connection.
type client struct {
	Config
	relay    tunnel.Target
	instance string
	receiver tunnel.Receiver
	workers  *workers

	mu     sync.Mutex
	status tunnel.LinkStatus
}

// Run holds the tunnel until ctx ends, and then returns nil. It reconnects for
// ever, and returns an error only for what trying again cannot mend.
func Run(ctx context.Context, config Config, receiver tunnel.Receiver) error {
	c, err := newClient(config, receiver)
	if err != nil {
		return err
	}
	defer c.workers.close()
	c.report(func(status *tunnel.LinkStatus) { status.State = tunnel.LinkConnecting })
	var pause backoff.Backoff
	for wasUp := false; ; {
		s, err := c.connect(ctx)
		if err == nil {
			wasUp = true
			pause.Succeeded()
			err = s.run(ctx)
		}
		if ctx.Err() != nil {
			return nil
		}
		if refused, ok := errors.AsType[*refusal](err); ok && (refused.lasting || !wasUp) {
			return err
		}
		c.report(func(status *tunnel.LinkStatus) { status.State, status.Err = tunnel.LinkDown, err })
		if !pause.Wait(ctx.Done()) {
			return nil
		}
	}
}

func newClient(config Config, receiver tunnel.Receiver) (*client, error) {
	relay, err := protocol.ParseRelayURL(config.RelayURL)
	if err != nil {
		return nil, err
	}
	if err := protocol.CheckName(config.Name); err != nil {
		return nil, err
	}
	config.Token = strings.TrimSpace(config.Token)
	switch {
	case config.Token == "":
		return nil, errors.New("a relay needs a token: give --token or set WHYHOOK_TOKEN")
	case !httpguts.ValidHeaderFieldValue(config.Token):
		return nil, errors.New("the token holds a line break or another control character")
	case !relay.TLS && !relay.Local() && !config.AllowPlain:
		return nil, fmt.Errorf("%w to %s: use https://", ErrPlain, relay)
	}
	return &client{Config: config, relay: relay, instance: rand.Text(), receiver: receiver, workers: newWorkers()}, nil
}

func (c *client) report(change func(*tunnel.LinkStatus)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.status)
	if c.OnStatus != nil {
		c.OnStatus(c.status)
	}
}
