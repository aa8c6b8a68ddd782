// Package audit checks a handler against the receiver contract, by sending it
// genuine, forged, stale and repeated deliveries.
package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

const (
	maxRequests    = 60
	oversized      = 26 << 20 // more than GitHub's 25 MB, the most that a provider sends
	requestTimeout = 30 * time.Second
)

// Config is what to audit, and how to reach it.
type Config struct {
	Signer   inspect.Signer                     // other configured secrets are tried as a rotation's
	URL      string                             // the public URL to sign; its path is the request's
	Event    string                             // "" for the provider's usual event type
	Body     []byte                             // an event that the handler acts on; nil for a sample
	Count    func(context.Context) (int, error) // how often it has acted so far; may be nil
	Send     answer.Send
	Progress func(sent int, label string)
}

// Plan says what Run will send, or why it cannot.
func Plan(cfg Config) (string, error) {
	if _, err := newAudit(cfg); err != nil {
		return "", err
	}
	plan := fmt.Sprintf("whyhook will send at most %d %s deliveries to %s, signed with %s:\n"+
		"genuine, forged, unsigned, stale, repeated, concurrent and oversized ones.\n"+
		"Your handler will do real work for each that it accepts.",
		maxRequests, cfg.Signer.Scheme.Name, cfg.URL, lab.Name(cfg.Signer.Secret))
	if seconds := secondSecrets(cfg.Signer); len(seconds) > 0 {
		plan += "\nOne is signed with " + lab.Name(seconds[0]) + ", as during a rotation."
	}
	if cfg.Count == nil {
		plan += "\nWithout --count-cmd, repeated work cannot be seen."
	}
	return plan, nil
}

// Run returns a finding for each rule that applies to the scheme. A broken rule
// has its own code; the others are notes, with the code rule-kept or rule-untested.
func Run(ctx context.Context, cfg Config) ([]finding.Finding, error) {
	a, err := newAudit(cfg)
	if err != nil {
		return nil, err
	}
	return a.run(ctx)
}

func (a *audit) run(ctx context.Context) ([]finding.Finding, error) {
	if a.acceptsGenuine(ctx) {
		// Effects are counted first, while few events can still be at work.
		for _, check := range []func(context.Context){
			a.duplicates, a.race, a.conflict, a.forgery, a.unsigned, a.parseOrder, a.dedupOrder,
			a.stale, a.future, a.rotation, a.statuses, a.latency, a.size, a.unseen,
		} {
			if a.err == nil && ctx.Err() == nil {
				check(ctx)
			}
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if a.err != nil {
		return nil, a.err
	}
	finding.Sort(a.findings)
	return answer.Tailor(a.findings, a.genuine.Response), nil
}

type audit struct {
	Config
	scheme        *scheme.Scheme
	sender        lab.Sender
	key, wrongKey scheme.Key
	sample        *wire.Request // unsigned
	oversized     int           // bytes
	err           error         // the first failure of whyhook's own, which ends the audit

	stamps    map[int64]bool  // the seconds signed so far
	latencies []time.Duration // of accepted new events
	meter     meter

	first           *wire.Request // the first event, unsigned
	genuine, forged lab.Result
	refusals        []lab.Result // of requests that can never succeed
	findings        []finding.Finding
}

func newAudit(cfg Config) (*audit, error) {
	a := &audit{Config: cfg, scheme: cfg.Signer.Scheme, stamps: map[int64]bool{}, oversized: oversized}
	a.sender = lab.Sender{Send: cfg.Send, Progress: cfg.Progress, Timeout: requestTimeout}
	err := a.scheme.CanSign(cfg.Signer.Secret.Value)
	if err != nil {
		return nil, err
	}
	if a.sample, err = a.scheme.Compose(cfg.URL, cfg.Event, cfg.Body); err != nil {
		return nil, err
	}
	signing, err := cfg.Signer.Draft(a.sample, cfg.URL, time.Now())
	if err != nil {
		return nil, err
	}
	a.key = signing.Key
	a.wrongKey, err = lab.WrongKey(a.key)
	return a, err
}

// acceptsGenuine comes first: a handler that refuses everything would keep most rules.
func (a *audit) acceptsGenuine(ctx context.Context) bool {
	a.first = a.newEvent()
	a.calibrate(ctx, func() bool {
		a.genuine = a.sendGenuine(ctx, a.first, "a genuine event")
		return a.genuine.OK()
	})
	x := answer.Exchange{
		Request: a.genuine.Request, Response: a.genuine.Response, ErrorCode: a.genuine.FailureCode(),
		Verdict: finding.Pass, Provider: a.scheme.Slug,
	}
	if a.err != nil {
		return false
	}
	a.findings = answer.Read(x)
	if len(a.findings) == 0 {
		a.kept("A genuine event is accepted.", a.genuine)
		return true
	}
	first := &a.findings[0]
	first.Severity, first.Experiments = finding.Error, lab.Experiments(a.genuine)
	if first.Code == finding.HandlerRefused {
		first.Fix = "Check the secret, and give an event that the handler takes with --body FILE. " +
			"To find a bug in its verifier, send it a delivery through whyhook listen and run whyhook probe last."
	}
	a.untested("Every other rule.", "They can be judged only once a genuine event is accepted.", "Fix that, and audit again.")
	return false
}

func (a *audit) kept(rule string, results ...lab.Result) {
	a.findings = append(a.findings, finding.Finding{
		Code: finding.RuleKept, Side: finding.Handler, Certainty: finding.Proven, Severity: finding.Note,
		Summary: "Pass: " + rule, Evidence: evidence(results), Experiments: lab.Experiments(results...),
	})
}

func (a *audit) untested(rule, why, fix string, results ...lab.Result) {
	a.findings = append(a.findings, finding.Finding{
		Code: finding.RuleUntested, Side: finding.Handler, Certainty: finding.Unknown, Severity: finding.Note,
		Summary: "Could not tell: " + rule, Evidence: why, Fix: fix, Experiments: lab.Experiments(results...),
	})
}

// breach is a broken rule.
type breach struct {
	code                   finding.Code
	warning                bool
	summary, evidence, fix string
}

func (a *audit) broken(b breach, results ...lab.Result) {
	f := finding.Finding{
		Code: b.code, Side: finding.Handler, Certainty: finding.Proven, Severity: finding.Error,
		Summary: b.summary, Evidence: b.evidence, Fix: b.fix, Experiments: lab.Experiments(results...),
	}
	if f.Evidence == "" {
		f.Evidence = evidence(results)
	}
	if b.warning {
		f.Severity = finding.Warning
	}
	a.findings = append(a.findings, f)
}

// breaks reports whether a rule has been found broken.
func (a *audit) breaks(code finding.Code) bool {
	return slices.ContainsFunc(a.findings, func(f finding.Finding) bool { return f.Code == code })
}

// disturbed notes a rule as untested if an answer says nothing of it.
func (a *audit) disturbed(rule string, results ...lab.Result) bool {
	if !slices.ContainsFunc(results, lab.Result.Disturbed) {
		return false
	}
	a.untested(rule, "The handler did not answer, or answered that it was busy.", "Lift any rate limit, and audit again.", results...)
	return true
}
