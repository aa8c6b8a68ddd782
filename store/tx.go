package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// tx is the writer's connection, with what it remembers between commits.
type tx struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	synced     bool   // PRAGMA synchronous is FULL
	logged     int    // roughly the bytes written to the log since the checkpointer was woken
	block      []byte // the room to compress a piece in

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
		if _, err := conn.ExecContext(ctx, fmt.Sprint("PRAGMA wal_autocheckpoint = ", fullLog/pageSize)); err != nil {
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
	const pagesOfACommit = 5
	t.tailKnown, t.logged = false, t.logged+pagesOfACommit*pageSize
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
