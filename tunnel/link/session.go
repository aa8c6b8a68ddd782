package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/backoff"
	"whyhook/tunnel/internal/protocol"
	"whyhook/tunnel/wire"
)

// How long answers in flight may take once the client is told to stop. The relay queues the rest.
const leavingTime = 2 * time.Second

// session is one connection to the relay.
type session struct {
	*client
	conn   *protocol.Conn
	prefix string

	// Owned by the reader.
	batch      []tunnel.Arrival
	batchBytes int
	batches    chan []tunnel.Arrival
	refused    int
}

func (c *client) connect(ctx context.Context) (*session, error) {
	asked := time.Now()
	socket, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{client: c, conn: protocol.NewConn(socket, c.Silence), batches: make(chan []tunnel.Arrival, 1)}
	defer context.AfterFunc(ctx, func() { s.conn.Close(ctx.Err()) })()
	welcome, err := s.readWelcome()
	if err != nil {
		s.conn.Close(err)
		return nil, err
	}
	s.prefix = welcome.Prefix
	s.conn.SetClock(asked, welcome.Time)
	c.report(func(status *tunnel.LinkStatus) {
		status.State, status.URL, status.Err = tunnel.LinkUp, welcome.Origin+welcome.Prefix, nil
		s.noteQueue(status, welcome.Status)
	})
	return s, nil
}

func (s *session) readWelcome() (protocol.Welcome, error) {
	var welcome protocol.Welcome
	kind, size, err := s.conn.Next()
	if err != nil {
		return welcome, err
	}
	if kind != protocol.KindWelcome {
		return welcome, protocol.Violation("no welcome came first")
	}
	payload, err := s.conn.Payload(size)
	if err != nil {
		return welcome, err
	}
	if json.Unmarshal(payload, &welcome) != nil || !protocol.ValidOrigin(welcome.Origin) || welcome.Prefix != "" && welcome.Prefix != "/"+s.Name {
		return welcome, protocol.Violation("its welcome cannot be read")
	}
	return welcome, nil
}

func (s *session) noteQueue(status *tunnel.LinkStatus, queue protocol.Status) {
	status.Waiting = max(queue.Waiting, 0)
	if queue.Refused > 0 {
		s.refused += queue.Refused
		status.Note = fmt.Sprintf("the relay answered 503 to %d of your deliveries: %s", s.refused, shown(queue.Cause))
	}
}

// run serves the connection until it ends, and returns why it did.
func (s *session) run(ctx context.Context) error {
	var keeper sync.WaitGroup
	keeper.Go(s.keepBatches)
	defer keeper.Wait()
	defer context.AfterFunc(ctx, s.leave)()
	for {
		if err := s.readFrame(ctx); err != nil {
			s.conn.Close(err)
			return s.conn.Err()
		}
	}
}

func (s *session) leave() {
	left := errors.New("the client is stopping")
	timer := time.AfterFunc(leavingTime, func() { s.conn.Close(left) })
	defer timer.Stop()
	for s.workers.busy.Load() > 0 && s.conn.Err() == nil {
		time.Sleep(5 * time.Millisecond)
	}
	s.conn.Flush()
	s.conn.Close(left)
}

func (s *session) readFrame(ctx context.Context) error {
	kind, size, err := s.conn.Next()
	if err != nil {
		return err
	}
	switch kind {
	case protocol.KindDeliver:
		if ctx.Err() != nil {
			return s.conn.Skip(size)
		}
		return s.readLive(size)
	case protocol.KindQueued:
		return s.readQueued(size)
	case protocol.KindBatchEnd:
		return s.endBatch()
	case protocol.KindStatus:
		return s.readStatus(size)
	}
	return protocol.Violation(fmt.Sprintf("a relay sends no frame of kind %d here", kind))
}

func (s *session) readDelivery(size int) (protocol.Delivery, error) {
	payload, err := s.conn.Payload(size)
	if err != nil {
		return protocol.Delivery{}, err
	}
	return protocol.ParseDelivery(payload)
}

