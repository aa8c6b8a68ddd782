package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"whyhook/store"
)

// The searches for mistakes may take searchBurst at once, and then a share of
// the time. Those past that are made when their delivery is opened.
const (
	searchBurst = 3 * time.Second
	searchShare = 0.05
)

// Traffic beyond this is a flood, which leaves the searches their share and no burst.
const (
	usualPerSecond = 100
	usualBurst     = 1000
)

// What waits for a slow view is bounded: past maxKept only ids are held, and past maxWaiting nothing.
const (
	maxKept     = 4096
	maxKeptSize = 4 << 10
	maxWaiting  = 1 << 20
)

// announcer explains deliveries and hands them to the view, in order and off their own path.
type announcer struct {
	listener *Listener
	wake     chan struct{}
	budget   *rate.Limiter // in microseconds
	traffic  *rate.Limiter // in deliveries
	mark     int64         // in the journal
	earlier  int64         // the last delivery from before this listener

	mu      sync.Mutex
	waiting []announcement
	dropped int
}

type announcement struct {
	id       int64
	delivery *store.Delivery // nil: read it from the record
}

func newAnnouncer(l *Listener) *announcer {
	return &announcer{
		listener: l, wake: make(chan struct{}, 1),
		budget:  rate.NewLimiter(searchShare*1e6, int(searchBurst.Microseconds())),
		traffic: rate.NewLimiter(usualPerSecond, usualBurst),
	}
}

// add takes a delivery that its caller will not touch again.
func (a *announcer) add(d *store.Delivery) {
	if d.Searched && a.listener.options.OnDeliveries == nil {
		return
	}
	size := len(d.Head)
	for _, attempt := range d.Attempts {
		size += len(attempt.Answer) + len(attempt.Patches)*64
	}
	if size > maxKeptSize {
		a.addID(d.ID)
		return
	}
	a.queue(announcement{d.ID, d})
}

func (a *announcer) addID(id int64) { a.queue(announcement{id: id}) }

func (a *announcer) queue(next announcement) {
	a.traffic.Allow()
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.waiting) >= maxKept {
		next.delivery = nil
	}
	if len(a.waiting) >= maxWaiting {
		a.dropped++
	} else if a.waiting = append(a.waiting, next); len(a.waiting) == 1 {
		nudge(a.wake)
	}
}

// skipPast leaves out what happened before this listener began.
func (a *announcer) skipPast(ctx context.Context) (err error) {
	if _, a.mark, err = a.listener.record.Announced(ctx, 0); err != nil {
		return err
	}
	newest, err := a.listener.record.Find(ctx, Filter{}, 1)
	if len(newest) > 0 {
		a.earlier = newest[0]
	}
	return err
}

// readJournal announces what commands have changed, here or in another terminal.
func (a *announcer) readJournal(ctx context.Context) {
	ids, mark, err := a.listener.record.Announced(ctx, a.mark)
	a.listener.report(ctx, "read the journal", err)
	for _, id := range slices.Compact(ids) {
		a.addID(id)
	}
	a.mark = mark
}

func (a *announcer) run(ctx context.Context) {
	// Under load, waking for each delivery would cost more than describing it.
	const gather = 5 * time.Millisecond
	for ending := false; !ending; sleep(ctx, gather) {
		select {
		case <-a.wake:
		case <-ctx.Done():
			ending = true
		}
		a.mu.Lock()
		waiting, dropped := a.waiting, a.dropped
		a.waiting, a.dropped = nil, 0
		a.mu.Unlock()
		for batch := range slices.Chunk(waiting, 256) {
			a.listener.report(ctx, "show a delivery", a.announce(ctx, batch))
		}
		if dropped > 0 {
			a.listener.notify("%d deliveries were recorded but not shown, because the output is not being read", dropped)
		}
	}
}

func (a *announcer) announce(ctx context.Context, batch []announcement) error {
	l := a.listener
	deliveries, err := a.complete(context.WithoutCancel(ctx), batch)
	if err != nil {
		return err
	}
	j := l.current()
	var views []Delivery
	for _, d := range deliveries {
		if !d.Searched && ctx.Err() == nil && a.budget.Tokens() > 0 {
			a.show(views) // They need not wait for the search.
			views = nil
			l.report(ctx, "explain a signature", a.search(ctx, j, d))
		}
		if l.options.OnDeliveries != nil {
			views = append(views, l.describe(j, d))
		}
	}
	a.show(views)
	return nil
}

func (a *announcer) show(views []Delivery) {
	if len(views) > 0 {
		a.listener.options.OnDeliveries(views)
	}
}

// complete reads the deliveries of which only the id was kept.
func (a *announcer) complete(ctx context.Context, batch []announcement) ([]*store.Delivery, error) {
	var missing []int64
	for _, next := range batch {
		if next.delivery == nil {
			missing = append(missing, next.id)
		}
	}
	slices.Sort(missing)
	loaded, err := a.listener.record.Load(ctx, slices.Compact(missing))
	deliveries := make([]*store.Delivery, 0, len(batch))
	for _, next := range batch {
		if next.delivery != nil {
			deliveries = append(deliveries, next.delivery)
		} else if at := slices.IndexFunc(loaded, func(d *store.Delivery) bool { return d.ID == next.id }); at >= 0 {
			deliveries = append(deliveries, loaded[at])
			loaded = slices.Delete(loaded, at, at+1)
		}
	}
	return deliveries, err
}

// charge takes a search's time from the budget.
func (a *announcer) charge(began time.Time) {
	if a.traffic.Tokens() < usualBurst/10 {
		a.budget.ReserveN(time.Now(), max(0, int(a.budget.Tokens())))
	}
	a.budget.ReserveN(time.Now(), int(min(time.Since(began), searchBurst).Microseconds()))
}

func (a *announcer) search(ctx context.Context, j *judge, d *store.Delivery) error {
	defer a.charge(time.Now())
	request, err := a.listener.record.Request(ctx, d.ID)
	if err != nil {
		return err
	}
	result := j.verifierFor(d).Explain(ctx, inputOf(d, request))
	if ctx.Err() != nil || !a.listener.current().changedAt.Equal(j.changedAt) {
		return ctx.Err() // With new secrets the record is being judged again, and this result is out of date.
	}
	// Only the secrets that judged a delivery on arrival can complete that verdict.
	if d.ID > a.earlier && d.ReceivedAt.After(j.changedAt) && d.Source != SourceImport && d.Findings[store.Later] == nil {
		return a.listener.saveJudgement(j, d, result, true, store.OnArrival)
	}
	if !worthSaving(d, result, true) {
		return nil
	}
	return a.listener.saveJudgement(j, d, result, true, store.Later)
}
