package store

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"os"
	"time"

	"whyhook/store/sqlite"
)

// IDMemory is how long event ids outlive their deliveries.
const IDMemory = 7 * 24 * time.Hour

// Pruning says what to delete: whatever is older than Before, and then the
// oldest until the record fits MaxSize. A zero field sets no bound.
type Pruning struct {
	Before  time.Time
	MaxSize int64
	Force   bool // also delete conflicts, and what whyhook acknowledged but never delivered
}

// Pruned is what a Pruning did.
type Pruned struct {
	Deleted    int64 `json:"deleted"`
	Kept       int64 `json:"kept"` // only Force would have deleted these
	SizeBefore int64 `json:"bytesBefore"`
	SizeAfter  int64 `json:"bytesAfter"`
}

// precious selects what exists nowhere else. A blocked repeat of a delivered event is not.
const precious = `(conflict OR state = 'pending' AND source != 'import'
	OR acknowledged_by IN ('whyhook', 'relay', 'channel') AND (state = 'failed' OR state = 'blocked' AND NOT (repeats AND signature = 'pass')))`

// Prune deletes deliveries in short commits, and gives their disk space back.
func (s *Store) Prune(ctx context.Context, p Pruning) (Pruned, error) {
	result := Pruned{SizeBefore: s.Size()}
	for after, more := int64(0), true; more; {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		err := s.writer.do(Committed, func(tx *tx) (err error) {
			after, more, err = tx.pruneSome(p, after, &result)
			return err
		})
		if err != nil {
			return result, err
		}
	}
	err := s.shrink(ctx)
	result.SizeAfter = s.Size()
	return result, err
}

// pruneSome looks at the next deliveries after an id, and returns the last that it saw.
func (t *tx) pruneSome(p Pruning, after int64, result *Pruned) (last int64, more bool, err error) {
	ctx := context.Background()
	excess := int64(0)
	if p.MaxSize > 0 {
		used, err := integer(ctx, t.conn, "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size")
		if err != nil {
			return 0, false, err
		}
		excess = used - p.MaxSize
	}
	before := int64(math.MinInt64)
	if !p.Before.IsZero() {
		before = p.Before.UnixMicro()
	} else if excess <= 0 {
		return after, false, nil
	}
	const rowsAtOnce, bytesAtOnce, rowOverhead = 4096, 32 << 20, 512
	var doomed []int64
	var freed int64
	last = after
	err = each(ctx, t, "SELECT id, received_at, head_size + body_size, "+precious+" FROM deliveries WHERE id > ? ORDER BY id LIMIT ?",
		[]any{after, rowsAtOnce}, func(rows *sql.Rows) error {
			var id, receivedAt, size int64
			var keep bool
			if err := rows.Scan(&id, &receivedAt, &size, &keep); err != nil {
				return err
			}
			// The sizes are estimates, so measure again before passing over a row.
			if freed > bytesAtOnce || excess > 0 && freed >= excess {
				return errEnough
			}
			last, more = id, true
			switch {
			case receivedAt >= before && excess <= 0:
			case keep && !p.Force:
				result.Kept++
			default:
				doomed, freed = append(doomed, id), freed+size+rowOverhead
			}
			return nil
		})
	if err != nil || len(doomed) == 0 {
		return last, more, err
	}
	result.Deleted += int64(len(doomed))
	return last, more, t.remove(doomed)
}

func (t *tx) remove(ids []int64) error {
	// The tail is read from the deliveries, so their event ids must leave it first.
	if err := t.indexEvents(1); err != nil {
		return err
	}
	list, err := toJSON(ids)
	if err != nil {
		return err
	}
	part := func(table string, bits int) string {
		return fmt.Sprintf("DELETE FROM %s WHERE id IN (SELECT x.id %s CROSS JOIN %[1]s x ON %[3]s)", table, asked, within("x", bits))
	}
	for _, statement := range []string{
		part("pieces", pieceBits), part("attempts", attemptBits), part("findings", findingBits),
		"DELETE FROM deliveries WHERE id IN (SELECT value FROM json_each(?1))",
		"UPDATE counters SET last_pruned_id = max(last_pruned_id, (SELECT max(value) FROM json_each(?1)))",
		fmt.Sprintf("DELETE FROM blocks WHERE block IN (SELECT value >> %d FROM json_each(?1))", blockBits),
		fmt.Sprintf("DELETE FROM tallies WHERE block IN (SELECT value >> %d FROM json_each(?1))", blockBits),
	} {
		if err := t.exec(statement, list); err != nil {
			return err
		}
	}
	return nil
}

// shrink forgets the old ids of deleted deliveries, and returns free pages to the disk.
func (s *Store) shrink(ctx context.Context) error {
	forgetBefore := time.Now().Add(-IDMemory).UnixMicro()
	err := s.writer.do(Committed, func(tx *tx) error {
		const gone = " < ? AND delivery_id NOT IN (SELECT id FROM deliveries)"
		if err := tx.exec("DELETE FROM events WHERE received_at"+gone, forgetBefore); err != nil {
			return err
		}
		return tx.exec("DELETE FROM claims WHERE claimed_at"+gone, forgetBefore)
	})
	for free := int64(1); err == nil && free > 0; {
		err = s.writer.do(Committed, func(tx *tx) (err error) {
			if _, err := tx.conn.ExecContext(ctx, "PRAGMA incremental_vacuum(4096)"); err != nil {
				return err
			}
			free, err = integer(ctx, tx.conn, "PRAGMA freelist_count")
			return err
		})
	}
	if err == nil {
		err = s.Seal(ctx)
	}
	if err != nil {
		return err
	}
	return sqlite.Explain(emptyLog(ctx, s.db))
}

// Size returns the bytes that the record takes on disk.
func (s *Store) Size() (size int64) {
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(s.path + suffix); err == nil {
			size += info.Size()
		}
	}
	return size
}
