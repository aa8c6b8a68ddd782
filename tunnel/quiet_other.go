//go:build !unix

package tunnel

import (
	"errors"
	"net"
	"os"
	"time"
)

// quiet reports that an idle connection is open and has nothing to read.
func quiet(tcp net.Conn) bool {
	_ = tcp.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := tcp.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded) && tcp.SetReadDeadline(time.Time{}) == nil
}
