package session

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

func TestDeliveryPassesThroughAndIsRecorded(t *testing.T) {
	t.Parallel()
	shown := make(chan Delivery, 8)
	p := newProject(t, func(p *project) {
		p.with.OnDeliveries = func(some []Delivery) {
			for _, d := range some {
				shown <- d
			}
		}
	})
	sent := genuine(1)
	p.post(sent, 200)
	equal(t, "the handler's bytes", raws(p.handler.Got()), []string{sent})
	equal(t, "the stored bytes", string(must(p.Raw(t.Context(), 1, 0)).Raw()), sent)
	for _, d := range []Delivery{<-shown, p.get(1)} {
		equal(t, "the delivery", []string{d.Path, d.Provider, d.EventType, d.EventID, string(d.Signature), string(d.State), string(d.AcknowledgedBy)},
			[]string{"/hook", "stripe", "invoice.paid", "evt_1", "pass", "delivered", "handler"})
		equal(t, "the attempts", statuses(d), []int{200})
		equal(t, "the findings", d.Findings, []finding.Finding{})
	}

	p.post(hooktest.Stripe("/hook", invoice(2), secret+"\n", time.Now()), 200)
	hasFinding(t, <-shown, finding.SecretWhitespace, true)

	must(open(t, p.opening).Replay(t.Context(), Subject{ID: 1}, ReplayOptions{}))
	equal(t, "after a replay in another terminal", statuses(<-shown), []int{200, 200})
}

func TestStuckViewHoldsUpNoDelivery(t *testing.T) {
	t.Parallel()
	stuck := make(chan struct{})
	defer close(stuck)
	p := newProject(t, func(p *project) { p.with.OnDeliveries = func([]Delivery) { <-stuck } })
	for n := range 20 {
		p.post(genuine(n), 200)
	}
}

func TestHandlersRefusalGoesToTheSenderToRetry(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for i, status := range []int{400, 500, 302} {
		p.handler.Answer(hooktest.Status(status))
		p.post(genuine(i), status)
		d := p.get(int64(i + 1))
		equal(t, "the state", d.State, store.Failed)
		equal(t, "a retry is owed", d.Held || !d.NextAttemptAt.IsZero(), false)
	}
}

func TestLateAnswerIsRecordedAfterTheSenderHangsUp(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	resume := p.handler.Pause()
	sender := must(net.Dial("tcp", p.door.Addr().String()))
	must(io.WriteString(sender, genuine(1)))
	p.handler.Await(1)
	succeeds(t, sender.Close())
	p.awaitState(1, store.Pending)
	resume(204)
	equal(t, "the attempts", statuses(p.awaitState(1, store.Delivered)), []int{204})
}

func TestHandshakeIsNeverHeld(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Stop()
	p.post(genuine(1), 202)
	for i, raw := range []string{
		"GET /hook?challenge=1 HTTP/1.1\r\nHost: a\r\n\r\n",
		"HEAD /hook HTTP/1.1\r\nHost: a\r\n\r\n",
		hooktest.Post("/hook", `{"type":"url_verification","challenge":"c"}`, "X-Slack-Signature: v0=00", "X-Slack-Request-Timestamp: 1"),
	} {
		equal(t, "Retry-After is there", p.post(raw, 503).Header.Has("Retry-After"), true)
		equal(t, "the state", p.get(int64(i+2)).State, store.Failed)
	}
}

func TestNothingIsAcknowledgedThatCannotBeStored(t *testing.T) {
	t.Parallel()
	for cause, breakIt := range map[string]func(*project){
		"1 GiB": func(p *project) { p.space.Free = func(string) (uint64, error) { return 1<<30 - 1, nil } },
		"broken": func(p *project) {
			p.sql("CREATE TRIGGER fail BEFORE INSERT ON pieces BEGIN SELECT raise(ABORT, 'broken'); END")
		},
	} {
		p := newProject(t)
		breakIt(p)
		equal(t, "Retry-After is there", p.Receive(relayed(genuine(1), time.Time{})).Header.Has("Retry-After"), true)
		p.handler.Stop()
		equal(t, "the status", p.Receive(relayed(genuine(2), time.Time{})).Status, 503)
		equal(t, "Keep fails", p.Keep([]tunnel.Arrival{relayed(genuine(3), time.Time{})}) != nil, true)
		equal(t, "the user is told", strings.Contains(p.Status().Notice, cause), true)
		equal(t, "recorded", p.count(), 0)
	}
}

