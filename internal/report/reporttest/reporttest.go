// Package reporttest runs a session with a listener and a handler, on loopback,
// for tests of the shared page and of the inspector.
package reporttest

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"whyhook/internal/hooktest"
	"whyhook/internal/secrets"
	"whyhook/internal/session"
	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

// Secret is what the provider signs with.
const Secret = "s3cret/only+the=provider&knows"

// Hostile is text that runs, loads or breaks out wherever it is not escaped. It has no space, so it fits in a path.
const Hostile = "</pre></td></title>--><script>window.hacked=1</script><img/src=x/onerror=window.hacked=1>\"'`|```[x](y)"

// Project is a data folder with its session.
type Project struct {
	*session.Session
	Home string
	t    testing.TB
}

// Open makes a project that holds Secret.
func Open(t testing.TB) *Project {
	t.Helper()
	p := &Project{Home: t.TempDir(), t: t}
	var err error
	p.Session, err = session.Open(session.Options{Home: p.Home, Secrets: secrets.Sources{Values: []string{Secret}}})
	Must(t, err)
	t.Cleanup(func() { Must(t, p.Close()) })
	return p
}

// Start is Open, with a listener that forwards to a handler.
func Start(t testing.TB, handler http.HandlerFunc) *Project {
	t.Helper()
	p := Open(t)
	p.Forward(session.ListenOptions{Target: Serve(t, handler)})
	return p
}

// Serve runs a handler until the test ends, and returns its URL.
func Serve(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// Forward runs a listener on a free port until the test ends.
func (p *Project) Forward(options session.ListenOptions) {
	p.t.Helper()
	options.Addr = "127.0.0.1:0"
	listener, err := p.Listen(p.t.Context(), options)
	Must(p.t, err)
	Background(p.t, listener.Run)
	<-listener.Ready()
}

// Background runs a job until the test ends.
func Background(t testing.TB, job func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- job(t.Context()) }()
	t.Cleanup(func() { Must(t, <-done) })
}

func signature(body []byte) string {
	mac := hmac.New(sha256.New, []byte(Secret))
	mac.Write(body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// GitHub returns a signed request. Each extra header is a whole line.
func GitHub(event, target, body string, extra ...string) string {
	return hooktest.Post(target, body, append(extra, "X-GitHub-Event: "+event, "X-Hub-Signature-256: "+signature([]byte(body)))...)
}

// Deliver sends exact bytes to the door, and returns the answer once it is on record.
func (p *Project) Deliver(raw string) *wire.Response {
	p.t.Helper()
	response, err := hooktest.Try(strings.TrimPrefix(p.Status().URL, "http://"), raw)
	Must(p.t, err)
	testenv.Eventually(p.t, "the attempt to be recorded", func() bool {
		last, err := p.List(p.t.Context(), session.Filter{}, 1)
		return err == nil && len(last) == 1 && len(last[0].Attempts) > 0
	})
	return response
}

// Reserializing is a handler with the commonest bug: it verifies JSON that it has written again.
func Reserializing(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var compact bytes.Buffer
	if json.Compact(&compact, body) != nil || r.Header.Get("X-Hub-Signature-256") != signature(compact.Bytes()) {
		http.Error(w, "invalid signature", http.StatusUnauthorized)
	}
}

// StartHostile is Start, with one delivery that has Hostile in its body, a header, the
// path, the event type and the answer. It fails by a final newline, so it has a diff too.
func StartHostile(t testing.TB) *Project {
	t.Helper()
	p := Start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Answer", Hostile)
		http.Error(w, Hostile+"\n```\n# "+Hostile, http.StatusBadRequest)
	})
	body := "\n````\n" + Hostile + "\x1b[2J\u202e\xff"
	p.Deliver(hooktest.Post("/"+Hostile+"?"+Hostile, body+"\n",
		"X-Note: "+Hostile, `X-GitHub-Event: \|`+Hostile, "X-Hub-Signature-256: "+signature([]byte(body))))
	_, err := p.Replay(t.Context(), session.Subject{ID: 1}, session.ReplayOptions{Reason: Hostile})
	Must(t, err)
	return p
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
