package protocol

import (
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"whyhook/tunnel"
)

// ValidOrigin reports whether origin is http:// or https:// and a host, with nothing more.
func ValidOrigin(origin string) bool {
	scheme, host, _ := strings.Cut(origin, "://")
	return (scheme == "http" || scheme == "https") && host != "" && len(origin) <= MaxOrigin && httpguts.ValidHostHeader(host)
}

// ParseRelayURL reads a relay's address as people type it. With no scheme it is
// https, or http on this machine.
func ParseRelayURL(typed string) (tunnel.Target, error) {
	address := strings.TrimSpace(typed)
	scheme, rest, hasScheme := strings.Cut(address, "://")
	switch scheme = strings.ToLower(scheme); {
	case !hasScheme:
		if local, err := tunnel.ParseTarget("http://" + address); err == nil && local.Local() {
			address = "http://" + address
		} else {
			address = "https://" + address
		}
	case scheme == "ws" || scheme == "wss":
		address = "http" + scheme[len("ws"):] + "://" + rest
	}
	relay, err := tunnel.ParseTarget(address)
	if err != nil || relay.Path != "" || !ValidOrigin(relay.String()) {
		if parsed, err := url.Parse(typed); err == nil {
			typed = parsed.Redacted()
		}
		return tunnel.Target{}, fmt.Errorf("%q is not a relay's address: give its scheme and host alone, such as https://hooks.example.com", typed)
	}
	return relay, nil
}
