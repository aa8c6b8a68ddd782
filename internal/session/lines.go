package session

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel"
)

const (
	// patienceInLine is how long one slow answer may hold up those behind it.
	patienceInLine = 10 * time.Second
	// patienceOfSender is how long a waiting sender lets the line ahead of it clear.
	patienceOfSender = 2 * time.Second
	maxRetrying      = 32
)

// lines delivers what whyhook has acknowledged: each endpoint's line in order,
// and retries when they are due. The record says what is owed; this only works it off.
type lines struct {
	listener *Listener
	ctx      context.Context
	working  sync.WaitGroup

	mu      sync.Mutex
	byID    map[int64]*line
	sending map[int64]bool
}

type line struct {
	wake    chan struct{}
	cleared chan struct{}
}

func newLines(l *Listener) *lines {
	return &lines{listener: l, byID: map[int64]*line{}, sending: map[int64]bool{}}
}

func (ls *lines) start(ctx context.Context) {
	ls.ctx = ctx
	endpoints, err := ls.listener.record.Lines(ctx)
	ls.listener.report(ctx, "find the held deliveries", err)
	for _, id := range endpoints {
		ls.open(id)
	}
}

// wait gives attempts under way a moment to end. Any that do not are made again at the next start.
func (ls *lines) wait() {
	ls.mu.Lock() // Nothing starts once ctx has ended and this lock has been held.
	done := make(chan struct{})
	ls.mu.Unlock()
	go func() {
		ls.working.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(2 * time.Second):
	}
}

// open makes sure that an endpoint's line is being worked off.
func (ls *lines) open(endpointID int64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if existing := ls.byID[endpointID]; existing != nil {
		nudge(existing.wake)
	} else if ls.ctx.Err() == nil {
		created := &line{wake: make(chan struct{}, 1), cleared: make(chan struct{})}
		ls.byID[endpointID] = created
		ls.working.Go(func() { ls.workOff(endpointID, created) })
	}
}

// awaitClear reports whether a new delivery can go straight to its handler without passing held ones.
func (ls *lines) awaitClear(endpointID int64, target tunnel.Target) bool {
	ls.mu.Lock()
	ahead := ls.byID[endpointID]
	ls.mu.Unlock()
	if ahead == nil {
		return true
	}
	if !ls.listener.reachable(ls.ctx, target) {
		return false
	}
	nudge(ahead.wake)
	select {
	case <-ahead.cleared:
		return true
	case <-time.After(patienceOfSender):
		return false
	}
}

func (s *Session) reachable(ctx context.Context, target tunnel.Target) bool {
	ctx, cancel := context.WithTimeout(ctx, patienceOfSender)
	defer cancel()
	return s.forwarder.Reachable(ctx, target)
}

func (ls *lines) workOff(endpointID int64, own *line) {
	const batch = 64
	l := ls.listener
	for stalled := false; ls.ctx.Err() == nil; {
		if stalled {
			select {
			case <-own.wake:
			case <-ls.ctx.Done():
			case <-time.After(tick):
			}
			if target, ok := l.targetOf(l.current(), endpointID); ok && !l.reachable(ls.ctx, target) {
				continue
			}
		}
		ls.mu.Lock()
		passedOver := len(ls.sending)
		ls.mu.Unlock()
		ids, err := l.record.InLine(ls.ctx, endpointID, batch+passedOver)
		l.report(ls.ctx, "read the held deliveries", err)
		if ids = slices.DeleteFunc(ids, ls.isSending); err == nil && len(ids) == 0 && ls.close(endpointID, own) {
			return
		}
		stalled = err != nil || slices.ContainsFunc(ids, func(id int64) bool { return !ls.sendInTurn(id) })
	}
}

// close ends a line, unless a delivery has joined it since it was read.
func (ls *lines) close(endpointID int64, own *line) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	select {
	case <-own.wake:
		return false
	default:
		delete(ls.byID, endpointID)
		close(own.cleared)
		return true
	}
}

// sendInTurn reports whether the line may move on.
func (ls *lines) sendInTurn(id int64) bool {
	select {
	case moved := <-ls.send(id):
		return moved
	case <-time.After(patienceInLine):
		return true
	case <-ls.ctx.Done():
		return false
	}
}

func (ls *lines) retryDue(ctx context.Context) error {
	ids, err := ls.listener.record.Due(ctx, time.Now(), maxRetrying)
	for _, id := range ids {
		ls.send(id)
	}
	return err
}

func (ls *lines) isSending(id int64) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.sending[id]
}

