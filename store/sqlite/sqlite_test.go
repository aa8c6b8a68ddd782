package sqlite

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
)

var (
	first  = Format{ApplicationID: 7, PageSize: 4096, Migrations: []string{"CREATE TABLE t (a); INSERT INTO t VALUES (1)"}}
	second = Format{ApplicationID: 7, PageSize: 4096, Migrations: []string{first.Migrations[0], "ALTER TABLE t ADD b DEFAULT 2"}}
)

func create(t *testing.T, format Format) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "odd ?#% name", "x.db")
	db, err := Open(path, format)
	if err != nil {
		t.Fatal(err)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnOlderFileIsMigrated(t *testing.T) {
	path := create(t, first)
	db, err := Open(path, second)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var sum int
	var mode string
	if err := db.QueryRow("SELECT a + b, journal_mode FROM t, pragma_journal_mode").Scan(&sum, &mode); err != nil || sum != 3 || mode != "wal" {
		t.Fatalf("sum %d, mode %q, error %v", sum, mode, err)
	}
	for _, name := range []string{path, path + "-wal"} {
		if info, err := os.Stat(name); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestUnusableFilesAreRefusedUntouched(t *testing.T) {
	damaged, cut := create(t, first), create(t, first)
	if err := errors.Join(os.WriteFile(damaged, bytes.Repeat([]byte("junk"), 2000), 0o600), os.Truncate(cut, 5000)); err != nil {
		t.Fatal(err)
	}
	foreign := create(t, Format{ApplicationID: 8, PageSize: 4096, Migrations: first.Migrations})
	for path, cause := range map[string]string{create(t, second): "newer whyhook", damaged: "damaged", cut: "damaged", foreign: "another program"} {
		before, _ := os.ReadFile(path)
		if _, err := Open(path, first); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("%s: the file changed", cause)
		}
	}
}

func TestManyCanCreateTheFileAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "x.db")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			db, err := Open(path, first)
			if err != nil {
				t.Error(err)
				return
			}
			defer db.Close()
			var rows int
			if err := db.QueryRow("SELECT count(*) FROM t").Scan(&rows); err != nil || rows != 1 {
				t.Errorf("%d rows, error %v", rows, err)
			}
		})
	}
	all.Wait()
}

func TestSpace(t *testing.T) {
	if free, err := FreeSpace(t.TempDir()); err != nil || free == 0 {
		t.Errorf("free %d, error %v", free, err)
	}
	low := Space{Free: func(string) (uint64, error) { return MinFree - 1, nil }}
	if err := low.Check(); !errors.Is(err, ErrLowDisk) {
		t.Errorf("got %v", err)
	}
}
