package session

import (
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/hooktest"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

func TestRecordIsJudgedAgainWhenTheSecretsChange(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := newProject(t, secretsFrom(secrets.Sources{Dirs: []string{dir}}))
	awaitVerdict := func(id int64, want finding.Verdict) Delivery {
		return p.await(id, string(want), func(d Delivery) bool { return d.Signature == want })
	}
	p.post(genuine(1), 200)
	write(t, dir, ".env", `STRIPE_WEBHOOK_SECRET="`+secret+` "`)
	hasFinding(t, awaitVerdict(1, finding.Fail), finding.SecretWhitespace, true)
	succeeds(t, p.AddSecret(t.Context(), "stripe", secret))
	d := awaitVerdict(1, finding.Pass)
	equal(t, "the findings", d.Findings, []finding.Finding{})
	equal(t, "the verdict on arrival", d.SignatureOnArrival, finding.Unchecked)
}

func TestVerdictOutlivesItsSecret(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.post(genuine(1), 200)
	p.post(hooktest.Stripe("/hook", invoice(2), secret+" ", time.Now()), 200)
	p.await(2, "its explanation", func(d Delivery) bool { return hasCode(d.Findings, finding.SecretWhitespace) })
	putOff := p.admit(relayed(forged(3), time.Time{}))
	putOff.Delivery.State = store.Failed
	succeeds(t, p.record.Add(store.Committed, &putOff.Addition).Wait())

	shown := make(chan []Delivery, 1)
	p.opening.Secrets, p.with.OnDeliveries = secrets.Sources{}, func(some []Delivery) { shown <- some }
	p.restart()
	p.replay(3, ReplayOptions{})
	d := (<-shown)[0]
	equal(t, "the verdicts of one never searched", []finding.Verdict{d.Signature, d.SignatureOnArrival}, []finding.Verdict{finding.Fail, finding.Fail})
	equal(t, "why 1", must(p.Why(t.Context(), Subject{ID: 1}, WhyOptions{})).Signature, finding.Pass)
	hasFinding(t, must(p.Why(t.Context(), Subject{ID: 2}, WhyOptions{})), finding.SecretWhitespace, true)
}

func TestSharedDeliveryIsImportedOnceAndReplaysTheSameBytes(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	p.handler.Answer(hooktest.Status(400))
	sent := genuine(1)
	p.post(sent, 400)
	items := must(capture.Read("page.html", []byte(must(capture.Embed(must(p.Share(t.Context(), []int64{1}, ShareOptions{})).Items)))))

	teammate := newProject(t, secretsFrom(secrets.Sources{}))
	for _, want := range []int{1, 0} {
		imported, added, err := teammate.Import(t.Context(), items)
		succeeds(t, err)
		d := imported[0]
		equal(t, "the import", []any{added, d.ID, d.Signature, d.State, statuses(d)}, []any{want, int64(1), finding.Pass, store.Failed, []int{400}})
	}
	_, err := teammate.Replay(t.Context(), Subject{ID: 1}, ReplayOptions{})
	refused(t, err, ErrConflict, "--to")
	_, got := teammate.replay(1, ReplayOptions{To: teammate.handler.Addr})
	equal(t, "what the teammate's handler got", string(got.Raw()), sent)

	damaged := items[0]
	damaged.Record = []byte(`{"delivery":{"signature":"great"}}`)
	_, _, err = teammate.Import(t.Context(), append(must(capture.Read("a.http", []byte(genuine(2)))), damaged))
	refused(t, err, ErrInvalid, "damaged")
	equal(t, "recorded", teammate.count(), 1)
}

func TestImportIsNeverSentUnasked(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	_, _, err := p.Import(t.Context(), must(capture.Read("a.http", []byte(genuine(1)))))
	succeeds(t, err)
	p.restart()
	p.keep(relayed(genuine(2), time.Time{}))
	p.awaitState(2, store.Delivered)
	equal(t, "requests", len(p.handler.Got()), 1)
}

func TestShareWithoutBodyHoldsNoneOfIt(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	const customer = "Zelda Customer"
	p.handler.Answer(func(r *wire.Request) *wire.Response {
		return wire.NewTextResponse(400, "invalid signature for "+string(r.Body()))
	})
	compact, spaced := `{"n":"`+customer+`"}`, `{"n": "`+customer+`"}`
	signature := must(wire.ParseRequest([]byte(hooktest.GitHub("/", "a", compact, secret)))).Header.Get("X-Hub-Signature-256")
	p.post(hooktest.Post("/", spaced, "X-GitHub-Event: issues", "X-Hub-Signature-256: "+signature), 400)
	p.post(hooktest.GitHub("/", "b", compact, secret), 400)
	for _, item := range must(p.Share(t.Context(), []int64{1, 2}, ShareOptions{NoBody: true})).Items {
		if all := string(item.Request.Raw()) + string(item.Response.Raw()) + string(item.Record); strings.Contains(all, "Zelda") {
			t.Errorf("the body is in %s", all)
		}
	}
}

func TestStatsKeepTheContractsCountsApart(t *testing.T) {
	t.Parallel()
	p := newProject(t)
	for _, c := range []struct {
		raw    string
		status int
	}{
		{genuine(1), 200}, {genuine(1), 200}, {genuine(2), 503}, {genuine(3), 429}, {forged(4), 400},
		{hooktest.Stripe("/hook", invoice(1)+" ", secret, time.Now()), 200},
		{hooktest.Stripe("/hook", invoice(5), secret, time.Now().Add(-time.Hour)), 400},
		{hooktest.GitHub("/", "a", "{}", secret), 200},
	} {
		p.handler.Answer(hooktest.Status(c.status))
		p.post(c.raw, c.status)
	}
	p.record.Flush()
	p.sql("UPDATE deliveries SET latency = iif(provider = 'github', 12e6, id * 1000)")
	got := must(p.Stats(t.Context(), Filter{}))
	equal(t, "the stats", got, Stats{
		Total: 8, Delivered: 4, Failed: 4, BadSignature: 1, StaleTimestamp: 1, Duplicate: 1, Conflict: 1, PassingFailure: 2, FinalRefusal: 2, Bytes: got.Bytes,
		Latency: []Latency{
			{Provider: "stripe", Answers: 7, MedianMs: 4, P95Ms: 7, MaxMs: 7, TimeoutMs: got.Latency[0].TimeoutMs},
			{Provider: "github", Answers: 1, MedianMs: 12000, P95Ms: 12000, MaxMs: 12000, TimeoutMs: 10000, OverTimeout: 1},
		},
	})
	for line, want := range map[string][]int64{
		"state:failed signature:PASS": {4, 3},
		"provider:GitHub":             {8},
		"event:invoice.* EVT_2":       {3},
		"since:1h until:" + time.Now().Format(time.DateOnly) + " evt_5": {7},
		"until:1h": nil,
	} {
		equal(t, line, must(p.Find(t.Context(), must(p.Filter(ParseQuery(line))), 10)), want)
	}
	for line, mention := range map[string]string{"state:faild": "failed", "provider:strpe": "stripe", "since:soon": "2h", "endpoint:x": "endpoint"} {
		_, err := p.Filter(ParseQuery(line))
		refused(t, err, ErrInvalid, mention)
	}
	refused(t, p.CheckEvent(t.Context(), "invoice.payd"), ErrNotFound, "invoice.paid")
}

func TestTimesAreReadAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 1, 4, 18, 0, 0, 0, time.FixedZone("", 3600))
	for want, spellings := range map[string][]string{
		"2027-01-04T15:00:00Z": {
			"2h", " 2h ago ", "1h 60m", "2027-01-04T15:00:00Z", "2027-01-04t15:00:00.000z", "2027-01-04 16:00", "2027-01-04T16:00:00",
			"2027-01-04T17:00:00+02:00", "2027-01-04T17:00:00 02:00", "2027-01-04 10:00:00 -0500", "1799074800", "1799074800000",
		},
		"2027-01-03T23:00:00Z": {"2027-01-04"},
		"2026-12-28T17:00:00Z": {"7d", "1w"},
	} {
		for _, typed := range spellings {
			equal(t, typed, must(ParseTime(typed, now)).UTC().Format(time.RFC3339), want)
		}
	}
	for _, typed := range []string{"", "30", "20270104", "-2h", "2027-13-01", "04/01/2027", "99999999999999999999"} {
		_, err := ParseTime(typed, now)
		refused(t, err, ErrInvalid, typed)
	}
}
