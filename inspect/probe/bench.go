package probe

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"whyhook/inspect/answer"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// How much misbehaviour is borne before the probe gives up.
const (
	maxTimeouts     = 3
	maxDisturbances = 12
	longestPause    = 2 * time.Second
	shortestPause   = 250 * time.Millisecond
)

// bench is the experiments so far.
type bench struct {
	sender     lab.Sender
	signatures map[string]bool // sent so far
	log        []trial
	hits       []trial        // those that were accepted
	theory     theory         // what explains every hit
	home       *specimen      // the plainest in use; its controls stand in for those of others
	proof      proof          // the last that was made
	telltale   *wire.Response // an answer that shows the framework

	timeouts, disturbances int
	doubt                  string // why nothing can be proven, as a clause
	halt                   string // why nothing more is sent, as a clause
}

// trial is one request and its answer.
type trial struct {
	lab.Result
	number   int // its place among those sent
	specimen *specimen
	theory   theory
	signed   []byte // the body as it was signed
}

// accepts reports whether the handler answers the specimen, signed by that
// theory, unlike its control. It sends nothing that it has sent before.
func (p *probe) accepts(ctx context.Context, s *specimen, t theory) bool {
	if s == nil || p.prepare(s) != nil {
		return false
	}
	id := s.fingerprint(t)
	accepted, known := s.tried[id]
	if !known {
		var probe trial
		probe, accepted = p.try(ctx, s, t)
		if s.tried[id] = accepted; accepted {
			p.hits = append(p.hits, probe)
		}
	}
	return accepted
}

// isNew reports whether accepts would have to send a request.
func (p *probe) isNew(s *specimen, t theory) bool {
	if s == nil || p.prepare(s) != nil {
		return false
	}
	_, known := s.tried[s.fingerprint(t)]
	return !known
}

// try sends a probe, and a control only if the answer is of a kind not yet understood.
func (p *probe) try(ctx context.Context, s *specimen, t theory) (probe trial, accepted bool) {
	probe, sent := p.send(ctx, s, t, false)
	if !sent {
		return probe, false
	}
	refusals, borrowed := s.refusals, len(s.refusals) == 0
	if borrowed {
		refusals = p.home.refusals
	}
	status := probe.Shape.Status
	sameStatus := func(other lab.Shape) bool { return other.Status == status }
	switch {
	// Another body's 2xx or 5xx may have come from its parser, before any verifying.
	case covered(refusals, probe.Shape) && (!borrowed || status/100 == 4 || len(p.hits) > 0 && !p.wasAccepted(status)):
		return probe, false
	case len(refusals) == 0 || slices.ContainsFunc(refusals, sameStatus):
	case p.wasAccepted(status) && status/100 == 2, !borrowed && !t.reshapes() && !covered(p.home.refusals, probe.Shape):
		return probe, true
	}
	refusal, _, ok := p.control(ctx, s, t, probe)
	return probe, ok && !refusal.Covers(probe.Shape)
}

func (p *probe) wasAccepted(status int) bool {
	return slices.ContainsFunc(p.hits, func(hit trial) bool { return hit.Shape.Status == status })
}

func covered(refusals []lab.Shape, shape lab.Shape) bool {
	return slices.ContainsFunc(refusals, func(refusal lab.Shape) bool { return refusal.Covers(shape) })
}

// control sends what the probe sent, signed with a wrong key. Where only words
// set the two apart, a second control shows which words are noise.
func (p *probe) control(ctx context.Context, s *specimen, t theory, probe trial) (refusal lab.Shape, control trial, ok bool) {
	if control, ok = p.send(ctx, s, t, true); !ok {
		return refusal, control, false
	}
	refusal = control.Shape
	if at := slices.IndexFunc(s.refusals, func(known lab.Shape) bool { return known.Covers(refusal) }); at >= 0 {
		return s.refusals[at], control, true
	}
	if at := slices.IndexFunc(p.home.refusals, func(known lab.Shape) bool { return known.Covers(refusal) }); at >= 0 && len(p.hits) > 0 {
		s.refusals = append(s.refusals, p.home.refusals[at])
		return p.home.refusals[at], control, true
	}
	if refusal.Status == probe.Shape.Status && !refusal.Covers(probe.Shape) {
		second, ok := p.send(ctx, s, t, true)
		if !ok || second.Shape.Status != refusal.Status {
			p.distrust()
			return refusal, control, false
		}
		refusal = refusal.Merge(second.Shape)
	}
	s.refusals = append(s.refusals, refusal)
	return refusal, control, true
}

func (p *probe) distrust() { p.doubt = cmp.Or(p.doubt, "like requests got different answers") }

