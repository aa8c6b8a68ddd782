package session

import (
	"cmp"
	"context"
	"net/url"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// Subject is what a command works on: a recorded delivery, or a request from a file.
type Subject struct {
	ID   int64
	File *capture.Item
	Name string // of the file, for a view to show
}

// open returns the subject as a delivery with its bytes. A file's has no id and is not yet judged.
func (s *Session) open(ctx context.Context, subject Subject) (*store.Delivery, *wire.Request, error) {
	if subject.File != nil {
		d, err := deliveryOfFile(subject.File)
		return d, subject.File.Request, err
	}
	d, err := s.load(ctx, subject.ID)
	if err != nil {
		return nil, nil, err
	}
	request, err := s.record.Request(ctx, d.ID)
	return d, request, err
}

// WhyOptions correct what is known of a request. Each may be zero.
type WhyOptions struct {
	At       time.Time // when it arrived
	URL      string    // the whole public URL
	Computed string    // the digest that the user's own code got
}

// Why explains a signature by recomputing it with the secrets at hand. It sends
// nothing and changes nothing. With no secret, a recorded or shared delivery
// keeps the verdict that it had on arrival.
func (s *Session) Why(ctx context.Context, subject Subject, options WhyOptions) (Delivery, error) {
	d, request, err := s.open(ctx, subject)
	if err != nil {
		return Delivery{}, err
	}
	if err := setURL(d, options.URL); err != nil {
		return Delivery{}, err
	}
	if !options.At.IsZero() {
		d.ReceivedAt, d.Detail.Undated = options.At, false
	}
	j := s.current()
	verifier, input := j.verifierFor(d), inputOf(d, request)
	var result inspect.Result
	if options.Computed == "" {
		result = verifier.Explain(ctx, input)
	} else if result, err = verifier.ExplainComputed(ctx, input, options.Computed); err != nil {
		return Delivery{}, invalid(err)
	}
	if result.Verdict == finding.Unchecked && cmp.Or(d.ArrivalVerdict, finding.Unchecked) != finding.Unchecked && options.Computed == "" {
		if d, err = s.awaitSearch(ctx, d); err != nil {
			return Delivery{}, err
		}
		if d.Verdict != d.ArrivalVerdict || len(d.Findings[store.OnArrival]) > 0 {
			d.Verdict, d.Findings[store.Later] = d.ArrivalVerdict, nil
		}
	} else {
		setJudgement(d, result, true, store.Later)
	}
	view := s.describe(j, d)
	if subject.File != nil {
		view.State, view.Attempts, view.DecidingAttempt, view.Source, view.SignatureOnArrival = "", nil, 0, "", ""
	}
	return view, nil
}

// setURL gives a delivery in memory the public URL that the user typed, if any.
func setURL(d *store.Delivery, typed string) error {
	if typed == "" {
		return nil
	}
	if _, err := originOf(typed); err != nil {
		return err
	}
	d.Detail.URL = typed
	return nil
}

func originOf(address string) (string, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", refuse(ErrInvalid, "%q is not a public URL; write it like https://hooks.example.com", address)
	}
	return parsed.Scheme + "://" + parsed.Host, nil
}

// awaitSearch gives the listener a moment to explain a delivery that has only just come.
func (s *Session) awaitSearch(ctx context.Context, d *store.Delivery) (_ *store.Delivery, err error) {
	const patience = 2 * time.Second
	for err == nil && d.ID != 0 && !d.Searched && time.Since(d.ReceivedAt).Abs() < patience && sleep(ctx, tick/5) {
		d, err = s.load(ctx, d.ID)
	}
	return d, err
}
