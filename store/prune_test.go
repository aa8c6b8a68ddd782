package store

import (
	"math/rand/v2"
	"testing"
	"time"

	"whyhook/inspect/finding"
)

func TestPruneKeepsWhatExistsNowhereElse(t *testing.T) {
	s := open(t, t.TempDir())
	var kept []int64
	for _, c := range []struct {
		eventID, body string
		state         State
		by            Party
		keep          bool
	}{
		{"a", "1", Delivered, ByHandler, false},
		{"a", "1", Blocked, ByWhyhook, false},
		{"a", "2", Blocked, ByWhyhook, true},
		{"b", "", Delivered, ByRelay, false},
		{"c", "", Failed, "", false},
		{"d", "", Blocked, "", false},
		{"e", "", Failed, ByChannel, true},
		{"f", "", Blocked, ByRelay, true},
		{"g", "", Pending, ByWhyhook, true},
	} {
		a := addition(c.eventID, c.body)
		d := a.Delivery
		d.ReceivedAt, d.State, d.AcknowledgedBy = time.Now().Add(-2*time.Hour), c.state, c.by
		d.Attempts, d.Findings[Probed] = []Attempt{{Kind: Forward}}, []finding.Finding{{Code: finding.Duplicate}}
		if add(t, s, a); c.keep {
			kept = append(kept, d.ID)
		}
	}
	recent := add(t, s, addition("", "")).ID
	pruning := Pruning{Before: time.Now().Add(-time.Hour)}
	pruned := must(s.Prune(t.Context(), pruning))
	equal(t, "deleted and kept", []int64{pruned.Deleted, pruned.Kept}, []int64{5, 4})
	equal(t, "what is left", everything(t, s), append(kept, recent))

	pruning.Force = true
	must(s.Prune(t.Context(), pruning))
	equal(t, "what force leaves", everything(t, s), []int64{recent})
	equal(t, "rows of parts", must(integer(t.Context(), s.db, "SELECT (SELECT count(*) FROM pieces) + (SELECT count(*) FROM attempts) + (SELECT count(*) FROM findings)")), 1)
}

func TestPruneBySizeGivesTheSpaceBack(t *testing.T) {
	const count, size, limit = 60, 100 << 10, 2 << 20
	dir := t.TempDir()
	listener := open(t, dir)
	for n := range count {
		body := make([]byte, size) // Noise, which takes its full size when stored.
		_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(body)
		a := addition("", string(body))
		if n == 0 {
			a.Delivery.State = Pending
		}
		add(t, listener, a)
	}
	pruned := must(open(t, dir).Prune(t.Context(), Pruning{MaxSize: limit}))
	if pruned.SizeBefore < count*size || listener.Size() > limit || listener.Size() < limit-3*size {
		t.Fatalf("%+v, and %d bytes on disk; want just under %d", pruned, listener.Size(), limit)
	}
	left := everything(t, listener)
	equal(t, "the first two and the last left", []int64{left[0], left[1], left[len(left)-1]}, []int64{1, pruned.Deleted + 2, count})
}
