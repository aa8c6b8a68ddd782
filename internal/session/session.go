// Package session is whyhook's one core: it receives, verifies, records,
// forwards and replays. Commands, the TUI, the page and the API are views of it.
package session

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/scheme"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel"
)

// Options says which record to open and how to judge signatures.
type Options struct {
	// Home is the data folder. With none there is no record, and only the
	// methods that take a file or a target work.
	Home      string
	Secrets   secrets.Sources
	Schemes   []string // scheme files, or folders of them; a missing folder is passed over
	Provider  string
	Tolerance time.Duration
	// Notify is told, in a line safe to print, what the user should know at once. It must not block.
	Notify func(message string)
}

// Session is an open project. It is safe for concurrent use.
type Session struct {
	options   Options
	schemes   *scheme.Registry
	record    *store.Store
	forwarder *tunnel.Forwarder
	page      atomic.Pointer[string] // the address of the web page, if this process serves it

	judge          atomic.Pointer[judge]
	judgeMu        sync.Mutex // held to replace judge
	usesSinceCheck atomic.Int64
	checkedAt      atomic.Int64
	typed          []inspect.Secret
	guarded        bool

	board board
}

// Open reads the schemes and secrets, and opens or creates the record.
func Open(options Options) (*Session, error) {
	schemes, err := loadSchemes(options.Schemes)
	if err != nil {
		return nil, err
	}
	s := &Session{options: options, schemes: schemes, forwarder: tunnel.NewForwarder()}
	if options.Home != "" {
		s.record, err = store.Open(options.Home, func(err error) { s.notify("an attempt could not be recorded: %v", err) })
		if err != nil {
			return nil, fmt.Errorf("cannot use the data folder (choose another with --home): %w", err)
		}
	}
	if err := s.reloadJudge(context.Background(), true); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close commits what is waiting and closes the record.
func (s *Session) Close() error {
	s.forwarder.Close()
	if s.record == nil {
		return nil
	}
	return s.record.Close()
}

// Schemes returns the built-in schemes and the user's own.
func (s *Session) Schemes() *scheme.Registry { return s.schemes }
