package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
)

func event(id string) string {
	return hooktest.Stripe("/hook", `{"id":"`+id+`","type":"invoice.paid"}`, secret, time.Now())
}

// load is providers that send one new event after another, and never retry.
type load struct {
	stop func()

	mu           sync.Mutex
	acknowledged []string
	byStatus     map[int]int // 0: no answer
}

func startLoad(t *testing.T, addr string, senders int, pause time.Duration) *load {
	ctx, cancel := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	l := &load{byStatus: map[int]int{}, stop: func() {
		cancel()
		sending.Wait()
	}}
	for sender := range senders {
		sending.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				id, status := fmt.Sprintf("evt_%d_%d", sender, n), 0
				if answer, err := hooktest.Try(addr, event(id)); err == nil {
					status = answer.Status
				}
				l.mu.Lock()
				if l.byStatus[status]++; status/100 == 2 {
					l.acknowledged = append(l.acknowledged, id)
				}
				l.mu.Unlock()
				time.Sleep(pause)
			}
		})
	}
	t.Cleanup(l.stop)
	return l
}

// awaitStatus returns once a few more events have had this answer.
func (l *load) awaitStatus(t *testing.T, status int) {
	t.Helper()
	passed := func() int {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.byStatus[status]
	}
	before := passed()
	testenv.Eventually(t, "events to reach the handler", func() bool { return passed() >= before+5 })
}

// checkNothingLost ends the load. The handler must have printed, and the project
// recorded once, the id of each event that was answered 2xx.
func (l *load) checkNothingLost(t *testing.T, p project, handler *process) {
	t.Helper()
	l.stop()
	printed := func() []string {
		return slices.DeleteFunc(handler.lines(), func(line string) bool { return !strings.HasPrefix(line, "evt_") })
	}
	handled := func() []string { return slices.Compact(slices.Sorted(slices.Values(printed()))) }
	testenv.Eventually(t, "every acknowledged event to be handled", func() bool {
		ids := handled()
		return !slices.ContainsFunc(l.acknowledged, func(id string) bool {
			_, found := slices.BinarySearch(ids, id)
			return !found
		})
	})
	p.awaitNonePending()
	states := map[string]string{}
	for _, d := range p.list() {
		if states[d.EventID] != "" {
			t.Errorf("%s is recorded twice", d.EventID)
		}
		states[d.EventID] = string(d.State)
	}
	for _, id := range l.acknowledged {
		if states[id] != "delivered" {
			t.Errorf("%s was acknowledged, and its record is %q", id, states[id])
		}
	}
	t.Logf("answers by status %v; %d acknowledged, %d recorded, %d reached the handler again",
		l.byStatus, len(l.acknowledged), len(states), len(printed())-len(handled()))
}
