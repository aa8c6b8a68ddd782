package inspect

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
)

func configured(values ...string) (secrets []Secret) {
	for _, value := range values {
		secrets = append(secrets, Secret{Value: value, Origin: "--secret", Configured: true})
	}
	return secrets
}

func newVerifier(t testing.TB, config Config) *Verifier {
	t.Helper()
	v, err := NewVerifier(config)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// explain also checks what must hold of every finding: it is fully worded, and holds no secret.
func explain(t testing.TB, config Config, in Input, computed string) Result {
	t.Helper()
	v := newVerifier(t, config)
	var result Result
	if computed == "" {
		result = v.Explain(t.Context(), in)
	} else {
		var err error
		if result, err = v.ExplainComputed(t.Context(), in, computed); err != nil {
			t.Fatal(err)
		}
	}
	for _, f := range result.Findings {
		words := f.Summary + f.Evidence + f.Fix
		if f.Summary == "" || f.Evidence == "" || f.Fix == "" || strings.Contains(f.Summary+f.Fix, "{provider}") {
			t.Errorf("not fully worded: %+v", f)
		}
		if f.Diff != nil {
			words += string(f.Diff.Left) + string(f.Diff.Right)
		}
		for _, secret := range config.Secrets {
			if value := strings.TrimSpace(secret.Value); len(value) >= 12 && !mistake.IsPlaceholder(value) && strings.Contains(words, value) {
				t.Errorf("%s prints the secret: %s", f.Code, words)
			}
		}
	}
	return result
}

// faults compares a result with its label: what is missing, and what is called proven that should not be.
func faults(result Result, verdict finding.Verdict, codes []finding.Code) (missed, falselyProven []string) {
	if result.Verdict != verdict {
		missed = append(missed, fmt.Sprintf("verdict %s, not %s", verdict, result.Verdict))
	}
	for _, code := range codes {
		if !hasCode(result.Findings, code) {
			missed = append(missed, string(code))
		}
	}
	for _, f := range result.Findings {
		if f.Certainty == finding.Proven && f.Severity == finding.Error && (f.Code == finding.Unexplained || !slices.Contains(codes, f.Code)) {
			falselyProven = append(falselyProven, string(f.Code))
		}
	}
	return missed, falselyProven
}

func expect(t testing.TB, result Result, verdict finding.Verdict, codes ...finding.Code) {
	t.Helper()
	if missed, wrong := faults(result, verdict, codes); missed != nil || wrong != nil {
		t.Errorf("missed %v, falsely proven %v\n%s", missed, wrong, show(result))
	} else if testing.Verbose() {
		t.Log(show(result))
	}
}

func show(result Result) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s", result.Verdict, result.Provider)
	for _, f := range result.Findings {
		fmt.Fprintf(&text, "\n%s: %s (%s, %s)\n  %s\n  %s\n  %s", f.Severity, f.Code, f.Side, f.Certainty, f.Summary, f.Evidence, f.Fix)
	}
	return text.String()
}
