package web

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
)

func TestEveryRouteNeedsTheTokenAndOurOwnSite(t *testing.T) {
	s := serve(t, reporttest.Open(t))
	s.limits.wrongTokens.SetBurst(1000)
	s.limits.wrongTokens.SetLimit(1e9)
	port := s.URL()[strings.LastIndex(s.URL(), ":"):]
	refusals := map[string]int{
		"Authorization: ": 401, "Authorization: Bearer wrong": 401, "Authorization: Basic " + s.Token(): 401, "Authorization: Bearer " + s.Token() + "x": 401,
		"Host: site.example.test" + port: 403, "Host: localhost.example.test" + port: 403, "Host: localhost:1": 403,
		"Origin: http://site.example.test": 403, "Origin: null": 403, "Origin: http://127.0.0.1:1": 403,
	}
	for _, all := range []routes{s.apiRoutes(), s.pageRoutes(), {"/": {"GET": nil}, "/unknown": {"GET": nil}}} {
		for pattern, methods := range all {
			for method := range methods {
				for header, status := range refusals {
					path := strings.Replace(pattern, "{id}", "1", 1)
					if operation, ok := strings.CutPrefix(path, apiRoot); ok {
						s.call(status, method+" "+operation, "", header)
					} else if _, got := s.send(method+" "+path, "", header); got.status != status || as[problem](t, got).Status != status {
						t.Errorf("%s %s with %q: got %d, want %d", method, path, header, got.status, status)
					}
				}
			}
		}
	}
	s.call(200, "GET /endpoints", "", "Host: localhost"+port, "Origin: http://localhost"+port, "Authorization: bearer "+s.Token())
	s.call(401, "GET /endpoints?token="+s.Token(), "", "Authorization: ")
}

func TestTheShellHoldsNoTokenAndSetsNoCookie(t *testing.T) {
	s := serve(t, reporttest.Open(t))
	for path, status := range map[string]int{strings.TrimPrefix(s.Link(0), s.URL()): 200, "/": 401} {
		_, got := s.send("GET "+path, "", "Authorization: ", "Accept: text/html")
		policy := got.header.Get("Content-Security-Policy")
		if got.status != status || bytes.Contains(got.body, []byte(s.Token())) || got.header.Get("Set-Cookie") != "" ||
			!strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s: %d %v", path, got.status, got.header)
		}
	}
}

func TestOnlyAFloodIsLimited(t *testing.T) {
	s := serve(t, reporttest.Start(t, accepting))
	s.Deliver(reporttest.GitHub("push", "/", "{}"))
	// With no refill, the test does not depend on the machine's speed.
	s.limits.wrongTokens.SetLimit(1e-9)
	s.limits.sends.SetLimit(1e-9)
	for range 100 {
		s.call(401, "GET /endpoints", "", "Authorization: Bearer wrong")
	}
	s.call(429, "GET /endpoints", "", "Authorization: Bearer wrong")
	for range 200 {
		s.call(200, "POST /deliveries/1/replay", `{"dryRun":true}`)
	}
	s.call(429, "POST /deliveries/1/replay", "")
	for range 300 {
		s.call(200, "GET /deliveries", "")
	}
}

func TestTheTunnelCannotReachThePage(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "localhost", "app.localhost"} {
		s := serve(t, reporttest.Open(t))
		own := strings.TrimPrefix(s.URL(), "http://")
		s.Forward(session.ListenOptions{Target: strings.Replace(own, "127.0.0.1", host, 1)})
		for _, path := range []string{apiRoot + "/deliveries", "/static/app.js"} {
			got := s.Deliver(fmt.Sprintf("GET %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", path, own, s.Token()))
			if got.Status != http.StatusForbidden || !strings.Contains(s.Status().Notice, "own web page") {
				t.Errorf("%s through %s: %q", path, host, got.Raw())
			}
		}
	}
}
