package session

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

const (
	defaultDoorPort = 4545
	defaultWebPort  = 4546
)

func (l *Listener) openDoor(ctx context.Context) error {
	if l.options.Addr == "" && l.source() != "door" {
		return nil
	}
	addr, err := l.remembered(ctx, "addr", l.options.Addr)
	if err != nil {
		return err
	}
	// Once a provider has been given the URL, moving it would lose deliveries.
	if addr == "" {
		l.door, err = bindFrom(defaultDoorPort)
	} else {
		l.door, err = bind(addr, "--addr")
	}
	if err != nil {
		return err
	}
	if l.target != nil && l.isDoor(*l.target) {
		return refuse(ErrInvalid, "the target %s is whyhook's own door; give your handler's port, or move the door with --addr", l.target.Host)
	}
	return l.record.SetSetting("addr", l.door.Addr().String())
}

// isDoor reports whether a connection to the target would come back to this listener.
func (l *Listener) isDoor(target tunnel.Target) bool {
	if l.door == nil || !target.Local() {
		return false
	}
	door := l.door.Addr().(*net.TCPAddr)
	host, port, _ := net.SplitHostPort(target.Host)
	ip := net.ParseIP(host) // nil for localhost
	return port == strconv.Itoa(door.Port) && (ip == nil || ip.IsUnspecified() || door.IP.IsUnspecified() || ip.Equal(door.IP))
}

// BindWeb takes the port for the page and the API: the one typed, or else the first free one from 4546.
func BindWeb(typed string) (net.Listener, error) {
	if typed == "" {
		return bindFrom(defaultWebPort)
	}
	return bind(typed, "--web")
}

// bind listens on HOST:PORT. With no host it keeps to loopback.
func bind(addr, flag string) (net.Listener, error) {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, refuse(ErrInvalid, "%s %q is not HOST:PORT; write it like 127.0.0.1:4545", flag, strings.TrimPrefix(addr, ":"))
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("%w; free that port, or choose another with %s", err, flag)
	}
	return listener, nil
}

func bindFrom(first int) (listener net.Listener, err error) {
	const tries = 100
	for port := first; port < first+tries; port++ {
		if listener, err = net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)); err == nil {
			break
		}
	}
	return listener, err
}

func checkHost(host string) error {
	if _, err := wire.NewRequest("GET", "/", wire.Header{{Name: "Host", Value: host}}, nil); err != nil || strings.ContainsAny(host, "/ ") {
		return refuse(ErrInvalid, "--host %q is not a host; write it like localhost or app.test:3000", host)
	}
	return nil
}
