// Package sqlite opens whyhook's database files: private to the user, in WAL
// mode, and migrated to the current format.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	driver "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"
)

// Format describes one kind of database.
type Format struct {
	ApplicationID int32
	PageSize      int
	// Migrations[n] takes a file from version n to n+1. Released ones never change.
	Migrations []string
}

const busyTimeout = 30 * time.Second

// Open opens or creates the database at path. A file that is newer, damaged or
// not of this format is refused and left as it is.
//
// Every commit is synced unless a connection lowers PRAGMA synchronous itself,
// and transactions take the write lock when they begin.
func Open(path string, format Format) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, err
	}
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {
		fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()),
		"fullfsync(1)", "journal_size_limit(67108864)",
	}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	if err := format.prepare(db); err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, Explain(err)), db.Close())
	}
	return db, nil
}

// createPrivate makes the file before the driver can, which would let everyone read it.
func createPrivate(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Closing any descriptor of an open database drops this process's locks on it, hence O_EXCL.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return file.Close()
}

func (f Format) prepare(db *sql.DB) error {
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	version, err := f.version(ctx, conn)
	if err != nil || version == len(f.Migrations) {
		return err
	}
	if version == 0 {
		if err := f.initialise(ctx, conn); err != nil {
			return err
		}
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	// Another process may have migrated while this one waited for the lock.
	if version, err = f.version(ctx, tx); err != nil {
		return err
	}
	stamp := fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", f.ApplicationID, len(f.Migrations))
	if _, err := tx.Exec(strings.Join(f.Migrations[version:], ";") + ";" + stamp); err != nil {
		return fmt.Errorf("upgrade from format %d: %w", version, err)
	}
	return tx.Commit()
}

// initialise sets what must be set before the first table exists.
func (f Format) initialise(ctx context.Context, conn *sql.Conn) error {
	settings := fmt.Sprintf("PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL", f.PageSize)
	// SQLite does not wait for the lock that the switch to WAL needs.
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(10 * time.Millisecond) {
		if _, err := conn.ExecContext(ctx, settings); code(err) != lib.SQLITE_BUSY || time.Now().After(deadline) {
			return err
		}
	}
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (f Format) version(ctx context.Context, from rowQuerier) (int, error) {
	var version, tables int
	var application int32
	err := from.QueryRowContext(ctx, `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_user_version, pragma_application_id`).Scan(&version, &application, &tables)
	switch {
	case err != nil:
		return 0, err
	case version == 0 && tables == 0:
		return 0, nil
	case application != f.ApplicationID || version < 1:
		return 0, errors.New("it is another program's database; move it away or choose another data folder")
	case version > len(f.Migrations):
		return 0, fmt.Errorf("it has format %d, from a newer whyhook, and this one reads up to %d; upgrade whyhook", version, len(f.Migrations))
	}
	return version, nil
}

// Explain adds the way out to the errors that a user can do something about.
func Explain(err error) error {
	switch code(err) {
	case lib.SQLITE_CORRUPT, lib.SQLITE_NOTADB:
		return fmt.Errorf("the database is damaged (%w); move it away to start a new one", err)
	case lib.SQLITE_FULL:
		return fmt.Errorf("the disk is full (%w); free some space", err)
	case lib.SQLITE_CANTOPEN, lib.SQLITE_READONLY:
		return fmt.Errorf("the database cannot be written (%w); check its permissions and its folder's", err)
	}
	return err
}

func code(err error) int {
	if failure, ok := errors.AsType[*driver.Error](err); ok {
		return failure.Code() & 0xff
	}
	return lib.SQLITE_OK
}
