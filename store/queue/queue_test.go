package queue

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/store/sqlite"
	"whyhook/tunnel"
	"whyhook/tunnel/relay"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, path string) *Queue {
	t.Helper()
	q, err := Open(path)
	must(t, err)
	t.Cleanup(func() { q.Close() })
	return q
}

func numbered(n byte, size int) relay.Delivery {
	return relay.Delivery{ID: tunnel.HandoverID{n}, At: time.Unix(0, int64(n)), Origin: "https://h", Raw: make([]byte, size)}
}

func TestPushesComeBackInOrderAndInBatches(t *testing.T) {
	path := filepath.Join(t.TempDir(), "relay.db")
	q := open(t, path)
	must(t, errors.Join(q.Claim("a", relay.Owner{1}), q.Claim("b", relay.Owner{2})))
	var pushes sync.WaitGroup
	for n := range byte(50) {
		pushes.Go(func() {
			if err := q.Push("a", numbered(50-n, 10)); err != nil {
				t.Error(err)
			}
		})
	}
	pushes.Wait()
	must(t, errors.Join(q.Remove("a", []tunnel.HandoverID{{1}}), q.Remove("b", []tunnel.HandoverID{{2}}), q.Close()))

	q = open(t, path)
	claims, err := q.Claims()
	want := []relay.Claim{{Name: "a", Owner: relay.Owner{1}, Waiting: 49, Bytes: 490, Newest: tunnel.HandoverID{50}}, {Name: "b", Owner: relay.Owner{2}}}
	if err != nil || fmt.Sprint(claims) != fmt.Sprint(want) {
		t.Errorf("got %v, %v", claims, err)
	}
	for _, limits := range [][2]int{{2, 1000}, {1000, 11}} {
		if batch, err := q.Oldest("a", limits[0], limits[1]); err != nil || fmt.Sprint(batch) != fmt.Sprint([]relay.Delivery{numbered(2, 10), numbered(3, 10)}) {
			t.Errorf("within %v: got %v, %v", limits, batch, err)
		}
	}
	if q.Claim("a", relay.Owner{2}) == nil {
		t.Error("a name changed hands")
	}
}

func TestAFullDiskRefusesAndKeepsWhatWasStored(t *testing.T) {
	q := open(t, filepath.Join(t.TempDir(), "relay.db"))
	q.space.Free = func(string) (uint64, error) { return sqlite.MinFree - 1, nil }
	if err := q.Push("a", numbered(1, 10)); !errors.Is(err, relay.ErrDiskFull) {
		t.Errorf("got %v", err)
	}
	q.space.Free = func(string) (uint64, error) { return sqlite.MinFree, nil }
	must(t, q.Push("a", numbered(2, 10)))

	q.db.SetMaxOpenConns(1)
	_, err := q.db.Exec("PRAGMA max_page_count = 20")
	must(t, err)
	if err := q.Push("a", numbered(3, 1<<20)); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Errorf("got %v", err)
	}
	must(t, q.Push("a", numbered(4, 10)))
	if batch, err := q.Oldest("a", 10, 1<<30); err != nil || len(batch) != 2 || batch[0].ID[0] != 2 || batch[1].ID[0] != 4 {
		t.Errorf("got %d deliveries, %v", len(batch), err)
	}
}

func TestRemovingGivesTheDiskBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "relay.db")
	q := open(t, path)
	must(t, errors.Join(q.Push("a", numbered(1, 4<<20)), q.Remove("a", []tunnel.HandoverID{{1}}), q.Close()))
	info, err := os.Stat(path)
	if must(t, err); info.Size() > 1<<20 {
		t.Errorf("the file has %d bytes", info.Size())
	}
}

func TestASecondRelayIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "relay.db")
	open(t, path)
	if _, err := Open(path); err == nil || !strings.Contains(err.Error(), "another relay") {
		t.Errorf("got %v", err)
	}
}

// The file stands for those on users' disks, and must never be regenerated.
func TestFormat1OpensWhole(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	q := open(t, filepath.Join(dir, "format1.db"))
	claims, err := q.Claims()
	if must(t, err); len(claims) != 1 || claims[0].Owner != (relay.Owner{1}) {
		t.Fatalf("got %v", claims)
	}
	if batch, err := q.Oldest("a", 10, 1000); err != nil || fmt.Sprint(batch) != fmt.Sprint([]relay.Delivery{numbered(7, 10)}) {
		t.Errorf("got %v, %v", batch, err)
	}
}
