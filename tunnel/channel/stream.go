package channel

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

const (
	// Both servers write a keep-alive every 30 s.
	defaultSilence = 70 * time.Second
	// The largest body in base64, and its headers.
	maxLine = wire.MaxBody/3*4 + 4*wire.MaxHead
)

var (
	errNotChannel = errors.New("not a smee or gosmee channel that can be read")
	errSilent     = errors.New("it fell silent")
)

func newClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:                  http.ProxyFromEnvironment,
			DialContext:            func(ctx context.Context, _, address string) (net.Conn, error) { return tunnel.DialTCP(ctx, address) },
			MaxResponseHeaderBytes: wire.MaxHead,
			DisableCompression:     true,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			from, to := earlier[len(earlier)-1].URL, next.URL
			if len(earlier) > 3 || to.Host != from.Host || to.Scheme != from.Scheme && to.Scheme != "https" {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// open finds the event stream: smee has it at the channel's own URL, and gosmee under /events.
func (r *reader) open(ctx context.Context) (*stream, error) {
	s, err := r.request(ctx, r.url, tunnel.SourceSmee)
	if !errors.Is(err, errNotChannel) {
		return s, err
	}
	// gosmee may be mounted under a path, or have slashes in a channel's name.
	parent, name := path.Split(r.url.Path)
	for _, eventsPath := range slices.Compact([]string{parent + "events/" + name, "/events" + r.url.Path}) {
		events := *r.url
		events.Path = eventsPath
		if s, eventsErr := r.request(ctx, &events, tunnel.SourceGosmee); !errors.Is(eventsErr, errNotChannel) {
			return s, eventsErr
		}
	}
	return nil, err
}

func (r *reader) request(ctx context.Context, address *url.URL, source tunnel.Source) (*stream, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	s := &stream{source: source, silence: cmp.Or(r.Silence, defaultSilence), cancel: cancel, lastHeard: time.Now()}
	s.watchdog = time.AfterFunc(s.silence, func() { cancel(errSilent) })
	answer, err := r.get(ctx, address) //nolint:bodyclose // The stream closes it.
	s.watchdog.Stop()
	if err != nil {
		cancel(nil)
		return nil, err
	}
	s.body, s.lines = answer.Body, bufio.NewReaderSize(answer.Body, 64<<10)
	if err := r.check(answer); err != nil {
		s.Close()
		return nil, err
	}
	// Date has whole seconds, so a small difference means nothing.
	if date, err := http.ParseTime(answer.Header.Get("Date")); err == nil && time.Since(date).Abs() > 3*time.Second {
		s.clockOffset = time.Since(date).Truncate(time.Second)
	}
	return s, nil
}

func (r *reader) get(ctx context.Context, address *url.URL) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("User-Agent", "whyhook (like gosmee)") // An old gosmee streams only to its own name.
	if r.lastID != "" {
		req.Header.Set("Last-Event-ID", r.lastID)
	}
	answer, err := r.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.Is(err, http.ErrSchemeMismatch):
		return nil, fmt.Errorf("%s is %w: %s", r.decoder.publicURL(), errNotChannel, shown(err))
	case err != nil:
		return nil, fmt.Errorf("cannot reach %s: %s", r.url.Host, shown(err))
	}
	return answer, nil
}

func (r *reader) check(answer *http.Response) error {
	cause := fmt.Sprintf("it answered %d %s", answer.StatusCode, http.StatusText(answer.StatusCode))
	switch status := answer.StatusCode; {
	case status == http.StatusOK && strings.HasPrefix(answer.Header.Get("Content-Type"), "text/event-stream"):
		return nil
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return fmt.Errorf("%s is not available: %s", r.url.Host, cause)
	case status == http.StatusOK:
		cause = "it has no event stream (gosmee's protected channels are not supported)"
	case status/100 == 3:
		cause += "; give the URL that it redirects to"
	}
	return fmt.Errorf("%s is %w: %s", r.decoder.publicURL(), errNotChannel, cause)
}

// stream is one connection's bytes. It hands them on in whole lines, because
// the event parser scans an event from its start after every read. A line over
// the limit is cut, so that its event is skipped and the next ones still come.
type stream struct {
	source      tunnel.Source
	clockOffset time.Duration
	lastHeard   time.Time

	body     io.Closer
	cancel   context.CancelCauseFunc
	silence  time.Duration
	watchdog *time.Timer
	lines    *bufio.Reader
	unread   []byte
}

func (s *stream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 {
		if err := s.readLines(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// readLines waits for one whole line, and takes any others that came with it.
func (s *stream) readLines() error {
	defer s.watchdog.Stop()
	for s.unread = nil; ; {
		s.watchdog.Reset(s.silence)
		if _, err := s.lines.Peek(1); err != nil {
			return err
		}
		s.lastHeard = time.Now()
		came, _ := s.lines.Peek(s.lines.Buffered())
		if end := bytes.LastIndexAny(came, "\r\n") + 1; end > 0 {
			s.unread = append(s.unread, came[:end]...)
			_, err := s.lines.Discard(end)
			return err
		}
		if len(s.unread) < maxLine {
			s.unread = append(s.unread, came...)
		}
		_, _ = s.lines.Discard(len(came))
	}
}

func (s *stream) Close() {
	s.cancel(nil)
	s.body.Close()
}
