package scheme

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"math/big"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"uuid"

	"golang.org/x/net/http/httpguts"

	"whyhook/tunnel/wire"
)

// HarmlessEvent is an event type that no handler acts on.
const HarmlessEvent = "whyhook.probe"

const (
	jsonType = "application/json"
	formType = "application/x-www-form-urlencoded"
)

// sample is a small delivery in the provider's own envelope. Its texts may hold
// <event>, <id>, <uuid>, <number>, <unix>, <millis> and <time>.
type sample struct {
	Event    string       `toml:"event"`
	For      string       `toml:"for"` // the prefix of the events that this envelope carries
	Headers  []headerLine `toml:"headers"`
	Body     string       `toml:"body"`
	Harmless string       `toml:"harmless"` // the smallest body; by default, Body
}

type headerLine struct{ name, value string }

func (h *headerLine) UnmarshalText(line []byte) error {
	name, value, ok := strings.Cut(string(line), ":")
	if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf(`%q is not a header line such as "User-Agent: Acme/1.0"`, line)
	}
	*h = headerLine{name, strings.TrimSpace(value)}
	return nil
}

func (sm sample) isForm() bool { return !startsJSON([]byte(sm.Body)) }

// sample returns the first envelope that suits, or else the first.
func (s *Scheme) sample(suits func(sample) bool) sample {
	samples := s.file.Samples
	if len(samples) == 0 {
		return sample{Event: "test", Body: `{"id":"<uuid>","type":"<event>"}`}
	}
	return samples[max(0, slices.IndexFunc(samples, suits))]
}

// filler returns a function that fills templates, with the same fresh ids in each.
func filler() func(template, event string) string {
	now := time.Now()
	fresh := strings.NewReplacer("<id>", strings.ToLower(rand.Text())[:24], "<uuid>", uuid.New().String(), "<number>", randomNumber(),
		"<unix>", Seconds.Format(now), "<millis>", Milliseconds.Format(now), "<time>", RFC3339.Format(now))
	return func(template, event string) string {
		return strings.ReplaceAll(fresh.Replace(template), "<event>", event)
	}
}

// randomNumber is small enough for JavaScript to hold exactly.
func randomNumber() string {
	n, _ := rand.Int(rand.Reader, big.NewInt(9e14)) // The system's source does not fail.
	return n.Add(n, big.NewInt(1e14)).String()
}

func (sm sample) escape(event string) string {
	if sm.isForm() {
		return url.QueryEscape(event)
	}
	quoted, _ := json.Marshal(event) // Any string can be written.
	return string(quoted[1 : len(quoted)-1])
}

// Compose returns an unsigned delivery to a public URL, with the provider's
// headers and fresh ids. A nil body is a small built-in one, and "" is the
// provider's usual event. A given body is never changed.
func (s *Scheme) Compose(publicURL, event string, body []byte) (*wire.Request, error) {
	to, err := url.Parse(publicURL)
	if err != nil || to.Host == "" {
		return nil, fmt.Errorf("%q is not a URL such as https://example.com/hooks", publicURL)
	}
	sm := s.sample(func(sm sample) bool {
		if body != nil {
			return sm.isForm() != startsJSON(body)
		}
		return event == "" || strings.HasPrefix(event, sm.For)
	})
	event, action := s.SplitEvent(cmp.Or(event, sm.Event))
	fill, builtIn := filler(), body == nil
	if builtIn {
		body = []byte(fill(sm.Body, sm.escape(event)))
	}
	header := wire.Header{{Name: "Host", Value: to.Host}}
	for _, line := range sm.Headers {
		header = append(header, wire.Field{Name: line.name, Value: fill(line.value, event)})
	}
	if !header.Has("Content-Type") {
		contentType := jsonType
		if sm.isForm() && !startsJSON(body) {
			contentType = formType
		}
		header = append(header, wire.Field{Name: "Content-Type", Value: contentType})
	}
	if len(s.file.ID) > 0 && s.file.ID[0].source == inHeader && !slices.ContainsFunc(s.file.ID, func(at place) bool { return header.Has(at.name) }) {
		header = append(header, wire.Field{Name: s.file.ID[0].name, Value: uuid.New().String()})
	}
	if len(s.file.Event) > 0 && s.file.Event[0].source == inHeader && !header.Has(s.file.Event[0].name) {
		header = append(header, wire.Field{Name: s.file.Event[0].name, Value: event})
	}
	req, err := wire.NewRequest(http.MethodPost, to.RequestURI(), header, body)
	switch {
	case err != nil || !builtIn || s.file.Action.source == nowhere:
		return req, err
	case action != "":
		return s.file.Action.set(req, action, "event type")
	case event != sm.Event: // The sample's action is not this event's.
		return s.file.Action.remove(req, "event type")
	}
	return req, nil
}

// Harmless returns the request with the provider's smallest envelope as its
// body, HarmlessEvent as its type and a fresh id. It still has to be signed.
func (s *Scheme) Harmless(req *wire.Request) (*wire.Request, error) {
	isForm := req.Header.MediaType() == formType
	sm := s.sample(func(sm sample) bool { return sm.isForm() == isForm })
	body := filler()(cmp.Or(sm.Harmless, sm.Body), sm.escape(sm.For+HarmlessEvent))
	if isForm && !sm.isForm() {
		body = withParam("", "payload", body) // As GitHub and its imitators send JSON in a form.
	}
	req, err := withPlainBody(req, []byte(body), "harmless event")
	if err == nil {
		req, err = s.WithEventHeader(req, HarmlessEvent)
	}
	if err != nil {
		return nil, err
	}
	return s.WithNewID(req)
}

// WithEventHeader sets the event's type where the provider sends it in a header.
func (s *Scheme) WithEventHeader(req *wire.Request, event string) (_ *wire.Request, err error) {
	for _, at := range s.file.Event {
		if at.source == inHeader && req.Header.Has(at.name) {
			if req, err = at.set(req, event, "event type"); err != nil {
				return nil, err
			}
		}
	}
	return req, nil
}

// WithNewID returns the request with a fresh id, so that a handler does not take
// it for a duplicate. One that carries no id is returned as it is.
func (s *Scheme) WithNewID(req *wire.Request) (_ *wire.Request, err error) {
	renewed := map[string]string{} // Places that agreed still do.
	for _, at := range s.file.ID {
		old, _ := at.get(req)
		if old == "" {
			continue
		}
		if renewed[old] == "" {
			renewed[old] = idLike(old)
		}
		if req, err = at.set(req, renewed[old], "new id"); err != nil {
			return nil, err
		}
	}
	return req, nil
}

// idLike returns a fresh id of the same shape, since handlers check shapes.
func idLike(old string) string {
	switch id, err := uuid.Parse(old); {
	case err == nil && strings.EqualFold(id.String(), old):
		return uuid.New().String()
	case strings.Trim(old, "0123456789") == "":
		return randomNumber()
	}
	const least = 16
	prefix := old[:strings.IndexByte(old, '_')+1]
	random := strings.ReplaceAll(uuid.New().String()+uuid.New().String(), "-", "")
	return prefix + random[:min(max(len(old)-len(prefix), least), len(random))]
}
