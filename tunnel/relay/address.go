package relay

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strings"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/protocol"
	"whyhook/tunnel/wire"
)

// address is how tunnels appear to the world.
type address struct {
	domain  string // "" to route by path
	port    string // written with the domain, if at all
	public  string // the operator's word on the relay's origin, or ""
	overTLS bool
}

func newAddress(config Config) (address, error) {
	a := address{overTLS: config.TLS.enabled()}
	if config.PublicURL != "" {
		public, err := protocol.ParseRelayURL(config.PublicURL)
		if err != nil {
			return a, err
		}
		a.public = public.String()
	}
	if config.Domain == "" {
		return a, nil
	}
	domain := url.URL{Host: strings.TrimLeft(strings.TrimSpace(config.Domain), "*.")}
	a.domain, a.port = hostName(domain.Host), domain.Port()
	if a.domain == "" || strings.Contains(a.domain, ":") || net.ParseIP(a.domain) != nil || !protocol.ValidOrigin("http://"+domain.Host) {
		return a, fmt.Errorf("%q is not a domain: give a name alone, such as hooks.example.com", config.Domain)
	}
	return a, nil
}

// hostName returns a Host header's name in the form in which names are compared.
func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}

// URL returns the relay's base URL when it serves this listener.
func (r *Relay) URL(listener net.Listener) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if ip := net.ParseIP(host); ip != nil && ip.IsUnspecified() {
		host = "127.0.0.1"
	}
	if r.certs != nil {
		host = cmp.Or(r.certs.host, host)
	}
	return cmp.Or(r.address.public, tunnel.Target{TLS: r.address.overTLS, Host: net.JoinHostPort(host, port)}.String())
}

// tunnelName returns the tunnel that a request is for, if it is for one at all.
func (a address) tunnelName(req *wire.Request) (string, bool) {
	if a.domain != "" {
		return a.nameInHost(hostName(req.Header.Get("Host")))
	}
	name, _, _ := strings.Cut(req.Path()[1:], "/")
	return name, true
}

func (a address) nameInHost(host string) (string, bool) {
	label, parent, _ := strings.Cut(host, ".")
	return label, a.domain != "" && parent == a.domain
}

// of returns where a tunnel is, for a client that reached the relay at this origin.
func (a address) of(name, reached string) (origin, prefix string) {
	origin = cmp.Or(a.public, reached)
	if a.domain == "" {
		return origin, "/" + name
	}
	scheme, host, _ := strings.Cut(origin, "://")
	origin = scheme + "://" + name + "." + a.domain
	if port := cmp.Or(a.port, (&url.URL{Host: host}).Port()); port != "" {
		origin += ":" + port
	}
	return origin, ""
}

// postedTo returns the scheme://host that a sender used. known is the tunnel's origin as last announced, or "".
func (a address) postedTo(req *wire.Request, from net.Conn, known string) string {
	if a.public != "" {
		return known
	}
	host := req.Header.Get("Host")
	// A proxy that ends TLS and says nothing of it is given away by the client's own link.
	knownHost, knownTLS := strings.CutPrefix(known, "https://")
	overTLS := a.overTLS || knownTLS && knownHost == host
	header := req.Header
	if !mayBeProxy(from) {
		header = wire.Header{{Name: "Host", Value: host}}
	}
	if origin := tunnel.StatedOrigin(header, overTLS); host != "" && protocol.ValidOrigin(origin) {
		return origin
	}
	return cmp.Or(known, tunnel.StatedOrigin(nil, overTLS))
}

// mayBeProxy reports a peer near enough to be believed about X-Forwarded-Proto and -Host.
func mayBeProxy(from net.Conn) bool {
	peer, ok := from.RemoteAddr().(*net.TCPAddr)
	return !ok || peer.IP.IsLoopback() || peer.IP.IsPrivate()
}
