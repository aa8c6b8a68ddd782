package session

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/hooktest"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// replay returns the result, and what the handler got last.
func (p *project) replay(id int64, options ReplayOptions) (*Replayed, *wire.Request) {
	p.t.Helper()
	result, err := p.Replay(p.t.Context(), Subject{ID: id}, options)
	succeeds(p.t, err)
	got := p.handler.Got()
	return result, got[len(got)-1]
}

func warns(r *Replayed, mention string) bool {
	return slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.Contains(warning, mention) })
}

func TestReplayIsExactAndSaysWhenThatMustFail(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(hooktest.Status(400))
	then := time.Now().Add(-time.Hour)
	sent := hooktest.Stripe("/hook", invoice(1), secret, then)
	p.Receive(relayed(sent, then))

	result, got := p.replay(1, ReplayOptions{Reason: "checking"})
	equal(t, "what was sent", string(got.Raw()), sent)
	equal(t, "it names --resign", warns(result, "--resign"), true)
	hasFinding(t, result.Delivery, finding.ClockSkew, true)
	entry := p.get(1).Attempts[1]
	equal(t, "the audit entry", []string{string(entry.Kind), entry.By, entry.Reason, entry.Target}, []string{"replay", operator(), "checking", "http://" + p.handler.Addr})

	p.handler.Answer(hooktest.Status(200))
	result, got = p.replay(1, ReplayOptions{Resign: Resign})
	equal(t, "it is fresh", freshlySigned(got), true)
	equal(t, "the change", result.Exchange.Change.Summary, "400 → 200")
	equal(t, "the state", p.get(1).State, store.Delivered)
	equal(t, "the delivery", string(must(p.Raw(t.Context(), 1, 0)).Raw()), sent)
	equal(t, "the attempt", must(p.Raw(t.Context(), 1, 3)).Raw(), got.Raw())
}

func TestEditedAndDivertedReplaysLeaveTheState(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.post(genuine(1), 200)
	p.handler.Answer(hooktest.Status(500))
	text := must(p.EditText(t.Context(), Subject{ID: 1}))

	result, got := p.replay(1, ReplayOptions{Body: []byte(`{"id":"evt_9"}`)})
	equal(t, "the body", string(got.Body()), `{"id":"evt_9"}`)
	hasFinding(t, result.Delivery, finding.BodyAltered, true)
	_, got = p.replay(1, ReplayOptions{Headers: []string{"X-Try: 1", "content-type:"}})
	equal(t, "the headers", []bool{got.Header.Has("X-Try"), got.Header.Has("Content-Type")}, []bool{true, false})
	_, got = p.replay(1, ReplayOptions{Edited: bytes.Replace(text, []byte("paid"), []byte("voided"), 1), Resign: Resign})
	equal(t, "edited and signed", bytes.Contains(got.Body(), []byte("voided")) && freshlySigned(got), true)
	_, got = p.replay(1, ReplayOptions{To: p.handler.Addr + "/elsewhere"})
	equal(t, "the path", got.Target, "/elsewhere")

	ctx, interrupt := context.WithCancel(t.Context())
	p.handler.Answer(func(*wire.Request) *wire.Response { interrupt(); <-t.Context().Done(); return nil })
	_, err := p.Replay(ctx, Subject{ID: 1}, ReplayOptions{})
	refused(t, err, context.Canceled, "")
	equal(t, "the state", p.get(1).State, store.Delivered)

	p.handler.Answer(hooktest.Status(500))
	p.replay(1, ReplayOptions{Edited: text})
	equal(t, "the state after an edit that changed nothing", p.get(1).State, store.Failed)
}

func TestNewIDIsSignedWhereTheIDIs(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.post(genuine(1), 200)
	_, got := p.replay(1, ReplayOptions{NewID: true})
	equal(t, "a new id, validly signed", !bytes.Contains(got.Body(), []byte(`"evt_1"`)) && freshlySigned(got), true)
}

func TestOnlyANamedForgeryIsSignedAfresh(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	sent := forged(1)
	p.post(sent, 200)
	for _, options := range []ReplayOptions{{Resign: Resign, ByFilter: true}, {Resign: ResignWhenNeeded}, {NewID: true}} {
		_, got := p.replay(1, options)
		equal(t, "it has become valid", freshlySigned(got), false)
	}
	result, got := p.replay(1, ReplayOptions{Resign: Resign})
	equal(t, "valid, with a warning", freshlySigned(got) && warns(result, "would still fail"), true)
}

func TestRefusedAndDryReplaysSendNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.post(genuine(1), 200)
	dry := func(id int64, options ReplayOptions) error {
		options.DryRun = true
		_, err := p.Replay(t.Context(), Subject{ID: id}, options)
		return err
	}
	refused(t, dry(1, ReplayOptions{To: "https://staging.example.test"}), ErrConflict, "--reason")
	refused(t, dry(1, ReplayOptions{Edited: []byte("POST /hook HTTP/1.1\nno colon\n\n")}), ErrBadEdit, "line 2")
	refused(t, dry(1, ReplayOptions{Headers: []string{"X-Try"}}), ErrInvalid, "colon")
	refused(t, dry(7, ReplayOptions{}), ErrNotFound, "nearest are 1")
	succeeds(t, dry(1, ReplayOptions{Resign: Resign}))
	equal(t, "requests and attempts", []int{len(p.handler.Got()), len(p.get(1).Attempts)}, []int{1, 1})
}

func TestFileIsSentOnceTheHandlerStartsAndIsNotStored(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Stop()
	time.AfterFunc(200*time.Millisecond, p.handler.Start)
	items := must(capture.Read("old.http", []byte(hooktest.Stripe("/hook", invoice(1), otherSecret, time.Unix(1e9, 0)))))
	result := must(p.Replay(t.Context(), Subject{File: &items[0]}, ReplayOptions{To: p.handler.Addr, Resign: Resign, Wait: time.Minute}))
	equal(t, "the result", []any{result.Exchange.Status(), result.Signature, p.count()}, []any{200, finding.Pass, int64(0)})
	equal(t, "it is fresh", freshlySigned(p.handler.Got()[0]), true)
}

func TestEchoedCredentialIsMaskedInEveryView(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	credential := base64.StdEncoding.EncodeToString([]byte("hook:correct-horse"))
	p.handler.Answer(func(r *wire.Request) *wire.Response {
		return wire.NewTextResponse(401, "bad "+r.Header.Get("Authorization"))
	})
	p.post(hooktest.Post("/hook?token=battery-staple", "{}", "Authorization: Basic "+credential), 401)
	result, _ := p.replay(1, ReplayOptions{})
	detail := must(p.Detail(t.Context(), 1, false))
	shown := slices.Concat(
		must(json.Marshal([]any{p.get(1), result.Delivery, result.Exchange.Change, detail.Delivery, must(p.Why(t.Context(), Subject{ID: 1}, WhyOptions{}))})),
		result.Sent.Raw(), result.Exchange.Answer.Raw(), detail.Request.Raw(), detail.Answered().Answer.Raw())
	if bytes.Contains(shown, []byte(credential)) || bytes.Contains(shown, []byte("battery-staple")) {
		t.Fatalf("a credential is in %s", shown)
	}
}

func TestSendRetriesWhatTheContractRetries(t *testing.T) {
	t.Parallel()
	const speed = 1_000_000
	for status, tries := range map[int]int{503: 5, 429: 5, 400: 1, 200: 1} {
		p := newProject(t)
		p.handler.Answer(hooktest.Status(status))
		var waits []time.Duration
		d := must(p.Send(t.Context(), SendOptions{
			Provider: "cogneris", Target: p.handler.Addr + "/hook", Retry: true, Speed: speed,
			Progress: func(_ Attempt, wait time.Duration) { waits = append(waits, wait*speed) },
		}))
		equal(t, "the attempts", statuses(p.get(d.ID)), slices.Repeat([]int{status}, tries))
		equal(t, "the waits", waits, []time.Duration{time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 0}[5-tries:])
		ids, attemptIDs := map[string]bool{}, map[string]bool{}
		for _, got := range p.handler.Got() {
			ids[got.Header.Get("Cogneris-Webhook-Id")], attemptIDs[got.Header.Get("Cogneris-Webhook-Attempt-Id")] = true, true
			p.post(string(got.Raw()), status)
			equal(t, "the verdict", p.get(p.count()).Signature, finding.Pass)
		}
		equal(t, "ids and attempt ids", []int{len(ids), len(attemptIDs)}, []int{1, tries})
	}
}

func TestProbeIsRecordedAndItsFindingLastsUntilAReplayPasses(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(func(r *wire.Request) *wire.Response {
		var compact bytes.Buffer
		if json.Compact(&compact, r.Body()) == nil && freshlySigned(must(r.With(wire.SetBody(compact.Bytes())))) {
			return hooktest.Status(200)(r)
		}
		return hooktest.Status(400)(r)
	})
	p.post(genuine(1), 400)
	probing := must(p.Probe(t.Context(), 1, ProbeOptions{}))
	equal(t, "requests before Run", len(p.handler.Got()), 1)
	found := must(probing.Run(t.Context(), nil))
	equal(t, "the finding", []any{found.Reason().Side, found.Reason().Certainty}, []any{finding.Handler, finding.Proven})
	hasFinding(t, p.get(1), found.Reason().Code, true)
	equal(t, "the state", p.get(1).State, store.Failed)
	for i, got := range p.handler.Got() {
		equal(t, "what an attempt sent", must(p.Raw(t.Context(), 1, i+1)).Raw(), got.Raw())
	}

	p.handler.Answer(hooktest.Status(200))
	p.replay(1, ReplayOptions{})
	equal(t, "the findings once it is fixed", p.get(1).Findings, []finding.Finding{})
}