// send starts an attempt unless one is under way, and tells whether the delivery has left its line.
func (ls *lines) send(id int64) <-chan bool {
	moved := make(chan bool, 1)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.sending[id] || ls.ctx.Err() != nil {
		moved <- false
		return moved
	}
	ls.sending[id] = true
	ls.working.Go(func() {
		d, err := ls.listener.sendOwed(id)
		if err != nil {
			ls.listener.report(ls.ctx, "send a held delivery", err)
			sleep(ls.ctx, 5*time.Second) // An attempt that could not be recorded will be made again; not at once.
		}
		ls.mu.Lock()
		delete(ls.sending, id)
		ls.mu.Unlock()
		stays := d != nil && d.InLine
		moved <- err == nil && !stays
		if stays {
			ls.keepOpen(d.EndpointID)
		}
	})
	return moved
}

// keepOpen is open for a delivery that stays where it was, and so is no reason to try again at once.
func (ls *lines) keepOpen(endpointID int64) {
	ls.mu.Lock()
	closed := ls.byID[endpointID] == nil
	ls.mu.Unlock()
	if closed && sleep(ls.ctx, tick) {
		ls.open(endpointID)
	}
}

// targetOf returns where an endpoint's deliveries go now, which may not be where they were first sent.
func (l *Listener) targetOf(j *judge, endpointID int64) (tunnel.Target, bool) {
	if e := j.endpoint(endpointID); e != nil {
		return e.target, true
	}
	return valueOf(l.target), endpointID == 0 && l.target != nil
}

// sendOwed makes the attempt that a held delivery is owed, and returns the delivery as it then stands.
func (l *Listener) sendOwed(id int64) (*store.Delivery, error) {
	ctx := context.Background()
	d, request, err := l.open(ctx, Subject{ID: id})
	if errors.Is(err, ErrNotFound) || err == nil && (!d.Owed() || time.Now().Before(d.NextAttemptAt)) {
		return nil, nil // It was pruned, replayed or tried since it was listed.
	} else if err != nil {
		return nil, err
	}
	in := &incoming{Addition: store.Addition{Delivery: d, Request: request}, judge: l.current()}
	e := in.judge.endpoint(d.EndpointID)
	var routed bool
	switch in.target, routed = l.targetOf(in.judge, d.EndpointID); {
	case !routed:
		why, _ := untaken(nil)
		in.note(why)
		err = l.setAside(d, store.Failed, "")
	case e != nil && e.Disabled && d.InLine:
		return d, nil
	case e != nil && e.Disabled:
		d.InLine = true
		return d, l.record.Update(store.Committed, id, d.Progress, store.Update{Progress: func(p store.Progress) store.Progress {
			p.InLine = p.Owed()
			return p
		}})
	case e != nil && d.Source == SourceTest:
		return d, l.sendTest(ctx, e, d, request)
	default:
		err = l.sendHeld(in)
	}
	if err == nil {
		l.announcer.addID(id)
	}
	return d, err
}

func (l *Listener) sendHeld(in *incoming) (err error) {
	d := in.Delivery
	in.result = verifyAgain(in.judge.verifierFor(d), inputOf(d, in.Request), d.ArrivalVerdict == finding.Pass)
	var passage *passage
	if l.options.Guard {
		if l.screen(in) != nil {
			return l.setAside(d, store.Blocked, "")
		}
		if passage, err = l.enter(in); err != nil || in.refusal != nil {
			return err
		}
		defer passage.leave()
	}
	request, err := l.outgoing(in, true)
	if err != nil {
		return errors.Join(err, l.setAside(d, store.Failed, ""))
	}
	kind := store.Forward
	if len(d.Attempts) > 0 {
		kind = store.Retry
	}
	return l.conclude(d, l.attempt(context.Background(), in.judge, kind, in.target, request), false, passage)
}

// setAside ends a delivery without an attempt, and stores its notes. by is who now answers its sender with 2xx, if anyone.
func (l *Listener) setAside(d *store.Delivery, state store.State, by store.Party) error {
	return l.record.Update(store.Synced, d.ID, d.Progress, store.Update{
		Findings: map[store.FindingSet][]finding.Finding{store.Notes: d.Findings[store.Notes]},
		Progress: func(p store.Progress) store.Progress {
			if p.AcknowledgedBy == "" {
				p.AcknowledgedBy = by
			}
			p.State, p.InLine, p.NextAttemptAt = state, false, time.Time{}
			d.Progress = p
			return p
		},
	})
}
