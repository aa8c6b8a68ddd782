package queue

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"whyhook/tunnel"
	"whyhook/tunnel/relay"
)

var remake = flag.Bool("remake", false, "write the sample queue of the current format; never once that format is released")

func TestQueueOfEachFormatOpensWhole(t *testing.T) {
	sample := func(version int) string {
		return filepath.Join("..", "..", "testdata", "records", fmt.Sprintf("queue%d.db", version))
	}
	copyFile := func(from, to string) {
		data, err := os.ReadFile(from)
		must(t, err)
		must(t, os.WriteFile(to, data, 0o600))
	}
	want := []relay.Delivery{numbered(1, 0), numbered(2, 0)}
	want[0].Raw, want[1].Raw = []byte("first\x00\xff"), []byte("second")
	if *remake {
		path := filepath.Join(t.TempDir(), "relay.db")
		q := open(t, path)
		must(t, errors.Join(q.Claim("team", relay.Owner{7}), q.Push("team", want[0]), q.Push("team", want[1]), q.Close()))
		copyFile(path, sample(len(format.Migrations)))
	}

	for version := range len(format.Migrations) {
		path := filepath.Join(t.TempDir(), "relay.db")
		copyFile(sample(version+1), path)
		q := open(t, path)
		claim := relay.Claim{Name: "team", Owner: relay.Owner{7}, Waiting: 2, Bytes: 13, Newest: tunnel.HandoverID{2}}
		if claims, err := q.Claims(); err != nil || len(claims) != 1 || claims[0] != claim {
			t.Errorf("format %d: got %v, %v", version+1, claims, err)
		}
		if got, err := q.Oldest("team", 10, 1<<20); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("format %d: got %v, %v", version+1, got, err)
		}
		must(t, q.Push("team", numbered(3, 1)))
	}
}
