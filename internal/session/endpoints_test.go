package session

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
	"whyhook/store"
)

func (p *project) addEndpoint(change EndpointChange) (Endpoint, *hooktest.Handler) {
	handler := hooktest.NewHandler(p.t)
	change.URL = &handler.Addr
	return must(p.AddEndpoint(change)), handler
}

func event(path, eventType, secret string) string {
	return hooktest.Cogneris(path, time.Now().String(), `{"type":"`+eventType+`","at":"`+time.Now().String()+`"}`, secret, time.Now())
}

func TestEndpointsRouteByPathAndVersionedType(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	old, oldHandler := p.addEndpoint(EndpointChange{Path: new("/docs"), Events: &[]string{"doc.v1"}})
	both, bothHandler := p.addEndpoint(EndpointChange{Name: new("both"), Path: new("/docs"), Events: &[]string{"doc.v1", "doc.v2"}})
	keyFile := write(t, t.TempDir(), "key", otherSecret)
	_, stripeHandler := p.addEndpoint(EndpointChange{Provider: new("stripe"), SecretFiles: []string{keyFile}})

	p.post(event("/docs/a", "doc.v1", old.SigningSecret), 200)
	p.post(event("/docs", "doc.v1", both.SigningSecret), 200)
	p.post(event("/docs", "doc.v2", both.SigningSecret), 200)
	p.post(hooktest.Stripe("/any", invoice(1), otherSecret, time.Now()), 200)
	p.post(event("/docs-elsewhere", "doc.v1", secret), 200)
	for id := range int64(5) {
		equal(t, "the verdict", p.get(id+1).Signature, finding.Pass)
	}
	p.post(event("/docs", "doc.v2", old.SigningSecret), 404)
	hasFinding(t, p.get(6), finding.NoEndpoint, true)
	equal(t, "requests", []int{len(oldHandler.Got()), len(bothHandler.Got()), len(stripeHandler.Got()), len(p.handler.Got())}, []int{1, 2, 1, 1})
	equal(t, "one endpoint's deliveries", must(p.Find(t.Context(), must(p.Filter(Query{Endpoint: "both"})), 9)), []int64{3, 2})

	equal(t, "a secret is read back", bytes.Contains(must(json.Marshal(p.Endpoints())), []byte(old.SigningSecret)), false)
	p.stop()
	equal(t, "the user's secret is stored", bytes.Contains(must(os.ReadFile(filepath.Join(p.opening.Home, store.FileName))), []byte(otherSecret)), false)
}

func TestListenerFollowsChangesFromAnotherTerminal(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	e, handler := p.addEndpoint(EndpointChange{})
	handler.Stop()
	p.post(event("/", "a", e.SigningSecret), 202)

	other, moved := open(t, p.opening), hooktest.NewHandler(t)
	must(other.EditEndpoint(e.Name, EndpointChange{Disabled: new(true), URL: &moved.Addr}))
	testenv.Eventually(t, "the change", func() bool { return p.Endpoints()[0].Disabled })
	p.post(event("/", "a", e.SigningSecret), 503)
	_, err := other.TestEndpoint(t.Context(), e.Name)
	refused(t, err, ErrConflict, "disabled")
	_, err = other.Replay(t.Context(), Subject{ID: 2}, ReplayOptions{OnlySettled: true})
	refused(t, err, ErrConflict, "disabled")
	equal(t, "requests while it is disabled", len(moved.Got()), 0)

	must(other.EditEndpoint(e.Name, EndpointChange{Disabled: new(false)}))
	equal(t, "where the held one went", p.awaitState(1, store.Delivered).Target, "http://"+moved.Addr)

	moved.Stop()
	p.post(event("/", "a", e.SigningSecret), 202)
	succeeds(t, other.RemoveEndpoint(e.Name))
	hasFinding(t, p.awaitState(3, store.Failed), finding.NoEndpoint, true)
}

func TestOldSecretVerifiesUntilATestPasses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	before, handler := p.addEndpoint(EndpointChange{Events: &[]string{"a"}})
	after := must(p.RotateSecret(before.Name))
	verdicts := func() (all []finding.Verdict) {
		for _, e := range []Endpoint{before, after} {
			p.Receive(relayed(event("/", "a", e.SigningSecret), time.Time{}))
			all = append(all, p.get(p.count()).Signature)
		}
		return all
	}
	handler.Answer(hooktest.Status(503))
	test := must(p.TestEndpoint(t.Context(), before.Name))
	equal(t, "the test", []any{test.EventType, test.EndpointID, test.State}, []any{testEvent, before.ID, store.Pending})
	equal(t, "during the rotation", verdicts(), []finding.Verdict{finding.Pass, finding.Pass})

	handler.Answer(hooktest.Status(200))
	p.skipWait(test, time.Minute)
	testenv.Eventually(t, "the rotation to end", func() bool { return !p.Endpoints()[0].Rotating })
	equal(t, "after it", verdicts(), []finding.Verdict{finding.Fail, finding.Pass})
	p.Receive(relayed(string(handler.Got()[3].Raw()), time.Time{}))
	equal(t, "the test under the new secret", p.get(p.count()).Signature, finding.Pass)
}

func TestEndpointThatLeadsToTheDoorDoesNotLoop(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	e := must(p.AddEndpoint(EndpointChange{URL: new(p.door.Addr().String())}))
	p.post(event("/", "a", e.SigningSecret), 508)
	equal(t, "recorded", p.count(), 1)
}

func TestBadEndpointsAreRefused(t *testing.T) {
	t.Parallel()
	s, url := open(t, Options{Home: t.TempDir()}), new("3000")
	must(s.AddEndpoint(EndpointChange{URL: url, Name: new("endpoint-2")}))
	must(s.AddEndpoint(EndpointChange{URL: url}))
	for mention, change := range map[string]EndpointChange{
		"needs the url": {},
		"bad target":    {URL: new("ftp://a")},
		"cannot name":   {URL: url, Name: new("a b")},
		"not a path":    {URL: url, Path: new("hooks")},
		"stripe":        {URL: url, Provider: new("strpe")},
	} {
		_, err := s.AddEndpoint(change)
		refused(t, err, ErrInvalid, mention)
	}
	_, err := s.EditEndpoint("2", EndpointChange{Name: new("endpoint-2")})
	refused(t, err, ErrConflict, "endpoint-2")
	equal(t, "endpoints", len(s.Endpoints()), 2)
	succeeds(t, s.RemoveEndpoint("2"))
	equal(t, "the next id", must(s.AddEndpoint(EndpointChange{URL: url})).ID, 3)
}
