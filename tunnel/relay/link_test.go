package relay_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/relay"
)

func TestANameBelongsToItsTokenAcrossRestarts(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	s.claim("app")
	s.restart()
	config := s.linkConfig("app")
	config.Token = otherToken
	wantRefusal(t, config, "belongs to another token")
	config.Token = token + "x"
	wantRefusal(t, config, "token is not one of")
	s.claim("app")

	s.config.Tokens = []string{otherToken}
	s.restart()
	wantUnavailable(t, s.post("app", "nobody could collect this"), "no longer accepted")
	s.stop()
	if file, err := os.ReadFile(s.file); err != nil || strings.Contains(string(file), token) || !strings.Contains(string(file), "app") {
		t.Errorf("the file holds the token, or not the name: %v", err)
	}
}

func TestAnOlderClientIsToldToUpgrade(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{})
	answer := s.send("GET / HTTP/1.1\r\nUpgrade: websocket\r\nWhyhook-Protocol: 0\r\n\r\n").Expect(http.StatusUpgradeRequired)
	wantText(t, string(answer.Raw()), "Whyhook-Protocol: 1", "upgrade whyhook on this client")
}

func TestALiveClientKeepsItsNameAndADeadOneLosesIt(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{Silence: 5 * time.Second})
	first := new(tt.Receiver)
	line := s.connectOverLine(first, 0)
	wantRefusal(t, s.linkConfig("app"), "another client is connected")
	s.post("app", "to the first").Expect(http.StatusOK)

	line.mute()
	sender := s.post("app", "into the void")
	second := new(tt.Receiver)
	s.connect("app", second)
	if answer, _ := sender.Reader.Peek(len("HTTP/1.1 20")); string(answer) != "HTTP/1.1 20" {
		t.Errorf("got %q", answer)
	}
	testenv.Eventually(t, "the second to get it", func() bool { return len(second.Kept.All())+len(second.Received.All()) == 1 })

	line.cut()
	first.Statuses.Find(t, "the first to be kept out", func(s tunnel.LinkStatus) bool {
		return s.Err != nil && strings.Contains(s.Err.Error(), "another client")
	})
	s.post("app", "to the second").Expect(http.StatusOK)
	if len(first.Received.All()) != 1 {
		t.Error("the first took the name back")
	}
}

func TestBothSidesNoticeASilentLink(t *testing.T) {
	t.Parallel()
	const silence = 900 * time.Millisecond
	for side, c := range map[string]struct{ relay, client time.Duration }{"relay": {silence, time.Hour}, "client": {time.Hour, silence}} {
		t.Run(side, func(t *testing.T) {
			t.Parallel()
			s := startRelay(t, relay.Config{Silence: c.relay})
			receiver := new(tt.Receiver)
			line := s.connectOverLine(receiver, c.client)
			line.mute()
			s.post("app", "x").Expect(http.StatusAccepted)
			if side == "client" {
				wantText(t, receiver.AwaitState(t, tunnel.LinkDown).Err.Error(), "silent")
				receiver.Kept.Await(t, 1)
			}
		})
	}
}

func TestASlowFrameIsNotSilence(t *testing.T) {
	t.Parallel()
	const silence = 1500 * time.Millisecond
	s := startRelay(t, relay.Config{Silence: silence})
	line := s.connectOverLine(new(tt.Receiver), silence)
	line.isSlow.Store(true)
	s.post("app", strings.Repeat("x", 2<<20)).Expect(http.StatusOK) // at least 2.5 s on this line
}

func TestOneTunnelsFloodDoesNotHurtAnother(t *testing.T) {
	t.Parallel()
	s := startRelay(t, relay.Config{Limits: relay.Limits{TunnelInFlight: 4 << 20, InFlight: 4 << 20}})
	flooded, release := stuck(t)
	s.connect("flooded", flooded)
	s.connect("calm", new(tt.Receiver))
	body := strings.Repeat("x", 1900<<10)
	senders := []*tt.Sender{s.post("flooded", body), s.post("flooded", body)}
	flooded.Received.Await(t, 2)
	s.post("flooded", body[:500<<10]).Expect(http.StatusTooManyRequests)
	s.post("calm", body[:500<<10]).Expect(http.StatusOK)
	release()
	for _, sender := range senders {
		sender.Expect(http.StatusOK)
	}
}

