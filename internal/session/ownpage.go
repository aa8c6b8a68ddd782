package session

import (
	"context"
	"net"
	"net/http"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// NeverSendTo names the address of the page and the API. A target that points
// there would open them to the tunnel, so whyhook answers in their place.
func (s *Session) NeverSendTo(page net.Addr) { s.page.Store(new(page.String())) }

func (s *Session) deliver(ctx context.Context, target tunnel.Target, request *wire.Request) (*wire.Response, error) {
	if !s.isOwnPage(ctx, target) {
		return s.forwarder.Do(ctx, target, request)
	}
	s.notify("the target %s is whyhook's own web page, so nothing is sent there; give your handler's port", target.Host)
	return wire.NewTextResponse(http.StatusForbidden, "whyhook does not forward to its own web page"), nil
}

func (s *Session) isOwnPage(ctx context.Context, target tunnel.Target) bool {
	pageHost, pagePort, _ := net.SplitHostPort(valueOf(s.page.Load()))
	if _, port, _ := net.SplitHostPort(target.Host); pagePort == "" || port != pagePort {
		return false
	}
	// Any name may stand for this machine: see where it leads.
	conn, err := tunnel.DialTCP(ctx, target.Host)
	if err != nil {
		return target.Local()
	}
	defer conn.Close()
	here, there, page := conn.LocalAddr().(*net.TCPAddr).IP, conn.RemoteAddr().(*net.TCPAddr).IP, net.ParseIP(pageHost)
	return page.Equal(there) || page.IsUnspecified() && (there.IsLoopback() || there.Equal(here))
}
