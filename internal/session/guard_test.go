package session

import (
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/secrets"
	"whyhook/internal/testenv"
	"whyhook/store"
)

const document = `{"type":"com.cogneris.document.processed.v1"}`

func TestGuardBlocksWhatTheContractRefuses(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("stripe"))
	now := time.Now()
	for i, raw := range []string{
		forged(1),
		hooktest.Post("/hook", invoice(1)),
		hooktest.GitHub("/hook", "a", invoice(1), secret),
		"GET /hook HTTP/1.1\r\nHost: a\r\n\r\n",
		hooktest.Stripe("/hook", invoice(1), secret, now.Add(-6*time.Minute)),
		hooktest.Stripe("/hook", invoice(1), secret, now.Add(4*time.Minute)),
	} {
		p.post(raw, 401)
		equal(t, "the state", p.get(int64(i+1)).State, store.Blocked)
	}
	p.keep(relayed(forged(1), now))
	equal(t, "a queued forgery", p.get(7).State, store.Blocked)
	equal(t, "requests", len(p.handler.Got()), 0)
	equal(t, "stale ones", must(p.Stats(t.Context(), Filter{})).StaleTimestamp, 2)

	// None of those has used up the id.
	now = now.Truncate(time.Second)
	for i, c := range []struct {
		offset time.Duration
		status int
	}{{-300 * time.Second, 200}, {60 * time.Second, 200}, {-301 * time.Second, 401}, {61 * time.Second, 401}} {
		equal(t, c.offset.String(), p.Receive(relayed(hooktest.Stripe("/hook", invoice(i+1), secret, now.Add(c.offset)), now)).Status, c.status)
	}
	equal(t, "requests", len(p.handler.Got()), 2)
}

func TestGuardLetsOneOfManyCopiesThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("cogneris"))
	resume := p.handler.Pause()
	var answers []<-chan int
	for n := range 50 {
		answers = append(answers, p.postLater(hooktest.Cogneris("/", "a", document, secret, time.Now().Add(time.Duration(-n%3)*time.Second))))
	}
	testenv.Eventually(t, "every copy to be recorded", func() bool { return p.count() == 50 })
	for _, answer := range answers {
		equal(t, "answers before the handler's", len(answer), 0)
	}
	resume(200)
	for _, answer := range answers {
		equal(t, "a copy's status", <-answer, 200)
	}
	p.restart()
	p.post(hooktest.Cogneris("/", "a", document, secret, time.Now()), 200)
	hasFinding(t, p.get(51), finding.Duplicate, true)

	must(p.Prune(t.Context(), store.Pruning{Before: time.Now().Add(time.Hour), Force: true}))
	p.post(hooktest.Cogneris("/", "a", document, secret, time.Now()), 200)
	equal(t, "requests", len(p.handler.Got()), 1)
}

func TestGuardForwardsACopyThatFollowsAFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("stripe"))
	resume := p.handler.Pause()
	first, waiting := p.postLater(genuine(1)), p.postLater(genuine(1))
	testenv.Eventually(t, "both copies to be recorded", func() bool { return p.count() == 2 })
	resume(500)
	equal(t, "the statuses", []int{<-first, <-waiting}, []int{500, 500})
	p.restart()
	p.handler.Answer(hooktest.Status(201))
	p.post(genuine(1), 201)
	p.post(genuine(1), 200)
	equal(t, "requests", len(p.handler.Got()), 3)
}

func TestGuardAppliesToHeldDeliveries(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("stripe"))
	p.handler.Stop()
	then := time.Now().Add(-time.Hour)
	p.keep(relayed(hooktest.Stripe("/hook", invoice(1), secret, then), then))
	p.post(genuine(1), 202)
	p.post(genuine(2), 202)
	p.handler.Start()
	p.awaitState(3, store.Delivered)
	equal(t, "the states", []store.State{p.get(1).State, p.get(2).State}, []store.State{store.Delivered, store.Blocked})
	equal(t, "requests", len(p.handler.Got()), 2)
}

func TestGuardSetsAConflictAsideForAPerson(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("github"))
	p.handler.Answer(hooktest.Status(500))
	p.post(hooktest.GitHub("/", "a", `{"n":1}`, secret), 500)
	p.handler.Answer(hooktest.Status(200))
	p.post(hooktest.GitHub("/", "a", `{"n":2}`, secret), 200)
	p.post(hooktest.GitHub("/", "a", `{"n":1}`, secret), 202)
	equal(t, "requests", len(p.handler.Got()), 2)
	hasFinding(t, p.get(3), finding.IDConflict, true)

	must(p.Prune(t.Context(), store.Pruning{Before: time.Now().Add(time.Hour)}))
	equal(t, "the state", p.get(3).State, store.Blocked)
	equal(t, "the state after a replay", must(p.Replay(t.Context(), Subject{ID: 3}, ReplayOptions{})).State, store.Delivered)
}

func TestGuardRefusesASignatureUnderAnotherID(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("cogneris"))
	captured := hooktest.Cogneris("/", "a", document, secret, time.Now())
	p.post(captured, 200)
	p.restart()
	p.post(strings.Replace(captured, "Id: a", "Id: b", 1), 409)
	p.post(strings.Replace(captured, "Cogneris-Webhook-Id: a\r\n", "", 1), 409)
	p.post(strings.NewReplacer("Id: a", "Id: c", ",v1=", ", v1=00, v1=").Replace(captured), 409)
	equal(t, "requests", len(p.handler.Got()), 1)
	p.post(hooktest.Cogneris("/", "b", document, secret, time.Now().Add(2*time.Second)), 200)
	equal(t, "requests", len(p.handler.Got()), 2)
}

func TestGuardLetsAnUnsignedHandshakeThrough(t *testing.T) {
	t.Parallel()
	p := newProject(t, guarded("meta"))
	const target = "/hook?hub.mode=subscribe&hub.challenge=7"
	p.post("GET "+target+" HTTP/1.1\r\nHost: a\r\n\r\n", 200)
	p.post(hooktest.Post(target, `{"object":"page","entry":[]}`), 401)
	equal(t, "requests", len(p.handler.Got()), 1)
}

func TestGuardTrustsNoStrayOrEmptySecret(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, ".env", "STRIPE_WEBHOOK_SECRET="+secret+"\nSTRIPE_OLD_HOOK_SECRET="+otherSecret)
	p := newProject(t, guarded("stripe"), secretsFrom(secrets.Sources{Dirs: []string{dir}}))
	p.post(genuine(1), 200)
	p.post(forged(2), 401)

	p = newProject(t, guarded("stripe"), secretsFrom(secrets.Sources{Values: []string{""}}))
	p.post(hooktest.Stripe("/hook", invoice(1), "", time.Now()), 401)

	for mention, options := range map[string]Options{
		"needs --provider": {Secrets: secrets.Sources{Values: []string{secret}}},
		"needs a secret":   {Provider: "github", Secrets: secrets.Sources{Dirs: []string{dir}}},
	} {
		options.Home = t.TempDir()
		_, err := open(t, options).Listen(t.Context(), p.with)
		refused(t, err, ErrInvalid, mention)
	}
}
