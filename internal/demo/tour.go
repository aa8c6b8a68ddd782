package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/store"
	"whyhook/tui"
)

// Scene is one part of the tour, and its JSON form.
type Scene struct {
	Type  string `json:"type"` // delivery, probe, fix or replay
	Story string `json:"story"`
	// Delivery is as the session then describes it. A fix has none.
	*session.Delivery
}

// buggy is the id of the delivery to the handler with the bug.
func (d *Demo) buggy() int64 { return int64(len(d.samples())) }

// Tour takes every step by itself: it shows the deliveries, probes the handler, fixes it and replays.
func (d *Demo) Tour(ctx context.Context, show func(Scene) error) error {
	for i, s := range d.samples() {
		detail, err := d.Session.Detail(ctx, int64(i+1), false)
		if err != nil {
			return err
		}
		if err := show(Scene{"delivery", s.story, &detail.Delivery}); err != nil {
			return err
		}
	}
	probing, err := d.Session.Probe(ctx, d.buggy(), session.ProbeOptions{})
	if err != nil {
		return err
	}
	probed, err := probing.Run(ctx, nil)
	if err != nil {
		return err
	}
	d.shop.fixed.Store(true)
	replayed, err := d.Session.Replay(ctx, session.Subject{ID: d.buggy()}, session.ReplayOptions{})
	if err != nil {
		return err
	}
	sent := present.Count(len(probed.Attempts)-1, "harmless request", "harmless requests")
	return errors.Join(
		show(Scene{"probe", "A probe looks for that bug with " + sent + ".", &probed}),
		show(Scene{Type: "fix", Story: "The handler is changed to verify the raw body."}),
		show(Scene{"replay", "The same delivery is replayed, byte for byte.", &replayed.Delivery}),
	)
}

// Guide tells the user the next step of the same tour, from what is recorded so far.
func (d *Demo) Guide(selected *session.Delivery) tui.Step {
	const stillFresh = 4*time.Minute + 30*time.Second
	fixed := d.shop.fixed.Load()
	proven := slices.ContainsFunc(selected.Findings, func(f finding.Finding) bool { return f.Side == finding.Handler && f.Certainty == finding.Proven })
	switch {
	case selected.ID > d.buggy():
		return tui.Step{Text: fmt.Sprintf("That one is yours. The tour is on #%d.", d.buggy())}
	case selected.ID < d.buggy():
		next := fmt.Sprintf(" The tour is on #%d.", d.buggy())
		if fixed {
			next = " For your own app, quit and run: whyhook listen 3000"
		}
		return tui.Step{Text: d.samples()[selected.ID-1].story + next}
	case selected.State == store.Delivered:
		return tui.Step{Text: "4/4 Green. Press j to see three failures that whyhook explains unasked, or o for the web page. For your own app: whyhook listen 3000"}
	case fixed && time.Since(selected.ReceivedAt) > stillFresh:
		return tui.Step{Text: "3/4 The handler now verifies the raw body. The delivery's timestamp has grown old, so press R to replay it freshly signed."}
	case fixed:
		return tui.Step{Text: "3/4 The handler now verifies the raw body. Press r to replay the delivery, byte for byte."}
	case proven:
		return tui.Step{Text: "2/4 Proven. Press " + tui.StepKey + " to make that fix in the sample handler.", Do: func() { d.shop.fixed.Store(true) }}
	}
	return tui.Step{Text: "1/4 Stripe's signature is valid, yet the sample handler refused it. Press p to find the handler's bug."}
}