func (s *session) arrival(d protocol.Delivery) (tunnel.Arrival, error) {
	req, err := wire.ParseRequest(d.Raw)
	if err != nil {
		return tunnel.Arrival{}, protocol.Violation("a delivery is not an HTTP request: " + shown(err.Error()))
	}
	return tunnel.Arrival{
		Request: req, At: d.At, Source: tunnel.SourceRelay, Origin: d.Origin, Prefix: s.prefix,
		Handover: d.ID, ClockOffset: s.conn.ClockOffset(),
	}, nil
}

func (s *session) readLive(size int) error {
	if !s.workers.haveRoom(size) {
		return s.refuseLive(size)
	}
	d, err := s.readDelivery(size)
	if err == nil {
		s.workers.start(job{s, d})
	}
	return err
}

var busyAnswer = sync.OnceValue(func() []byte {
	return wire.NewResponse(http.StatusTooManyRequests, wire.Header{{Name: "Retry-After", Value: "1"}}, nil).Raw()
})

func (s *session) refuseLive(size int) error {
	const idSize = len(tunnel.HandoverID{})
	if size < idSize {
		return protocol.Violation("a delivery is cut short")
	}
	id, err := s.conn.Payload(idSize)
	if err != nil {
		return err
	}
	s.conn.Post(protocol.AnswerFrame(tunnel.HandoverID(id), busyAnswer()))
	return s.conn.Skip(size - idSize)
}

// answer runs on a worker.
func (s *session) answer(d protocol.Delivery) {
	arrival, err := s.arrival(d)
	if err != nil {
		s.conn.Close(err)
		return
	}
	answer := s.receiver.Receive(arrival)
	s.conn.Send(s.workers.busy.Load() > 1, protocol.AnswerFrame(d.ID, answer.RawFor(arrival.Request.Method)))
}

func (s *session) readQueued(size int) error {
	if len(s.batch) >= protocol.MaxBatchCount || s.batchBytes >= protocol.MaxBatchBytes {
		return protocol.Violation("a batch is too large")
	}
	d, err := s.readDelivery(size)
	if err != nil {
		return err
	}
	arrival, err := s.arrival(d)
	if err != nil {
		return err
	}
	s.batch, s.batchBytes = append(s.batch, arrival), s.batchBytes+len(d.Raw)
	return nil
}

func (s *session) endBatch() error {
	if len(s.batch) == 0 {
		return protocol.Violation("a batch is empty")
	}
	select {
	case s.batches <- s.batch:
		s.batch, s.batchBytes = nil, 0
		return nil
	default:
		return protocol.Violation("a batch came before the last was kept")
	}
}

func (s *session) readStatus(size int) error {
	payload, err := s.conn.Payload(size)
	if err != nil {
		return err
	}
	var queue protocol.Status
	if json.Unmarshal(payload, &queue) != nil {
		return protocol.Violation("a status cannot be read")
	}
	s.report(func(status *tunnel.LinkStatus) { s.noteQueue(status, queue) })
	return nil
}

func (s *session) keepBatches() {
	for {
		select {
		case <-s.conn.Done():
			return
		case batch := <-s.batches:
			s.keep(batch)
		}
	}
}

// keep tries for as long as the link is up. After that the relay still has the batch.
func (s *session) keep(batch []tunnel.Arrival) {
	report := func(err error) {
		if err != nil {
			s.conn.Post(protocol.NewFrame(protocol.KindStalled, nil))
			err = fmt.Errorf("deliveries stay on the relay until they can be stored here: %w", err)
		}
		s.report(func(status *tunnel.LinkStatus) { status.Err = err })
	}
	if backoff.Retry(s.conn.Done(), func() error { return s.receiver.Keep(batch) }, report) {
		s.conn.Post(protocol.NewFrame(protocol.KindKept, nil))
	}
}
