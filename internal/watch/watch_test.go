package watch

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/internal/hooktest"
)

// save renames the file into place, so that however busy the machine is, it is one event.
func save(t *testing.T, dir, name string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+"~", nil, 0o600), os.Rename(path+"~", path)); err != nil {
		t.Error(err)
	}
	return path
}

// watching runs a watch, and returns a function that waits for its next job and checks which file caused it.
func watching(t *testing.T, config Config, job func()) (expect func(name string)) {
	ctx, cancel := context.WithCancel(context.Background())
	jobs, ended := make(chan string, 100), make(chan error)
	go func() {
		ended <- Run(ctx, config, func(_ context.Context, saved string) error {
			job()
			jobs <- saved
			return nil
		})
	}()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	expect = func(name string) {
		t.Helper()
		select {
		case saved := <-jobs:
			if _, file := filepath.Split(saved); file != name {
				t.Fatalf("the job ran for %q, want %q", saved, name)
			}
		case <-time.After(time.Minute):
			t.Fatalf("the job did not run for %q", name)
		}
	}
	expect("")
	return expect
}

func stopped(t *testing.T) string {
	handler := hooktest.NewHandler(t)
	handler.Stop()
	return handler.Addr
}

func TestOnlyAPersonsSavesCount(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	noise := strings.Fields(".git/a.js node_modules/x/a.js __pycache__/a.py logs/a.json home/a.js server.log db.sqlite3 db.sqlite3-wal db.json .a.js.swp")
	makeNoise := func() {
		for _, name := range noise {
			save(t, dir, name)
		}
	}
	makeNoise()
	save(t, dir, "src/hook.py")
	expect := watching(t, Config{Paths: []string{dir}, Ignore: filepath.Join(dir, "home"), Handler: stopped(t)}, makeNoise)
	for _, name := range []string{"src/hook.py", ".env.local", "new/folder/a.ts"} {
		time.Sleep(4 * poll) // for a job that the noise would cause
		expect(filepath.Base(save(t, dir, name)))
	}
}

func TestNamedFileCountsWhenSavedByRenaming(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	named := save(t, dir, "handler")
	expect := watching(t, Config{Paths: []string{named}, Handler: stopped(t)}, func() {})
	for range 2 {
		save(t, dir, "neighbour.js")
		time.Sleep(4 * poll)
		save(t, dir, "handler")
		expect("handler")
	}
}

func TestJobWaitsUntilTheOldCodeHasStopped(t *testing.T) {
	t.Parallel()
	dir, handler := t.TempDir(), hooktest.NewHandler(t)
	var answers []error
	expect := watching(t, Config{Paths: []string{dir}, Handler: handler.Addr}, func() {
		_, err := hooktest.Try(handler.Addr, hooktest.Post("/", ""))
		answers = append(answers, err)
	})
	save(t, dir, "views.py")
	time.Sleep(reloadWithin / 8)
	handler.Stop()
	if expect("views.py"); answers[1] == nil {
		t.Error("the old code got the request")
	}
}

func TestJobRunsIfThePortStaysOpenAndAgainAfterASlowBuild(t *testing.T) {
	t.Parallel()
	dir, handler := t.TempDir(), hooktest.NewHandler(t)
	expect := watching(t, Config{Paths: []string{dir}, Handler: handler.Addr}, func() {})
	save(t, dir, "main.go")
	expect("main.go")
	handler.Stop()
	expect("main.go")
}

func TestMissingPathIsNamed(t *testing.T) {
	err := Run(t.Context(), Config{Paths: []string{"nowhere"}}, nil)
	if !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), "nowhere") {
		t.Errorf("got %v", err)
	}
}
