package session

import (
	"slices"
	"strings"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// Sources of deliveries besides the tunnel's.
const (
	SourceSend   = store.SourceSend
	SourceTest   = store.SourceTest
	SourceImport = store.SourceImport
)

// Delivery is what every view shows of a delivery, and its JSON form.
// Secrets and credentials are masked; a sender's text is not yet escaped.
type Delivery struct {
	ID         int64             `json:"id,omitempty"` // 0 for a file
	ReceivedAt time.Time         `json:"receivedAt"`
	Method     string            `json:"method"`
	Path       string            `json:"path"` // without a relay's prefix or the query
	Provider   string            `json:"provider"`
	EventType  string            `json:"eventType"`
	Signature  finding.Verdict   `json:"signature"`
	State      store.State       `json:"state,omitempty"`
	Findings   []finding.Finding `json:"findings"` // gravest first
	Attempts   []Attempt         `json:"attempts,omitzero"`

	URL                string          `json:"url"`
	EventID            string          `json:"eventId,omitempty"`
	BodySize           int             `json:"bodySize"`
	Source             string          `json:"source,omitempty"`
	SignatureOnArrival finding.Verdict `json:"signatureOnArrival,omitempty"`
	EndpointID         int64           `json:"endpointId,omitempty"`
	Target             string          `json:"target,omitempty"`
	AcknowledgedBy     store.Party     `json:"acknowledgedBy,omitempty"`
	Held               bool            `json:"held,omitempty"` // in line for the handler's port to open
	NextAttemptAt      time.Time       `json:"nextAttemptAt,omitzero"`
	DecidingAttempt    int             `json:"decidingAttempt,omitempty"` // the number of the one that set State
}

// Attempt is what every view shows of an attempt.
type Attempt struct {
	Number          int         `json:"attemptNumber"`
	Kind            store.Kind  `json:"kind"`
	State           store.State `json:"state"`
	QueuedAt        time.Time   `json:"queuedAt"`
	LatencyMs       int64       `json:"latencyMs"`
	HTTPStatusCode  *int        `json:"httpStatusCode"`
	ErrorCode       *string     `json:"errorCode"`
	SafeErrorDetail *string     `json:"safeErrorDetail"`

	Target  string   `json:"target"`
	Patches []string `json:"patches,omitempty"` // every change to the delivery's bytes
	Label   string   `json:"label,omitempty"`   // what a probe tried
	By      string   `json:"by,omitempty"`      // with QueuedAt, Target and Reason, the audit entry
	Reason  string   `json:"reason,omitempty"`

	Latency time.Duration `json:"-"`
}

// Status returns the handler's status, or 0 if it gave none.
func (a *Attempt) Status() int { return valueOf(a.HTTPStatusCode) }

// Outcome returns the attempt that decided the state, or nil.
func (d *Delivery) Outcome() *Attempt {
	for i := range d.Attempts {
		if d.Attempts[i].Number == d.DecidingAttempt {
			return &d.Attempts[i]
		}
	}
	return nil
}

// Reason returns the finding to show beside the delivery in a list, or nil.
func (d *Delivery) Reason() *finding.Finding {
	if len(d.Findings) == 0 {
		return nil
	}
	return &d.Findings[0]
}

// AtFault reports whether the signature fails or a finding is an error.
func (d *Delivery) AtFault() bool {
	return d.Signature == finding.Fail || finding.AnyError(d.Findings)
}

// describe makes the view of a delivery, with the findings of its deciding attempt.
func (s *Session) describe(j *judge, d *store.Delivery) Delivery {
	return s.describeAfter(j, d, attemptNumbered(d, d.Deciding))
}

// describeAfter makes the view of a delivery, with the findings of one attempt, which may be nil.
func (s *Session) describeAfter(j *judge, d *store.Delivery, attempt *store.Attempt) Delivery {
	view := Delivery{
		ID: d.ID, ReceivedAt: stamp(d.ReceivedAt), Provider: d.Provider, EventType: j.masker.Text(d.EventType), Signature: d.Verdict,
		State: d.State, Attempts: make([]Attempt, len(d.Attempts)), EventID: j.masker.Text(d.EventID), BodySize: d.BodySize,
		Source: d.Source, SignatureOnArrival: d.ArrivalVerdict, EndpointID: d.EndpointID, Target: j.masker.URL(d.Target),
		AcknowledgedBy: d.AcknowledgedBy, Held: d.InLine, NextAttemptAt: stamp(d.NextAttemptAt), DecidingAttempt: d.Deciding,
	}
	head, err := wire.ParseRequestHead(d.Head)
	if err == nil {
		view.Method, view.URL = head.Method, j.masker.URL(inputOf(d, head).URL)
		view.Path = j.masker.Text(ownPath(head, d.Prefix))
	}
	masker := j.masker
	view.Findings = s.findingsOf(d, head, attempt)
	// A refusal, and a finding about it, may repeat the credentials that the sender brought.
	if len(view.Findings) > 0 || slices.ContainsFunc(d.Attempts, func(a store.Attempt) bool { return a.Error != "" }) {
		masker = masker.For(head)
	}
	maskFindings(masker, view.Findings)
	for i := range d.Attempts {
		view.Attempts[i] = describeAttempt(withCredentialsOf(masker, head, &d.Attempts[i]), &d.Attempts[i])
	}
	return view
}

func describeAttempt(masker *secrets.Masker, a *store.Attempt) Attempt {
	view := Attempt{
		Number: a.Number, Kind: a.Kind, State: stateAfter(a), QueuedAt: stamp(a.QueuedAt),
		Latency: a.Latency, LatencyMs: a.Latency.Round(time.Millisecond).Milliseconds(),
		HTTPStatusCode: orNull(a.Status), ErrorCode: orNull(a.ErrorCode), SafeErrorDetail: orNull(masker.Text(a.Error)),
		Target: masker.URL(a.Target), Label: a.Label, By: a.By, Reason: a.Reason, Patches: a.ImportedPatches,
	}
	for _, patch := range a.Patches {
		view.Patches = append(view.Patches, patch.String())
	}
	return view
}

func attemptNumbered(d *store.Delivery, number int) *store.Attempt {
	for i := range d.Attempts {
		if d.Attempts[i].Number == number {
			return &d.Attempts[i]
		}
	}
	return nil
}

// ownPath is a request's path without a relay's prefix.
func ownPath(request *wire.Request, prefix string) string {
	if path := strings.TrimPrefix(request.Path(), prefix); path != "" {
		return path
	}
	return "/"
}

// inputOf is a delivery as it arrived, for a verifier.
func inputOf(d *store.Delivery, request *wire.Request) inspect.Input {
	url := d.Detail.URL
	if url == "" {
		url = tunnel.Arrival{Request: request, Origin: d.Origin, Prefix: d.Prefix, Source: tunnel.Source(d.Source)}.URL()
	}
	at := d.ReceivedAt
	if d.Detail.Undated {
		at = time.Time{} // Its timestamp is not judged.
	}
	return inspect.Input{
		Request: request, URL: url, At: at, URLGuessed: d.Origin == "" && d.Detail.URL == "",
		ClockOffset: d.Detail.ClockOffset, Masked: d.Detail.Masked, FromFile: d.Detail.FromFile,
	}
}

func stamp(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }

func orNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}
