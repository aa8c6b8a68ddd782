//go:build !unix

package e2e

import "os/exec"

func withChildren(cmd *exec.Cmd) (kill func()) {
	return func() { _ = cmd.Process.Kill() }
}
