package audit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"whyhook/inspect/internal/lab"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// must keeps the first error, after which nothing more is sent.
func (a *audit) must(req *wire.Request, err error) *wire.Request {
	if a.err = cmp.Or(a.err, err); err != nil {
		return a.sample
	}
	return req
}

// newEvent has a fresh id. In a built-in sample every id is fresh, whichever the handler keys on.
func (a *audit) newEvent() *wire.Request {
	return a.must(a.scheme.WithNewID(a.must(a.scheme.Compose(a.URL, a.Event, a.Body))))
}

// stamp returns a time near now+offset that has not been signed yet. Where the
// id is not signed, two events of the same second would share a signature, and
// a handler may rightly take the second for a replay.
func (a *audit) stamp(offset time.Duration) time.Time {
	at := time.Now().Add(offset)
	for a.stamps[at.Unix()] {
		at = at.Add(-time.Second)
	}
	a.stamps[at.Unix()] = true
	return at
}

// sign writes one signature for each key.
func (a *audit) sign(event *wire.Request, offset time.Duration, keys ...scheme.Key) *wire.Request {
	right, err := a.scheme.Draft(scheme.Message{Request: event, URL: a.URL}, a.key, a.stamp(offset))
	if err != nil {
		return a.must(nil, err)
	}
	steps := make([]scheme.Steps, len(keys))
	for i, key := range keys {
		steps[i] = right
		steps[i].Key = key
	}
	return a.must(a.scheme.Write(steps...))
}

func (a *audit) send(ctx context.Context, req *wire.Request, label string) lab.Result {
	if a.err != nil || ctx.Err() != nil {
		return lab.Result{}
	}
	return a.sender.Do(ctx, req, label, false)
}

// sendGenuine sends an event for the first time, and times its acknowledgement.
func (a *audit) sendGenuine(ctx context.Context, event *wire.Request, label string) lab.Result {
	return a.timed(a.send(ctx, a.sign(event, 0, a.key), label))
}

func (a *audit) timed(r lab.Result) lab.Result {
	if r.OK() {
		a.latencies = append(a.latencies, r.Latency)
	}
	return r
}

func evidence(results []lab.Result) string {
	var parts []string
	for _, r := range results {
		status := "no answer"
		if r.Response != nil {
			status = fmt.Sprint(r.Response.Status)
		}
		parts = append(parts, r.Experiment.Label+" got "+status)
	}
	sentence := strings.Join(parts, "; ") + "."
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}
