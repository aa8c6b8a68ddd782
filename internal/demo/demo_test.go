package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/internal/secrets"
	"whyhook/internal/session"
	"whyhook/internal/testenv"
)

// runDemo runs the binary with no terminal, among secrets and a data folder that it must leave alone.
func runDemo(t *testing.T, flags ...string) []byte {
	const misleading = "GITHUB_WEBHOOK_SECRET=the-users-own-secret-value"
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, ".env"), []byte(misleading), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(testenv.Binary(t), append([]string{"demo"}, flags...)...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), misleading, "STRIPE_WEBHOOK_SECRET=whsec_own", "WHYHOOK_HOME="+filepath.Join(dir, "home"), "TMPDIR="+dir)
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if left, _ := os.ReadDir(dir); len(left) != 1 {
		t.Errorf("the demo left files behind: %v", left)
	}
	return output
}

func TestTheTourProvesEachReasonAndEndsGreen(t *testing.T) {
	var got []string
	for line := range bytes.Lines(runDemo(t, "--json")) {
		var scene Scene
		if err := json.Unmarshal(line, &scene); err != nil {
			t.Fatal(err)
		}
		summary := []string{scene.Type}
		if scene.Delivery != nil && scene.ID != 0 {
			summary = append(summary, string(scene.Signature), string(scene.State))
			for _, f := range scene.Findings {
				summary = append(summary, fmt.Sprintf("%s/%s/%s", f.Code, f.Side, f.Certainty))
			}
		}
		got = append(got, strings.Join(summary, " "))
	}
	want := []string{
		"ready",
		"delivery pass delivered",
		"delivery fail failed secret-padding/wire/proven",
		"delivery fail failed body-reserialized/wire/proven",
		"delivery fail failed clock-skew/wire/proven",
		"delivery pass failed handler-refused/handler/narrowed",
		"probe pass failed body-reserialized/handler/proven",
		"fix",
		"replay pass delivered",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestTheTourIsPrintedWithoutATerminal(t *testing.T) {
	output := string(runDemo(t))
	for _, want := range []string{"secret-padding (wire, proven)", "GITHUB_WEBHOOK_SECRET in .env", "body-reserialized (handler, proven)", "signature pass, handler 200"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
	if strings.Contains(output, "environment") || strings.Contains(output, "\x1b") {
		t.Errorf("it used the environment's secrets, or colour:\n%s", output)
	}
}

func TestTheInboxKeepsTheWholeContract(t *testing.T) {
	d, err := Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close()
	auditor, err := session.Open(session.Options{Secrets: secrets.Sources{Values: []string{d.secrets.cogneris, d.secrets.oldCogneris}, Isolated: true}})
	if err != nil {
		t.Fatal(err)
	}
	defer auditor.Close()
	var findings []finding.Finding
	err = d.Run(t.Context(), func(ctx context.Context) error {
		auditing, err := auditor.Audit(session.AuditOptions{
			Target: d.Session.Status().Target + "/webhooks/cogneris",
			Count: func(ctx context.Context) (jobs int, err error) {
				err = d.inbox.db.QueryRowContext(ctx, "SELECT count(*) FROM jobs").Scan(&jobs)
				return jobs, err
			},
		})
		if err == nil {
			findings, err = auditing.Run(ctx, nil)
		}
		return err
	})
	if err != nil || len(findings) < 8 {
		t.Fatalf("%d findings, error %v", len(findings), err)
	}
	for _, f := range findings {
		invisible := f.Code == finding.RuleUntested && strings.Contains(f.Summary+f.Evidence, "show from outside")
		if f.Code != finding.RuleKept && !invisible && f.Code != finding.SlowAck { // Speed depends on the machine.
			t.Errorf("%s: %s %s", f.Code, f.Summary, f.Evidence)
		}
	}
}
