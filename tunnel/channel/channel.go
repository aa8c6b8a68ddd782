// Package channel takes deliveries from a smee or gosmee channel: a public URL
// for someone with no server. A channel answers every sender itself, and passes
// on less than a relay does.
package channel

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/tmaxmax/go-sse"

	"whyhook/internal/text"
	"whyhook/tunnel"
	"whyhook/tunnel/internal/backoff"
)

// Config says which channel to read.
type Config struct {
	URL         string
	LastEventID string                  // where an earlier run stopped, from OnEventID
	OnEventID   func(string)            // called once everything up to this event is kept
	OnStatus    func(tunnel.LinkStatus) // called one at a time; it must not block
	Silence     time.Duration           // after this the stream counts as dead; zero for 70 s
}

// What each kind of channel cannot keep.
var losses = map[tunnel.Source]string{
	tunnel.SourceSmee: "smee answers senders itself, rewrites each body and query, loses the letter case of headers, " +
		"and drops what is sent while whyhook is away",
	tunnel.SourceGosmee: "gosmee answers senders itself, takes only JSON, loses the query and the order, case and repeats of headers, " +
		"and without Redis drops what is sent while whyhook is away",
}

// reader follows one channel across its connections.
type reader struct {
	Config
	url     *url.URL
	client  *http.Client
	decoder decoder
	keeper  *keeper
	lastID  string // of the last event read, which the keeper may still hold

	mu       sync.Mutex
	status   tunnel.LinkStatus
	source   tunnel.Source
	incident string // the latest loss
}

// Run reads the channel until ctx ends, and then returns nil. It reconnects for
// ever, and returns an error only for a URL that is not a channel's.
func Run(ctx context.Context, config Config, receiver tunnel.Receiver) error {
	address, err := parseURL(config.URL)
	if err != nil {
		return err
	}
	r := &reader{Config: config, url: address, client: newClient(), decoder: newDecoder(address)}
	defer r.client.CloseIdleConnections()
	if _, ok := streamPosition(config.LastEventID); ok {
		r.lastID = config.LastEventID
	}
	r.keeper = startKeeper(ctx, receiver, config.OnEventID, func(err error) { r.report(func() { r.status.Err = err }) })
	defer r.keeper.finish()
	r.report(func() { r.status = tunnel.LinkStatus{State: tunnel.LinkConnecting, URL: r.decoder.publicURL()} })

	var pause backoff.Backoff
	var lostAt time.Time
	for {
		s, err := r.open(ctx)
		if err == nil {
			pause.Succeeded()
			r.reportUp(s.source, lostAt)
			err = r.read(s)
			lostAt = s.lastHeard
		}
		if ctx.Err() != nil {
			return nil
		}
		if lostAt.IsZero() && errors.Is(err, errNotChannel) {
			return err
		}
		r.report(func() { r.status.State, r.status.Err = tunnel.LinkDown, err })
		if !pause.Wait(ctx.Done()) {
			return nil
		}
	}
}

func parseURL(typed string) (*url.URL, error) {
	typed = strings.TrimSpace(typed)
	if !strings.Contains(typed, "://") {
		typed = "https://" + typed
	}
	address, err := url.Parse(typed)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" {
		return nil, errors.New("a channel's URL looks like https://smee.io/AbC123")
	}
	address.Path, address.RawPath = strings.TrimRight(address.Path, "/"), ""
	if address.Path == "" || path.Base(address.Path) == "new" {
		return nil, fmt.Errorf("%s names no channel: open %s://%s/new in a browser, and give the URL that it shows",
			address.Redacted(), address.Scheme, address.Host)
	}
	return address, nil
}

func (r *reader) report(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	if r.status.Note = losses[r.source]; r.incident != "" {
		r.status.Note = r.incident + "; " + r.status.Note
	}
	if r.OnStatus != nil {
		r.OnStatus(r.status)
	}
}

func (r *reader) reportUp(source tunnel.Source, lostAt time.Time) {
	r.report(func() {
		r.status.State, r.status.Err, r.source = tunnel.LinkUp, nil, source
		if !lostAt.IsZero() && r.lastID == "" {
			r.incident = fmt.Sprintf("anything sent between %s and %s was missed", lostAt.Format(time.TimeOnly), time.Now().Format(time.TimeOnly))
		}
	})
}

// read takes the stream's events until it ends, and returns why it did.
func (r *reader) read(s *stream) error {
	defer s.Close()
	for event, err := range sse.Read(s, &sse.ReadConfig{MaxEventSize: maxLine + 1<<20}) {
		if err != nil {
			return fmt.Errorf("read the channel: %s", shown(err))
		}
		switch event.Type {
		case "", "message":
			r.take(event, s.clockOffset)
		case "gosmee-gap":
			r.report(func() {
				r.incident = "the channel's history no longer reached back to the last delivery, so some may be missing"
			})
		}
	}
	return errors.New("the channel closed the stream")
}

func (r *reader) take(event sse.Event, clockOffset time.Duration) {
	arrival, err := r.decoder.decode(event)
	if errors.Is(err, errNoDelivery) {
		return
	}
	if _, ok := streamPosition(event.LastEventID); ok {
		r.lastID = event.LastEventID
	}
	if err != nil {
		r.report(func() {
			r.incident = "a delivery at " + time.Now().Format(time.TimeOnly) + " was skipped: " + shown(err)
		})
		return
	}
	if arrival.Source != r.source { // An old gosmee streams where smee does.
		r.report(func() { r.source = arrival.Source })
	}
	arrival.ClockOffset = clockOffset
	r.keeper.add(arrival, r.lastID)
}

// shown makes an error that may quote the channel safe to print.
func shown(err error) string { return text.Line(text.Clip(err.Error(), 300)) }
