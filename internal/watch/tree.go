package watch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// aftermath is how long after the job a changed data file is taken for the handler's own work.
const aftermath = 2 * time.Second

// tree reports saves. It watches folders, because editors save by renaming.
type tree struct {
	events *fsnotify.Watcher
	ignore string
	named  map[string]bool // files that the user named
	below  map[string]bool // folders whose every file counts
	saves  chan string

	mu       sync.Mutex
	busy     bool
	quietAt  time.Time
	handlers map[string]bool // data files that the handler was seen to write
}

func newTree(config Config) (*tree, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch files: %w", err)
	}
	t := &tree{events: events, named: map[string]bool{}, below: map[string]bool{}, saves: make(chan string, 1), handlers: map[string]bool{}}
	if config.Ignore != "" {
		t.ignore, _ = filepath.Abs(config.Ignore)
	}
	for _, path := range config.Paths {
		if err := t.addPath(path); err != nil {
			return nil, errors.Join(fmt.Errorf("watch %s: %w", path, err), events.Close())
		}
	}
	return t, nil
}

func (t *tree) addPath(path string) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return t.addFolder(path)
	}
	t.named[path] = true
	return t.events.Add(filepath.Dir(path))
}

func (t *tree) addFolder(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && path == root:
			return err
		case err != nil || !entry.IsDir():
			return nil // A folder that cannot be read holds no code that the user edits.
		case path != root && t.ignores(path):
			return filepath.SkipDir
		}
		t.below[path] = true
		if err := t.events.Add(path); !errors.Is(err, fs.ErrPermission) {
			return err
		}
		return nil
	})
}

func (t *tree) ignores(folder string) bool {
	return folder == t.ignore || ignoredFolder(filepath.Base(folder))
}

func (t *tree) read() {
	for {
		select {
		case event, open := <-t.events.Events:
			if !open {
				return
			}
			if event.Op != fsnotify.Chmod {
				t.notice(event.Name, event.Has(fsnotify.Create))
			}
		case <-t.events.Errors: //nolint:errcheck // An overflow loses events; the next save is still seen.
		}
	}
}

// notice takes a path that has changed.
func (t *tree) notice(path string, created bool) {
	if info, err := os.Lstat(path); err != nil || !info.IsDir() {
		if t.counts(path) {
			select {
			case t.saves <- path:
			default:
			}
		}
	} else if created && t.below[filepath.Dir(path)] && !t.ignores(path) {
		// Files may be in a new folder before it is watched, and it may be gone again already.
		t.below[path] = true
		_ = t.events.Add(path)
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			t.notice(filepath.Join(path, entry.Name()), true)
		}
	}
}

func (t *tree) counts(path string) bool {
	if t.named[path] || !t.below[filepath.Dir(path)] {
		return t.named[path]
	}
	kind := kindOf(filepath.Base(path))
	if kind != data {
		return kind == code
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy || time.Now().Before(t.quietAt) {
		t.handlers[path] = true
	}
	return !t.handlers[path]
}

func (t *tree) setBusy(busy bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.busy, t.quietAt = busy, time.Now().Add(aftermath)
}

// latest lets the several events of one save settle.
func (t *tree) latest(saved string) string {
	for {
		select {
		case saved = <-t.saves:
		case <-time.After(poll):
			return saved
		}
	}
}
