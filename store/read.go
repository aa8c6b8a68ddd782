package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"whyhook/tunnel/wire"
)

// Get returns a delivery with every attempt's answer.
func (s *Store) Get(ctx context.Context, id int64) (*Delivery, error) {
	found, err := s.load(ctx, []int64{id}, true)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNotFound
	}
	return found[0], nil
}

// Load returns the deliveries that still exist, in the order asked. Only the
// deciding attempts have their answers.
func (s *Store) Load(ctx context.Context, ids []int64) ([]*Delivery, error) {
	return s.load(ctx, ids, false)
}

// Near returns the ids on either side of id that exist.
func (s *Store) Near(ctx context.Context, id int64) ([]int64, error) {
	s.writer.flush()
	return integers(ctx, s.db, `SELECT id FROM (SELECT id FROM deliveries WHERE id < ?1 ORDER BY id DESC LIMIT 3)
		UNION SELECT id FROM (SELECT id FROM deliveries WHERE id > ?1 ORDER BY id LIMIT 3)`, id)
}

// Request returns a delivery's exact bytes.
func (s *Store) Request(ctx context.Context, id int64) (*wire.Request, error) {
	var raw []byte
	err := each(ctx, s.db, `SELECT head_size + body_size, data FROM deliveries d JOIN pieces p ON `+within("p", pieceBits)+`
		WHERE d.id = ? ORDER BY p.id`, []any{id}, func(rows *sql.Rows) error {
		var size int
		var piece sql.RawBytes
		err := rows.Scan(&size, &piece)
		if err != nil {
			return err
		}
		if raw == nil {
			raw = make([]byte, 0, min(max(size, 0), wire.MaxRaw))
		}
		raw, err = appendPiece(raw, piece)
		return err
	})
	if err != nil {
		return nil, err
	}
	if raw == nil {
		return nil, ErrNotFound
	}
	request, err := wire.ParseRequest(raw)
	if err != nil {
		return nil, fmt.Errorf("the stored bytes of delivery %d are damaged: %w", id, err)
	}
	return request, nil
}

// within joins a table's rows to their delivery, d.
func within(table string, bits int) string {
	return fmt.Sprintf("%s.id BETWEEN d.id << %d AND (d.id << %[2]d) + %d", table, bits, 1<<bits-1)
}

// asked starts a query over the deliveries, d, in a JSON array of ids.
const asked = " FROM json_each(?1) asked CROSS JOIN deliveries d ON d.id = asked.value "

func (s *Store) load(ctx context.Context, ids []int64, allAnswers bool) ([]*Delivery, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	s.writer.flush()
	list, err := toJSON(ids)
	if err != nil {
		return nil, err
	}
	// One snapshot, so that a delivery agrees with its attempts.
	snapshot, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = snapshot.Rollback() }()
	found, err := loadDeliveries(ctx, snapshot, list.String)
	if err != nil {
		return nil, err
	}
	if err := loadAttempts(ctx, snapshot, list.String, found, allAnswers); err != nil {
		return nil, err
	}
	return found, loadFindings(ctx, snapshot, list.String, found)
}

func loadDeliveries(ctx context.Context, from querier, ids string) (found []*Delivery, err error) {
	query := fmt.Sprintf(`SELECT d.id, received_at, source, handover, origin, prefix, substr(data, 1, head_size), body_size, endpoint_id, detail,
		provider, event_type, event_id, signature, stale, searched, arrival_signature, repeats, conflict, %s
		%s CROSS JOIN pieces p ON p.id = d.id << %d`, progressColumns, asked, pieceBits)
	err = each(ctx, from, query, []any{ids}, func(rows *sql.Rows) error {
		d := new(Delivery)
		var receivedAt int64
		var detail sql.RawBytes
		var progress progressRow
		err := rows.Scan(append([]any{&d.ID, &receivedAt, &d.Source, &d.Handover, &d.Origin, &d.Prefix, &d.Head, &d.BodySize, &d.EndpointID, &detail,
			&d.Provider, &d.EventType, &d.EventID, &d.Verdict, &d.Stale, &d.Searched, &d.ArrivalVerdict, &d.Repeats, &d.Conflict}, progress.fields()...)...)
		if err != nil {
			return err
		}
		d.ReceivedAt, d.Progress = time.UnixMicro(receivedAt), progress.progress()
		found = append(found, d)
		return fromJSON(detail, &d.Detail)
	})
	return found, err
}

func byID(deliveries []*Delivery) map[int64]*Delivery {
	index := make(map[int64]*Delivery, len(deliveries))
	for _, d := range deliveries {
		index[d.ID] = d
	}
	return index
}

func loadAttempts(ctx context.Context, from querier, ids string, found []*Delivery, allAnswers bool) error {
	owner := byID(found)
	number := fmt.Sprintf("a.id - (d.id << %d)", attemptBits)
	query := `SELECT d.id, ` + number + `, kind, queued_at, a.latency, a.status, a.target, a.detail,
		CASE WHEN ?2 OR ` + number + ` = deciding_attempt THEN answer END` + asked + `CROSS JOIN attempts a ON ` + within("a", attemptBits)
	return each(ctx, from, query, []any{ids, allAnswers}, func(rows *sql.Rows) error {
		var a Attempt
		var id, queuedAt, latency int64
		var detail sql.RawBytes
		if err := rows.Scan(&id, &a.Number, &a.Kind, &queuedAt, &latency, &a.Status, &a.Target, &detail, &a.Answer); err != nil {
			return err
		}
		a.QueuedAt, a.Latency = time.UnixMicro(queuedAt), time.Duration(latency)*time.Microsecond
		err := fromJSON(detail, &a.AttemptDetail)
		if d := owner[id]; d != nil {
			d.Attempts = append(d.Attempts, a)
		}
		return err
	})
}

func loadFindings(ctx context.Context, from querier, ids string, found []*Delivery) error {
	owner := byID(found)
	query := "SELECT d.id, f.id, list" + asked + "CROSS JOIN findings f ON " + within("f", findingBits)
	return each(ctx, from, query, []any{ids}, func(rows *sql.Rows) error {
		var id, key int64
		var list sql.RawBytes
		if err := rows.Scan(&id, &key, &list); err != nil || owner[id] == nil {
			return err
		}
		return fromJSON(list, &owner[id].Findings[key-id<<findingBits])
	})
}
