package store

import (
	"context"
	"time"
)

// Lines returns the endpoints that have deliveries in line. 0 stands for the listener's own target.
func (s *Store) Lines(ctx context.Context) ([]int64, error) {
	s.writer.flush()
	return integers(ctx, s.db, "SELECT DISTINCT endpoint_id FROM deliveries WHERE next_attempt_at = 0")
}

// InLine returns the oldest deliveries in an endpoint's line.
func (s *Store) InLine(ctx context.Context, endpointID int64, limit int) ([]int64, error) {
	s.writer.flush()
	return integers(ctx, s.db, "SELECT id FROM deliveries WHERE next_attempt_at = 0 AND endpoint_id = ? ORDER BY id LIMIT ?", endpointID, limit)
}

// Due returns deliveries whose retry is due.
func (s *Store) Due(ctx context.Context, now time.Time, limit int) ([]int64, error) {
	return integers(ctx, s.db, "SELECT id FROM deliveries WHERE next_attempt_at BETWEEN 1 AND ? ORDER BY next_attempt_at LIMIT ?", now.UnixMicro(), limit)
}

// CountOwed returns how many deliveries are in line or have a retry scheduled.
func (s *Store) CountOwed(ctx context.Context) (int64, error) {
	return integer(ctx, s.db, "SELECT count(*) FROM deliveries WHERE next_attempt_at IS NOT NULL")
}
