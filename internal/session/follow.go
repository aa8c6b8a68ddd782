package session

import (
	"context"
	"sync"
	"time"

	"whyhook/inspect/finding"
)

// tick is how often a long-running session looks for changes.
const tick = 100 * time.Millisecond

// Follow keeps a long-running view current until ctx ends: it signals
// subscribers, and judges the record again when the secrets change. A listener
// does this by itself.
func (s *Session) Follow(ctx context.Context) { s.follow(ctx, func(bool) {}) }

// follow calls each on every tick, and says whether the record has changed.
func (s *Session) follow(ctx context.Context, each func(changed bool)) {
	var background sync.WaitGroup
	defer background.Wait()
	rejudge := func(f Filter, limit int) context.CancelFunc {
		ctx, cancel := context.WithCancel(ctx)
		background.Go(func() { s.report(ctx, "judge the record again", s.rejudge(ctx, f, limit)) })
		return cancel
	}
	judged := s.current().changedAt
	// A secret may have been added since these were recorded.
	stopJudging := rejudge(Filter{Verdict: finding.Unchecked}, 200)
	defer func() { stopJudging() }()
	background.Go(func() { s.tidy(ctx) })

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for seen := int64(-1); ; {
		if changed := s.current().changedAt; !changed.Equal(judged) {
			stopJudging()
			judged, stopJudging = changed, rejudge(Filter{}, 0)
		}
		version, err := s.record.Version()
		s.report(ctx, "read the record", err)
		each(version != seen)
		if version != seen {
			s.board.signal()
		}
		seen = version
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// tidy keeps reads fast. During a flood it leaves the tail of event ids, which costs less to index the longer it is.
func (s *Session) tidy(ctx context.Context) {
	const floodPerSecond = 3000
	for last, tidied := int64(0), int64(-1); ctx.Err() == nil; sleep(ctx, time.Second) {
		version, _ := s.record.Version()
		if version == tidied {
			continue
		}
		newest, _ := s.ResolveID(ctx, "last")
		err := s.record.Seal(ctx)
		if err == nil && newest-last <= floodPerSecond {
			err, tidied = s.record.ShortenTail(ctx), version
		}
		last = newest
		s.report(ctx, "index the record", err)
	}
}

// report tells the user of a failure in the background, unless the session is ending.
func (s *Session) report(ctx context.Context, job string, err error) {
	if err != nil && ctx.Err() == nil {
		s.notify("could not %s: %v", job, err)
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}
