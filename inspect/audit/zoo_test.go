package audit

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/internal/testenv"
	"whyhook/internal/zoo"
)

const origin = "https://hooks.example.test"

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func signer(t *testing.T, provider string, values ...string) inspect.Signer {
	t.Helper()
	cfg := inspect.Config{Schemes: scheme.Builtin(), Provider: provider}
	for _, value := range values {
		cfg.Secrets = append(cfg.Secrets, inspect.Secret{Value: value, Origin: "--secret", Configured: true})
	}
	verifier, err := inspect.NewVerifier(cfg)
	check(t, err)
	s, err := verifier.SignerFor(provider)
	check(t, err)
	return s
}

func auditRoute(t *testing.T, server *zoo.Server, route string, s inspect.Signer) []finding.Finding {
	t.Helper()
	count := func(context.Context) (int, error) { return server.Effects(route) }
	return run(t, Config{Signer: s, URL: origin + route, Count: count, Send: zoo.Send(server.Addr)})
}

func run(t *testing.T, cfg Config) []finding.Finding {
	t.Helper()
	cfg.Progress = func(sent int, _ string) {
		if sent > maxRequests {
			t.Errorf("request %d is over the cap", sent)
		}
	}
	findings, err := Run(t.Context(), cfg)
	check(t, err)
	for _, f := range findings {
		if isNote := f.Code == finding.RuleKept || f.Code == finding.RuleUntested; isNote != (f.Severity == finding.Note) {
			t.Errorf("%s is a %s", f.Code, f.Severity)
		}
	}
	return findings
}

// faults lists all but the notes.
func faults(findings []finding.Finding) (all []string) {
	for _, f := range findings {
		if f.Severity != finding.Note {
			all = append(all, fmt.Sprint(f.Severity, " ", f.Code))
		}
	}
	return all
}

func TestZoo(t *testing.T) {
	t.Parallel()
	z := zoo.Open(t, testenv.Dir(t, "WHYHOOK_ZOO"))
	server := z.Start(t, "node")
	// They mostly wait, so all run at once however few the processors are.
	done := make(chan struct{})
	cases := slices.DeleteFunc(z.Cases, func(c zoo.Case) bool { return c.Kind != zoo.Unsafe && c.Name() != "node/cogneris/ok" })
	for _, c := range cases {
		go func() {
			defer func() { done <- struct{}{} }()
			t.Run(c.Route[1:], func(t *testing.T) {
				findings := auditRoute(t, server, c.Route, signer(t, c.Provider, c.Secret))
				t.Log(faults(findings))
				if !c.Named(findings) || finding.AnyError(findings) != (c.Kind == zoo.Unsafe) {
					t.Errorf("want %v, got %+v", c.Codes, findings)
				}
			})
		}()
	}
	for range cases {
		<-done
	}
}

func TestTheReceiversInTheDocs(t *testing.T) {
	t.Parallel()
	const newSecret, oldSecret = "bmV3LXNlY3JldC1vZi10aGUtdGVzdF8-Pz8_", "b2xkLXNlY3JldC1vZi10aGUtdGVzdA"
	for language, command := range map[string][]string{"node": {"node", "receiver.mjs"}, "python": {"/usr/bin/python3", "receiver.py"}, "go": nil} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			dir := filepath.Join("../../docs/receivers", language)
			if command == nil {
				command = []string{filepath.Join(t.TempDir(), "receiver.exe")}
				if output, err := exec.Command("go", "build", "-o", command[0], dir).CombinedOutput(); err != nil {
					t.Fatalf("%v\n%s", err, output)
				}
			}
			server := zoo.Start(t, dir, command, "WEBHOOK_SECRETS="+newSecret+" "+oldSecret, "INBOX="+filepath.Join(t.TempDir(), "inbox"))
			for _, f := range auditRoute(t, server, "/webhooks", signer(t, "cogneris", newSecret, oldSecret)) {
				// A busy machine may be slow, and an oversized request may be cut off before its 413 is read.
				if f.Code != finding.RuleKept && f.Code != finding.SlowAck && !slices.Contains([]string{
					"Could not tell: " + conflictRule, "Could not tell: " + unseenRules, "Could not tell: " + sizeRule,
				}, f.Summary) {
					t.Errorf("%+v", f)
				}
			}
		})
	}
}
