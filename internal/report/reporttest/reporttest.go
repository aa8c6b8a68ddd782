// Package reporttest runs a session with a listener and a handler, on loopback,
// for tests of the shared page and of the inspector.
package reporttest

import (
	"bufio"
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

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

// Signature is GitHub's, for a body.
func Signature(secret string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// GitHub returns a signed request. Each extra header is a whole line.
func GitHub(event, target, body string, extra ...string) string {
	lines := append([]string{
		"POST " + target + " HTTP/1.1", "Host: hooks.example.test", "User-Agent: GitHub-Hookshot/1", "content-type:  application/json",
		"X-GitHub-Event: " + event, "X-Hub-Signature-256: " + Signature(Secret, []byte(body)), fmt.Sprint("Content-Length: ", len(body)),
	}, extra...)
	return strings.Join(lines, "\r\n") + "\r\n\r\n" + body
}

// Deliver sends exact bytes to the door, and returns the answer once it is on record.
func (p *Project) Deliver(raw string) *wire.Response {
	p.t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(p.Status().URL, "http://"))
	Must(p.t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, raw)
	Must(p.t, err)
	response, err := wire.ReadResponse(bufio.NewReader(conn), http.MethodPost)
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
	if json.Compact(&compact, body) != nil || r.Header.Get("X-Hub-Signature-256") != Signature(Secret, compact.Bytes()) {
		http.Error(w, "invalid signature", http.StatusUnauthorized)
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
