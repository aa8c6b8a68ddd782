package store

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

var remake = flag.Bool("remake", false, "write the sample record of the current format; never once that format is released")

var samples = filepath.Join("..", "testdata", "records")

// sampleRecord uses every column. It is what each file in samples holds.
func sampleRecord() ([]*Addition, Endpoint, Claim) {
	at := time.UnixMicro(1_799_085_600_123_000)
	listed := func(code finding.Code) []finding.Finding {
		return []finding.Finding{{Code: code, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Note, Summary: "s", Diff: finding.NewDiff("a", []byte("\xff"), "b", []byte("2"))}}
	}
	retried, inLine := addition("evt_1", "\x00\xff{ }"), addition("evt_1", strings.Repeat("x", pieceSize))
	*retried.Delivery = Delivery{
		ReceivedAt: at, Source: "relay", Handover: []byte("handover"), Origin: "https://hooks.example.test", Prefix: "/team", EndpointID: 1,
		Detail: Detail{
			URL: "https://hooks.example.test/a", Host: "app.test", Forwarded: true, Resign: true, ClockOffset: time.Second,
			Masked: []string{"the body"}, FromFile: true, Undated: true, Handshake: true,
		},
		Provider: "stripe", EventType: "invoice.paid", EventID: "evt_1", Verdict: finding.Fail, Stale: true, Searched: true,
		ArrivalVerdict: finding.Pass,
		State:          Pending, Target: "http://localhost:3000", AcknowledgedBy: ByRelay, NextAttemptAt: at.Add(time.Minute),
		Deciding: 1, Status: 503, Latency: 3 * time.Millisecond,
		Findings: Findings{listed(finding.SecretPadding), listed(finding.ClockSkew), listed(finding.BodyRestored), listed(finding.BodyReserialized)},
		Attempts: []Attempt{
			{Kind: Forward, QueuedAt: at, Latency: 3 * time.Millisecond, Status: 503, Target: "http://localhost:3000", Answer: []byte("HTTP/1.1 503 No\r\n\r\n")},
			{Kind: Replay, QueuedAt: at,
				Patches: []wire.Patch{wire.SetHeader("A", "b").Because("-H")}, ErrorCode: "no_answer", Error: "closed", AnswerCut: true,
				Label: "label", By: "ops", Reason: "why", ImportedPatches: []string{"p"}, Cautions: listed(finding.BodyAltered)},
		},
	}
	*inLine.Delivery = Delivery{ReceivedAt: at, EndpointID: 1, Judgement: retried.Delivery.Judgement, State: Pending, InLine: true}
	endpoint := Endpoint{
		ID: 1, Name: "billing", URL: "http://localhost:3000", Path: "/a", Events: []string{"invoice.paid"}, Provider: "stripe", Disabled: true,
		CreatedAt: at.UTC(), SecretEnv: []string{"KEY"}, SecretFiles: []string{"/key"}, Generated: []string{"new", "old"},
	}
	return []*Addition{retried, inLine}, endpoint, Claim{Key: "key", Value: "value", DeliveryID: 1}
}

func TestRecordOfEachFormatOpensWhole(t *testing.T) {
	// Adding them completes the deliveries with what the record works out.
	want, endpoint, claim := sampleRecord()
	current := open(t, t.TempDir())
	add(t, current, want...)
	must(current.SaveEndpoint(0, func(e *Endpoint) error {
		*e = endpoint
		return nil
	}))
	succeeds(t, errors.Join(current.Update(Committed, 1, Progress{}, Update{Claim: &claim}), current.SetSetting("name", "team"), current.Close()))
	if *remake {
		succeeds(t, os.MkdirAll(samples, 0o755))
		succeeds(t, os.WriteFile(samplePath(len(format.Migrations)), must(os.ReadFile(current.path)), 0o644))
	}

	for version := range len(format.Migrations) {
		ctx, dir := t.Context(), t.TempDir()
		succeeds(t, os.WriteFile(filepath.Join(dir, FileName), must(os.ReadFile(samplePath(version+1))), 0o600))
		s := open(t, dir)
		const schema = "SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)"
		var got, fresh string
		succeeds(t, errors.Join(s.db.QueryRow(schema).Scan(&got), open(t, t.TempDir()).db.QueryRow(schema).Scan(&fresh)))
		if got != fresh {
			t.Fatal("the schema has changed without a migration; before its release: go test ./store -run EachFormat -remake")
		}
		for _, a := range want {
			equal(t, "the delivery", must(s.Get(ctx, a.Delivery.ID)), a.Delivery)
			equal(t, "its bytes", must(s.Request(ctx, a.Delivery.ID)).Raw(), a.Request.Raw())
		}
		equal(t, "the endpoints", must(s.Endpoints(ctx)), []Endpoint{endpoint})
		equal(t, "the claim", must(s.Claimed(ctx, claim.Key)), claim)
		equal(t, "the setting", must(s.Setting(ctx, "name")), "team")
		equal(t, "what is owed", [][]int64{must(s.Due(ctx, want[0].Delivery.NextAttemptAt, 9)), must(s.InLine(ctx, 1, 9))}, [][]int64{{1}, {2}})

		again, _, _ := sampleRecord()
		again[0].Delivery.Handover = nil
		d := add(t, s, again[0])
		equal(t, "a repeat's id, first sighting and conflict", []any{d.ID, d.Repeats, d.Conflict}, []any{int64(3), int64(1), false})
	}
}

func samplePath(version int) string {
	return filepath.Join(samples, fmt.Sprintf("format%d.db", version))
}
