package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/internal/session"
	"whyhook/internal/testenv"
	"whyhook/internal/zoo"
)

const origin = "https://hooks.example.test"

func TestCorrectHandlersAcceptWhatIsSentAndTunnelled(t *testing.T) {
	t.Parallel()
	z := zoo.Open(t, testenv.Dir(t, "WHYHOOK_ZOO"))
	for name := range z.Servers {
		t.Run(name, func(t *testing.T) {
			cases := slices.DeleteFunc(slices.Clone(z.Cases), func(c zoo.Case) bool { return c.Server != name || c.Kind != zoo.OK })
			flags := []string{"--public-url", origin}
			for _, c := range cases {
				flags = append(flags, "--secret", c.Secret)
			}
			server, provider := z.Start(t, name), newProject(t)
			u := newTunnel(t, server.Addr, flags...)
			for _, c := range cases {
				for _, addr := range []string{server.Addr, u.addr} {
					provider.run("send", c.Provider, addr+c.Route, "--url", origin+c.Route, "--secret", c.Secret)
				}
				d := decode[session.Delivery](u.run("show", "last", "--json"))
				if d.Path != c.Route || d.Provider != c.Provider || d.Signature != finding.Pass || len(d.Findings) > 0 {
					t.Errorf("%s is recorded as %+v", c.Name(), d)
				}
			}
		})
	}
}

func TestUnsafeHandlersPassTheAuditBehindTheGuard(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "grep")
	z := zoo.Open(t, testenv.Dir(t, "WHYHOOK_ZOO"))
	server := z.Start(t, "node")
	var audits sync.WaitGroup // They mostly wait, so all run at once however few the processors are.
	for _, c := range z.Cases {
		// The guard passes a sound delivery on as it is, so it can mend neither of these.
		if c.Kind != zoo.Unsafe || c.Codes[0] == finding.SlowAck || c.Codes[0] == finding.RotationUnsupported {
			continue
		}
		audits.Go(func() { t.Run(c.Route[1:], func(t *testing.T) { auditBehindGuard(t, server, c) }) })
	}
	audits.Wait()
}

func auditBehindGuard(t *testing.T, server *zoo.Server, c zoo.Case) {
	p, signing := newProject(t), []string{"--provider", c.Provider, "--secret", c.Secret}
	door := p.door(server.Addr, append(signing, "--guard")...)
	if c.Provider == "cogneris" { // With one body for all its events, only their timestamps set their signatures apart.
		body := filepath.Join(p.dir, "event.json")
		must(0, os.WriteFile(body, []byte(`{"type":"com.cogneris.document.processed.v1"}`), 0o600))
		signing = append(signing, "--body", body)
	}
	count := fmt.Sprintf("grep -c 'effect %s$' '%s'", c.Route, server.Log)
	output, _ := p.try(append([]string{"audit", door + c.Route, "--yes", "--json", "--count-cmd", count}, signing...)...)
	var kept []string
	for _, f := range decode[struct{ Findings []finding.Finding }](output).Findings {
		if f.Code == finding.RuleKept {
			kept = append(kept, f.Summary)
		} else if f.Severity != finding.Note && f.Code != finding.SlowAck { // A busy machine is slow.
			t.Errorf("%+v", f)
		}
	}
	for _, rule := range []string{"A duplicate causes no more work", "Concurrent copies", "only after its delivery is verified"} {
		if !strings.Contains(strings.Join(kept, " "), rule) {
			t.Errorf("%q is not among the rules shown to be kept: %q", rule, kept)
		}
	}
}
