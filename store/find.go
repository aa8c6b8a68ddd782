package store

import (
	"bytes"
	"context"
	"database/sql"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"whyhook/tunnel/wire"
)

// Find returns the ids of up to limit matching deliveries, newest first unless
// the filter says otherwise. It reads a block at a time, so no read is long.
func (s *Store) Find(ctx context.Context, f Filter, limit int) ([]int64, error) {
	s.writer.flush()
	blocks, err := s.candidateBlocks(ctx, f)
	if err != nil {
		return nil, err
	}
	if !f.OldestFirst {
		slices.Reverse(blocks)
	}
	atOnce := 1
	if f.Search != "" {
		atOnce = min(runtime.GOMAXPROCS(0), maxConnections/2)
	}
	var ids []int64
	for some := range slices.Chunk(blocks, atOnce) {
		if len(ids) >= limit {
			break
		}
		found := make([][]int64, len(some))
		var readers errgroup.Group
		for i, block := range some {
			readers.Go(func() (err error) {
				found[i], err = s.findInBlock(ctx, f, block.number, limit-len(ids))
				return err
			})
		}
		if err := readers.Wait(); err != nil {
			return nil, err
		}
		ids = append(ids, slices.Concat(found...)...)
	}
	return ids[:min(len(ids), limit)], nil
}

func (s *Store) findInBlock(ctx context.Context, f Filter, block int64, limit int) ([]int64, error) {
	where := f.inBlock(block)
	if where.sql += " ORDER BY d.id"; !f.OldestFirst {
		where.sql += " DESC"
	}
	if f.Search != "" {
		return s.search(ctx, where, f.Search, limit)
	}
	return integers(ctx, s.db, "SELECT id FROM deliveries d WHERE 1"+where.sql+" LIMIT ?", append(where.args, limit)...)
}

func (s *Store) search(ctx context.Context, where condition, text string, limit int) (ids []int64, err error) {
	needle := bytes.ToLower([]byte(text))
	var id, current int64
	var piece sql.RawBytes
	var raw []byte
	finish := func() {
		if current != 0 && len(ids) < limit && holds(raw, needle) {
			ids = append(ids, current)
		}
		raw = raw[:0]
	}
	query := "SELECT d.id, data FROM deliveries d CROSS JOIN pieces p ON " + within("p", pieceBits) + " WHERE 1" + where.sql + ", p.id"
	err = each(ctx, s.db, query, where.args, func(rows *sql.Rows) (err error) {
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
	head, _, _ := bytes.Cut(lower, []byte("\r\n\r\n"))
	if !bytes.Contains(head, []byte("t-encoding:")) && !bytes.Contains(head, []byte("r-encoding:")) {
		return false
	}
	request, err := wire.ParseRequest(raw)
	return err == nil && (request.Chunked() || request.Compressed()) && bytes.Contains(bytes.ToLower(request.Readable()), needle)
}