// send makes one experiment, and repeats it once if it was disturbed. A probe
// that is disturbed twice counts as an answer: a handler may crash once it has verified.
func (p *probe) send(ctx context.Context, s *specimen, t theory, control bool) (sent trial, ok bool) {
	for range 2 {
		if sent, ok = p.sendOnce(ctx, s, t, control); !ok || !sent.Disturbed() {
			return sent, ok
		}
		p.noteDisturbance(sent)
		if sent.TimedOut {
			break
		}
		lab.Wait(ctx, pause(sent.Response))
	}
	limited := sent.Shape.Status == http.StatusTooManyRequests
	if limited || sent.FailureCode() == "connection_refused" || control && !t.reshapes() && len(p.hits) == 0 {
		p.halt = p.doubt
	}
	return sent, p.halt == ""
}

func (p *probe) noteDisturbance(t trial) {
	switch p.disturbances++; {
	case t.TimedOut:
		p.timeouts++
		p.doubt = fmt.Sprintf("the handler did not answer within %s", requestTimeout)
	case t.FailureCode() == "connection_refused":
		p.doubt = "the handler refused a connection"
	case t.Response == nil:
		p.doubt = "the handler closed a connection without answering"
	default:
		p.doubt = fmt.Sprintf("the handler answered %d %s", t.Response.Status, http.StatusText(t.Response.Status))
	}
	if p.timeouts >= maxTimeouts || p.disturbances >= maxDisturbances {
		p.halt = p.doubt
	}
}

func pause(resp *wire.Response) time.Duration {
	seconds := 0
	if resp != nil {
		seconds, _ = strconv.Atoi(resp.Header.Get("Retry-After")) // Anything else gets the shortest pause.
	}
	return min(max(time.Duration(seconds)*time.Second, shortestPause), longestPause)
}

func (p *probe) sendOnce(ctx context.Context, s *specimen, t theory, control bool) (trial, bool) {
	req, signing, err := p.write(s, t, control)
	if err != nil || p.discloses(req) {
		return trial{}, false
	}
	label := s.name + ", " + theory(signing.Mistakes).String()
	if control {
		label = s.name + ", wrong secret (control)"
	}
	result, ok := p.do(ctx, req, label, control)
	if !ok {
		return trial{}, false
	}
	p.log = append(p.log, trial{result, p.sender.Sent(), s, t, signing.Body})
	return p.log[len(p.log)-1], true
}

// do is the only place that sends, and so keeps the cap.
func (p *probe) do(ctx context.Context, req *wire.Request, label string, control bool) (lab.Result, bool) {
	if p.sender.Sent() >= maxRequests {
		p.halt = cmp.Or(p.halt, fmt.Sprintf("its limit is %d requests", maxRequests))
	}
	if p.halt != "" || ctx.Err() != nil {
		return lab.Result{}, false
	}
	result := p.sender.Do(ctx, req, label, control)
	if p.telltale == nil && answer.Stack(result.Response) != "" {
		p.telltale = result.Response
	}
	return result, true
}

// write signs a new request. A timestamped signature is never sent twice, since
// a handler may rightly take that for a replay.
func (p *probe) write(s *specimen, t theory, control bool) (req *wire.Request, signing mistake.Signing, err error) {
	const furthestBack = 10
	for back := range furthestBack {
		if signing, err = p.draft(s, time.Now().Add(-time.Duration(back)*time.Second)); err != nil {
			return nil, signing, err
		}
		if signing = t.apply(signing); control {
			signing = p.forged(signing)
		}
		digest, _ := signing.Digest() // Write reports any error.
		if digest = signing.Prefix + digest; !p.scheme.SignsTime() || !p.signatures[digest] {
			p.signatures[digest] = true
			break
		}
	}
	if req, err = signing.Write(); err == nil && s.signed != nil {
		req, err = s.signed(req)
	}
	return req, signing, err
}

// forged gives a signing a wrong key, and puts that key into a hash that had none.
func (p *probe) forged(signing mistake.Signing) mistake.Signing {
	if signing.Algorithm.Kind == scheme.PlainHash && !signing.Content.Has(scheme.PartSecret) {
		signing.Content = append(slices.Clip(signing.Content), scheme.Part{Kind: scheme.PartSecret})
	}
	return signing.WithSecret("", func(string) (scheme.Key, error) { return lab.WrongKey(p.key) })
}

// discloses reports a request that holds a secret which the delivery did not.
func (p *probe) discloses(req *wire.Request) bool {
	const shortest = 8 // Anything shorter turns up by chance.
	for _, secret := range append(slices.Clip(p.Signer.Others), p.Signer.Secret) {
		value := []byte(secret.Value)
		if len(value) >= shortest && bytes.Contains(req.Head(), value) && !bytes.Contains(p.Delivery.Request.Raw(), value) {
			return true
		}
	}
	return false
}

// last returns the latest trial that suits.
func (p *probe) last(suits func(trial) bool) trial {
	for _, t := range slices.Backward(p.log) {
		if suits(t) {
			return t
		}
	}
	return trial{}
}

func results(trials ...trial) []lab.Result {
	all := make([]lab.Result, 0, len(trials))
	for _, t := range trials {
		if t.Request != nil {
			all = append(all, t.Result)
		}
	}
	return all
}
