package store

import (
	"errors"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
)

// model is a record beside a plain list of what it should hold.
type model struct {
	*Store
	*rand.Rand
	t     *testing.T
	start time.Time
	list  []*Delivery
}

const needle = "needle"

func pick[T any](m *model, from ...T) T { return from[m.IntN(len(from))] }

func (m *model) progress(p Progress) Progress {
	p.State, p.Status, p.Deciding = pick(m, Delivered, Delivered, Failed, Blocked, Pending), pick(m, 0, 200, 500), m.IntN(3)
	p.Latency = pick(m, 0, 300*time.Microsecond, 12*time.Millisecond, 3400*time.Millisecond) // which rounding leaves alone
	return p
}

func (m *model) judgement() Judgement {
	return Judgement{Provider: pick(m, "stripe", "github", ""), EventType: pick(m, "a.b", "a.c", "d"), Verdict: pick(m, finding.Pass, finding.Fail), Stale: m.IntN(4) == 0}
}

// grow adds deliveries, perhaps after a gap in the ids, so that a few of them span many blocks.
func (m *model) grow() {
	if len(m.list) > 0 {
		low, _ := blockRange(m.list[len(m.list)-1].ID>>blockBits + 1)
		must(0, m.writer.do(Committed, func(tx *tx) error {
			return tx.exec("UPDATE counters SET last_pruned_id = max(last_pruned_id, ?)", low-int64(pick(m, 1, 4, 1000)))
		}))
	}
	for range 1 + m.IntN(8) {
		a := addition("", pick(m, "hay", needle))
		d := a.Delivery
		d.Judgement, d.Progress, d.EndpointID, d.EventID = m.judgement(), m.progress(Progress{}), m.Int64N(3), pick(m, "", "x")
		d.ReceivedAt = m.start.Add(time.Duration(len(m.list)+m.IntN(10)) * time.Second)
		m.list = append(m.list, add(m.t, m.Store, a))
	}
}

func (m *model) change() {
	d := pick(m, m.list...)
	next := m.progress(d.Progress)
	update := Update{Progress: func(Progress) Progress { return next }}
	seen := d.Progress
	if m.IntN(2) == 0 {
		d.Judgement = m.judgement()
		update = Update{Judgement: new(d.Judgement)}
	} else {
		d.Progress = next
	}
	succeeds(m.t, m.Update(Soon, d.ID, seen, update))
}

func (m *model) moment() time.Time {
	return pick(m, time.Time{}, m.start.Add(time.Duration(m.IntN(len(m.list)+10))*time.Second))
}

func (m *model) filter() Filter {
	return Filter{
		State: pick(m, "", "", Failed), Verdict: pick(m, "", "", finding.Fail), Provider: pick(m, "", "", "github"), EventType: pick(m, "", "", "a.*", "a", "d"),
		EndpointID: pick[int64](m, 0, 0, 2), Troubled: m.IntN(4) == 0, Since: m.moment(), Until: m.moment(), OldestFirst: m.IntN(2) == 0,
	}
}

func matches(f Filter, d *Delivery) bool {
	troubled := d.Verdict == finding.Fail || d.State == Failed || d.State == Blocked || d.State == Pending && d.Status != 0
	return (f.State == "" || f.State == d.State) && (f.Verdict == "" || f.Verdict == d.Verdict) && (f.Provider == "" || f.Provider == d.Provider) &&
		(f.EventType == "" || must(path.Match(f.EventType, d.EventType)) || strings.HasPrefix(d.EventType, f.EventType+".")) && (f.EndpointID == 0 || f.EndpointID == d.EndpointID) &&
		(!f.Troubled || troubled) && !d.ReceivedAt.Before(f.Since) && (f.Until.IsZero() || !d.ReceivedAt.After(f.Until)) &&
		d.ID > f.AfterID && (f.BeforeID == 0 || d.ID < f.BeforeID) && (f.Search == "" || d.BodySize == len(needle))
}

func (m *model) scan(f Filter) (ids []int64, counts map[Tally]int64) {
	counts = map[Tally]int64{}
	for _, d := range m.list {
		if matches(f, d) {
			ids = append(ids, d.ID)
			counts[Tally{d.Provider, d.Verdict, d.Stale, d.State, d.Deciding != 0, d.Status, d.Repeats != 0, d.Conflict, d.Latency, 0}]++
		}
	}
	if !f.OldestFirst {
		slices.Reverse(ids)
	}
	return ids, counts
}

func (m *model) check() {
	ctx, f := m.t.Context(), m.filter()
	counts := map[Tally]int64{}
	for _, tally := range must(m.Tallies(ctx, f)) {
		count := tally.Count
		tally.Count = 0
		counts[tally] += count
	}
	_, want := m.scan(f)
	equal(m.t, "the tallies", counts, want)

	f.AfterID, f.BeforeID = pick(m, 0, pick(m, m.list...).ID), pick(m, 0, pick(m, m.list...).ID)
	f.Search = pick(m, "", needle)
	ids, _ := m.scan(f)
	limit := pick(m, 3, 1000)
	equal(m.t, "the ids", must(m.Find(ctx, f, limit)), ids[:min(limit, len(ids))])

	all, troubled, err := m.Count(ctx)
	ids, _ = m.scan(Filter{Troubled: true})
	equal(m.t, "the counts", []any{int(all), int(troubled), err}, []any{len(m.list), len(ids), nil})
}

func TestFiltersAndTalliesEqualAPlainScan(t *testing.T) {
	for seed := range uint64(3) {
		m := &model{Store: open(t, t.TempDir()), Rand: rand.New(rand.NewPCG(seed, 0)), t: t, start: time.Now().Truncate(time.Second)}
		for step := range 60 {
			if step%3 == 0 {
				m.grow()
			}
			if m.IntN(2) == 0 {
				succeeds(t, errors.Join(m.Seal(t.Context()), m.ShortenTail(t.Context())))
			}
			if step == 40 {
				before := m.start.Add(time.Duration(len(m.list)/3) * time.Second)
				must(m.Prune(t.Context(), Pruning{Before: before, Force: true}))
				m.list = slices.DeleteFunc(m.list, func(d *Delivery) bool { return d.ReceivedAt.Before(before) })
			}
			m.change()
			m.check()
			m.check()
		}
		equal(t, "some blocks were sealed", must(integer(t.Context(), m.db, "SELECT count(*) FROM blocks")) > 0, true)
	}
}
