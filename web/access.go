package web

import (
	"cmp"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/time/rate"
)

const maxRequestBody = 1 << 20

// limits are met only by a flood. Reads have none, and wrong tokens never lock out the right one.
type limits struct {
	wrongTokens *rate.Limiter
	sends       *rate.Limiter // requests that make whyhook call a handler
}

func newLimits() limits {
	return limits{wrongTokens: rate.NewLimiter(10, 100), sends: rate.NewLimiter(20, 200)}
}

// sending limits a handler that calls the user's.
func (s *Server) sending(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !s.limits.sends.Allow() {
			return refuse(http.StatusTooManyRequests, "over %v replays and tests a second; for many at once, use whyhook replay with a filter", s.limits.sends.Limit())
		}
		return next(w, r)
	}
}

func secure(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
}

func (s *Server) admit(r *http.Request) error {
	if err := s.checkSite(r); err != nil {
		return err
	}
	return s.checkToken(bearer(r))
}

// checkSite refuses other sites' pages: by Origin, and by Host where their name was pointed at this machine.
func (s *Server) checkSite(r *http.Request) error {
	if !ownHost(r) {
		return refuse(http.StatusForbidden, "the Host header does not name this server; use %s", s.URL())
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) {
			return refuse(http.StatusForbidden, "requests from another origin are refused")
		}
	}
	return nil
}

func ownHost(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host := url.URL{Host: r.Host}
	if !ok || cmp.Or(host.Port(), "80") != strconv.Itoa(local.Port) {
		return false
	}
	address, err := netip.ParseAddr(host.Hostname())
	return strings.EqualFold(host.Hostname(), "localhost") || err == nil && (address.IsLoopback() || address == local.AddrPort().Addr().Unmap())
}

func bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (s *Server) checkToken(given string) error {
	switch {
	case subtle.ConstantTimeCompare([]byte(given), []byte(s.token)) == 1:
		return nil
	case !s.limits.wrongTokens.Allow():
		return refuse(http.StatusTooManyRequests, "too many requests without the right token")
	case given == "":
		return refuse(http.StatusUnauthorized, "send the header Authorization: Bearer TOKEN, with the token that whyhook printed when it started")
	}
	return refuse(http.StatusUnauthorized, "the token is wrong; whyhook prints a new one each time it starts")
}
