package tui

import (
	"fmt"
	"slices"
	"strings"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/store"
)

// attempts is the timeline, newest first like the list, so that the last replay is in sight.
func (p *page) attempts() []block {
	var out lines
	if due := p.content.NextAttemptAt; p.content.Held {
		out = paragraph(p.theme.warning, "Held: it is sent as soon as your handler's port opens.", p.width)
	} else if !due.IsZero() {
		out = paragraph(p.theme.warning, "The next attempt is due at "+clock(due)+".", p.width)
	}
	if len(p.content.Exchanges) == 0 {
		out = append(out, p.note("It has not been sent to a handler.")...)
	}
	for _, exchange := range slices.Backward(p.content.Exchanges) {
		out = append(out, p.attempt(&exchange)...)
	}
	return []block{out}
}

func (p *page) attempt(e *session.Exchange) []string {
	t, answer := p.theme, present.Answer(&e.Attempt)
	head := t.faint.Render(fmt.Sprintf("%4d %s ", e.Number, clock(e.QueuedAt))) + fit(text.Line(string(e.Kind)), len("forward ")) +
		t.word(answer) + t.faint.Render(fmt.Sprintf(" %6s  ", present.Latency(e.Latency)))
	if e.Kind == store.Probe {
		return labelled(head, t.plain, wrap(text.Line(e.Label)+" ", p.width-len("   1 15:04:05 forward no answer 9.9ms  ")))
	}
	const indent = "     "
	out := []string{head + t.strong.Render(text.Line(e.Change.Summary))}
	add := func(label, value string) {
		if value != "" {
			label = fit(indent+label, len(indent+"changed  "))
			out = append(out, labelled(t.faint.Render(label), t.plain, wrap(value, p.width-len(label)-1))...)
		}
	}
	if e.Answer == nil {
		add("error", errorDetail(&e.Attempt))
	} else if e.Change.Diff == "" { // Otherwise the diff has it.
		add("answer", errorDetail(&e.Attempt))
	}
	if e.Target != p.content.Target {
		add("to", e.Target)
	}
	for _, patch := range e.Patches {
		add("changed", text.Clip(patch, 400))
	}
	add("by", e.By)
	add("reason", e.Reason)
	for line := range strings.Lines(e.Change.Diff) {
		style := t.bad
		switch {
		case line == "--- before\n" || line == "+++ now\n" || line == "-\n" || line == "+\n":
			continue
		case line[0] == '+':
			style = t.good
		case line[0] != '-':
			continue
		}
		changed := text.Clip(strings.TrimSuffix(line[1:], "\n"), 400)
		out = append(out, labelled(indent+style.Render(line[:1])+" ", style, split([]string{changed}, p.width-len(indent)-3))...)
	}
	return out
}
