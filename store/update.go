package store

import (
	"context"
	"database/sql"
	"time"

	"whyhook/inspect/finding"
)

// Update is a change to a recorded delivery. Each part is optional, and all are made together.
type Update struct {
	// Attempt is added, and given its Number. A Number that is set is tried first.
	Attempt *Attempt
	// Progress is given the progress as it stands in the record. It runs inside
	// the commit, after Attempt has its Number, and perhaps twice.
	Progress func(Progress) Progress
	// Judgement replaces the latest one and, with OnArrival, the verdict on arrival too.
	Judgement *Judgement
	OnArrival bool
	// Findings replaces these lists. A nil list is removed.
	Findings map[FindingSet][]finding.Finding
	Claim    *Claim
	// Conflict marks it as one, where the guard compared it with another copy than the first.
	Conflict bool
}

// Update changes the delivery with this id. seen is its progress when last
// read: if nobody has changed that since, the update needs no read.
func (s *Store) Update(durability Durability, id int64, seen Progress, update Update) error {
	return s.writer.do(durability, func(tx *tx) error { return tx.update(id, seen, &update) })
}

func (t *tx) update(id int64, seen Progress, u *Update) error {
	if u.Attempt != nil {
		if err := t.addAttempt(id, u.Attempt); err != nil {
			return err
		}
	}
	if u.Progress != nil {
		if err := t.advance(id, seen, u.Progress); err != nil {
			return err
		}
	}
	if j := u.Judgement; j != nil {
		err := t.exec(`UPDATE deliveries SET provider = ?1, event_type = ?2, event_id = ?3, signature = ?4, stale = ?5, searched = ?6,
			arrival_signature = iif(?7, ?4, arrival_signature) WHERE id = ?8`,
			j.Provider, j.EventType, j.EventID, string(j.Verdict), j.Stale, j.Searched, u.OnArrival, id)
		if err != nil {
			return err
		}
	}
	for set, list := range u.Findings {
		if err := t.setFindings(id, set, list); err != nil {
			return err
		}
	}
	if u.Claim != nil {
		if err := t.claim(*u.Claim); err != nil {
			return err
		}
	}
	if u.Conflict {
		if err := t.exec("UPDATE deliveries SET conflict = 1 WHERE id = ?", id); err != nil {
			return err
		}
	}
	if u.Progress == nil && u.Judgement == nil && !u.Conflict {
		return nil
	}
	return t.dropTallies(id)
}

func (t *tx) advance(id int64, seen Progress, change func(Progress) Progress) error {
	write := func(old Progress) (bool, error) {
		p := change(old)
		return t.change(`UPDATE deliveries SET state = ?, target = ?, acknowledged_by = ?, next_attempt_at = ?, resets = ?, retries = ?,
			deciding_attempt = ?, status = ?, latency = ?, revision = revision + 1 WHERE id = ? AND revision = ?`,
			string(p.State), p.Target, string(p.AcknowledgedBy), p.nextAttempt(), int64(p.Resets), int64(p.Retries),
			int64(p.Deciding), int64(p.Status), p.Latency.Microseconds(), id, old.revision)
	}
	if written, err := write(seen); written || err != nil {
		return err
	}
	var current progressRow
	err := each(context.Background(), t, "SELECT "+progressColumns+" FROM deliveries WHERE id = ?", []any{id},
		func(rows *sql.Rows) error { return rows.Scan(current.fields()...) })
	if err != nil {
		return err
	}
	_, err = write(current.progress()) // A pruned delivery has no row to change.
	return err
}

const progressColumns = "state, target, acknowledged_by, next_attempt_at, resets, retries, deciding_attempt, status, latency, revision"

// progressRow receives progressColumns.
type progressRow struct {
	Progress
	next    sql.NullInt64
	latency int64
}

func (r *progressRow) fields() []any {
	return []any{&r.State, &r.Target, &r.AcknowledgedBy, &r.next, &r.Resets, &r.Retries, &r.Deciding, &r.Status, &r.latency, &r.revision}
}

func (r *progressRow) progress() Progress {
	p := r.Progress
	p.Latency = time.Duration(r.latency) * time.Microsecond
	p.InLine = r.next.Valid && r.next.Int64 == 0
	if r.next.Int64 != 0 {
		p.NextAttemptAt = time.UnixMicro(r.next.Int64)
	}
	return p
}

func (p Progress) nextAttempt() sql.NullInt64 {
	if p.InLine || !p.Owed() {
		return sql.NullInt64{Valid: p.InLine}
	}
	return sql.NullInt64{Int64: p.NextAttemptAt.UnixMicro(), Valid: true}
}
