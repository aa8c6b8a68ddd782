// Package watch runs a job each time the user saves code, once their handler runs the new code.
package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Config says what to watch.
type Config struct {
	Paths   []string // files, or folders with all below them
	Ignore  string   // a folder to leave out
	Handler string   // host:port
}

// aftermath is how long after the job a changed data file is taken for the handler's own work.
const aftermath = 2 * time.Second

// Run calls job at once with "", and then with each saved file, until ctx ends
// or the job fails. A job that is still running at the next save is not cut off.
func Run(ctx context.Context, config Config, job func(ctx context.Context, saved string) error) error {
	files, err := newTree(config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	defer func() {
		cancel()
		_ = files.events.Close()
		reading.Wait()
	}()
	reading.Go(files.read)
	for saved, late := "", false; ; {
		files.setBusy(true)
		err := job(ctx, saved)
		files.setBusy(false)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		next := files.await(ctx, config.Handler, late)
		if late = false; next != "" {
			saved, late = next, !awaitRestart(ctx, config.Handler)
			saved = files.latest(saved)
		}
		if ctx.Err() != nil {
			return nil
		}
	}
}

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
			if event.Op != fsnotify.Chmod && t.counts(event) {
				select {
				case t.saves <- event.Name:
				default:
				}
			}
		case <-t.events.Errors: // An overflow loses events; the next save is still seen.
		}
	}
}

func (t *tree) counts(event fsnotify.Event) bool {
	path := event.Name
	if t.named[path] || !t.below[filepath.Dir(path)] {
		return t.named[path]
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		if event.Has(fsnotify.Create) && !t.ignores(path) {
			_ = t.addFolder(path) // It may be gone again already.
		}
		return false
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

// await returns the next saved file. With late, the last save has not restarted
// the handler yet: if a slow build now does, it returns "" for another run.
func (t *tree) await(ctx context.Context, handler string, late bool) string {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	restarted := make(chan struct{})
	if late {
		go func() {
			if closesLater(ctx, handler) {
				close(restarted)
			}
		}()
	}
	select {
	case saved := <-t.saves:
		return saved
	case <-restarted:
	case <-ctx.Done():
	}
	return ""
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
