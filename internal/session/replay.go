package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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

func (o ReplayOptions) edits() bool { return o.Edited != nil || o.Body != nil || len(o.Headers) > 0 }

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
		planned := store.Attempt{Kind: store.Replay, Target: r.target.String(), AttemptDetail: store.AttemptDetail{Patches: sent.Patches()}}
		result.Delivery, result.Exchange.Attempt = s.describe(r.judge, d), describeAttempt(r.judge, &planned)
		return result, nil
	}
	o := s.attempt(ctx, r.judge, store.Replay, r.target, sent)
	o.By, o.Reason, o.Cautions = operator(), options.Reason, r.cautions
	previous := r.previous()
	if err := r.save(o); err != nil {
		return nil, err
	}
	result.Delivery = s.describeAfter(r.judge, d, &o.Attempt)
	result.Exchange = Exchange{Attempt: describeAttempt(r.judge, &o.Attempt), Answer: o.answer}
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

// compose returns what will be sent, and notes what a verifier would say against it.
func (r *replay) compose() (*wire.Request, error) {
	request, err := r.edit()
	if err != nil {
		return nil, err
	}
	broken := false
	if request != r.original && r.result.Secret != nil {
		broken = r.judge.verifierFor(r.delivery).Verify(inputOf(r.delivery, request)).Secret == nil
	}
	signer, err := r.signer(broken)
	if err != nil {
		return nil, err
	}
	if signer == nil {
		r.cautionAboutSignature(broken)
	}
	if len(r.delivery.Detail.Masked) > 0 {
		r.warn("these were masked before the import and are sent as asterisks: %s", strings.Join(r.delivery.Detail.Masked, ", "))
	}
	sent, err := prepare(r.delivery, request, r.target, signer)
	if err == nil && r.delivery.ID == 0 {
		r.judgeFile(request, signer)
	}
	return sent, invalid(err)
}

// judgeFile gives a file the verdict of what is sent, since it has none from an arrival.
func (r *replay) judgeFile(request *wire.Request, signer *inspect.Signer) {
	d := r.delivery
	if signer != nil {
		if signed, err := signer.Sign(request, inputOf(d, request).URL, time.Now()); err == nil {
			request = signed
		}
	}
	d.ReceivedAt, d.Detail.Undated, d.Findings = time.Now(), false, store.Findings{}
	setJudgement(d, r.judge.verifier.Explain(context.Background(), inputOf(d, request)), true, store.OnArrival)
	r.cautions = slices.DeleteFunc(r.cautions, func(f finding.Finding) bool { return hasCode(d.Findings[store.OnArrival], f.Code) })
}

func (r *replay) edit() (request *wire.Request, err error) {
	request = r.original
	if r.options.Edited != nil {
		if request, err = capture.ReadEdited(request, r.options.Edited); err != nil {
			return nil, refusal{ErrBadEdit, err}
		}
	}
	patches, err := headerPatches(r.options.Headers)
	if err != nil {
		return nil, err
	}
	if r.options.Body != nil {
		if request.Compressed() {
			patches = slices.Insert(patches, 0, wire.RemoveHeader("Content-Encoding").Because("--body"))
		}
		patches = append(patches, wire.SetBody(r.options.Body).Because("--body"))
	}
	if request, err = request.With(patches...); err != nil || !r.options.NewID {
		return request, invalid(err)
	}
	if r.result.Scheme == nil {
		return nil, refuse(ErrInvalid, "cannot give it a new id: its provider is not recognised; name it with --provider")
	}
	renamed, err := r.result.Scheme.WithNewID(request)
	if err != nil {
		return nil, invalid(err)
	}
	if renamed == request {
		r.warn("%s deliveries carry no id that whyhook knows of, so --new-id changes nothing", r.result.Scheme.Name)
	}
	return because(request, renamed, "new id")
}

func headerPatches(lines []string) (patches []wire.Patch, err error) {
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		patch := wire.SetHeader(strings.TrimSpace(name), strings.TrimSpace(value))
		if !ok {
			return nil, refuse(ErrInvalid, `header %q has no colon; write "Name: value", or "Name:" to remove it`, line)
		} else if len(patch.Value) == 0 {
			patch = wire.RemoveHeader(patch.Name)
		}
		patches = append(patches, patch.Because("-H"))
	}
	return patches, nil
}

// signer returns who signs the replay, or nil if it keeps its signature.
func (r *replay) signer(broken bool) (*inspect.Signer, error) {
	d, mode := r.delivery, r.options.Resign
	if mode == Exact && r.options.NewID && !r.options.edits() && broken {
		mode = ResignWhenNeeded // A new id that no verifier accepts is of no use.
	}
	needed := r.result.Secret != nil && (broken || r.goneStale(r.result) || d.Detail.Resign)
	if mode == Exact || mode == ResignWhenNeeded && !needed {
		return nil, nil
	}
	if r.options.ByFilter && !mayResign(d, r.result) {
		r.warn("not re-signed: it did not pass on arrival with a secret at hand; name it by its id to sign it anyway")
		return nil, nil
	}
	signer, err := r.judge.verifierFor(d).Signer(inputOf(d, r.original))
	if err != nil && mode == Resign {
		return nil, refuse(ErrInvalid, "cannot sign afresh: %w", err)
	} else if err != nil {
		return nil, nil
	}
	if r.result.Secret == nil && r.result.Verdict == finding.Fail || d.ID != 0 && d.Verdict == finding.Fail {
		r.warn("signed afresh with %s, though its own signature fails: the provider's would still fail", signer.Secret.Label())
	}
	return &signer, nil
}

func (r *replay) cautionAboutSignature(broken bool) {
	fix := "Sign it afresh: whyhook replay " + cmp.Or(strings.TrimPrefix(fmt.Sprint(r.delivery.ID), "0"), "FILE") + " --resign"
	add := func(code finding.Code, summary, evidence string) {
		r.cautions = append(r.cautions, finding.Finding{
			Code: code, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Error, Summary: summary, Evidence: evidence, Fix: fix,
		})
		r.warn("%s Use --resign.", summary)
	}
	if window, age := r.window(r.result), time.Since(r.result.SignedAt); window > 0 && age > window {
		add(finding.ClockSkew, fmt.Sprintf("The replay's timestamp is %s old, so a correct verifier refuses it.", age.Round(time.Second)),
			fmt.Sprintf("An exact replay keeps its timestamp, and %s allows %s.", r.result.Scheme.Name, window))
	}
	if broken {
		add(finding.BodyAltered, "Your edit changed what was signed, so a correct verifier refuses it.",
			"The signature matches the recorded delivery, and not the edited one.")
	}
}

func (r *replay) warn(format string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(format, args...))
}

// previous returns the last exchange that was no probe, or nil.
func (r *replay) previous() *Exchange {
	for _, a := range slices.Backward(r.delivery.Attempts) {
		if a.Kind != store.Probe {
			return &Exchange{Attempt: describeAttempt(r.judge, &a), Answer: answerOf(r.original, &a)}
		}
	}
	return nil
}

// save adds the attempt to the delivery, in memory and, unless it is a file, in the record.
func (r *replay) save(o *outcome) error {
	d := r.delivery
	update := store.Update{Attempt: &o.Attempt}
	// A delivery with no target of its own, such as an import, takes its state from any replay.
	if !r.options.edits() && (o.Target == d.Target || d.Target == "") {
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
