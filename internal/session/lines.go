package session

import (
	"context"
	"slices"
	"sync"
	"time"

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
	wake    chan struct{} // the handler's port is open
	cleared chan struct{}
	joined  bool // a delivery may have joined since the line was last read; under lines.mu
}

func newLines(l *Listener) *lines {
	return &lines{listener: l, byID: map[int64]*line{}, sending: map[int64]bool{}}
}

func (ls *lines) start(ctx context.Context) {
	ls.ctx = ctx
	ls.openAll()
}

// openAll works off every line that the record has, whoever put a delivery in it.
func (ls *lines) openAll() {
	l := ls.listener
	endpoints, err := l.record.Lines(ls.ctx)
	l.report(ls.ctx, "find the held deliveries", err)
	for _, id := range endpoints {
		ls.open(id)
	}
}

func (ls *lines) retryDue() {
	l := ls.listener
	due, err := l.record.Due(ls.ctx, time.Now(), maxRetrying)
	l.report(ls.ctx, "find the retries that are due", err)
	for _, id := range due {
		ls.send(id)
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
		existing.joined = true
	} else if ls.ctx.Err() == nil {
		created := &line{wake: make(chan struct{}, 1), cleared: make(chan struct{})}
		ls.byID[endpointID] = created
		ls.working.Go(func() { ls.workOff(endpointID, created) })
	}
}

// empty reports whether a new delivery can go straight to its handler without passing held ones.
func (ls *lines) empty(endpointID int64) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return ls.byID[endpointID] == nil
}

// awaitClear reports whether the line became empty in the time that a sender can wait.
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
	l := ls.listener
	for ls.ctx.Err() == nil {
		ids, err := ls.next(endpointID, own)
		l.report(ls.ctx, "read the held deliveries", err)
		if err == nil && len(ids) == 0 {
			if ls.close(endpointID, own) {
				return
			}
		} else if err != nil || !l.mayTry(ls.ctx, endpointID) || !ls.sendAll(ids) {
			select {
			case <-own.wake:
			case <-ls.ctx.Done():
			case <-time.After(tick):
			}
		}
	}
}

// next returns the first in a line, less those whose slow answer it has stopped waiting for.
func (ls *lines) next(endpointID int64, own *line) ([]int64, error) {
	const batch = 64
	ls.mu.Lock()
	own.joined = false
	passedOver := len(ls.sending)
	ls.mu.Unlock()
	ids, err := ls.listener.record.InLine(ls.ctx, endpointID, batch+passedOver)
	return slices.DeleteFunc(ids, ls.isSending), err
}

// close ends a line, unless a delivery has joined it since it was read.
func (ls *lines) close(endpointID int64, own *line) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if !own.joined {
		delete(ls.byID, endpointID)
		close(own.cleared)
	}
	return !own.joined
}

// sendAll stops at the first delivery that keeps its place.
func (ls *lines) sendAll(ids []int64) bool {
	for _, id := range ids {
		if !ls.sendInTurn(id) {
			return false
		}
	}
	return true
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
			sleep(ls.ctx, 5*time.Second) // It is still owed, and the cause will hardly be gone at once.
		}
		ls.mu.Lock()
		delete(ls.sending, id)
		ls.mu.Unlock()
		moved <- err == nil && (d == nil || !d.InLine)
	})
	return moved
}
