package session

import (
	"cmp"
	"context"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/scheme"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// defaultTimeout is how long a sender waits whose provider states no limit.
const defaultTimeout = 30 * time.Second

// SendOptions describe a delivery that whyhook makes up, as its provider would.
type SendOptions struct {
	Provider string
	Target   string
	Event    string // "" for the provider's usual one
	Body     []byte // nil for a small built-in one
	URL      string // the public URL to sign; "" for the target's
	Retry    bool   // follow the contract's schedule
	Speed    float64
	// Progress is told of each attempt, and of the wait before the next or 0. It may be nil.
	Progress func(attempt Attempt, wait time.Duration)
}

// Send signs a delivery, sends it and records it like any other.
func (s *Session) Send(ctx context.Context, options SendOptions) (Delivery, error) {
	target, err := tunnel.ParseTarget(options.Target)
	if err != nil {
		return Delivery{}, invalid(err)
	}
	j := s.current()
	signer, err := j.verifier.SignerFor(options.Provider)
	if err != nil {
		return Delivery{}, invalid(err)
	}
	d := &store.Delivery{Source: SourceSend}
	request, err := s.originate(d, signer, target, options)
	if err != nil {
		return Delivery{}, err
	}
	for try := 0; ; try++ {
		o, err := s.sendOnce(ctx, d, request, signer, target, decided)
		if err != nil {
			return Delivery{}, err
		}
		var wait time.Duration
		if options.Retry && stateAfter(&o.Attempt) == store.Failed && retryable(o.Status) && try < len(retryWaits) {
			wait = max(1, time.Duration(float64(retryWaits[try])/cmp.Or(options.Speed, 1)))
		}
		if options.Progress != nil {
			options.Progress(describeAttempt(j.masker, &o.Attempt), wait)
		}
		if wait == 0 || !sleep(ctx, wait) {
			return s.describe(j, d), ctx.Err()
		}
	}
}

// originate composes and signs a request, and records it as the delivery d.
func (s *Session) originate(d *store.Delivery, signer inspect.Signer, target tunnel.Target, options SendOptions) (*wire.Request, error) {
	url := cmp.Or(options.URL, urlOf(target))
	origin, err := originOf(url)
	if err != nil {
		return nil, err
	}
	request, err := signer.Scheme.Compose(url, options.Event, options.Body)
	if err != nil {
		return nil, invalid(err)
	}
	d.ReceivedAt = stamp(time.Now())
	if request, err = signer.Sign(request, url, d.ReceivedAt); err != nil {
		return nil, invalid(err)
	}
	// The signed bytes are the delivery: signing them was no patch.
	if request, err = wire.ParseRequest(request.Raw()); err != nil {
		return nil, err
	}
	if d.Origin, url = origin, scheme.SignedURL(url, request); url != origin+request.Target {
		d.Detail.URL = url
	}
	verifier, err := s.newVerifier(signer.Scheme.Slug, append([]inspect.Secret{signer.Secret}, signer.Others...))
	if err != nil {
		return nil, err
	}
	setJudgement(d, verifier.Explain(context.Background(), inputOf(d, request)), true, store.OnArrival)
	d.State, d.Target = store.Pending, target.String()
	return request, s.record.Add(store.Committed, &store.Addition{Delivery: d, Request: request}).Wait()
}

// urlOf is a target as a public URL, which always has a path.
func urlOf(target tunnel.Target) string {
	target.Path = cmp.Or(target.Path, "/")
	return target.String()
}

// sendOnce makes and records one attempt at a delivery of whyhook's own. Each after the first is signed afresh.
func (s *Session) sendOnce(ctx context.Context, d *store.Delivery, request *wire.Request, signer inspect.Signer, target tunnel.Target,
	advance func(store.Progress, *store.Attempt) store.Progress,
) (*outcome, error) {
	kind, fresh := store.Forward, (*inspect.Signer)(nil)
	if len(d.Attempts) > 0 {
		kind, fresh = store.Retry, &signer
	}
	sent, err := prepare(d, request, target, fresh)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(signer.Scheme.Timeout(), defaultTimeout))
	defer cancel()
	o := s.attempt(ctx, s.current(), kind, target, sent)
	err = s.record.Update(store.Committed, d.ID, d.Progress, store.Update{Attempt: &o.Attempt, Progress: func(p store.Progress) store.Progress {
		d.Progress = advance(p, &o.Attempt)
		return d.Progress
	}})
	if err != nil {
		return nil, err
	}
	d.Attempts = append(d.Attempts, o.Attempt)
	return o, s.record.Announce(d.ID)
}
