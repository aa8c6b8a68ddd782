package store

import (
	"database/sql"
	"errors"
	"sync"
	"time"

	"whyhook/store/sqlite"
)

// Durability is how far a write has got when its caller goes on.
type Durability int

// The durabilities.
const (
	Soon      Durability = iota // it joins the next commit, which is at most linger away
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
	lingering bool
	closed    bool

	tx tx // owned by run
}

func newWriter(db *sql.DB, path string, lost func(error)) *writer {
	w := &writer{lost: lost, checkpointer: newCheckpointer(db, path), wake: make(chan struct{}, 1), stopped: make(chan struct{}), tx: tx{db: db}}
	go w.run()
	return w
}

// queue adds a write to the next commit. An error from it fails the whole commit.
func (w *writer) queue(durability Durability, write func(*tx) error) *Commit {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		refused := &Commit{done: make(chan struct{}), err: errClosed}
		close(refused.done)
		return refused
	}
	if w.next == nil {
		w.next = &Commit{done: make(chan struct{})}
		w.last = w.next
	}
	w.next.writes = append(w.next.writes, write)
	w.next.durability = max(w.next.durability, durability)
	if durability > Soon {
		w.signal()
		return w.next
	}
	w.next.unwatched = true
	if !w.lingering {
		w.lingering = true
		time.AfterFunc(linger, func() {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.lingering = false
			w.signal()
		})
	}
	return w.next
}

// do queues a write, and waits for it unless it is wanted Soon.
func (w *writer) do(durability Durability, write func(*tx) error) error {
	commit := w.queue(durability, write)
	if durability == Soon {
		return nil
	}
	return commit.Wait()
}

// flush lets a reader see every write that was queued before it.
func (w *writer) flush() {
	w.mu.Lock()
	last := w.last
	w.mu.Unlock()
	if last != nil {
		w.signal()
		<-last.done
	}
}

func (w *writer) signal() { nudge(w.wake) }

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
	already := w.closed
	w.closed = true
	w.mu.Unlock()
	w.signal()
	<-w.stopped
	if already {
		return nil
	}
	return w.tx.close()
}
