//go:build unix

package e2e

import (
	"os/exec"
	"syscall"
)

// withChildren gives a command a process group, so that a reloader's child ends with it.
func withChildren(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
