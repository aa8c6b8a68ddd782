package tunnel_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
)

func TestTargetsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"3000":                        "http://localhost:3000",
		":3000":                       "http://localhost:3000",
		"3000/hooks":                  "http://localhost:3000/hooks",
		"LocalHost:3000/a%2Fb//c/":    "http://localhost:3000/a%2Fb//c/",
		"http://localhost:3000/":      "http://localhost:3000",
		"HTTPS://app.localhost/x#top": "https://app.localhost/x",
		"[::1]:80?code=a://b":         "http://[::1]/?code=a://b",
		"0.0.0.0:8080":                "http://0.0.0.0:8080",
		"https://example.com:8443":    "https://example.com:8443",
	} {
		target, err := tunnel.ParseTarget(" " + typed + "\n")
		if again, _ := tunnel.ParseTarget(target.String()); err != nil || target.String() != want || again != target {
			t.Errorf("%q: got %v, %v", typed, target, err)
		}
		if target.Local() == strings.Contains(typed, "example.com") {
			t.Errorf("%q: Local is wrong", typed)
		}
	}
	for typed, cause := range map[string]string{
		"": "no host", "/hooks": "no host", "localhost": "no port", "70000": "65535", "0": "65535", "ftp://h:1": "only http",
		"h:port": "cannot be read", "::1:80": "cannot be read", "3000/a b": "space", "http://me:hunter2@h:1": "password",
	} {
		if _, err := tunnel.ParseTarget(typed); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", typed, err, cause)
		}
	}
}

func TestARouteChangesOnlyWhatItLists(t *testing.T) {
	const origin = "https://pub.test"
	for _, c := range []struct {
		route      tunnel.Route
		target     string
		want       string
		handlerURL string
	}{
		{tunnel.Route{}, "/a?b", tt.Post("h", "/a?b", "x"), "http://h/a?b"},
		{tunnel.Route{Prefix: "/n"}, "/n//a/../%2F?", tt.Post("h", "//a/../%2F?", "x"), "http://h//a/../%2F?"},
		{tunnel.Route{Prefix: "/n"}, "/n?q", tt.Post("h", "/?q", "x"), "http://h/?q"},
		{tunnel.Route{Prefix: "/n"}, "/name", tt.Post("h", "/name", "x"), "http://h/name"},
		{tunnel.Route{Prefix: "/n", Target: tunnel.Target{Path: "/to", TLS: true}}, "/n/a?q", tt.Post("h", "/to?q", "x"), "https://h/to?q"},
		{tunnel.Route{Target: tunnel.Target{Path: "/to?k=1"}}, "/a?q", tt.Post("h", "/to?k=1&q", "x"), "http://h/to?k=1&q"},
		{tunnel.Route{Target: tunnel.Target{Path: "/to?k=1"}}, "/to?k=1&q", tt.Post("h", "/to?k=1&q", "x"), "http://h/to?k=1&q"},
		{
			tunnel.Route{Prefix: "/n", Origin: origin, Forwarded: true}, "/n/a",
			tt.Post("h", "/a", "x", "X-Forwarded-Proto: https", "X-Forwarded-Host: pub.test", "X-Forwarded-Prefix: /n"), origin + "/a",
		},
		{tunnel.Route{Origin: origin, Forwarded: true, Host: "local"}, "/a", tt.Post("local", "/a", "x", "X-Forwarded-Proto: https"), "https://local/a"},
	} {
		req := tt.Request(t, tt.Post("h", c.target, "x"))
		sent, err := c.route.Apply(req)
		tt.Must(t, err)
		again, err := req.With(sent.Patches()...)
		tt.Must(t, err)
		if string(sent.Raw()) != c.want || string(again.Raw()) != c.want || string(sent.Body()) != "x" || c.route.HandlerURL(sent) != c.handlerURL {
			t.Errorf("%+v: got %q at %s", c.route, sent.Raw(), c.route.HandlerURL(sent))
		}
		if (sent == req) != (c.want == string(req.Raw())) || string(sent.Head())+"x" != c.want {
			t.Errorf("%+v: patches %v", c.route, sent.Patches())
		}
	}
}

func TestTheDoorPassesOnWhatATunnelInFrontSays(t *testing.T) {
	listener, receiver := tt.Listen(t), new(tt.Receiver)
	tt.Start(t, func(ctx context.Context) error { return tunnel.ServeDoor(ctx, listener, receiver) })
	raw := tt.Post("127.0.0.1", "/a?b", "x", "X-Forwarded-Proto: https, http", "X-Forwarded-Host: pub.test")
	tt.Dial(t, listener.Addr().String()).Put(raw).Expect(http.StatusOK)
	if got := receiver.Received.All()[0]; string(got.Request.Raw()) != raw || got.URL() != "https://pub.test/a?b" || got.Source != tunnel.SourceDoor {
		t.Errorf("got %+v", got)
	}
}

func TestHandoverIDsRiseWhenTheClockFalls(t *testing.T) {
	now := time.Now()
	first := tunnel.NewHandoverIDs(tunnel.HandoverID{}).Next(now)
	restarted := tunnel.NewHandoverIDs(first)
	second, third := restarted.Next(now.Add(-time.Hour)), restarted.Next(now)
	if first.String()[:16] >= second.String()[:16] || second.String() >= third.String() {
		t.Error(first, second, third)
	}
}
