// Package server is the HTTP/1.1 loop of the door and the relay. Unlike
// net/http it keeps each request's exact bytes, and writes answers as they are.
package server

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"whyhook/tunnel/wire"
)

// Endpoint answers whole requests.
type Endpoint interface {
	Deliver(req *wire.Request, from net.Conn) *wire.Response
}

// Plan is what to do with a request whose head has been read. One of Answer, Hijack and Endpoint is set.
type Plan struct {
	Answer   *wire.Response                // sent without reading the body
	Hijack   func(net.Conn, *bufio.Reader) // takes the connection over, and must close it
	Endpoint Endpoint
	Budget   *Budget // pays for Endpoint's request until it is answered
}

// Config is how a listener is served. Only Admit is required.
type Config struct {
	Admit    func(head *wire.Request) Plan
	TLS      *tls.Config
	OnRefuse func(*wire.Error) // told of each request that the loop itself turns away
	MaxConns int
	Patience time.Duration // for a head and each pause in a body or an answer; the idle time and the wait for a turn follow from it
}

const (
	defaultMaxConns = 4096
	defaultPatience = 15 * time.Second
	// A head has no tunnel to pay for it yet, so unusually long ones share this.
	longHeadsInFlight = 16 << 20
	shutdownTime      = 3 * time.Second
)

type server struct {
	Config
	// now is a coarse clock. Deadlines are checked against it by one sweep, so that a request sets no timer.
	now       atomic.Int64
	longHeads *Budget
	stopping  atomic.Bool
	running   sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Serve serves the listener, and closes it, when ctx ends. Requests in flight then get a few seconds.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	config.MaxConns = cmp.Or(config.MaxConns, defaultMaxConns)
	config.Patience = cmp.Or(config.Patience, defaultPatience)
	s := &server{Config: config, longHeads: NewBudget(longHeadsInFlight), conns: map[*conn]struct{}{}}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	go s.sweep(ctx)
	defer s.shutDown()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.start(socket)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept on %s: %w", listener.Addr(), err)
		default: // Most likely out of file descriptors.
			s.evict()
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (s *server) start(socket net.Conn) {
	s.mu.Lock()
	full := len(s.conns) >= s.MaxConns
	s.mu.Unlock()
	if full && !s.evict() {
		socket.Close()
		return
	}
	c := newConn(s, socket)
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	s.running.Add(1)
	go func() {
		hijack := c.serve()
		s.mu.Lock()
		delete(s.conns, c)
		s.mu.Unlock()
		if hijack == nil {
			c.stream.Close()
		}
		s.running.Done()
		if hijack != nil {
			_ = c.socket.SetDeadline(time.Time{})
			hijack(c.stream, c.reader)
		}
	}()
}

// evict makes room by closing the connection that has kept the server waiting longest.
func (s *server) evict() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	var slowest *conn
	for c := range s.conns {
		if c.deadline.Load() != never && (slowest == nil || c.lastHeard.Load() < slowest.lastHeard.Load()) {
			slowest = c
		}
	}
	if slowest == nil {
		return false
	}
	delete(s.conns, slowest)
	slowest.socket.Close()
	return true
}

func (s *server) sweep(ctx context.Context) {
	start := time.Now()
	ticker := time.NewTicker(s.Patience / 15)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := int64(time.Since(start))
		s.now.Store(now)
		s.each(func(c *conn) {
			if c.deadline.Load() < now {
				c.interrupt()
			}
		})
	}
}

func (s *server) each(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}

func (s *server) shutDown() {
	s.stopping.Store(true)
	s.each(func(c *conn) {
		if c.idle.Load() {
			c.interrupt()
		}
	})
	done := make(chan struct{})
	go func() {
		s.running.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(shutdownTime):
		s.each(func(c *conn) { c.socket.Close() })
	}
}
