package session

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"whyhook/internal/text"
	"whyhook/tunnel"
)

// Status is the state of the listener, if this process runs one.
type Status struct {
	Listening bool             `json:"listening"`
	URL       string           `json:"url"`    // where a provider posts
	Target    string           `json:"target"` // "" if only endpoints take deliveries
	Source    string           `json:"source"` // door, relay or channel
	Link      tunnel.LinkState `json:"link"`
	LinkError string           `json:"linkError,omitempty"`
	Queued    int              `json:"queued"` // waiting at the relay
	Held      int              `json:"held"`   // waiting here, for the handler or a retry
	Guard     bool             `json:"guard"`
	Notice    string           `json:"notice,omitempty"` // the last thing that Notify was told
	NoticeAt  time.Time        `json:"noticeAt,omitzero"`
}

// board holds the status, and tells subscribers that something has changed.
type board struct {
	mu          sync.Mutex
	status      Status
	told        map[string]time.Time
	subscribers map[chan struct{}]struct{}
}

// Status returns the listener's state.
func (s *Session) Status() Status {
	s.board.mu.Lock()
	defer s.board.mu.Unlock()
	return s.board.status
}

// Subscribe returns a channel that is signalled when the status or the record
// has changed, by this process or another, while Follow or a listener runs.
// Signals merge, so a slow view only reads less often.
func (s *Session) Subscribe() (changes <-chan struct{}, cancel func()) {
	b := &s.board
	signal := make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.subscribers == nil {
		b.subscribers = map[chan struct{}]struct{}{}
	}
	b.subscribers[signal] = struct{}{}
	return signal, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.subscribers, signal)
	}
}

func (b *board) update(change func(*Status)) {
	b.mu.Lock()
	before := b.status
	change(&b.status)
	same := before == b.status
	b.mu.Unlock()
	if !same {
		b.signal()
	}
}

func (b *board) signal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for subscriber := range b.subscribers {
		nudge(subscriber)
	}
}

func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// notify tells the user something, but not the same thing over and over.
func (s *Session) notify(format string, args ...any) {
	const quietFor, remembered = 30 * time.Second, 100
	message, now, b := text.Line(fmt.Sprintf(format, args...)), time.Now(), &s.board
	b.mu.Lock()
	repeat := now.Sub(b.told[message]) < quietFor
	if !repeat {
		if b.told == nil || len(b.told) > remembered {
			b.told = map[string]time.Time{}
		}
		b.told[message] = now
	}
	b.mu.Unlock()
	if repeat {
		return
	}
	b.update(func(status *Status) { status.Notice, status.NoticeAt = message, now })
	if s.options.Notify != nil {
		s.options.Notify(message)
	}
}

// ProviderURL is what to give a provider. It shows where the user's own path goes, unless the target has one.
func (s Status) ProviderURL() string {
	if target, err := tunnel.ParseTarget(s.Target); err == nil && target.Path != "" || s.Source == "channel" {
		return s.URL
	}
	return strings.TrimSuffix(s.URL, "/") + "/<your webhook path>"
}
