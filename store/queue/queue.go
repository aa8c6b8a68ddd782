// Package queue is the relay's database: who owns each name, and the deliveries
// that wait for a client.
package queue

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"whyhook/store/sqlite"
	"whyhook/tunnel"
	"whyhook/tunnel/relay"
)

var format = sqlite.Format{
	ApplicationID: 0x77685251, // "whRQ"
	PageSize:      8192,
	Migrations: []string{`
		CREATE TABLE tunnel (
			name       TEXT PRIMARY KEY,
			owner      BLOB NOT NULL, -- SHA-256 of the token
			claimed_at INTEGER NOT NULL -- Unix seconds
		) WITHOUT ROWID;
		CREATE TABLE delivery (
			tunnel     TEXT NOT NULL,
			handover   BLOB NOT NULL,
			arrived_at INTEGER NOT NULL, -- Unix nanoseconds
			origin     TEXT NOT NULL,
			request    BLOB NOT NULL,
			UNIQUE (tunnel, handover)
		)`,
	},
}

// Queue is a relay.Queue in one SQLite file.
type Queue struct {
	db    *sql.DB
	lock  *flock.Flock
	space sqlite.Space

	writing sync.Mutex // SQLite's own wait for its write lock polls
	mu      sync.Mutex
	next    *group // gathers while the one before it commits
}

// Open opens or creates the file. Only one relay at a time can have it.
func Open(path string) (*Queue, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("open the relay's queue: %w", err)
	}
	lock := flock.New(path + ".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("open the relay's queue: %w", err)
	} else if !locked {
		return nil, fmt.Errorf("another relay is using %s; stop it, or give this one its own --home", path)
	}
	db, err := sqlite.Open(path, format)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	const oneWriterAndReaders = 4
	db.SetMaxOpenConns(oneWriterAndReaders)
	db.SetMaxIdleConns(oneWriterAndReaders)
	return &Queue{db: db, lock: lock, space: sqlite.Space{Dir: filepath.Dir(path)}}, nil
}

// Close closes the file.
func (q *Queue) Close() error { return errors.Join(q.db.Close(), q.lock.Unlock()) }

// Claims lists every name, with what waits under it.
func (q *Queue) Claims() ([]relay.Claim, error) {
	rows, err := q.db.Query(`SELECT name, owner, count(handover), coalesce(sum(length(request)), 0), max(handover)
		FROM tunnel LEFT JOIN delivery ON delivery.tunnel = name GROUP BY name`)
	if err != nil {
		return nil, sqlite.Explain(err)
	}
	defer rows.Close()
	var claims []relay.Claim
	for rows.Next() {
		var claim relay.Claim
		var owner, newest []byte
		if err := rows.Scan(&claim.Name, &owner, &claim.Waiting, &claim.Bytes, &newest); err != nil {
			return nil, err
		}
		copy(claim.Owner[:], owner)
		copy(claim.Newest[:], newest)
		claims = append(claims, claim)
	}
	return claims, sqlite.Explain(rows.Err())
}

// Claim stores a new name. Whatever an earlier owner of it left is not the new one's to read.
func (q *Queue) Claim(name string, owner relay.Owner) error {
	q.writing.Lock()
	defer q.writing.Unlock()
	return q.commit(func(tx *sql.Tx) error {
		if _, err := tx.Exec(`INSERT INTO tunnel VALUES (?, ?, ?)`, name, owner[:], time.Now().Unix()); err != nil {
			return err
		}
		_, err := tx.Exec(`DELETE FROM delivery WHERE tunnel = ?`, name)
		return err
	})
}

// Oldest returns a tunnel's first deliveries.
func (q *Queue) Oldest(name string, maxCount, maxBytes int) ([]relay.Delivery, error) {
	rows, err := q.db.Query(`SELECT handover, arrived_at, origin, request FROM delivery
		WHERE tunnel = ? ORDER BY handover LIMIT ?`, name, maxCount)
	if err != nil {
		return nil, sqlite.Explain(err)
	}
	defer rows.Close()
	var batch []relay.Delivery
	for bytes := 0; bytes < maxBytes && rows.Next(); {
		var d relay.Delivery
		var id []byte
		var arrivedAt int64
		if err := rows.Scan(&id, &arrivedAt, &d.Origin, &d.Raw); err != nil {
			return nil, err
		}
		copy(d.ID[:], id)
		d.At = time.Unix(0, arrivedAt)
		batch, bytes = append(batch, d), bytes+len(d.Raw)
	}
	return batch, sqlite.Explain(rows.Err())
}

// Remove deletes deliveries, and gives their space back to the disk.
func (q *Queue) Remove(name string, ids []tunnel.HandoverID) error {
	q.writing.Lock()
	defer q.writing.Unlock()
	return q.commit(func(tx *sql.Tx) error {
		remove, err := tx.Prepare(`DELETE FROM delivery WHERE tunnel = ? AND handover = ?`)
		if err != nil {
			return err
		}
		defer remove.Close()
		for _, id := range ids {
			if _, err := remove.Exec(name, id[:]); err != nil {
				return err
			}
		}
		_, err = tx.Exec(`PRAGMA incremental_vacuum`)
		return err
	})
}

// commit needs the writing lock.
func (q *Queue) commit(change func(*sql.Tx) error) error {
	tx, err := q.db.Begin()
	if err != nil {
		return sqlite.Explain(err)
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(tx); err != nil {
		return sqlite.Explain(err)
	}
	return sqlite.Explain(tx.Commit())
}
