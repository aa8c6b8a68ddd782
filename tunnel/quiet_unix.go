//go:build unix

package tunnel

import (
	"errors"
	"net"
	"syscall"
)

// quiet reports that an idle connection is open and has nothing to read.
func quiet(tcp net.Conn) bool {
	raw, err := tcp.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Read(func(fd uintptr) bool {
		_, readErr = syscall.Read(int(fd), make([]byte, 1))
		return true
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
