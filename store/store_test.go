package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// must is for what can only fail if the test or the machine is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func open(t *testing.T, dir string) *Store {
	s := must(Open(dir, func(err error) { t.Errorf("a write was lost: %v", err) }))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func addition(eventID, body string, header ...wire.Field) *Addition {
	return &Addition{
		Request: must(wire.NewRequest("POST", "/", header, []byte(body))),
		Delivery: &Delivery{
			ReceivedAt: time.Now(), Provider: "stripe", EventID: eventID, Verdict: finding.Pass,
			State: Delivered, AcknowledgedBy: ByHandler,
		},
	}
}

func add(t *testing.T, s *Store, additions ...*Addition) *Delivery {
	t.Helper()
	succeeds(t, s.Add(Committed, additions...).Wait())
	return additions[0].Delivery
}

func everything(t *testing.T, s *Store) []int64 {
	return must(s.Find(t.Context(), Filter{OldestFirst: true}, 1<<30))
}

func TestWritesDuringACommitShareTheNext(t *testing.T) {
	s := open(t, t.TempDir())
	begun, finish := make(chan struct{}), make(chan struct{})
	s.writer.add(Committed, func(*tx) error {
		close(begun)
		<-finish
		return nil
	})
	<-begun
	first, second := s.Add(Committed, addition("", "")), s.Add(Synced, addition("", ""))
	var synchronous int64
	s.writer.add(Committed, func(tx *tx) (err error) {
		synchronous, err = integer(t.Context(), tx.conn, "PRAGMA synchronous")
		return err
	})
	close(finish)
	succeeds(t, second.Wait())
	const full = 2
	equal(t, "one commit, synced", first == second && synchronous == full, true)
	equal(t, "the ids", everything(t, s), []int64{1, 2})
}

func TestFailedCommitLeavesNoTrace(t *testing.T) {
	lost, broken := make(chan error, 1), errors.New("broken")
	s := must(Open(t.TempDir(), func(err error) { lost <- err }))
	succeeds(t, s.writer.do(Soon, func(tx *tx) error { return errors.Join(tx.add(keyed(addition("a", "1"))), broken) }))
	equal(t, "the loss is reported", errors.Is(<-lost, broken), true)
	d := add(t, s, addition("a", "2"))
	equal(t, "the next one's id and first sighting", []int64{d.ID, d.Repeats}, []int64{1, 0})
	succeeds(t, s.Close())
	equal(t, "a write after Close", s.Add(Committed, addition("", "")).Wait(), errClosed)
}

func keyed(a *Addition) *Addition {
	a.eventKey = eventKey(a.Delivery)
	return a
}

func TestReadsAndCloseWaitForEarlierWrites(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	addSoon := func() {
		succeeds(t, s.writer.do(Soon, func(tx *tx) error { return tx.add(addition("", "")) }))
	}
	addSoon()
	equal(t, "the ids", everything(t, s), []int64{1})
	addSoon()
	succeeds(t, s.Close())
	equal(t, "the ids", everything(t, open(t, dir)), []int64{1, 2})
}

func TestTwoWritersAgreeOnIDsRepeatsAndAttempts(t *testing.T) {
	const each = 100
	dir := t.TempDir()
	stores := []*Store{open(t, dir), open(t, dir)}
	shared := add(t, stores[0], addition("", ""))
	var writers sync.WaitGroup
	for _, s := range stores {
		writers.Go(func() {
			for n := range each {
				must(0, s.Add(Committed, addition(fmt.Sprint(n), "")).Wait())
				must(0, s.Update(Committed, shared.ID, shared.Progress, Update{Attempt: &Attempt{Number: 1}, Progress: func(p Progress) Progress {
					p.Retries++
					return p
				}}))
			}
		})
	}
	writers.Wait()
	all, firsts := must(stores[1].Load(t.Context(), everything(t, stores[1]))), 0
	for _, d := range all[1:] {
		if d.Repeats == 0 {
			firsts++
		}
	}
	equal(t, "deliveries, first sightings, attempts and changes", []int{len(all), firsts, len(all[0].Attempts), all[0].Retries}, []int{2*each + 1, each, 2 * each, 2 * each})
}

func TestSecondHandoverFindsTheFirst(t *testing.T) {
	s := open(t, t.TempDir())
	batch := []*Addition{addition("", ""), addition("", ""), addition("", ""), addition("", "")}
	batch[1].Delivery.Handover, batch[2].Delivery.Handover = []byte("h"), []byte("h")
	add(t, s, batch...)
	equal(t, "the second", []any{batch[2].Existed, batch[2].Delivery.ID}, []any{true, int64(2)})
	equal(t, "the ids", everything(t, s), []int64{1, 2, 3})
}

func TestRepeatsAreFoundWhereverTheFirstIsKept(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	add(t, s, addition("a", "1"))
	check := func(where string) {
		same, other := add(t, s, addition("a", "1")), add(t, s, addition("a", "2"))
		equal(t, where, []any{same.Repeats, same.Conflict, other.Repeats, other.Conflict}, []any{int64(1), false, int64(1), true})
		equal(t, "a new id "+where, add(t, s, addition(where, "1")).Repeats, 0)
	}
	check("in the tail")
	s = open(t, dir)
	check("in the tail of an earlier process")
	succeeds(t, open(t, dir).writer.do(Committed, func(tx *tx) error { return tx.indexEvents(1) }))
	check("in the index")

	old := addition("old", "")
	old.Delivery.ReceivedAt = time.Now().Add(-IDMemory - time.Hour)
	add(t, s, old)
	last := add(t, s, addition("unindexed", "")).ID
	must(open(t, dir).Prune(t.Context(), Pruning{Before: time.Now().Add(time.Hour), Force: true}))
	equal(t, "what is left", everything(t, s), nil)
	again := add(t, open(t, dir), addition("unindexed", ""))
	equal(t, "the next id and its first sighting", []int64{again.ID, again.Repeats}, []int64{last + 1, last})
	check("after a prune")
	equal(t, "an id from over a week ago", add(t, s, addition("old", "")).Repeats, 0)
}

func TestSearchSeesThroughFramingAndCompression(t *testing.T) {
	s := open(t, t.TempDir())
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(strings.Repeat("a ", 100) + "Nädel")))
	succeeds(t, w.Close())
	chunked := addition("", "")
	chunked.Request = must(wire.ParseRequest([]byte("POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n3\r\nnä\r\n3\r\ndel\r\n0\r\n\r\n")))
	acrossPieces := addition("", strings.Repeat("x", pieceSize-2)+"nädel")
	add(t, s, addition("", "hay"), addition("", packed.String(), wire.Field{Name: "Content-Encoding", Value: "gzip"}), chunked, acrossPieces,
		addition("", "\xff\x00", wire.Field{Name: "X-Note", Value: "nädel"}), addition("", "100%"))
	equal(t, "all", must(s.Find(t.Context(), Filter{Search: "NÄDEL"}, 10)), []int64{5, 4, 3, 2})
	equal(t, "a page", must(s.Find(t.Context(), Filter{Search: "nädel", BeforeID: 5}, 2)), []int64{4, 3})
	equal(t, "a sign of SQL's", must(s.Find(t.Context(), Filter{Search: "0%"}, 10)), []int64{6})
	equal(t, "the bytes of two pieces", bytes.Equal(must(s.Request(t.Context(), 4)).Raw(), acrossPieces.Request.Raw()), true)
}
