package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// receiver keeps the contract for any scheme, but for the faults that are set.
type receiver struct {
	signer inspect.Signer

	duplicateStatus, forgedStatus int
	lag, latency                  time.Duration // before the effect shows, and before the answer
	keysOnBody, claimsIDFirst     bool
	takesPrefix                   bool

	mu      sync.Mutex
	seen    map[string]bool
	effects []time.Time
}

func (r *receiver) genuine(req *wire.Request) bool {
	s := r.signer.Scheme
	claim := s.Read(scheme.Message{Request: req, URL: origin + req.Target})
	keys, _ := s.Keys(r.signer.Secret.Value, true)
	if r.takesPrefix && len(claim.Signatures) == 1 {
		steps := claim.Steps
		steps.Key = keys[0]
		digest, _ := steps.Digest()
		return strings.HasPrefix(digest, claim.Signatures[0])
	}
	return slices.ContainsFunc(keys, func(key scheme.Key) bool { return claim.Verify(key).OK() }) &&
		(claim.Time.IsZero() || time.Since(claim.Time) <= oldest && time.Until(claim.Time) <= ahead)
}

func (r *receiver) status(req *wire.Request) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := r.signer.Scheme.EventID(req)
	if r.keysOnBody {
		id += string(req.Body())
	}
	known := r.seen[id] && id != ""
	switch {
	case len(req.Body()) > 1<<20:
		return 413
	case !r.genuine(req):
		r.seen[id] = r.seen[id] || r.claimsIDFirst
		return cmp.Or(r.forgedStatus, 401)
	case known:
		return cmp.Or(r.duplicateStatus, 200)
	}
	r.seen[id], r.effects = true, append(r.effects, time.Now().Add(r.lag))
	return 200
}

func (r *receiver) config() Config {
	r.seen = map[string]bool{}
	return Config{
		Signer: r.signer, URL: origin + "/hooks",
		Send: func(_ context.Context, req *wire.Request, _ string) answer.Reply {
			return answer.Reply{Response: wire.NewTextResponse(r.status(req), ""), Latency: r.latency}
		},
		Count: func(context.Context) (int, error) {
			return len(slices.DeleteFunc(slices.Clone(r.effects), func(at time.Time) bool { return at.After(time.Now()) })), nil
		},
	}
}

// runSmall spares the test the time that a full oversized body takes.
func runSmall(t *testing.T, cfg Config) []finding.Finding {
	t.Helper()
	a, err := newAudit(cfg)
	check(t, err)
	a.oversized = 2 << 20
	findings, err := a.run(t.Context())
	check(t, err)
	return findings
}

const secret = "c2VjcmV0LW9mLXRoZS10ZXN0"

func TestFaults(t *testing.T) {
	for want, r := range map[string]*receiver{
		"":                           {lag: 2 * time.Second},
		"error duplicate-refused":    {duplicateStatus: 409},
		"error id-conflict":          {keysOnBody: true, lag: time.Second},
		"error dedups-before-verify": {claimsIDFirst: true},
		"error accepts-forged":       {takesPrefix: true},
		"warning slow-ack":           {latency: 2 * time.Second},
		"error slow-ack":             {latency: 4 * time.Second},
		"warning wrong-status":       {forgedStatus: 500},

		"warning accepts-forged, warning accepts-unsigned": {forgedStatus: 200},
	} {
		synctest.Test(t, func(t *testing.T) {
			r.signer = signer(t, "github", secret)
			if got := strings.Join(faults(runSmall(t, r.config())), ", "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestARightReceiverPassesInEveryScheme(t *testing.T) {
	for _, s := range scheme.Builtin().All() {
		value, err := s.NewSecret()
		if err != nil {
			continue
		}
		synctest.Test(t, func(t *testing.T) {
			findings := runSmall(t, (&receiver{signer: signer(t, s.Slug, value)}).config())
			if len(faults(findings)) > 0 || len(findings) < 6 {
				t.Errorf("%s: %q of %d findings", s.Slug, faults(findings), len(findings))
			}
		})
	}
}

func TestWithoutACountRepeatedWorkIsNeverAPass(t *testing.T) {
	cfg := (&receiver{signer: signer(t, "cogneris", secret)}).config()
	cfg.Count = nil
	var untested int
	for _, f := range run(t, cfg) {
		if strings.Contains(f.Summary, "work") {
			if untested++; f.Code != finding.RuleUntested {
				t.Errorf("%+v", f)
			}
		}
	}
	if untested != 2 {
		t.Errorf("%d rules on repeated work", untested)
	}
}

func TestASecondSecretThatIsRefusedBreaksRotation(t *testing.T) {
	cfg := (&receiver{signer: signer(t, "cogneris", secret, "b2xk"+secret)}).config()
	cfg.Count = nil
	if got := faults(run(t, cfg)); !slices.Equal(got, []string{"error rotation-unsupported"}) {
		t.Error(got)
	}
}

func TestAHandlerThatRefusesEverythingPassesNothing(t *testing.T) {
	for want, reply := range map[string]answer.Reply{
		"error handler-refused":     {Response: wire.NewTextResponse(401, "no")},
		"error handler-unreachable": {Err: errors.New("reset")},
		"error route-not-found":     {Response: wire.NewResponse(200, wire.Header{{Name: "Content-Type", Value: "text/html"}}, []byte("<html>"))},
	} {
		findings := run(t, Config{Signer: signer(t, "stripe", secret), URL: origin, Send: func(context.Context, *wire.Request, string) answer.Reply { return reply }})
		if !slices.Equal(faults(findings), []string{want}) || len(findings) != 2 || findings[1].Code != finding.RuleUntested {
			t.Errorf("want %s, got %+v", want, findings)
		}
	}
}

func TestACountThatFailsEndsTheAudit(t *testing.T) {
	r := &receiver{signer: signer(t, "stripe", secret)}
	cfg := r.config()
	cfg.Count = func(context.Context) (int, error) { return 0, errors.New("not a number") }
	if _, err := Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "not a number") || len(r.effects) > 0 {
		t.Errorf("got %v after %d effects", err, len(r.effects))
	}
}
