// Package lab holds what probe and audit share: sending an experiment within a
// time limit, comparing answers, and signing a control.
package lab

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// Sender sends experiments and counts them. It is safe for concurrent use.
type Sender struct {
	Send     answer.Send
	Progress func(sent int, label string) // may be nil
	Timeout  time.Duration                // for each request

	mu   sync.Mutex
	sent int
}

// Result is one experiment and its answer.
type Result struct {
	answer.Reply
	Request    *wire.Request
	Shape      Shape
	Experiment finding.Experiment
	TimedOut   bool
}

// Do sends one request.
func (s *Sender) Do(ctx context.Context, req *wire.Request, label string, control bool) Result {
	s.mu.Lock()
	s.sent++
	if s.Progress != nil {
		s.Progress(s.sent, label)
	}
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	reply := s.Send(ctx, req, label)
	return Result{
		Reply: reply, Request: req, Shape: shapeOf(reply.Response, req), Experiment: reply.Experiment(label, control),
		TimedOut: reply.Response == nil && errors.Is(ctx.Err(), context.DeadlineExceeded),
	}
}

// Sent returns the number of requests so far.
func (s *Sender) Sent() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sent
}

// OK reports a 2xx answer.
func (r Result) OK() bool { return r.Response != nil && r.Response.OK() }

// Disturbed reports an outcome that may say nothing of the request: no answer,
// a rate limit, or a server that is not ready.
func (r Result) Disturbed() bool {
	switch r.Shape.Status {
	case 0, http.StatusRequestTimeout, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// Experiments lists results as a finding's evidence.
func Experiments(results ...Result) []finding.Experiment {
	experiments := make([]finding.Experiment, len(results))
	for i, r := range results {
		experiments[i] = r.Experiment
	}
	return experiments
}

// WrongKey returns a random key of the same kind, which no handler can hold.
func WrongKey(like scheme.Key) (scheme.Key, error) {
	wrong := scheme.Key{Bytes: []byte(rand.Text() + rand.Text())[:32], Account: like.Account}
	var err error
	switch private := like.Private.(type) {
	case ed25519.PrivateKey:
		_, wrong.Private, err = ed25519.GenerateKey(nil)
	case *ecdsa.PrivateKey:
		wrong.Private, err = ecdsa.GenerateKey(private.Curve, rand.Reader)
	case *rsa.PrivateKey:
		wrong.Private, err = rsa.GenerateKey(rand.Reader, private.N.BitLen())
	}
	return wrong, err
}

// Wait sleeps, or returns early when ctx ends.
func Wait(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// Offset words a timestamp's distance from now, such as "5h ahead" or "4m ago".
func Offset(d time.Duration) string {
	span := mistake.Span(d)
	if d < 0 {
		return span + " ago"
	}
	return span + " ahead"
}

// FailureCode says why no answer came, in the words of answer.Exchange.
func (r Result) FailureCode() string {
	var failure *net.OpError
	switch {
	case r.Response != nil:
		return ""
	case r.TimedOut:
		return "timeout"
	case errors.As(r.Err, &failure) && failure.Op == "dial":
		return "connection_refused"
	}
	return "no_answer"
}

// WithField adds a field named whyhook to a JSON or form body. value is JSON; a form takes only a plain string.
func WithField(body []byte, value string) []byte {
	end := bytes.LastIndexByte(body, '}')
	if end < 0 || !json.Valid(body) {
		return slices.Concat(body, []byte("&whyhook="+strings.Trim(value, `"`)))
	}
	member := `"whyhook":` + value
	if !bytes.HasSuffix(bytes.TrimSpace(body[:end]), []byte("{")) {
		member = "," + member
	}
	return slices.Concat(body[:end], []byte(member), body[end:])
}

// Name refers to a secret within a sentence.
func Name(secret inspect.Secret) string {
	if secret.Name == "" {
		return "the secret from " + secret.Label()
	}
	return secret.Label()
}
