package tunnel

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"whyhook/tunnel/wire"
)

// The ways in which an attempt gets no answer.
const (
	FailRefused   = "connection_refused" // no connection was made, so nothing was sent
	FailNoAnswer  = "no_answer"          // the handler closed or reset the connection
	FailBadAnswer = "bad_answer"         // what came back is not a whole HTTP answer
	FailTLS       = "tls"
	FailTimeout   = "timeout" // the caller's context ended; Err is its cause
)

// Failure is why a handler gave no answer.
type Failure struct {
	Code string
	Err  error
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// Forwarder writes requests to handlers, byte for byte. It is safe for concurrent use.
type Forwarder struct {
	mu    sync.Mutex
	pools map[Target]*pool // by target without its path
}

// NewForwarder returns a forwarder with no connections yet.
func NewForwarder() *Forwarder { return &Forwarder{pools: map[Target]*pool{}} }

// Close drops the idle connections.
func (f *Forwarder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pool := range f.pools {
		pool.close()
	}
}

func (f *Forwarder) pool(target Target) *pool {
	target.Path = ""
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.pools[target] == nil {
		f.pools[target] = new(pool)
	}
	return f.pools[target]
}

// Do sends the request as it is and reads the answer, with no time limit but
// ctx. The handler reads it at most once. Every error is a *Failure.
func (f *Forwarder) Do(ctx context.Context, target Target, req *wire.Request) (*wire.Response, error) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx)
	}
	pool := f.pool(target)
	if conn := pool.take(); conn != nil {
		answer, err := pool.exchange(ctx, conn, req)
		if !errors.Is(err, errStale) {
			return answer, err
		}
	}
	conn, err := dialHandler(ctx, target)
	if err != nil {
		return nil, err
	}
	return pool.exchange(ctx, conn, req)
}

// Reachable reports whether the target's port accepts connections.
func (f *Forwarder) Reachable(ctx context.Context, target Target) bool {
	conn, err := DialTCP(ctx, target.Host)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// errStale is a reused connection that the handler had closed before the request reached it.
var errStale = errors.New("stale connection")

// exchange makes one round trip, and then keeps or closes the connection.
func (p *pool) exchange(ctx context.Context, conn *handlerConn, req *wire.Request) (*wire.Response, error) {
	stop := context.AfterFunc(ctx, conn.abort)
	answer, err := conn.roundTrip(req)
	aborted := !stop()
	switch {
	case err == nil && !aborted:
		p.release(conn, req, answer)
		return answer, nil
	case err != nil && aborted:
		err = interrupted(ctx)
	case err != nil && conn.reused:
		p.distrust(0)
	}
	conn.abort()
	return answer, err
}

func interrupted(ctx context.Context) *Failure {
	return &Failure{FailTimeout, fmt.Errorf("stopped waiting for the handler: %w", context.Cause(ctx))}
}
