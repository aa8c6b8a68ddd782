package store

import (
	"context"
	"database/sql"
	"slices"

	"github.com/cespare/xxhash/v2"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// How many low bits of a row's id number it within its delivery.
const (
	pieceBits   = 8
	attemptBits = 24
	findingBits = 2
)

// Addition is a delivery on its way into the record.
type Addition struct {
	Delivery *Delivery
	Request  *wire.Request
	// Existed is set if the hand-over was recorded before. Delivery.ID is then that record's.
	Existed bool

	eventKey, bodyHash int64
	detail             sql.NullString
}

// Add records deliveries in one commit, with any findings and attempts they
// hold. It sets each one's ID, Repeats and Conflict: leave them alone until the
// commit is done.
func (s *Store) Add(durability Durability, additions ...*Addition) *Commit {
	var err error
	for _, a := range additions {
		d := a.Delivery
		d.Head, d.BodySize = slices.Clone(a.Request.Head()), len(a.Request.Body())
		if a.eventKey = eventKey(d); a.eventKey != 0 {
			a.bodyHash = int64(xxhash.Sum64(a.Request.Body()))
		}
		if err == nil {
			a.detail, err = toJSON(&d.Detail)
		}
	}
	return s.writer.add(durability, func(tx *tx) error {
		for _, a := range additions {
			if err == nil {
				err = tx.add(a)
			}
		}
		return err
	})
}

func (t *tx) add(a *Addition) error {
	if err := t.indexEvents(maxTail); err != nil {
		return err
	}
	first, err := t.firstSighting(a.eventKey)
	if err != nil {
		return err
	}
	d := a.Delivery
	d.ID, d.Repeats = t.tail.lastID+1, first.deliveryID
	d.Conflict = d.Repeats != 0 && first.bodyHash != a.bodyHash
	added, err := t.change(`INSERT OR IGNORE INTO deliveries (id, received_at, provider, event_type, endpoint_id, signature, stale,
		state, status, latency, deciding_attempt, repeats, conflict, acknowledged_by, next_attempt_at, target, arrival_signature, searched,
		source, handover, origin, prefix, head_size, body_size, event_id, event_key, body_hash, detail)
		VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)`,
		d.ID, d.ReceivedAt.UnixMicro(), d.Provider, d.EventType, d.EndpointID, string(d.Verdict), d.Stale,
		string(d.State), int64(d.Status), d.Latency.Microseconds(), int64(d.Deciding), d.Repeats, d.Conflict, string(d.AcknowledgedBy),
		d.nextAttempt(), d.Target, string(d.ArrivalVerdict), d.Searched,
		d.Source, d.Handover, d.Origin, d.Prefix, int64(len(d.Head)), int64(d.BodySize), d.EventID, a.eventKey, a.bodyHash, a.detail)
	if err != nil {
		return err
	}
	if !added {
		a.Existed, d.revision = true, -1
		d.ID, err = integer(context.Background(), t, "SELECT id FROM deliveries WHERE handover = ?", d.Handover)
		return err
	}
	t.tail.lastID = d.ID
	if a.eventKey != 0 && d.Repeats == 0 {
		t.tail.first[a.eventKey] = sighting{d.ID, a.bodyHash}
	}
	return t.addParts(d, a.Request)
}

func (t *tx) addParts(d *Delivery, request *wire.Request) error {
	if err := t.addPieces(d.ID, request); err != nil {
		return err
	}
	for set, list := range d.Findings {
		if len(list) > 0 || list != nil && FindingSet(set) == Later {
			if err := t.setFindings(d.ID, FindingSet(set), list); err != nil {
				return err
			}
		}
	}
	for i := range d.Attempts {
		if err := t.addAttempt(d.ID, &d.Attempts[i]); err != nil {
			return err
		}
	}
	return nil
}

// addAttempt stores the attempt under its Number if that is free, or else sets the next one.
func (t *tx) addAttempt(deliveryID int64, a *Attempt) error {
	detail, err := toJSON(&a.AttemptDetail)
	if err != nil {
		return err
	}
	base := deliveryID << attemptBits
	insert := func() (bool, error) {
		return t.change("INSERT OR IGNORE INTO attempts VALUES (?,?,?,?,?,?,?,?)", base+int64(a.Number),
			string(a.Kind), a.QueuedAt.UnixMicro(), a.Latency.Microseconds(), int64(a.Status), a.Target, detail, a.Answer)
	}
	if a.Number > 0 {
		if added, err := insert(); added || err != nil {
			return err
		}
	}
	last, err := integer(context.Background(), t, "SELECT coalesce(max(id), ?1) - ?1 FROM attempts WHERE id BETWEEN ?1 AND ?2", base, base+1<<attemptBits-1)
	if err != nil {
		return err
	}
	a.Number = int(last) + 1
	_, err = insert()
	return err
}

// setFindings replaces one stored list. A nil list removes it.
func (t *tx) setFindings(deliveryID int64, set FindingSet, list []finding.Finding) error {
	id := deliveryID<<findingBits + int64(set)
	if list == nil {
		return t.exec("DELETE FROM findings WHERE id = ?", id)
	}
	data, err := toJSON(list)
	if err != nil {
		return err
	}
	return t.exec("REPLACE INTO findings SELECT ?, ? FROM deliveries WHERE id = ?", id, data, deliveryID)
}
