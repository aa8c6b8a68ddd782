package tunnel

import (
	"sync"
	"time"

	"whyhook/tunnel/wire"
)

// The rules for reusing a connection. Reuse pays only in a burst, so every doubt means a fresh one.
const (
	maxIdleConns = 256
	maxIdleTime  = 500 * time.Millisecond // well under any server's own limit, so that the two never race
	provingTime  = 20 * time.Millisecond  // a server that closes without saying so has done it by then
	recheckAfter = 2 * time.Millisecond
	stallTime    = 30 * time.Millisecond // an answer written in pieces waits so for a delayed ACK, but only on a reused connection
	stallPenalty = time.Minute
)

// pool is the idle connections to one handler.
type pool struct {
	mu         sync.Mutex
	idle       []*handlerConn // oldest first
	trusted    bool           // the handler was seen to keep a connection open
	avoidUntil time.Time
	sweeping   bool
	closed     bool
}

// take returns an idle connection that is still open, or nil.
func (p *pool) take() *handlerConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		last := len(p.idle) - 1
		conn := p.idle[last]
		switch {
		case p.trusted:
			p.idle = p.idle[:last]
		case time.Since(p.idle[0].idleSince) >= provingTime:
			conn, p.idle = p.idle[0], p.idle[1:]
		default:
			return nil
		}
		idle := time.Since(conn.idleSince)
		if idle < maxIdleTime {
			if p.trusted = idle < recheckAfter || quiet(conn.tcp); p.trusted {
				conn.reused = true
				return conn
			}
		}
		conn.abort()
	}
	return nil
}

func (p *pool) release(conn *handlerConn, req *wire.Request, answer *wire.Response) {
	if !conn.finishWriting(answer) {
		return
	}
	now := time.Now()
	if conn.reused && conn.stalled {
		p.distrust(stallPenalty)
	}
	p.mu.Lock()
	keep := !p.closed && len(p.idle) < maxIdleConns && now.After(p.avoidUntil) && conn.reusable(req, answer)
	if keep {
		conn.idleSince = now
		p.idle = append(p.idle, conn)
		p.sweepLater()
	}
	p.mu.Unlock()
	if !keep {
		conn.Close()
	}
}

// distrust drops the idle connections, and keeps no more for a while.
func (p *pool) distrust(penalty time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if until := time.Now().Add(penalty); until.After(p.avoidUntil) {
		p.avoidUntil = until
	}
	p.trusted = false
	p.dropIdle(0)
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	p.dropIdle(0)
}

func (p *pool) dropIdle(olderThan time.Duration) {
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= olderThan {
		p.idle[0].abort()
		p.idle = p.idle[1:]
	}
}

// sweepLater closes connections that go unused: one left open holds up a handler's shutdown.
func (p *pool) sweepLater() {
	if p.sweeping || len(p.idle) == 0 {
		return
	}
	p.sweeping = true
	time.AfterFunc(maxIdleTime, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sweeping = false
		p.dropIdle(maxIdleTime)
		p.sweepLater()
	})
}
