package session

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/secrets"
	"whyhook/internal/testenv"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

const (
	secret      = hooktest.Secret
	otherSecret = "YW5vdGhlci1rZXktdGhhdC1ub2JvZHktaG9sZHMx"
)

// must is for what can only fail if the test or the machine is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

func refused(t *testing.T, err, kind error, mention string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), mention) {
		t.Fatalf("got error %v, want %q with %q", err, kind, mention)
	}
}

func hasFinding(t *testing.T, d Delivery, code finding.Code, want bool) {
	t.Helper()
	if hasCode(d.Findings, code) != want {
		t.Fatalf("delivery %d has %s: want %t, got %+v", d.ID, code, want, d.Findings)
	}
}

// project is a data folder with a listener at its door, in front of a handler.
type project struct {
	*Listener
	t       *testing.T
	handler *hooktest.Handler
	opening Options
	with    ListenOptions
	stop    func()
}

// setting changes how a project is started.
type setting func(*project)

func guarded(provider string) setting {
	return func(p *project) { p.opening.Provider, p.with.Guard = provider, true }
}

func secretsFrom(sources secrets.Sources) setting {
	return func(p *project) { p.opening.Secrets = sources }
}

func newProject(t *testing.T, settings ...setting) *project {
	p := &project{t: t, handler: hooktest.NewHandler(t)}
	p.opening = Options{Home: t.TempDir(), Secrets: secrets.Sources{Values: []string{secret}}}
	p.with = ListenOptions{Target: p.handler.Addr, Addr: "127.0.0.1:0"}
	for _, set := range settings {
		set(p)
	}
	p.start()
	return p
}

func open(t *testing.T, options Options) *Session {
	t.Helper()
	s, err := Open(options)
	succeeds(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func (p *project) start() {
	p.t.Helper()
	listener, err := open(p.t, p.opening).Listen(p.t.Context(), p.with)
	succeeds(p.t, err)
	listener.space.Free = func(string) (uint64, error) { return 1 << 40, nil }
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- listener.Run(ctx) }()
	p.Listener, p.stop = listener, sync.OnceFunc(func() {
		cancel()
		succeeds(p.t, errors.Join(<-ended, listener.Session.Close()))
	})
	p.t.Cleanup(p.stop)
	<-listener.Ready()
}

func (p *project) restart() {
	p.stop()
	p.start()
}

// post sends a delivery to the door.
func (p *project) post(raw string, status int) *wire.Response {
	p.t.Helper()
	return hooktest.Send(p.t, p.door.Addr().String(), raw, status)
}

// postLater is post for a sender that will have to wait. The status is 0 for no answer.
func (p *project) postLater(raw string) <-chan int {
	status, door := make(chan int, 1), p.door.Addr().String()
	go func() {
		defer close(status)
		if answer, err := hooktest.Try(door, raw); err == nil {
			status <- answer.Status
		}
	}()
	return status
}

func (p *project) get(id int64) Delivery {
	p.t.Helper()
	found := must(p.Describe(p.t.Context(), []int64{id}))
	equal(p.t, "deliveries with the id", len(found), 1)
	return found[0]
}

func (p *project) await(id int64, what string, holds func(Delivery) bool) Delivery {
	p.t.Helper()
	var found []Delivery
	testenv.Eventually(p.t, fmt.Sprintf("delivery %d: %s", id, what), func() bool {
		found = must(p.Describe(p.t.Context(), []int64{id}))
		return slices.ContainsFunc(found, holds)
	})
	return found[0]
}

func (p *project) awaitState(id int64, state store.State) Delivery {
	p.t.Helper()
	return p.await(id, string(state), func(d Delivery) bool { return d.State == state })
}

func (p *project) awaitAttempts(id int64, n int) Delivery {
	p.t.Helper()
	return p.await(id, fmt.Sprint(n, " attempts"), func(d Delivery) bool { return len(d.Attempts) >= n })
}

func (p *project) count() int64 {
	all, _, err := p.Count(p.t.Context())
	succeeds(p.t, err)
	return all
}

// skipWait checks how long after its last attempt a delivery's retry is due, and makes it due now.
func (p *project) skipWait(d Delivery, want time.Duration) {
	p.t.Helper()
	earliest := d.Attempts[len(d.Attempts)-1].QueuedAt.Add(want)
	if d.NextAttemptAt.Before(earliest) || d.NextAttemptAt.After(time.Now().Add(want)) {
		p.t.Fatalf("after attempt %d the next is at %s, want %s later", len(d.Attempts), d.NextAttemptAt, want)
	}
	p.sql("UPDATE deliveries SET next_attempt_at = 1 WHERE id = ? AND deciding_attempt = ?", d.ID, d.DecidingAttempt)
}

// sql changes the record from outside.
func (p *project) sql(statement string, args ...any) {
	db := must(sql.Open("sqlite", filepath.Join(p.opening.Home, store.FileName)+"?_pragma=busy_timeout(30000)"))
	defer db.Close()
	must(db.Exec(statement, args...))
}

var handovers = tunnel.NewHandoverIDs(tunnel.HandoverID{})

// relayed is a delivery that a relay got at this time, or with none just now.
func relayed(raw string, at time.Time) tunnel.Arrival {
	return tunnel.Arrival{
		Request: must(wire.ParseRequest([]byte(raw))), At: cmp.Or(at, time.Now()),
		Source: tunnel.SourceRelay, Origin: "https://hooks.example.test", Handover: handovers.Next(time.Now()),
	}
}

func (p *project) keep(arrivals ...tunnel.Arrival) {
	p.t.Helper()
	succeeds(p.t, p.Keep(arrivals))
}

func invoice(n int) string {
	return fmt.Sprintf("{\n  \"id\": \"evt_%d\",\n  \"type\": \"invoice.paid\"\n}", n)
}

// genuine is a Stripe delivery, signed just now.
func genuine(n int) string { return hooktest.Stripe("/hook", invoice(n), secret, time.Now()) }

func forged(n int) string { return hooktest.Stripe("/hook", invoice(n), otherSecret, time.Now()) }

// signedAt returns when a Stripe delivery says it was signed, if the secret did sign it.
func signedAt(request *wire.Request) (at time.Time, valid bool) {
	var seconds int64
	_, _ = fmt.Sscanf(request.Header.Get("Stripe-Signature"), "t=%d", &seconds)
	at = time.Unix(seconds, 0)
	want := must(wire.ParseRequest([]byte(hooktest.Stripe("/", string(request.Body()), secret, at))))
	return at, want.Header.Get("Stripe-Signature") == request.Header.Get("Stripe-Signature")
}

func freshlySigned(request *wire.Request) bool {
	at, valid := signedAt(request)
	return valid && time.Since(at) < 4*time.Minute
}

func raws(requests []*wire.Request) (all []string) {
	for _, request := range requests {
		all = append(all, string(request.Raw()))
	}
	return all
}

func statuses(d Delivery) (all []int) {
	for _, a := range d.Attempts {
		all = append(all, a.Status())
	}
	return all
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	succeeds(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
