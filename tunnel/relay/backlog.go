package relay

import (
	"errors"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/backoff"
	"whyhook/tunnel/internal/protocol"
)

// Why a delivery is not queued. Senders and the client are told these.
var (
	errTunnelFull = errors.New("this tunnel's queue is full")
	errRelayFull  = errors.New("the relay's queue is full")
	errNotStored  = errors.New("the relay cannot write to its queue")
	errRevoked    = errors.New("this tunnel's token is no longer accepted")
)

// backlog is a tunnel's count of what its client has yet to keep. The slot's lock guards it.
type backlog struct {
	count   int // stored, or about to be
	bytes   int64
	pushing int // of count, those not yet stored
	orphans int // of pushing, those from a link that ended: they are older than what is stored
	entries int // rises with each entry
	refused int // since the client was last told
	cause   error
	kept    []tunnel.HandoverID // kept by the client, and still to be deleted
}

// enter holds a delivery's place, so that no later one passes it while it is being stored.
func (b *backlog) enter() {
	b.count++
	b.pushing++
	b.entries++
}

// report returns what to tell the client.
func (b *backlog) report() protocol.Status {
	status := protocol.Status{Waiting: b.count, Refused: b.refused}
	if b.refused > 0 {
		status.Cause, b.refused = b.cause.Error(), 0
	}
	return status
}

// enqueue stores a delivery that has entered the backlog.
func (s *slot) enqueue(d Delivery, orphan bool) error {
	size := int64(len(d.Raw))
	err := s.reserve(size)
	if err == nil {
		err = s.push(d)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog.pushing--
	if orphan {
		s.backlog.orphans--
	}
	if err != nil {
		s.backlog.refused, s.backlog.cause = s.backlog.refused+1, err
		s.shrink(1, size)
	}
	if s.link != nil {
		s.link.wakeDrain()
	}
	return err
}

// reserve counts the bytes even when it refuses them.
func (s *slot) reserve(size int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog.bytes += size
	total, limits := s.relay.queuedBytes.Add(size), s.relay.limits
	switch {
	case s.revoked:
		return errRevoked
	case s.backlog.count > limits.TunnelQueueCount || s.backlog.bytes > limits.TunnelQueueBytes:
		return errTunnelFull
	case total > limits.QueueBytes:
		return errRelayFull
	}
	return nil
}

func (s *slot) push(d Delivery) error {
	err := s.relay.queue.Push(s.name, d)
	if err == nil {
		return nil
	}
	s.relay.complain("cannot queue a delivery", "tunnel", s.name, "error", err)
	if errors.Is(err, ErrDiskFull) {
		return ErrDiskFull
	}
	return errNotStored
}

// shrink needs the lock.
func (s *slot) shrink(count int, bytes int64) {
	bytes = min(bytes, s.backlog.bytes)
	s.backlog.count = max(s.backlog.count-count, s.backlog.pushing)
	s.backlog.bytes -= bytes
	s.relay.queuedBytes.Add(-bytes)
	if s.backlog.count == 0 {
		s.wakeSenders()
	}
}

// drain hands the queue over, batch by batch, for as long as the link lasts.
func (l *link) drain() {
	var pause backoff.Backoff
	for l.conn.Err() == nil {
		batch, err := l.nextBatch()
		switch {
		case err != nil:
			l.slot.relay.complain("cannot read or trim the queue", "tunnel", l.slot.name, "error", err)
			pause.Wait(l.conn.Done())
		case len(batch) > 0:
			l.handOver(batch)
		default:
			l.await(l.queueChanged)
		}
	}
	_ = l.slot.removeKept() // If this fails, the next link tries again.
}

// removeKept deletes what the client has kept. Only one link drains at a time, so it needs no lock.
func (s *slot) removeKept() error {
	if len(s.backlog.kept) == 0 {
		return nil
	}
	err := s.relay.queue.Remove(s.name, s.backlog.kept)
	if err == nil {
		s.backlog.kept = nil
	}
	return err
}

func (l *link) nextBatch() ([]Delivery, error) {
	s := l.slot
	l.reportBacklog()
	if err := s.removeKept(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	before := s.backlog
	s.mu.Unlock()
	if before.count == 0 || before.orphans > 0 {
		return nil, nil
	}
	batch, err := s.relay.queue.Oldest(s.name, protocol.MaxBatchCount, protocol.MaxBatchBytes)
	if err == nil && len(batch) == 0 && before.pushing == 0 {
		// Rows were deleted by hand. The count must not hold live senders back for ever.
		s.mu.Lock()
		if s.backlog.entries == before.entries {
			s.shrink(before.count, before.bytes)
			l.wakeDrain()
		}
		s.mu.Unlock()
	}
	return batch, err
}

func (l *link) reportBacklog() {
	l.slot.mu.Lock()
	status := l.slot.backlog.report()
	l.slot.mu.Unlock()
	if status.Waiting != l.reported || status.Refused > 0 {
		l.reported = status.Waiting
		l.conn.Send(false, jsonFrame(protocol.KindStatus, status))
	}
}

func (l *link) handOver(batch []Delivery) {
	var (
		frames []protocol.Frame
		ids    []tunnel.HandoverID
		bytes  int64
	)
	for _, d := range batch {
		frames, ids, bytes = append(frames, d.Frame(protocol.KindQueued)), append(ids, d.ID), bytes+int64(len(d.Raw))
	}
	l.batchOut.Store(true)
	l.conn.Send(false, append(frames, protocol.NewFrame(protocol.KindBatchEnd, nil))...)
	if !l.await(l.kept) {
		return
	}
	s := l.slot
	s.mu.Lock()
	s.backlog.kept = ids
	s.shrink(len(ids), bytes)
	s.mu.Unlock()
	s.relay.metrics.handedOver.Add(len(ids))
	s.relay.log.Info("handed over", "tunnel", s.name, "count", len(ids), "first", ids[0].String(), "last", ids[len(ids)-1].String())
}
