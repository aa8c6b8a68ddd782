package tunnel

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Target is where a handler listens.
type Target struct {
	TLS  bool
	Host string // host:port
	Path string // as written, with any query; "" lets each delivery keep its own
}

// ParseTarget reads 3000, :3000, localhost:3000/hooks or a full URL. A lone
// "/", which browsers add to an address, is no path.
func ParseTarget(typed string) (Target, error) {
	bad := func(cause string) (Target, error) {
		return Target{}, fmt.Errorf("bad target %q: %s; write a port, host:port/path or an http(s):// URL", typed, cause)
	}
	scheme, rest, hasScheme := strings.Cut(strings.TrimSpace(typed), "://")
	if !hasScheme || strings.ContainsAny(scheme, "/?") {
		scheme, rest, hasScheme = "http", strings.TrimSpace(typed), false
	}
	rest, _, _ = strings.Cut(rest, "#")
	authority, path := rest, ""
	if at := strings.IndexAny(rest, "/?"); at >= 0 {
		authority, path = rest[:at], "/"+strings.TrimPrefix(rest[at:], "/")
	}
	if authority != "" && strings.Trim(authority, "0123456789") == "" {
		authority = ":" + authority
	}
	parsed, err := url.Parse(scheme + "://" + authority)
	switch {
	case strings.Contains(authority, "@"):
		typed = scheme + "://…" + authority[strings.LastIndex(authority, "@"):]
		return bad("a user or password in it would not be sent")
	case authority == "":
		return bad("it has no host or port")
	case err != nil || strings.Contains(parsed.Hostname(), ":") && authority[0] != '[':
		return bad("its host and port cannot be read")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return bad("only http and https are spoken")
	case !hasScheme && parsed.Port() == "":
		return bad("it has no port")
	case strings.ContainsFunc(path, func(r rune) bool { return r <= ' ' || r == 0x7f }):
		return bad("its path holds a space or a control character")
	}
	target := Target{TLS: parsed.Scheme == "https"}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), target.defaultPort()), 10, 16)
	if err != nil || port == 0 {
		return bad("a port is between 1 and 65535")
	}
	target.Host = net.JoinHostPort(cmp.Or(strings.ToLower(parsed.Hostname()), "localhost"), strconv.FormatUint(port, 10))
	if path != "/" {
		target.Path = path
	}
	return target, nil
}

func (t Target) defaultPort() string {
	if t.TLS {
		return "443"
	}
	return "80"
}

// String returns the target as a URL, which ParseTarget reads back.
func (t Target) String() string {
	return originOf(t.TLS, strings.TrimSuffix(t.Host, ":"+t.defaultPort())) + t.Path
}

// Local reports whether the target is on this machine.
func (t Target) Local() bool {
	host, _, _ := net.SplitHostPort(t.Host)
	address, err := netip.ParseAddr(host)
	return isLocalhost(host) || err == nil && (address.IsLoopback() || address.IsUnspecified())
}

// isLocalhost reports a name that RFC 6761 reserves for loopback.
func isLocalhost(host string) bool {
	host = strings.TrimSuffix(host, ".")
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}