func TestRepeatedIDsAreFlagged(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.post(hooktest.GitHub("/", "a", `{"n":0}`, otherSecret), 200)
	p.post(hooktest.GitHub("/", "a", `{"n":1}`, secret), 200)
	p.post(hooktest.GitHub("/", "a", `{"n":1}`, secret), 200)
	p.post(hooktest.GitHub("/", "a", `{"n":2}`, secret), 200)
	equal(t, "findings of the real one after a forgery", p.get(2).Findings, []finding.Finding{})
	hasFinding(t, p.get(3), finding.Duplicate, true)
	hasFinding(t, p.get(4), finding.IDConflict, true)

	must(p.Send(t.Context(), SendOptions{Provider: "stripe", Target: p.door.Addr().String()}))
	equal(t, "findings of what send brought to the door", p.get(6).Findings, []finding.Finding{})
}

func gzipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return packed.Bytes()
}

func TestSecretsInAnswersGoNowhere(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	answerWith := func(status int, body []byte, header ...wire.Field) *wire.Response {
		p.handler.Answer(func(*wire.Request) *wire.Response { return wire.NewResponse(status, header, body) })
		return p.post(genuine(status), status)
	}
	masked := "key " + strings.Repeat("*", len(secret))
	equal(t, "a plain answer", string(answerWith(400, []byte("key "+secret)).Readable()), masked)
	equal(t, "a compressed answer", string(answerWith(200, gzipped("key "+secret), wire.Field{Name: "Content-Encoding", Value: "gzip"}).Readable()), masked)
	page := "<html><title>DisallowedHost</title><body><p>Invalid host</p><table><td>PASSWORD hunter2hunter2 " + secret + "</td></table></html>"
	equal(t, "a debug page", string(answerWith(500, []byte(page), wire.Field{Name: "Content-Type", Value: "text/html"}).Body()), "")

	shared := must(p.Share(t.Context(), []int64{3}, ShareOptions{})).Details[0].Answered().Answer
	equal(t, "the shared page", strings.TrimSpace(string(shared.Body())), "DisallowedHost: Invalid host")
	p.stop()
	for _, file := range must(filepath.Glob(filepath.Join(p.opening.Home, "*"))) {
		equal(t, "the secret is in "+file, bytes.Contains(must(os.ReadFile(file)), []byte(secret)), false)
	}
}

func TestHandshakeMayEchoOnlyTheSendersOwnSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(func(*wire.Request) *wire.Response {
		return wire.NewResponse(200, wire.Header{{Name: "X-Hook-Secret", Value: secret}}, nil)
	})
	equal(t, "Asana's echo", p.post(hooktest.Post("/", "", "X-Hook-Secret: "+secret), 200).Header.Get("X-Hook-Secret"), secret)
	stranger := p.post(hooktest.Post("/", "", "X-Hook-Secret: "+otherSecret), 200)
	equal(t, "a stranger gets the secret", bytes.Contains(stranger.Raw(), []byte(secret)), false)
}

