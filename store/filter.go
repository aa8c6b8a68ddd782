package store

import (
	"bytes"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// Filter selects deliveries. A zero field selects all.
type Filter struct {
	State      State
	Verdict    finding.Verdict
	Provider   string
	EventType  string // * stands for any text
	EndpointID int64
	Troubled   bool      // the signature failed, or the handler refused it, or the guard did
	Since      time.Time // inclusive
	Until      time.Time // inclusive
	Search     string    // in the head or the decoded body, ignoring letter case

	BeforeID, AfterID int64 // exclusive
	OldestFirst       bool
}

// condition is part of a WHERE clause.
type condition struct {
	sql  string
	args []any
}

func (c *condition) and(clause string, args ...any) {
	c.sql += " AND " + clause
	c.args = append(c.args, args...)
}

const troubled = "(signature = 'fail' OR state IN ('failed', 'blocked') OR state = 'pending' AND status != 0)"

// traits is the part of the filter that applies to deliveries and tallies alike.
func (f Filter) traits() (c condition) {
	for _, equal := range [][2]string{{"state", string(f.State)}, {"signature", string(f.Verdict)}, {"provider", f.Provider}} {
		if equal[1] != "" {
			c.and(equal[0]+" = ?", equal[1])
		}
	}
	if f.EventType != "" {
		c.and("event_type GLOB ?", strings.NewReplacer("[", "[[]", "?", "[?]").Replace(f.EventType))
	}
	if f.EndpointID != 0 {
		c.and("endpoint_id = ?", f.EndpointID)
	}
	if f.Troubled {
		c.and(troubled)
	}
	return c
}

func (f Filter) period() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return since, until
}

// inBlock selects the deliveries, d, of one block that match all but Search.
func (f Filter) inBlock(block int64) condition {
	low, high := blockRange(block)
	if f.BeforeID != 0 {
		high = min(high, f.BeforeID-1)
	}
	c := f.traits()
	c.and("d.id BETWEEN ? AND ?", max(low, f.AfterID+1), high)
	since, until := f.period()
	c.and("received_at BETWEEN ? AND ?", since, until)
	return c
}

// Find returns the ids of up to limit matching deliveries, newest first unless
// the filter says otherwise. It reads a block at a time, so no read is long.
func (s *Store) Find(ctx context.Context, f Filter, limit int) ([]int64, error) {
	s.writer.flush()
	blocks, err := s.candidateBlocks(ctx, f)
	if err != nil {
		return nil, err
	}
	order := " ORDER BY d.id"
	if !f.OldestFirst {
		order += " DESC"
		slices.Reverse(blocks)
	}
	var ids []int64
	for _, block := range blocks {
		if len(ids) >= limit {
			break
		}
		where := f.inBlock(block.number)
		var found []int64
		if f.Search == "" {
			found, err = integers(ctx, s.db, "SELECT id FROM deliveries d WHERE 1"+where.sql+order+" LIMIT ?", append(where.args, limit-len(ids))...)
		} else {
			where.sql += order + ", p.id"
			found, err = s.search(ctx, where, f.Search, limit-len(ids))
		}
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

func (s *Store) search(ctx context.Context, where condition, text string, limit int) (ids []int64, err error) {
	needle := bytes.ToLower([]byte(text))
	var current int64
	var raw []byte
	finish := func() {
		if current != 0 && len(ids) < limit && holds(raw, needle) {
			ids = append(ids, current)
		}
		raw = raw[:0]
	}
	query := "SELECT d.id, data FROM deliveries d CROSS JOIN pieces p ON " + within("p", pieceBits) + " WHERE 1" + where.sql
	err = each(ctx, s.db, query, where.args, func(rows *sql.Rows) error {
		var id int64
		var piece sql.RawBytes
		if err := rows.Scan(&id, &piece); err != nil {
			return err
		}
		if id != current {
			if finish(); len(ids) == limit {
				return errEnough
			}
		}
		current = id
		raw, err = appendPiece(raw, piece)
		return err
	})
	finish()
	return ids, err
}

func holds(raw, needle []byte) bool {
	lower := bytes.ToLower(raw)
	if bytes.Contains(lower, needle) {
		return true
	}
	// Only Transfer-Encoding or Content-Encoding can hide text from the raw bytes.
	if !bytes.Contains(lower, []byte("t-encoding:")) && !bytes.Contains(lower, []byte("r-encoding:")) {
		return false
	}
	request, err := wire.ParseRequest(raw)
	return err == nil && (request.Chunked() || request.Compressed()) && bytes.Contains(bytes.ToLower(request.Readable()), needle)
}
