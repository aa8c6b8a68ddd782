package session

import (
	"context"
	"fmt"

	"github.com/aymanbagabas/go-udiff"

	"whyhook/inspect/finding"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// Detail is a delivery with its bytes and its answers.
type Detail struct {
	Delivery
	Request   *wire.Request
	Masked    []string // what was masked in it and in the answers
	Exchanges []Exchange

	stored                       *store.Delivery
	unmasked                     *wire.Request
	maskedRequest, maskedAnswers []string
	signedContent                func() []byte
}

// SignedContent returns what the delivery's scheme signs, or nil if that is unknown.
func (d *Detail) SignedContent() []byte { return d.signedContent() }

// Exchange is an attempt with its answer.
type Exchange struct {
	Attempt
	Answer    *wire.Response // nil if none came
	AnswerCut bool           // only its first MiB was kept
	Change    Change         // from the attempt before; probes are not compared
}

// Change is how an answer differs from the one before. It is zero for the first.
type Change struct {
	Summary string `json:"summary"`        // such as "400 → 200"
	Diff    string `json:"diff,omitempty"` // of the bodies, unified; not yet safe to print
}

// Answered returns the exchange that decided the state, or else the last that is no probe, or nil.
func (d *Detail) Answered() (found *Exchange) {
	for i := range d.Exchanges {
		switch exchange := &d.Exchanges[i]; {
		case exchange.Number == d.DecidingAttempt:
			return exchange
		case exchange.Kind != store.Probe:
			found = exchange
		}
	}
	return found
}

// Detail returns all that is recorded of a delivery. Credentials are masked
// unless reveal is set. A search for mistakes that was put off is made now.
func (s *Session) Detail(ctx context.Context, id int64, reveal bool) (*Detail, error) {
	d, request, err := s.open(ctx, Subject{ID: id})
	if err != nil {
		return nil, err
	}
	j := s.current()
	if d, err = s.searched(ctx, j, d, request); err != nil {
		return nil, err
	}
	detail := &Detail{Delivery: s.describe(j, d), Request: request, stored: d, unmasked: request}
	detail.signedContent = func() []byte {
		content := j.verifierFor(d).SignedContent(inputOf(d, request))
		if reveal {
			return content
		}
		return j.masker.For(request).Bytes(content)
	}
	if reveal {
		detail.URL = inputOf(d, request).URL
	} else {
		detail.Request, detail.maskedRequest = j.masker.Request(request)
	}
	var previous *Exchange
	detail.Exchanges = make([]Exchange, len(d.Attempts))
	for i := range d.Attempts {
		exchange := &detail.Exchanges[i]
		*exchange = Exchange{Attempt: detail.Attempts[i], Answer: answerOf(request, &d.Attempts[i]), AnswerCut: d.Attempts[i].AnswerCut}
		if exchange.Answer != nil && !reveal {
			var masked []string
			exchange.Answer, masked = withCredentialsOf(j.masker, request, &d.Attempts[i]).SharedAnswer(request, exchange.Answer)
			detail.maskedAnswers = union(detail.maskedAnswers, masked)
		}
		if exchange.Kind != store.Probe {
			exchange.Change, previous = Compare(previous, exchange), exchange
		}
	}
	detail.Masked = union(detail.maskedRequest, detail.maskedAnswers)
	return detail, nil
}

// withCredentialsOf adds those that a person gave for one attempt, in a header, a target or an edit.
func withCredentialsOf(masker *secrets.Masker, request *wire.Request, a *store.Attempt) *secrets.Masker {
	if a.Kind != store.Replay || request == nil {
		return masker
	}
	sent, _ := request.HeadWith(a.Patches...) // Without it there is nothing to add.
	return masker.For(sent)
}

// searched returns the delivery with the findings for its verdict, where they can be had.
func (s *Session) searched(ctx context.Context, j *judge, d *store.Delivery, request *wire.Request) (*store.Delivery, error) {
	if d.Searched {
		return d, nil
	}
	result := j.verifierFor(d).Explain(ctx, inputOf(d, request))
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case result.Verdict == d.Verdict && d.Verdict != finding.Unchecked:
		return d, s.saveJudgement(j, d, result, true, store.Later)
	}
	// This process lacks the listener's secrets.
	d, err := s.awaitSearch(ctx, d)
	if err == nil && !d.Searched && result.Verdict == d.Verdict {
		setJudgement(d, result, true, store.Later)
	}
	return d, err
}

// Raw returns a delivery exactly as it came or, given an attempt's number, as
// that attempt sent it. Nothing is masked.
func (s *Session) Raw(ctx context.Context, id int64, attempt int) (*wire.Request, error) {
	d, request, err := s.open(ctx, Subject{ID: id})
	if err != nil || attempt == 0 {
		return request, err
	}
	a := attemptNumbered(d, attempt)
	if a == nil {
		return nil, refuse(ErrNotFound, "delivery %d has no attempt %d; it has %d", id, attempt, len(d.Attempts))
	}
	return request.With(a.Patches...)
}

// Masked returns a request with its credentials and any known secret masked.
func (s *Session) Masked(request *wire.Request) *wire.Request {
	masked, _ := s.current().masker.Request(request)
	return masked
}

// Compare says how an answer differs from the one before, which may be nil.
func Compare(before, after *Exchange) Change {
	const maxCompared = 8 << 10
	if before == nil {
		return Change{}
	}
	side := func(e *Exchange) (status, body string) {
		switch {
		case e.Answer == nil:
			return "no answer", ""
		case debugPage(e.Answer): // The rest of such a page differs every time.
			return fmt.Sprint(e.Status()), valueOf(e.SafeErrorDetail)
		case isBinary(e.Answer):
			return fmt.Sprint(e.Status()), fmt.Sprintf("%d bytes that are not text", len(e.Answer.Body()))
		}
		return fmt.Sprint(e.Status()), string(e.Answer.Readable())
	}
	oldStatus, oldBody := side(before)
	newStatus, newBody := side(after)
	change := Change{Summary: "the same answer"}
	if oldBody != newBody {
		clip := func(body string) string { return body[:min(len(body), maxCompared)] + "\n" }
		change = Change{"the same status, another body", udiff.Unified("before", "now", clip(oldBody), clip(newBody))}
	}
	if oldStatus != newStatus {
		change.Summary = oldStatus + " → " + newStatus
	}
	return change
}
