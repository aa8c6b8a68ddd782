package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/watch"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// Resigning is when a replay gets a fresh signature.
type Resigning int

// The choices.
const (
	Exact            Resigning = iota
	ResignWhenNeeded           // a genuine delivery that is stale or was changed
	Resign
)

// ReplayOptions say what to change, and where to send it. The zero value is an
// exact replay to the delivery's own target.
type ReplayOptions struct {
	To     string
	URL    string // the public URL to sign, in place of the recorded one
	Reason string
	Resign Resigning
	// ByFilter marks a delivery that the user did not name. It is re-signed only if it passed on arrival.
	ByFilter bool
	// OnlySettled refuses a delivery that is pending or whose endpoint is disabled.
	OnlySettled bool

	NewID   bool
	Edited  []byte   // the text of EditText, after the user's editor
	Body    []byte   // nil keeps the body
	Headers []string // "Name: value"; "Name:" removes it

	DryRun bool
	Wait   time.Duration // for the handler to start
}

// Replayed is the result of a replay.
type Replayed struct {
	Delivery // with the findings of this attempt
	// Exchange is this attempt. In a dry run it has only its target and patches.
	Exchange Exchange
	Sent     *wire.Request // with credentials masked
	Warnings []string
}

// EditText returns a request as text for the user's editor. It is not masked.
func (s *Session) EditText(ctx context.Context, subject Subject) ([]byte, error) {
	_, request, err := s.open(ctx, subject)
	if err != nil {
		return nil, err
	}
	return capture.ForEditing(request), nil
}

// Replay sends a delivery again and records the attempt; a file is only sent.
// A handler's refusal is a result, not an error.
func (s *Session) Replay(ctx context.Context, subject Subject, options ReplayOptions) (*Replayed, error) {
	d, request, err := s.open(ctx, subject)
	if err != nil {
		return nil, err
	}
	r := &replay{Session: s, options: options, judge: s.current(), delivery: d, original: request}
	if err := r.check(); err != nil {
		return nil, err
	}
	if !options.DryRun && options.Wait > 0 {
		watch.AwaitHandler(ctx, r.target.Host, options.Wait) // If it never starts, the attempt says so.
	}
	sent, err := r.compose()
	if err != nil {
		return nil, err
	}
	result := &Replayed{Warnings: r.warnings}
	result.Sent, _ = r.judge.masker.Request(sent)
	if options.DryRun {
		planned := store.Attempt{Kind: store.Replay, Target: r.target.String(), Patches: sent.Patches()}
		result.Delivery, result.Exchange.Attempt = s.describe(r.judge, d), describeAttempt(r.judge.masker, &planned)
		return result, nil
	}
	o := s.attempt(ctx, r.judge, store.Replay, r.target, sent)
	o.By, o.Reason, o.Cautions = operator(), options.Reason, r.cautions
	previous := r.previous()
	if err := r.save(o); err != nil {
		return nil, err
	}
	result.Delivery = s.describeAfter(r.judge, d, &o.Attempt)
	result.Exchange = r.shown(&o.Attempt, o.answer)
	result.Exchange.Change = Compare(previous, &result.Exchange)
	return result, ctx.Err()
}

// replay is one replay under way.
type replay struct {
	*Session
	options  ReplayOptions
	judge    *judge
	delivery *store.Delivery
	original *wire.Request
	result   inspect.Result // of the original, as it arrived
	target   tunnel.Target
	edited   bool // the user changed its bytes
	warnings []string
	cautions []finding.Finding
}

func (r *replay) check() (err error) {
	d := r.delivery
	if r.options.OnlySettled {
		if e := r.judge.endpoint(d.EndpointID); e != nil && e.Disabled {
			return refuse(ErrConflict, "endpoint %s is disabled", e.Name)
		}
		if d.State == store.Pending && d.Source != SourceImport {
			return refuse(ErrConflict, "delivery %d is still pending", d.ID)
		}
	}
	if r.target, err = chooseTarget(d, r.options.To, r.options.Reason); err != nil {
		return err
	}
	if err := setURL(d, r.options.URL); err != nil {
		return err
	}
	verifier, input := r.judge.verifierFor(d), inputOf(d, r.original)
	r.result = verifyAgain(verifier, input, d.Verdict == finding.Pass || r.options.Resign != Exact && d.Verdict != finding.Fail)
	return nil
}

func (r *replay) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// shown is an attempt and its answer, which may be nil, with credentials masked.
func (r *replay) shown(a *store.Attempt, answer *wire.Response) Exchange {
	if answer != nil {
		answer, _ = r.judge.masker.SharedAnswer(r.original, answer)
	}
	return Exchange{Attempt: describeAttempt(r.judge.masker.For(r.original), a), Answer: answer}
}

// previous returns the last exchange that was no probe, or nil.
func (r *replay) previous() *Exchange {
	for _, a := range slices.Backward(r.delivery.Attempts) {
		if a.Kind != store.Probe {
			return new(r.shown(&a, answerOf(r.original, &a)))
		}
	}
	return nil
}

// save adds the attempt to the delivery, in memory and, unless it is a file, in the record.
func (r *replay) save(o *outcome) error {
	d := r.delivery
	update := store.Update{Attempt: &o.Attempt}
	// A delivery with no target of its own, such as an import, takes its state from any replay.
	// One that the user interrupted says nothing of the handler.
	if !r.edited && o.ErrorCode != tunnel.FailTimeout && (o.Target == d.Target || d.Target == "") {
		own := d.Target
		update.Progress = func(p store.Progress) store.Progress {
			d.Progress = afterReplay(p, &o.Attempt)
			d.Target = own
			return d.Progress
		}
	}
	if stateAfter(&o.Attempt) == store.Delivered {
		d.Findings[store.Probed] = nil
		if update.Progress != nil {
			update.Findings = map[store.FindingSet][]finding.Finding{store.Probed: nil}
			if r.result.Verdict == finding.Pass && !r.options.NewID {
				update.Claim = eventClaim(d, r.result, r.original)
			}
		}
	}
	if d.ID == 0 {
		o.Number = 1
		d.Attempts, d.Progress = []store.Attempt{o.Attempt}, decided(store.Progress{}, &o.Attempt)
		return nil
	}
	if err := r.record.Update(store.Committed, d.ID, d.Progress, update); err != nil {
		return err
	}
	d.Attempts = append(d.Attempts, o.Attempt)
	return r.record.Announce(d.ID)
}
