package store

import (
	"context"
	"database/sql"
	"os"
	"time"
)

// SQLite copies its write-ahead log into the database when the log is full, and
// every delivery waits meanwhile. The checkpointer does most of that work
// earlier and beside the writer, which is left with the last few pages.
const (
	fullLog        = 48 << 20
	checkpointStep = 4 << 20
)

type checkpointer struct {
	db      *sql.DB
	path    string
	wake    chan struct{}
	stopped chan struct{}
	file    *os.File
}

func newCheckpointer(db *sql.DB, path string) *checkpointer {
	c := &checkpointer{db: db, path: path, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go c.run()
	return c
}

// run may fail at any step: the writer's own checkpoint then does the whole job.
func (c *checkpointer) run() {
	defer close(c.stopped)
	for range c.wake {
		_, _ = c.db.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		// SQLite syncs the database only once it has the whole log, which would be the writer's to wait for.
		if c.file == nil {
			c.file, _ = os.OpenFile(c.path, os.O_RDWR, 0)
		}
		_ = c.file.Sync()
	}
}

func (c *checkpointer) stop() {
	close(c.wake)
	<-c.stopped
}

// release must follow the closing of the database: closing any descriptor of a file drops this process's locks on it.
func (c *checkpointer) release() { _ = c.file.Close() }

// emptyLog gives the log's disk space back. SQLite does not wait for another
// checkpoint to end, so this does, for a while: the space is otherwise freed later.
func emptyLog(ctx context.Context, db *sql.DB) error {
	for until := time.Now().Add(5 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		var busy bool
		var logged, copied int
		err := db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &copied)
		if err != nil || !busy || time.Now().After(until) {
			return err
		}
	}
}
