// Package testenv finds what some tests need beyond Go. Where it is absent the
// test skips with the reason, unless WHYHOOK_TEST_ALL is set, as it is in CI.
package testenv

import (
	"os"
	"os/exec"
	"testing"
	"time"
)

// Missing skips the test, or fails it where every test must run.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("WHYHOOK_TEST_ALL") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Dir returns the folder that an environment variable names.
func Dir(t testing.TB, variable string) string {
	t.Helper()
	dir := os.Getenv(variable)
	if dir == "" {
		Missing(t, variable+" is not set")
	}
	return dir
}

// Program returns the path of an installed program.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name+" is not installed")
	}
	return path
}

// Eventually waits for a condition, long enough for a busy machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
