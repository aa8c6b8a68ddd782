package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"strconv"

	"whyhook/inspect/finding"
)

// An index on event ids would write one random page for each delivery. So the
// newest ids, the tail, are kept in memory and join the events table many at a
// time, in key order. The tail can always be read again from the deliveries.
const (
	maxTail  = 1 << 17
	idleTail = 1 << 10
)

type sighting struct {
	deliveryID int64
	bodyHash   int64
}

type tail struct {
	after  int64 // events_through when it was started
	lastID int64
	first  map[int64]sighting
}

// eventKey keeps failed signatures apart, so that a forgery cannot make a real delivery look like a repeat.
// So too what whyhook sent, which may go to its own door and be recorded again there.
func eventKey(d *Delivery) int64 {
	if d.EventID == "" {
		return 0
	}
	var scratch [128]byte
	name := strconv.AppendBool(strconv.AppendInt(scratch[:0], d.EndpointID, 10), d.Verdict == finding.Fail)
	name = strconv.AppendBool(name, d.Originated())
	sum := sha256.Sum256(append(append(append(name, d.Provider...), 0), d.EventID...))
	return int64(binary.BigEndian.Uint64(sum[:]) | 1)
}

// catchUp reads what other processes have added since the last transaction.
func (t *tx) catchUp() error {
	if t.tailKnown {
		return nil
	}
	ctx := context.Background()
	var lastID, through int64
	err := each(ctx, t, `SELECT max(last_pruned_id, coalesce((SELECT max(id) FROM deliveries), 0)), events_through FROM counters`, nil,
		func(rows *sql.Rows) error { return rows.Scan(&lastID, &through) })
	if err != nil {
		return err
	}
	if t.tail.first == nil || t.tail.after != through {
		t.tail = tail{after: through, lastID: through, first: map[int64]sighting{}}
	}
	if t.tail.lastID < lastID {
		err = each(ctx, t, "SELECT event_key, id, body_hash FROM deliveries WHERE id > ? AND event_key != 0 AND repeats = 0", []any{t.tail.lastID},
			func(rows *sql.Rows) error {
				var key int64
				var seen sighting
				err := rows.Scan(&key, &seen.deliveryID, &seen.bodyHash)
				t.tail.first[key] = seen
				return err
			})
	}
	t.tail.lastID, t.tailKnown = lastID, true
	return err
}

// firstSighting finds the first delivery of an event. Its id is 0 for a new event.
func (t *tx) firstSighting(key int64) (sighting, error) {
	seen, ok := t.tail.first[key]
	if ok || key == 0 || t.tail.after == 0 {
		return seen, nil
	}
	err := each(context.Background(), t, "SELECT delivery_id, body_hash FROM events WHERE key = ?", []any{key},
		func(rows *sql.Rows) error { return rows.Scan(&seen.deliveryID, &seen.bodyHash) })
	return seen, err
}

// ShortenTail spares other processes the reading of a long tail. It is work for a quiet moment.
func (s *Store) ShortenTail(ctx context.Context) error {
	length, err := integer(ctx, s.db, "SELECT coalesce((SELECT max(id) FROM deliveries), 0) - events_through FROM counters")
	if err != nil || length < idleTail {
		return err
	}
	return s.writer.do(Committed, func(tx *tx) error { return tx.indexEvents(idleTail) })
}

// indexEvents moves the tail into the events table once it spans this many deliveries.
func (t *tx) indexEvents(atLeast int64) error {
	if err := t.catchUp(); err != nil || t.tail.lastID-t.tail.after < atLeast {
		return err
	}
	err := t.exec(`INSERT OR IGNORE INTO events SELECT event_key, id, body_hash, received_at FROM deliveries
		WHERE id > ? AND event_key != 0 AND repeats = 0 ORDER BY event_key`, t.tail.after)
	if err != nil {
		return err
	}
	t.tail = tail{after: t.tail.lastID, lastID: t.tail.lastID, first: map[int64]sighting{}}
	return t.exec("UPDATE counters SET events_through = ?", t.tail.after)
}