func TestAddresses(t *testing.T) {
	t.Parallel()
	forwarded := []string{"X-Forwarded-Proto: https", "X-Forwarded-Host: front.test"}
	for name, c := range map[string]struct {
		config       relay.Config
		request      string
		url, arrived string // PORT is the relay's
	}{
		"path":             {relay.Config{}, tt.Post("h:1", "/app?q", ""), "http://127.0.0.1:PORT/app", "http://h:1/app?q"},
		"no usable Host":   {relay.Config{}, tt.Post("a/b", "/app", ""), "http://127.0.0.1:PORT/app", "http://127.0.0.1:PORT/app"},
		"domain":           {relay.Config{Domain: "*.D.test"}, tt.Post("app.d.test", "/x", ""), "http://app.d.test:PORT", "http://app.d.test/x"},
		"behind a proxy":   {relay.Config{}, tt.Post("h", "/app/x", "", forwarded...), "http://127.0.0.1:PORT/app", "https://front.test/app/x"},
		"with a known URL": {relay.Config{Domain: "d.test", PublicURL: "https://d.test/"}, tt.Post("app.d.test", "/x", "", forwarded...), "https://app.d.test", "https://app.d.test/x"},
	} {
		t.Run(name, func(t *testing.T) {
			s, receiver := startRelay(t, c.config), new(tt.Receiver)
			s.connect("app", receiver)
			s.send(c.request).Expect(http.StatusOK)
			got := receiver.AwaitState(t, tunnel.LinkUp).URL + " " + receiver.Received.All()[0].URL()
			if want := strings.ReplaceAll(c.url+" "+c.arrived, "127.0.0.1:PORT", s.address); got != strings.ReplaceAll(want, "PORT", s.address[len("127.0.0.1:"):]) {
				t.Errorf("got %s, want %s", got, want)
			}
			s.send(tt.Get("d.test", "/healthz")).Expect(http.StatusOK)
			s.send(tt.Get("d.test", "/metrics")).Expect(http.StatusNotFound)
			s.send(tt.Post("other.d.test", "/apple/x", "x")).Expect(http.StatusNotFound)
			s.send(tt.Post("x.app.d.test", "//app", "x")).Expect(http.StatusNotFound)
		})
	}
}

type logLines struct{ tt.Log[string] }

func (l *logLines) Write(line []byte) (int, error) {
	l.Add(string(line))
	return len(line), nil
}

func TestTheOperatorSeesOutcomesAndNoSecrets(t *testing.T) {
	t.Parallel()
	var lines logLines
	s := startRelay(t, relay.Config{Logger: slog.New(slog.NewTextHandler(&lines, &slog.HandlerOptions{Level: slog.LevelDebug}))})
	s.claim("away")
	receiver := new(tt.Receiver)
	s.connect("app", receiver)
	s.send(tt.Post("h", "/app/private?private", "private", "Authorization: private")).Expect(http.StatusOK)
	s.post("away", "private").Expect(http.StatusAccepted)
	s.send(tt.Post("h", "/app", "", "private : 1")).Expect(http.StatusBadRequest)
	config := s.linkConfig("app")
	config.Token = "private"
	wantRefusal(t, config, "401")

	log := strings.Join(lines.All(), "")
	wantText(t, log, "id="+receiver.Received.All()[0].Handover.String()+" outcome=passed", "outcome=queued", "link refused")
	if strings.Contains(log, "private") || strings.Contains(log, token) {
		t.Error(log)
	}
	listener := tt.Listen(t)
	tt.Start(t, func(ctx context.Context) error { return s.ServeMetrics(ctx, listener) })
	answer, err := http.Get("http://" + listener.Addr().String() + "/metrics")
	tt.Must(t, err)
	defer answer.Body.Close()
	metrics, _ := io.ReadAll(answer.Body)
	wantText(t, string(metrics), `requests_total{outcome="passed"} 1`, `refusals_total{status="400"} 1`, "relay_queued_deliveries 1", "relay_tunnels 2")
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	tokens := []string{token}
	for cause, config := range map[string]relay.Config{
		"needs a token":    {},
		"cannot be empty":  {Tokens: []string{token, " "}},
		"not a domain":     {Tokens: tokens, Domain: "https://d.test"},
		"and host alone":   {Tokens: tokens, PublicURL: "https://d.test/hooks"},
		"its key file":     {Tokens: tokens, TLS: relay.TLS{CertFile: "c.pem"}},
		"absent.pem":       {Tokens: tokens, TLS: relay.TLS{CertFile: "absent.pem", KeyFile: "k.pem"}},
		"public host name": {Tokens: tokens, TLS: relay.TLS{Auto: true}},
	} {
		if _, err := relay.New(config); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
