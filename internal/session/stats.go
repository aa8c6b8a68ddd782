package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"whyhook/inspect/finding"
	"whyhook/store"
)

// Stats are the counts that an operator watches. A delivery may be in several.
type Stats struct {
	Total     int64 `json:"total"`
	Delivered int64 `json:"delivered"`
	Pending   int64 `json:"pending"`
	Failed    int64 `json:"failed"`
	Blocked   int64 `json:"blocked"`

	BadSignature   int64 `json:"badSignature"`
	StaleTimestamp int64 `json:"staleTimestamp"`
	Unchecked      int64 `json:"unchecked"`
	Duplicate      int64 `json:"duplicate"`
	Conflict       int64 `json:"conflict"`
	PassingFailure int64 `json:"passingFailure"` // no answer, or a status that is retried
	FinalRefusal   int64 `json:"finalRefusal"`

	Latency []Latency `json:"latency"` // the busiest provider first
	Bytes   int64     `json:"bytes"`   // of the whole record, on disk
}

// Latency is how long handlers took to answer one provider's deliveries, to two significant digits.
type Latency struct {
	Provider    string  `json:"provider"`
	Answers     int64   `json:"answers"`
	MedianMs    float64 `json:"medianMs"`
	P95Ms       float64 `json:"p95Ms"`
	MaxMs       float64 `json:"maxMs"`
	TimeoutMs   int64   `json:"timeoutMs,omitempty"` // the provider's, if known
	OverTimeout int64   `json:"overTimeout"`         // the provider will have sent these again
}

// Count returns how many deliveries are recorded, and how many of them Query.Failures selects.
func (s *Session) Count(ctx context.Context) (all, failures int64, err error) {
	return s.record.Count(ctx)
}

// Stats counts the matching deliveries. The filter's Search does not apply.
func (s *Session) Stats(ctx context.Context, f Filter) (Stats, error) {
	tallies, err := s.record.Tallies(ctx, f)
	stats := Stats{Latency: []Latency{}, Bytes: s.record.Size()}
	latencies := map[string]map[time.Duration]int64{}
	for _, t := range tallies {
		stats.add(t)
		if t.Status != 0 {
			if latencies[t.Provider] == nil {
				latencies[t.Provider] = map[time.Duration]int64{}
			}
			latencies[t.Provider][t.Latency] += t.Count
		}
	}
	for provider, counts := range latencies {
		stats.Latency = append(stats.Latency, s.summarise(provider, counts))
	}
	slices.SortFunc(stats.Latency, func(a, b Latency) int {
		return cmp.Or(cmp.Compare(b.Answers, a.Answers), cmp.Compare(a.Provider, b.Provider))
	})
	return stats, err
}

func (s *Stats) add(t store.Tally) {
	refused := t.Tried && t.State != store.Delivered && t.State != store.Blocked
	for _, counter := range []struct {
		count *int64
		holds bool
	}{
		{&s.Total, true},
		{&s.Delivered, t.State == store.Delivered}, {&s.Pending, t.State == store.Pending},
		{&s.Failed, t.State == store.Failed}, {&s.Blocked, t.State == store.Blocked},
		{&s.BadSignature, t.Verdict == finding.Fail && !t.Stale}, {&s.StaleTimestamp, t.Stale}, {&s.Unchecked, t.Verdict == finding.Unchecked},
		{&s.Duplicate, t.Repeats && !t.Conflict}, {&s.Conflict, t.Conflict},
		{&s.PassingFailure, refused && retryable(t.Status)}, {&s.FinalRefusal, refused && !retryable(t.Status)},
	} {
		if counter.holds {
			*counter.count += t.Count
		}
	}
}

func (s *Session) summarise(provider string, counts map[time.Duration]int64) Latency {
	var timeout time.Duration
	if signing, err := s.schemes.Find(provider); err == nil {
		timeout = signing.Timeout()
	}
	l := Latency{Provider: provider, TimeoutMs: timeout.Milliseconds()}
	for _, count := range counts {
		l.Answers += count
	}
	var faster int64
	for _, latency := range slices.Sorted(maps.Keys(counts)) {
		l.MaxMs = float64(latency.Microseconds()) / 1000
		if faster*100 < l.Answers*50 {
			l.MedianMs = l.MaxMs
		}
		if faster*100 < l.Answers*95 {
			l.P95Ms = l.MaxMs
		}
		if faster += counts[latency]; timeout > 0 && latency > timeout {
			l.OverTimeout += counts[latency]
		}
	}
	return l
}

// Prune deletes old deliveries and gives their disk space back.
func (s *Session) Prune(ctx context.Context, pruning store.Pruning) (store.Pruned, error) {
	return s.record.Prune(ctx, pruning)
}
