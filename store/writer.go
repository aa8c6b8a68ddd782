package store

import (
	"database/sql"
	"errors"
	"runtime"
	"sync"
	"time"

	"whyhook/store/sqlite"
)

// Durability is how far a write has got when its caller goes on.
type Durability int

// The durabilities.
const (
	Soon      Durability = iota // it is committed after at most linger
	Committed                   // it survives the process
	Synced                      // it survives the machine
)

const linger = 2 * time.Millisecond

var errClosed = errors.New("the record is closed")

// Commit is a group of writes that succeed or fail together.
type Commit struct {
	writes     []func(*tx) error
	durability Durability // the highest asked for
	unwatched  bool       // a write was asked for Soon
	done       chan struct{}
	err        error
}

// Wait returns once the writes are as durable as was asked.
func (c *Commit) Wait() error {
	<-c.done
	return c.err
}

// writer groups all of this process's writes into commits on one connection:
// whatever comes during one commit makes up the next.
type writer struct {
	lost         func(error)
	checkpointer *checkpointer
	wake         chan struct{}
	stopped      chan struct{}

	mu        sync.Mutex
	next      *Commit
	last      *Commit // the newest that is not yet done
	lingering []func(*tx) error
	closed    bool

	tx tx // owned by run
}

func newWriter(db *sql.DB, path string, lost func(error)) *writer {
	w := &writer{lost: lost, checkpointer: newCheckpointer(db, path), wake: make(chan struct{}, 1), stopped: make(chan struct{}), tx: tx{db: db}}
	go w.run()
	return w
}

// add queues a new delivery, whose sender is waiting. It may pass writes that are
// wanted Soon: those are about other deliveries, and cost less many at a time.
func (w *writer) add(durability Durability, write func(*tx) error) *Commit {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.queue(durability, write)
}

// do makes a write after all earlier ones, and waits for it unless it is wanted Soon.
// An error from it fails its whole commit.
func (w *writer) do(durability Durability, write func(*tx) error) error {
	w.mu.Lock()
	if durability > Soon {
		w.queueLingering()
		commit := w.queue(durability, write)
		w.mu.Unlock()
		return commit.Wait()
	}
	defer w.mu.Unlock()
	if w.lingering = append(w.lingering, write); len(w.lingering) == 1 {
		time.AfterFunc(linger, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.queueLingering()
		})
	}
	return nil
}

// queue adds writes to the next commit. The caller holds mu.
func (w *writer) queue(durability Durability, writes ...func(*tx) error) *Commit {
	if w.closed {
		refused := &Commit{done: make(chan struct{}), err: errClosed}
		close(refused.done)
		return refused
	}
	if w.next == nil {
		w.next = &Commit{done: make(chan struct{})}
		w.last = w.next
		nudge(w.wake)
	}
	w.next.writes = append(w.next.writes, writes...)
	w.next.durability = max(w.next.durability, durability)
	return w.next
}

func (w *writer) queueLingering() {
	if len(w.lingering) > 0 {
		w.queue(Soon, w.lingering...).unwatched = true
		w.lingering = nil
	}
}

// flush lets a reader see every write that was queued before it.
func (w *writer) flush() {
	w.mu.Lock()
	w.queueLingering()
	last := w.last
	w.mu.Unlock()
	if last != nil {
		<-last.done
	}
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (w *writer) run() {
	defer close(w.stopped)
	defer w.checkpointer.stop()
	for range w.wake {
		runtime.Gosched() // Lets the deliveries that came together join one commit.
		w.mu.Lock()
		commit, closed := w.next, w.closed
		w.next = nil
		w.mu.Unlock()
		if commit != nil {
			w.finish(commit)
		}
		if closed {
			return
		}
	}
}

func (w *writer) finish(commit *Commit) {
	commit.err = sqlite.Explain(w.tx.commit(commit))
	commit.writes = nil
	close(commit.done)
	w.mu.Lock()
	if w.last == commit {
		w.last = nil
	}
	w.mu.Unlock()
	if w.tx.logged >= checkpointStep {
		w.tx.logged = 0
		nudge(w.checkpointer.wake)
	}
	if commit.err != nil && commit.unwatched {
		w.lost(commit.err)
	}
}

func (w *writer) close() error {
	w.mu.Lock()
	w.queueLingering()
	already := w.closed
	w.closed = true
	w.mu.Unlock()
	nudge(w.wake)
	<-w.stopped
	if already {
		return nil
	}
	return w.tx.close()
}
