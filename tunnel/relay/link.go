package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/protocol"
)

// link is one connection of a tunnel's client.
type link struct {
	slot     *slot
	conn     *protocol.Conn
	instance string
	ended    chan struct{} // closed once it has let go of the slot

	// Guarded by the slot's lock.
	calls   map[tunnel.HandoverID]*call
	stalled bool // the client cannot keep its batch, so live senders need not wait for it

	// Between the reader, senders and drain.
	queueChanged, kept chan struct{}
	batchOut           atomic.Bool
	reported           int // drain's: the count that the client last heard
}

// vacate ends the tunnel's link so that instance can open another, unless a
// different client still answers on it. The first live client keeps the name,
// so two never take it from each other in turns.
func (s *slot) vacate(instance string) bool {
	old := s.lastLink
	if old == nil {
		return true
	}
	if (instance == "" || old.instance != instance) && old.conn.Alive() {
		return false
	}
	old.conn.Close(errors.New("a new link took its place"))
	<-old.ended
	return true
}

func (s *slot) attach(conn *protocol.Conn, instance, reached string) *link {
	l := &link{
		slot: s, conn: conn, instance: instance, ended: make(chan struct{}),
		calls: map[tunnel.HandoverID]*call{}, queueChanged: make(chan struct{}, 1), kept: make(chan struct{}, 1),
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	welcome := protocol.Welcome{Time: time.Now(), Status: s.backlog.report()}
	welcome.Origin, welcome.Prefix = s.relay.address.of(s.name, reached)
	conn.Post(jsonFrame(protocol.KindWelcome, welcome))
	s.link, s.lastLink, s.origin, l.reported = l, l, welcome.Origin, welcome.Waiting
	return l
}

// detach gives the senders in flight their places in the queue, ahead of any that come later.
func (l *link) detach() {
	s := l.slot
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range l.calls {
		if c.queueable {
			s.backlog.enter()
			s.backlog.orphans++
		}
		c.answer <- nil
	}
	s.link, l.calls = nil, nil
	s.wakeSenders()
}

// run serves the link until it ends, and returns why it did.
func (l *link) run() error {
	defer close(l.ended)
	var draining sync.WaitGroup
	draining.Go(l.drain)
	defer draining.Wait()
	defer l.detach()
	for {
		if err := l.readFrame(); err != nil {
			l.conn.Close(err)
			return l.conn.Err()
		}
	}
}

func (l *link) readFrame() error {
	kind, size, err := l.conn.Next()
	switch {
	case err != nil:
		return err
	case kind == protocol.KindAnswer:
		return l.readAnswer(size)
	case kind == protocol.KindStalled:
		l.setStalled(true)
	case kind == protocol.KindKept && l.batchOut.Swap(false):
		l.setStalled(false)
		l.kept <- struct{}{}
	default:
		return protocol.Violation(fmt.Sprintf("a client sends no frame of kind %d here", kind))
	}
	return nil
}

func (l *link) readAnswer(size int) error {
	payload, err := l.conn.Payload(size)
	if err != nil {
		return err
	}
	id, raw, err := protocol.ParseAnswer(payload)
	if err != nil {
		return err
	}
	l.slot.mu.Lock()
	c := l.calls[id]
	delete(l.calls, id)
	l.slot.mu.Unlock()
	if c == nil {
		return protocol.Violation("an answer to nothing")
	}
	c.answer <- raw
	return nil
}

func (l *link) setStalled(stalled bool) {
	l.slot.mu.Lock()
	defer l.slot.mu.Unlock()
	if l.stalled = stalled; stalled {
		l.slot.wakeSenders()
	}
}

func (l *link) wakeDrain() {
	select {
	case l.queueChanged <- struct{}{}:
	default:
	}
}

// await reports false if the link ended before the signal came.
func (l *link) await(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	case <-l.conn.Done():
		return len(signal) > 0
	}
}

func jsonFrame[T protocol.Welcome | protocol.Status](kind protocol.Kind, value T) protocol.Frame {
	payload, _ := json.Marshal(value) // Neither type can fail.
	return protocol.NewFrame(kind, payload)
}
