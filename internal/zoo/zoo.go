// Package zoo runs a folder of webhook handlers for tests. The folder holds
// servers.json (how to start each server), cases.json (what each route does)
// and sample.env. A handler prints "effect ROUTE" on stderr when it does its work.
package zoo

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/internal/secrets"
)

// Kind is what a handler does with genuine deliveries.
type Kind string

// The kinds.
const (
	OK     Kind = "ok"     // verifies correctly
	Broken Kind = "broken" // refuses or drops them
	Unsafe Kind = "unsafe" // takes them, but breaks the receiver contract
)

// Case is one handler.
type Case struct {
	Server, Route, Provider string
	Secret                  string // what the provider signs with
	Kind                    Kind
	Codes                   []finding.Code // all must be reported
	Or                      []finding.Code // any one may stand in for Codes
	Bug                     string
	Query                   string // of the public URL
	Padding                 int    // the letters that a delivery needs to show the bug
	ShowsOnlyWith           string // the body that it takes to show the bug
}

// Name is unique in a zoo.
func (c Case) Name() string { return c.Server + c.Route }

// Zoo is a folder of handlers.
type Zoo struct {
	Dir     string
	Cases   []Case
	Servers map[string]struct{ Cmd []string }
}

// Open reads the folder's lists.
func Open(t testing.TB, dir string) *Zoo {
	t.Helper()
	z := &Zoo{Dir: dir}
	readJSON(t, filepath.Join(dir, "cases.json"), &z.Cases)
	readJSON(t, filepath.Join(dir, "servers.json"), &z.Servers)
	return z
}

// Start runs the named server until the test ends.
func (z *Zoo) Start(t testing.TB, name string) *Server {
	t.Helper()
	return Start(t, z.Dir, z.Servers[name].Cmd)
}

// Delivery is an unsigned event that a provider's handlers act on.
type Delivery struct {
	Event, Body string // Body may hold {padding}
	Headers     map[string]string
}

// Deliveries reads deliveries.json, which some folders have, by provider.
func (z *Zoo) Deliveries(t testing.TB) (byProvider map[string]Delivery) {
	t.Helper()
	readJSON(t, filepath.Join(z.Dir, "deliveries.json"), &byProvider)
	return byProvider
}

func readJSON[T any](t testing.TB, path string, into *T) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatalf("read %s: %v", path, err)
	}
}

// Verifier holds a case's secret as configured, and those of sample.env as candidates.
func (z *Zoo) Verifier(t testing.TB, c Case) *inspect.Verifier {
	t.Helper()
	held, err := secrets.Load(secrets.Sources{Values: []string{c.Secret}, EnvFiles: []string{filepath.Join(z.Dir, "sample.env")}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	verifier, err := inspect.NewVerifier(inspect.Config{Schemes: scheme.Builtin(), Secrets: held, Provider: c.Provider})
	if err != nil {
		t.Fatal(err)
	}
	return verifier
}

// Named reports whether the findings blame all that the case must be blamed for.
func (c Case) Named(findings []finding.Finding) bool {
	blamed := func(code finding.Code) bool {
		return slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Code == code && f.Severity != finding.Note })
	}
	return slices.ContainsFunc(c.Or, blamed) || !slices.ContainsFunc(c.Codes, func(code finding.Code) bool { return !blamed(code) })
}
