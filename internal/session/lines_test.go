package session

import (
	"slices"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

func TestHeldDeliveriesArriveOnceAndInOrder(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Stop()
	var sent []string
	for n := range 70 {
		sent = append(sent, genuine(n))
		p.post(sent[n], 202)
		if n == 40 {
			p.restart()
		}
	}
	testenv.Eventually(t, "the count of held ones", func() bool { return p.Status().Held == 70 })
	hasFinding(t, p.get(1), finding.HandlerUnreachable, true)
	p.handler.Start()
	sent = append(sent, genuine(70))
	equal(t, "a newcomer is acknowledged", <-p.postLater(sent[70])/100, 2)
	p.awaitState(71, store.Delivered)
	equal(t, "what the handler got", raws(p.handler.Got()), sent)
	equal(t, "the first one's attempts", statuses(p.get(1)), []int{0, 200})
	testenv.Eventually(t, "none to be held", func() bool { return p.Status().Held == 0 })
}

func TestHandlerThatHangsUpIsTriedQuicklyAndThenOnTheSchedule(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(hooktest.HangUp)
	p.post(genuine(1), 202)
	var within time.Duration
	for n := 1; n <= 5; n++ {
		if d := p.awaitAttempts(1, n); len(d.Attempts) == n { // A short wait may pass by itself.
			p.skipWait(d, resetWaits[n-1])
		}
		within += resetWaits[n-1]
	}
	equal(t, "five tries take under 30 s", within < 30*time.Second, true)
	d := p.awaitAttempts(1, 6)
	p.handler.Answer(hooktest.Status(200))
	p.skipWait(d, time.Minute)
	equal(t, "the attempts", statuses(p.awaitState(1, store.Delivered)), []int{0, 0, 0, 0, 0, 0, 200})
}

func TestScheduleHoldsAcrossRestartsAndBlocksNobody(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(func(r *wire.Request) *wire.Response {
		if string(r.Body()) == invoice(0) {
			return hooktest.Status(503)(r)
		}
		return hooktest.Status(200)(r)
	})
	p.keep(relayed(genuine(0), time.Time{}))
	for n, wait := range []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour} {
		p.awaitAttempts(1, n+1)
		p.restart()
		p.post(genuine(n+1), 200)
		equal(t, "the state", p.get(1).State, store.Pending)
		p.skipWait(p.get(1), wait)
	}
	d := p.awaitState(1, store.Failed)
	equal(t, "the attempts", statuses(d), []int{503, 503, 503, 503, 503})
	equal(t, "their kinds", []store.Kind{d.Attempts[0].Kind, d.Attempts[4].Kind}, []store.Kind{store.Forward, store.Retry})
}

func TestOnlyWhatMayChangeIsRetried(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for i, status := range []int{301, 400, 401, 404, 408, 425, 429, 500, 599} {
		p.handler.Answer(hooktest.Status(status))
		p.keep(relayed(genuine(i), time.Time{}))
		d := p.awaitAttempts(int64(i+1), 1)
		equal(t, "a retry is owed", []bool{d.State == store.Pending, !d.NextAttemptAt.IsZero()}, []bool{status > 404, status > 404})
	}
}

func TestStaleDeliveryIsSignedAfreshOnlyIfItPassedOnArrival(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	then := time.Now().Add(-time.Hour)
	asSent := []string{
		hooktest.Stripe("/hook", invoice(2), otherSecret, then),
		hooktest.Stripe("/hook", invoice(3), secret, then.Add(-time.Hour)), // captured, and sent again by a stranger
		genuine(4),
	}
	p.keep(relayed(hooktest.Stripe("/hook", invoice(1), secret, then), then), relayed(asSent[0], then), relayed(asSent[1], then), relayed(asSent[2], time.Time{}))
	got := p.handler.Await(4)
	equal(t, "the genuine one is fresh", freshlySigned(got[0]), true)
	equal(t, "the others", raws(got[1:]), asSent)
	equal(t, "the patch is listed", strings.Contains(p.awaitAttempts(1, 1).Attempts[0].Patches[0], signedAfresh), true)
}

func TestSecondHandoverMakesNoSecondRecord(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name     string
		status   int
		inFlight bool
	}{{"delivered", 200, false}, {"refused", 500, false}, {"delivered later", 200, true}, {"refused later", 500, true}} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t)
			resume := p.handler.Pause()
			arrival, answered := relayed(genuine(1), time.Time{}), make(chan *wire.Response)
			go func() { answered <- p.Receive(arrival) }()
			p.handler.Await(1)
			if c.inFlight {
				p.keep(arrival)
			}
			resume(c.status)
			<-answered
			if !c.inFlight {
				p.keep(arrival)
			}
			p.keep(arrival)
			d := p.get(1)
			equal(t, "records and requests", []int{int(p.count()), len(p.handler.Got())}, []int{1, 1})
			equal(t, "a retry is owed", !d.NextAttemptAt.IsZero(), c.status == 500)
		})
	}
}

func TestDeliveryHandedOverAgainWhileItWaitsIsSentOnce(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	resume := p.handler.Pause()
	first, second := relayed(genuine(1), time.Time{}), relayed(genuine(2), time.Time{})
	p.keep(first, second)
	p.handler.Await(1)
	time.AfterFunc(500*time.Millisecond, func() { resume(200) })
	equal(t, "the status", p.Receive(second).Status, 202)
	p.awaitState(2, store.Delivered)
	equal(t, "records and requests", []int{int(p.count()), len(p.handler.Got())}, []int{2, 2})
}

func TestInterruptedAttemptIsMadeAgainOnceTheHandlerIsUp(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sent := genuine(1)
	interrupted := p.admit(relayed(sent, time.Time{}))
	succeeds(t, p.record.Add(store.Committed, &interrupted.Addition).Wait())
	p.handler.Stop()
	p.restart()
	equal(t, "held", p.get(1).Held, true)
	p.handler.Answer(hooktest.HangUp)
	p.handler.Start()
	p.handler.Await(1)
	p.handler.Answer(hooktest.Status(200))
	p.awaitState(1, store.Delivered)
	equal(t, "what the handler got", slices.Compact(raws(p.handler.Got())), []string{sent})
}

func TestAttemptThatCannotBeRecordedIsNotRepeated(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.sql("CREATE TRIGGER fail BEFORE INSERT ON attempts BEGIN SELECT raise(ABORT, 'broken'); END")
	p.keep(relayed(genuine(1), time.Time{}))
	testenv.Eventually(t, "the user to be told", func() bool { return strings.Contains(p.Status().Notice, "broken") })
	p.sql("DROP TRIGGER fail")
	p.awaitState(1, store.Delivered)
	equal(t, "requests", len(p.handler.Got()), 1)
}

func TestReplayThatGetsThroughEndsTheRetries(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(hooktest.Status(500))
	p.keep(relayed(genuine(1), time.Time{}))
	due := p.awaitAttempts(1, 1).NextAttemptAt
	equal(t, "the retry after a failed replay", must(p.Replay(t.Context(), Subject{ID: 1}, ReplayOptions{})).NextAttemptAt, due)
	p.handler.Answer(hooktest.Status(200))
	must(p.Replay(t.Context(), Subject{ID: 1}, ReplayOptions{}))
	equal(t, "the retry after a good replay", p.get(1).NextAttemptAt, time.Time{})
}
