package store

import (
	"context"
	"database/sql"
	"time"
)

// Claim is the guard's memory that something was let through: an event id with
// its body's hash, or a signature with its event id.
type Claim struct {
	Key        string
	Value      string
	DeliveryID int64
}

// Claimed returns the claim under key. Its DeliveryID is 0 if there is none.
func (s *Store) Claimed(ctx context.Context, key string) (Claim, error) {
	claim := Claim{Key: key}
	err := each(ctx, s.db, "SELECT value, delivery_id FROM claims WHERE key = ?", []any{key},
		func(rows *sql.Rows) error { return rows.Scan(&claim.Value, &claim.DeliveryID) })
	return claim, err
}

// claim keeps the first claim to a key.
func (t *tx) claim(c Claim) error {
	return t.exec("INSERT OR IGNORE INTO claims VALUES (?, ?, ?, ?)", c.Key, c.Value, c.DeliveryID, time.Now().UnixMicro())
}
