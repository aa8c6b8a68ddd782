package store

import (
	"context"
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
	lost    func(error)
	wake    chan struct{}
	stopped chan struct{}

	mu        sync.Mutex
	next      *Commit
	last      *Commit // the newest that is not yet done
	lingering bool
	closed    bool

	tx tx // owned by run
}

func newWriter(db *sql.DB, lost func(error)) *writer {
	w := &writer{lost: lost, wake: make(chan struct{}, 1), stopped: make(chan struct{}), tx: tx{db: db}}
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

func (w *writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *writer) run() {
	defer close(w.stopped)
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

// tx is the writer's connection, with what it remembers between commits.
type tx struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	synced     bool // PRAGMA synchronous is FULL

	tail      tail
	tailKnown bool // tail has been caught up in this transaction
}

func (t *tx) commit(commit *Commit) error {
	if err := t.begin(commit.durability == Synced); err != nil {
		return err
	}
	err := t.apply(commit.writes)
	if err != nil {
		t.tail = tail{}
		_ = t.exec("ROLLBACK") // SQLite has often rolled back by itself.
	}
	return err
}

func (t *tx) apply(writes []func(*tx) error) error {
	for _, write := range writes {
		if err := write(t); err != nil {
			return err
		}
	}
	return t.exec("COMMIT")
}

func (t *tx) begin(synced bool) error {
	ctx := context.Background()
	if t.conn == nil {
		conn, err := t.db.Conn(ctx)
		if err != nil {
			return err
		}
		t.conn, t.statements, t.synced = conn, map[string]*sql.Stmt{}, true
		if _, err := conn.ExecContext(ctx, "PRAGMA wal_autocheckpoint = 4000"); err != nil {
			return err
		}
	}
	if synced != t.synced {
		// A PRAGMA acts when it is prepared, so it must not be a kept statement.
		pragma := "PRAGMA synchronous = NORMAL"
		if synced {
			pragma = "PRAGMA synchronous = FULL"
		}
		if _, err := t.conn.ExecContext(ctx, pragma); err != nil {
			return err
		}
		t.synced = synced
	}
	t.tailKnown = false
	return t.exec("BEGIN IMMEDIATE")
}

func (t *tx) statement(query string) (*sql.Stmt, error) {
	if statement := t.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := t.conn.PrepareContext(context.Background(), query)
	if err == nil {
		t.statements[query] = statement
	}
	return statement, err
}

// change runs a statement and reports whether it changed a row.
func (t *tx) change(query string, args ...any) (bool, error) {
	statement, err := t.statement(query)
	if err != nil {
		return false, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func (t *tx) exec(query string, args ...any) error {
	_, err := t.change(query, args...)
	return err
}

// QueryContext makes tx a querier whose statements are prepared once.
func (t *tx) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := t.statement(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (t *tx) close() error {
	if t.conn == nil {
		return nil
	}
	var err error
	for _, statement := range t.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, t.conn.Close())
}
