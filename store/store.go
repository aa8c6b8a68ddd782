// Package store is the record: deliveries, attempts and endpoints in one SQLite
// file. Several processes may have it open at once.
package store

import (
	"context"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"path/filepath"
	"sync"

	"whyhook/store/sqlite"
)

// FileName is the record's name in the data folder.
const FileName = "whyhook.db"

// ErrNotFound reports an id that the record does not hold.
var ErrNotFound = errors.New("not found")

//go:embed schema.sql
var format1 string

const (
	pageSize       = 8192
	maxConnections = 8
)

var format = sqlite.Format{ApplicationID: 0x77687968, PageSize: pageSize, Migrations: []string{format1}}

// Store is an open record. It is safe for concurrent use.
type Store struct {
	path   string
	db     *sql.DB
	writer *writer

	watchMu sync.Mutex
	watch   *sql.Conn // PRAGMA data_version counts per connection
}

// Open opens or creates the record in a data folder. lost is told of a failed
// write that nobody waited for.
func Open(dir string, lost func(error)) (*Store, error) {
	path := filepath.Join(dir, FileName)
	db, err := sqlite.Open(path, format)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections / 2)
	return &Store{path: path, db: db, writer: newWriter(db, path, lost)}, nil
}

// Close commits what is waiting and releases the file.
func (s *Store) Close() error {
	err := s.writer.close()
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	if s.watch != nil {
		err = errors.Join(err, s.watch.Close())
	}
	defer s.writer.checkpointer.release()
	return errors.Join(err, s.db.Close())
}

// Flush returns once every write so far has been committed, or has failed.
func (s *Store) Flush() { s.writer.flush() }

// Version returns a number that differs after any commit, by any process.
func (s *Store) Version() (version int64, err error) {
	s.watchMu.Lock()
	defer s.watchMu.Unlock()
	if s.watch == nil {
		if s.watch, err = s.db.Conn(context.Background()); err != nil {
			return 0, err
		}
	}
	err = s.watch.QueryRowContext(context.Background(), "PRAGMA data_version").Scan(&version)
	return version, err
}

// Setting returns a remembered value, or "".
func (s *Store) Setting(ctx context.Context, name string) (value string, err error) {
	err = each(ctx, s.db, "SELECT value FROM settings WHERE name = ?", []any{name}, func(rows *sql.Rows) error {
		return rows.Scan(&value)
	})
	return value, err
}

// SetSetting remembers a value.
func (s *Store) SetSetting(name, value string) error {
	return s.writer.do(Committed, func(tx *tx) error {
		return tx.exec("REPLACE INTO settings VALUES (?, ?)", name, value)
	})
}

// Announce notes that a command changed a delivery, for Announced to find.
func (s *Store) Announce(id int64) error {
	return s.writer.do(Committed, func(tx *tx) error {
		if err := tx.exec("INSERT INTO journal (delivery_id) VALUES (?)", id); err != nil {
			return err
		}
		return tx.exec("DELETE FROM journal WHERE seq <= last_insert_rowid() - 10000")
	})
}

// Announced returns the deliveries announced after the mark, and the next mark.
func (s *Store) Announced(ctx context.Context, mark int64) (ids []int64, next int64, err error) {
	next = mark
	err = each(ctx, s.db, "SELECT seq, delivery_id FROM journal WHERE seq > ? ORDER BY seq", []any{mark}, func(rows *sql.Rows) error {
		ids = append(ids, 0)
		return rows.Scan(&next, &ids[len(ids)-1])
	})
	return ids, next, err
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// errEnough ends each early, without an error.
var errEnough = errors.New("enough rows")

func each(ctx context.Context, from querier, query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := from.QueryContext(ctx, query, args...)
	if err != nil {
		return sqlite.Explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return sqlite.Explain(rows.Err())
}

// integers runs a query of one integer column.
func integers(ctx context.Context, from querier, query string, args ...any) (values []int64, err error) {
	err = each(ctx, from, query, args, func(rows *sql.Rows) error {
		values = append(values, 0)
		return rows.Scan(&values[len(values)-1])
	})
	return values, err
}

// integer runs a query of one integer, and returns 0 for no row.
func integer(ctx context.Context, from querier, query string, args ...any) (int64, error) {
	values, err := integers(ctx, from, query, args...)
	if len(values) == 0 {
		return 0, err
	}
	return values[0], err
}

// toJSON encodes a value for a JSON column, where an empty object is NULL.
func toJSON[T any](value T) (sql.NullString, error) {
	data, err := json.Marshal(value)
	return sql.NullString{String: string(data), Valid: string(data) != "{}"}, err
}

func fromJSON[T any](data []byte, value *T) error {
	if len(data) == 0 {
		return nil
	}
	return json.Unmarshal(data, value)
}
