package probe

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
)

// A handler that answers at random must be unlikely to agree with a whole proof.
// The longer the search, the more chances it has had, and the more it must repeat.
const (
	shortStory = 12 // requests, within which one round of repeats is enough
	longRounds = 5
)

// proof is an accepted request, repeated around its control.
type proof struct{ probe, control trial }

// prove repeats a hit beside its control, and shows that it is refused without
// each one of the theory's mistakes. If the hit does not repeat, all hits are dropped.
func (p *probe) prove(ctx context.Context) (findings []finding.Finding) {
	rivals := map[*mistake.Mistake]trial{}
	for _, m := range slices.Clone(p.theory) {
		rival, needed := p.rival(ctx, m)
		if rivals[m] = rival; !needed {
			p.theory = p.theory.without(m)
		}
	}
	last := p.theory.at(mistake.Body)
	if last == nil && len(p.theory) > 0 {
		last = p.theory[len(p.theory)-1]
	}
	var repeated bool
	if p.proof, repeated = p.repeat(ctx, p.witness(last), last != nil); !repeated && p.halt == "" {
		p.distrust()
		p.hits = nil
		return nil
	}
	for _, m := range p.theory {
		findings = append(findings, p.blame(m, rivals[m], p.shown(p.witness(m))))
	}
	if p.halt != "" && p.doubt == "" {
		p.doubt = "the probe stopped early: " + p.halt
	}
	return findings
}

// rival returns a refusal of what is signed with every mistake but m. Without one, m is not needed.
func (p *probe) rival(ctx context.Context, m *mistake.Mistake) (refused trial, needed bool) {
	s, rest := p.witness(m), p.theory.without(m)
	if s == nil || p.accepts(ctx, s, rest) {
		return trial{}, false
	}
	refused = p.last(func(t trial) bool { return t.specimen == s && !t.Experiment.Control && t.signedBy(rest) })
	return refused, true
}

// witness returns an accepted specimen that the mistake changes: the richest
// for a change to the body, and otherwise the plainest. With nil, it is the latest of all.
func (p *probe) witness(m *mistake.Mistake) (s *specimen) {
	for _, hit := range p.hits {
		if m == nil || hit.signedBy(p.theory) && !hit.signedBy(p.theory.without(m)) && (s == nil || m.Step == mistake.Body) {
			s = hit.specimen
		}
	}
	return s
}

// shown returns the latest hit and the latest control of a specimen.
func (p *probe) shown(s *specimen) (shown proof) {
	for _, hit := range p.hits {
		if hit.specimen == s && hit.signedBy(p.theory) {
			shown.probe = hit
		}
	}
	shown.control = p.last(func(t trial) bool { return t.specimen == s && t.Experiment.Control })
	return shown
}

// repeat sends a control and then the probe again, once or until the proof has enough behind it.
func (p *probe) repeat(ctx context.Context, s *specimen, thorough bool) (shown proof, ok bool) {
	if shown = p.shown(s); shown.probe.Request == nil {
		return shown, false
	}
	for round := 0; round == 0 || thorough && p.needsMore(round); round++ {
		// A control that followed the hit need not be sent again.
		if shown.control.number < shown.probe.number || !slices.Equal(shown.control.theory, p.theory) {
			if _, shown.control, ok = p.control(ctx, s, p.theory, shown.probe); !ok {
				return shown, false
			}
		}
		at := slices.IndexFunc(s.refusals, func(refusal lab.Shape) bool { return refusal.Covers(shown.control.Shape) })
		if at < 0 || s.refusals[at].Covers(shown.probe.Shape) {
			return shown, false
		}
		refusal := s.refusals[at]
		for again := 0; again == 0 || again == 1 && !p.acceptedTwiceInARow() || thorough && p.sender.Sent() == p.leastEvidence()-1; again++ {
			probe, sent := p.send(ctx, s, p.theory, false)
			if !sent || refusal.Covers(probe.Shape) || covered(s.refusals, probe.Shape) && probe.Shape.Status != shown.probe.Shape.Status {
				return shown, false
			}
			if probe.Shape.Status/100 != shown.probe.Shape.Status/100 {
				p.distrust()
			}
			shown.probe, p.hits = probe, append(p.hits, probe)
		}
	}
	return shown, true
}

