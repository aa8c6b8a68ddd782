//go:build unix

package terminal

import "syscall"

// ownSession makes the terminal the program's controlling one, so that it hears of a resize.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true, Setctty: true} }
