package store

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"whyhook/inspect/finding"
)

// Deliveries are counted a block of ids at a time, once the block is full. A
// count then reads the tallies of sealed blocks and scans only the rest, and a
// filter passes over the blocks that cannot match. Changing a delivery unseals
// its block.
const blockBits = 13

func blockRange(block int64) (low, high int64) {
	return block << blockBits, (block+1)<<blockBits - 1
}

// Tally counts the deliveries that are alike in these respects.
type Tally struct {
	Provider string
	Verdict  finding.Verdict
	Stale    bool
	State    State
	Tried    bool // an attempt decided the state
	Status   int
	Repeats  bool
	Conflict bool
	Latency  time.Duration // to two significant digits, and at least 0.1 ms
	Count    int64
}

const (
	roundedLatency = `CASE WHEN latency < 10000 THEN (latency + 99) / 100 * 100
		ELSE CAST(round(latency / pow(10, floor(log10(latency)) - 1)) * pow(10, floor(log10(latency)) - 1) AS INTEGER) END`
	tallyTraits = "provider, signature, stale, state, deciding_attempt != 0, status, repeats != 0, conflict"
)

type block struct {
	number int64
	whole  bool // sealed, and wholly inside the filter's period
}

// candidateBlocks returns the blocks that may hold a match, oldest first.
func (s *Store) candidateBlocks(ctx context.Context, f Filter) (blocks []block, err error) {
	since, until := f.period()
	traits := f.traits()
	beforeID := f.BeforeID
	if beforeID == 0 {
		beforeID = 1 << 62
	}
	query := `WITH RECURSIVE numbers(number) AS (
			SELECT max(?, coalesce((SELECT min(id) FROM deliveries), 0)) >> ?
			UNION ALL SELECT number + 1 FROM numbers WHERE number < min(?, (SELECT max(id) FROM deliveries)) >> ?)
		SELECT number, coalesce(earliest >= ? AND latest <= ?, 0) FROM numbers LEFT JOIN blocks b ON b.block = number
		WHERE b.block IS NULL OR latest >= ? AND earliest <= ? AND EXISTS (SELECT 1 FROM tallies t WHERE t.block = number` + traits.sql + `)`
	args := slices.Concat([]any{f.AfterID, blockBits, beforeID, blockBits, since, until, since, until}, traits.args)
	err = each(ctx, s.db, query, args, func(rows *sql.Rows) error {
		var b block
		err := rows.Scan(&b.number, &b.whole)
		blocks = append(blocks, b)
		return err
	})
	return blocks, err
}

// aggregate runs one query over the tallies of whole blocks, and another over each other block's deliveries.
func (s *Store) aggregate(ctx context.Context, f Filter, ofTallies, ofDeliveries, groupBy string, visit func(*sql.Rows) error) error {
	s.writer.flush()
	blocks, err := s.candidateBlocks(ctx, f)
	if err != nil {
		return err
	}
	var whole []int64
	for _, b := range blocks {
		if b.whole {
			whole = append(whole, b.number)
			continue
		}
		where := f.inBlock(b.number)
		if err := each(ctx, s.db, "SELECT "+ofDeliveries+" FROM deliveries d WHERE 1"+where.sql+groupBy, where.args, visit); err != nil {
			return err
		}
	}
	list, err := toJSON(whole)
	if err != nil || len(whole) == 0 {
		return err
	}
	where := f.traits()
	where.and("block IN (SELECT value FROM json_each(?))", list)
	return each(ctx, s.db, "SELECT "+ofTallies+" FROM tallies WHERE 1"+where.sql+groupBy, where.args, visit)
}

// Tallies counts the matching deliveries. Alike ones may be spread over several
// tallies. The filter's Search and ids do not apply.
func (s *Store) Tallies(ctx context.Context, f Filter) (tallies []Tally, err error) {
	f.BeforeID, f.AfterID = 0, 0
	err = s.aggregate(ctx, f, tallyTraits+", latency, sum(count)", tallyTraits+", "+roundedLatency+", count(*)", " GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9",
		func(rows *sql.Rows) error {
			var t Tally
			err := rows.Scan(&t.Provider, &t.Verdict, &t.Stale, &t.State, &t.Tried, &t.Status, &t.Repeats, &t.Conflict, &t.Latency, &t.Count)
			t.Latency *= time.Microsecond
			tallies = append(tallies, t)
			return err
		})
	return tallies, err
}

// Count returns how many deliveries are recorded, and how many of them are Troubled.
func (s *Store) Count(ctx context.Context) (all, inTrouble int64, err error) {
	err = s.aggregate(ctx, Filter{}, "total(count), total(count * "+troubled+")", "count(*), total("+troubled+")", "", func(rows *sql.Rows) error {
		var some, bad float64
		err := rows.Scan(&some, &bad)
		all, inTrouble = all+int64(some), inTrouble+int64(bad)
		return err
	})
	return all, inTrouble, err
}

// Seal tallies each full block that lacks it, a commit for each, which keeps reads fast.
func (s *Store) Seal(ctx context.Context) error {
	blocks, err := s.candidateBlocks(ctx, Filter{})
	if err != nil {
		return err
	}
	for _, b := range blocks[:max(0, len(blocks)-1)] { // The newest is still filling.
		if b.whole {
			continue
		}
		if err := cmp.Or(s.writer.do(Committed, func(tx *tx) error { return tx.seal(b.number) }), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) seal(block int64) error {
	low, high := blockRange(block)
	if err := t.exec("DELETE FROM tallies WHERE block = ?", block); err != nil {
		return err
	}
	err := t.exec(`INSERT INTO tallies SELECT ?, provider, event_type, endpoint_id, signature, stale, state, deciding_attempt != 0, status, repeats != 0, conflict,
		`+roundedLatency+`, count(*) FROM deliveries WHERE id BETWEEN ? AND ? GROUP BY 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12`, block, low, high)
	if err != nil {
		return err
	}
	return t.exec(`REPLACE INTO blocks SELECT ?, coalesce(min(received_at), 0), coalesce(max(received_at), 0)
		FROM deliveries WHERE id BETWEEN ? AND ?`, block, low, high)
}

// dropTallies unseals the block of a delivery that has changed.
func (t *tx) dropTallies(id int64) error {
	if t.tailKnown && id>>blockBits == t.tail.lastID>>blockBits {
		return nil // The newest block is never sealed.
	}
	return t.exec("DELETE FROM blocks WHERE block = ?", id>>blockBits)
}

// EventTypes returns the event types that are recorded in the newest deliveries and in sealed blocks.
func (s *Store) EventTypes(ctx context.Context) (types []string, err error) {
	err = each(ctx, s.db, `SELECT event_type FROM (SELECT event_type FROM deliveries ORDER BY id DESC LIMIT 10000)
		UNION SELECT event_type FROM tallies LIMIT 1000`, nil, func(rows *sql.Rows) error {
		types = append(types, "")
		return rows.Scan(&types[len(types)-1])
	})
	return types, err
}