// needsMore reports whether a proof must go on after so many rounds.
func (p *probe) needsMore(rounds int) bool {
	statuses, varied := map[*specimen]int{}, false
	for _, t := range p.log {
		if t.Experiment.Control && !t.theory.reshapes() {
			varied = varied || statuses[t.specimen] != 0 && statuses[t.specimen] != t.Shape.Status
			statuses[t.specimen] = t.Shape.Status
		}
	}
	return p.sender.Sent() < p.leastEvidence() || rounds < longRounds && (varied || p.sender.Sent() > shortStory)
}

// leastEvidence is the fewest requests that make a proof. The less a refusal
// looks like a verifier's, the more easily a flaky handler could have given it.
func (p *probe) leastEvidence() int {
	control := p.last(func(t trial) bool { return t.Experiment.Control })
	status := control.Shape.Status
	switch {
	case speaksOfSignatures(control):
		return shortStory - 2
	case status/100 == 4 && status != http.StatusNotFound && !slices.ContainsFunc(p.log, func(t trial) bool { return !t.OK() && t.Shape.Status != status }):
		return shortStory
	}
	return 2 * shortStory
}

// acceptedTwiceInARow is what a handler that misbehaves every so many requests cannot mimic.
func (p *probe) acceptedTwiceInARow() bool {
	needsTheory := func(hit trial) bool {
		return hit.signedBy(p.theory) && (len(p.theory) == 0 || !hit.signedBy(p.theory.without(p.theory[len(p.theory)-1])))
	}
	for i, hit := range p.hits[1:] {
		if hit.number == p.hits[i].number+1 && needsTheory(hit) && needsTheory(p.hits[i]) {
			return true
		}
	}
	return false
}

// blame words one proven mistake.
func (p *probe) blame(m *mistake.Mistake, rival trial, shown proof) finding.Finding {
	f := m.Finding(finding.Handler, p.scheme.Name, lab.Name(p.Signer.Secret))
	f.Fix += p.confirmWith()
	f.Experiments = lab.Experiments(results(rival, shown.probe, shown.control)...)
	f.Evidence = "One harmless body, sent three ways, is accepted only when it is signed with this mistake."
	if p.Recorded.Verdict == finding.Pass {
		f.Evidence = "The signature was valid on arrival. " + f.Evidence
	}
	if shown.control.OK() {
		f.Evidence += " Your handler also answers 2xx to what it drops, which hides this from the provider."
	}
	switch m.Step {
	case mistake.Body:
		f.Diff = finding.NewDiff("sent", shown.probe.Request.Body(), "verified", shown.probe.signed)
		if vague := vagueSummaries[m.Code]; vague != "" && shown.probe.specimen != p.kit.canary {
			f.Summary = vague
			f.Evidence += " The closest known form is: " + m.Name + "."
		}
		if !p.changesDelivery(m) {
			f.Evidence += " It leaves this delivery's own body as it is, and will refuse others."
		}
	case mistake.URL, mistake.Content:
		f.Diff = p.contentDiff(m, shown.probe.specimen)
	case mistake.Clock:
		if p.ahead > 0 {
			f.Summary = "Your handler takes a fresh timestamp for too old, and accepts one " + lab.Offset(p.ahead) + ": its clock is fast, or its window too narrow."
		}
		if p.ahead > 0 && p.ahead < time.Minute {
			f.Fix = "Allow 5 minutes, in the unit that the comparison uses." + p.confirmWith()
		}
	}
	return f
}

// vagueSummaries are for a rewriting that was shown on a simple body, where several give the same bytes.
var vagueSummaries = map[finding.Code]string{
	finding.BodyReserialized:  "Your handler checks the signature against JSON that it has parsed and written again, not against the bytes that were sent.",
	finding.BodyFormReencoded: "Your handler checks the signature against a form that it has decoded and written again, not against what was sent.",
}

func (p *probe) changesDelivery(m *mistake.Mistake) bool {
	signing, err := p.Signer.Draft(p.Delivery.Request, p.Delivery.URL, time.Now())
	if err != nil {
		return true
	}
	_, changes := signing.With(m)
	return changes
}

func (p *probe) contentDiff(m *mistake.Mistake, s *specimen) *finding.Diff {
	right, mistaken := s.signing, theory{m}.apply(s.signing)
	if m.Step == mistake.URL {
		return finding.NewDiff("signed by "+p.scheme.Name, []byte(right.URL), "verified", []byte(mistaken.URL))
	}
	return finding.NewDiff("signed by "+p.scheme.Name, right.Shown(), "verified", mistaken.Shown())
}

func (p *probe) confirmWith() string {
	if p.DeliveryID == 0 {
		return ""
	}
	return fmt.Sprintf("\nConfirm with: whyhook replay %d --resign", p.DeliveryID)
}
