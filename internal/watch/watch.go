// Package watch runs a job each time the user saves code, once their handler runs the new code.
package watch

import (
	"context"
	"sync"
)

// Config says what to watch.
type Config struct {
	Paths   []string // files, or folders with all below them
	Ignore  string   // a folder to leave out
	Handler string   // host:port
}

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