func twilioSignature(url string) string {
	mac := hmac.New(sha1.New, []byte(secret))
	mac.Write([]byte(url + "Bodyhi"))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func TestRouteChangesAreThePatchesAskedFor(t *testing.T) {
	t.Parallel()
	const public = "hooks.example.test"
	signature := twilioSignature("https://" + public + "/team/sms")
	twilio := strings.Replace(hooktest.Post("/team/sms", "Body=hi", "X-Twilio-Signature: "+signature), "json", "x-www-form-urlencoded", 1)
	stripe := hooktest.Stripe("/team/sms", invoice(1), secret, time.Now())
	for name, c := range map[string]struct {
		raw  string
		with ListenOptions
		want []string // Host, X-Forwarded-Proto, -Host, -Prefix, X-Twilio-Signature
	}{
		"auto, URL unsigned": {stripe, ListenOptions{}, []string{public, "", "", "", ""}},
		"auto, URL signed":   {twilio, ListenOptions{}, []string{public, "https", public, "/team", signature}},
		"on":                 {stripe, ListenOptions{Forwarded: ForwardedOn}, []string{public, "https", public, "/team", ""}},
		"off":                {twilio, ListenOptions{Forwarded: ForwardedOff}, []string{public, "", "", "", signature}},
		"host":               {twilio, ListenOptions{Host: "app.test"}, []string{"app.test", "https", "", "/team", signature}},
		"resign":             {twilio, ListenOptions{Resign: true}, []string{public, "https", public, "/team", twilioSignature("https://" + public + "/sms")}},
		"resign a forgery":   {strings.Replace(twilio, "=hi", "=ho", 1), ListenOptions{Resign: true}, []string{public, "https", public, "/team", signature}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, func(p *project) {
				p.with.Forwarded, p.with.Host, p.with.Resign = c.with.Forwarded, c.with.Host, c.with.Resign
			})
			p.handler.Answer(hooktest.Status(403))
			arrival := relayed(c.raw, time.Time{})
			arrival.Prefix = "/team"
			p.Receive(arrival)
			got := p.handler.Got()[0]
			h := got.Header
			equal(t, "the path", got.Target, "/sms")
			equal(t, "the headers", []string{h.Get("Host"), h.Get("X-Forwarded-Proto"), h.Get("X-Forwarded-Host"), h.Get("X-Forwarded-Prefix"), h.Get("X-Twilio-Signature")}, c.want)
			equal(t, "the delivery", string(must(p.Raw(t.Context(), 1, 0)).Raw()), c.raw)
			equal(t, "the attempt", must(p.Raw(t.Context(), 1, 1)).Raw(), got.Raw())
			hasFinding(t, p.get(1), finding.URLMismatch, c.raw == twilio && !c.with.Resign)
		})
	}
}

func TestBodyThatSmeeRewroteIsRestored(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, sent := range []string{genuine(1), forged(1)} {
		arrival := relayed(sent, time.Time{})
		arrival.Request = must(wire.ParseRequest(must(arrival.Request.With(wire.SetBody([]byte(`{"id":"evt_1","type":"invoice.paid"}`)))).Raw()))
		arrival.Source, arrival.Rewritten, arrival.SentLength = tunnel.SourceSmee, true, len(invoice(1))
		p.keep(arrival)
	}
	got := p.handler.Await(2)
	equal(t, "the handler's body", string(got[0].Body()), invoice(1))
	equal(t, "the verdicts", []finding.Verdict{p.get(1).Signature, p.get(2).Signature}, []finding.Verdict{finding.Pass, finding.Fail})
	hasFinding(t, p.get(1), finding.BodyRestored, true)
	hasFinding(t, p.get(2), finding.BodyRestored, false)
}

func TestListenRemembersAndRefuses(t *testing.T) {
	t.Parallel()
	door := hooktest.FreeAddr(t)
	p := newProject(t, func(p *project) { p.with.Addr = door })
	_, err := open(t, p.opening).Listen(t.Context(), p.with)
	refused(t, err, ErrConflict, door)

	p.with = ListenOptions{}
	p.restart()
	hooktest.Send(t, door, genuine(1), 200)
	testenv.Eventually(t, "the status", func() bool { return p.Status().URL == "http://"+door })

	fresh, free := open(t, Options{Home: t.TempDir()}), hooktest.FreeAddr(t)
	for mention, options := range map[string]ListenOptions{
		"handler's address": {Addr: free},
		"own door":          {Addr: free, Target: strings.TrimPrefix(free, "127.0.0.1")},
		"not HOST:PORT":     {Addr: "here", Target: p.handler.Addr},
		"--forwarded":       {Forwarded: "maybe"},
		"not a host":        {Host: "a\r\nb: c"},
		"not a public URL":  {PublicURL: "example.test"},
	} {
		_, err := fresh.Listen(t.Context(), options)
		refused(t, err, ErrInvalid, mention)
	}
}

func TestOnlyALinkThatWasUpIsUpAgain(t *testing.T) {
	t.Parallel()
	l := must(open(t, Options{Home: t.TempDir()}).Listen(t.Context(), ListenOptions{Target: "3000", From: "https://smee.example.test/a"}))
	defer l.Close()
	for _, want := range []bool{false, true} {
		l.onStatus(tunnel.LinkStatus{State: tunnel.LinkConnecting, URL: l.options.From})
		l.onStatus(tunnel.LinkStatus{State: tunnel.LinkUp, URL: l.options.From})
		equal(t, "it is said to be up again", strings.Contains(l.Status().Notice, "up again"), want)
	}
}
