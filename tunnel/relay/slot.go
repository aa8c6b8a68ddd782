package relay

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"whyhook/tunnel/internal/protocol"
	"whyhook/tunnel/internal/server"
	"whyhook/tunnel/wire"
)

// A delivery may not overtake the queue. While a client is catching up, a live
// sender waits for that to end, and is queued only if it does not. When the end
// is near it waits longer, or a steady load would keep the queue from emptying.
// Both together stay under the 3 s that the most impatient providers allow.
const (
	catchUpWait    = time.Second
	lastBatchWait  = 1500 * time.Millisecond
	lastBatchCount = 2 * protocol.MaxBatchCount
)

// slot is one named tunnel, whether or not its client is connected.
type slot struct {
	relay    *Relay
	name     string
	owner    Owner
	revoked  bool // its token is no longer accepted, so nobody could collect its queue
	inFlight *server.Budget

	linking  sync.Mutex // held while a link replaces another
	lastLink *link      // guarded by linking; it may have ended

	mu       sync.Mutex
	link     *link  // nil while the client is away
	origin   string // as last announced
	backlog  backlog
	caughtUp chan struct{} // closed when live senders should look again; nil if none waits
}

func newSlot(r *Relay, claim Claim) *slot {
	s := &slot{
		relay: r, name: claim.Name, owner: claim.Owner, revoked: !r.accepts(claim.Owner),
		inFlight: r.inFlight.Share(r.limits.TunnelInFlight, assuredInFlight),
		backlog:  backlog{count: claim.Waiting, bytes: claim.Bytes},
	}
	if r.address.public != "" {
		s.origin, _ = r.address.of(s.name, "")
	}
	return s
}

// call is a sender that waits on the client. It gets the answer's bytes, or nil if the link ended.
type call struct {
	queueable bool
	answer    chan []byte
}

var calls = sync.Pool{New: func() any { return &call{answer: make(chan []byte, 1)} }}

// Deliver passes a request to the client, or queues it.
func (s *slot) Deliver(req *wire.Request, from net.Conn) *wire.Response {
	d := Delivery{At: time.Now(), Raw: req.Raw()}
	d.ID = s.relay.ids.Next(d.At)
	c := calls.Get().(*call)
	defer calls.Put(c)
	c.queueable = !needsAnswer(req)

	s.mu.Lock()
	d.Origin = s.relay.address.postedTo(req, from, s.origin)
	l := s.link
	if c.queueable && s.backlog.count > 0 {
		l = s.awaitCatchUp()
	}
	if l == nil {
		if c.queueable {
			s.backlog.enter()
		}
		s.mu.Unlock()
		return s.withoutClient(d, c.queueable, false)
	}
	l.calls[d.ID] = c
	crowded := len(l.calls) > 1
	s.mu.Unlock()

	l.conn.Send(crowded, d.Frame(protocol.KindDeliver))
	raw := <-c.answer
	if raw == nil {
		return s.withoutClient(d, c.queueable, true)
	}
	answer, err := wire.ParseResponse(raw, req.Method)
	if err != nil || answer.Status < http.StatusOK {
		return s.finish(d, outcomeBadAnswer, ownAnswer(http.StatusBadGateway, "the client's answer cannot be read"))
	}
	return s.finish(d, outcomePassed, answer)
}

// awaitCatchUp returns the link once nothing is queued, or nil if the delivery must be queued. It needs the lock.
func (s *slot) awaitCatchUp() *link {
	catchingUp := func() bool { return s.link != nil && !s.link.stalled && s.backlog.count > 0 }
	for _, wait := range []time.Duration{catchUpWait, lastBatchWait} {
		deadline := time.Now().Add(wait)
		for catchingUp() && time.Now().Before(deadline) {
			if s.caughtUp == nil {
				s.caughtUp = make(chan struct{})
			}
			caughtUp := s.caughtUp
			s.mu.Unlock()
			select {
			case <-caughtUp:
			case <-time.After(time.Until(deadline)):
			}
			s.mu.Lock()
		}
		if s.backlog.count > lastBatchCount {
			break
		}
	}
	if s.backlog.count > 0 {
		return nil
	}
	return s.link
}

// wakeSenders needs the lock.
func (s *slot) wakeSenders() {
	if s.caughtUp != nil {
		close(s.caughtUp)
		s.caughtUp = nil
	}
}

// withoutClient answers for a client that cannot. A queueable delivery has already entered the backlog.
func (s *slot) withoutClient(d Delivery, queueable, orphan bool) *wire.Response {
	if !queueable {
		return s.finish(d, outcomeAway, ownAnswer(http.StatusServiceUnavailable, "the client is away, and this request needs its handler's answer"))
	}
	if err := s.enqueue(d, orphan); err != nil {
		return s.finish(d, outcomeNotQueued, ownAnswer(http.StatusServiceUnavailable, err.Error()))
	}
	return s.finish(d, outcomeQueued, ownAnswer(http.StatusAccepted, "queued for the client"))
}

func (s *slot) finish(d Delivery, result outcome, answer *wire.Response) *wire.Response {
	took := time.Since(d.At)
	s.relay.metrics.answered(result, took)
	level := slog.LevelInfo
	if result == outcomePassed {
		level = slog.LevelDebug
	}
	if log := s.relay.log; log.Enabled(context.Background(), level) {
		log.Log(context.Background(), level, "delivery", "tunnel", s.name, "id", d.ID.String(),
			"outcome", result.String(), "status", answer.Status, "bytes", len(d.Raw), "took", took)
	}
	return answer
}
