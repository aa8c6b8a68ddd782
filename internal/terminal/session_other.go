//go:build !unix

package terminal

import "syscall"

// ownSession is never reached: here a pseudo-terminal cannot be opened.
func ownSession() *syscall.SysProcAttr { return nil }
