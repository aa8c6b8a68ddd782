package tui

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"

	"whyhook/inspect/finding"
	"whyhook/internal/present"
	"whyhook/internal/text"
)

// why needs only the delivery's row for its findings, so they are there as soon as the cursor is.
func (p *page) why() []block {
	d := &p.delivery
	out := p.verdicts()
	for i := range d.Findings {
		out = append(out, p.finding(d.Findings[i])...)
	}
	if len(d.Findings) == 0 {
		out = append(out, p.note(present.Story(d)+".")...)
	}
	blocks := []block{out}
	for i := range d.Findings {
		if diff := d.Findings[i].Diff; diff != nil {
			blocks = append(blocks, p.heading("Bytes that differ", present.Code(&d.Findings[i]).Text), p.diff(diff))
		}
	}
	if p.content != nil && len(p.content.signed) > 0 {
		signed := p.text(p.content.signed)
		signed.lineEnds = true
		blocks = append(blocks, p.heading("Signed content", present.Size(len(signed.data))), signed)
	}
	return blocks
}

// verdicts leads with both verdicts and, where some would be out of sight, every finding's code.
func (p *page) verdicts() lines {
	t, d := p.theme, &p.delivery
	bold := func(w present.Word) string { return t.tone(w.Tone).Bold(true).Render(w.Text) }
	line := " signature " + bold(present.Signature(d)) + t.faint.Render(" · ") + "handler " + bold(present.Handler(d))
	if outcome := d.Outcome(); outcome != nil && errorDetail(outcome) != "" {
		line += "  " + t.faint.Render(errorDetail(outcome))
	}
	var codes []string
	for i := range d.Findings {
		codes = append(codes, t.word(present.Code(&d.Findings[i])))
	}
	if len(codes) < 2 {
		return lines{line}
	}
	codes[0] = "findings: " + codes[0]
	return append(lines{line}, flow(codes, ", ", p.width)...)
}

// finding puts the fix before the evidence, so that a small screen shows what to do.
func (p *page) finding(f finding.Finding) []string {
	const labelWidth = len(" evidence ")
	for command, key := range map[string]string{"whyhook probe %d": "p", "whyhook replay %d --resign": "R"} {
		if strings.HasSuffix(f.Fix, fmt.Sprintf(command, p.delivery.ID)) {
			f.Fix += " (or press " + key + ")"
		}
	}
	t, heading, width := p.theme, present.Heading(&f), p.width-labelWidth-1
	out := []string{"", " " + t.tone(heading.Tone).Bold(true).Render(heading.Text)}
	sections := present.Sections(&f, width)
	if last := len(sections) - 1; last > 1 {
		sections[last-1], sections[last] = sections[last], sections[last-1]
	}
	for _, section := range sections {
		out = append(out, labelled(t.faint.Render(fit(" "+section.Label, labelWidth)), t.plain, split(section.Lines, width))...)
	}
	return out
}

// diff sets two forms of the same bytes side by side, and marks the rows that differ.
func (p *page) diff(d *finding.Diff) lines {
	t, half := p.theme, (p.width-len("  * | "))/2
	divider := t.faint.Render(" │ ")
	row := func(mark string, left, right []string) []string {
		return labelled(" "+mark+" ", t.plain, beside(left, half, divider, right))
	}
	label := func(name string) []string { return labelled("", t.faint, wrap(text.Line(name), half)) }
	out := row(" ", label(d.LeftLabel), label(d.RightLabel))
	for _, r := range present.DiffRows(d) {
		switch {
		case r.Left == nil && r.Right == nil:
			out = append(out, row(" ", label("…"), label("…"))...)
		case r.Changed():
			out = append(out, row(t.warning.Render("≠"), p.spans(r.Left, t.bad, half), p.spans(r.Right, t.good, half))...)
		default:
			out = append(out, row(" ", p.spans(r.Left, t.bad, half), p.spans(r.Right, t.good, half))...)
		}
	}
	return out
}

func (p *page) spans(spans []present.Span, changed lipgloss.Style, width int) []string {
	var line strings.Builder
	for _, span := range spans {
		switch {
		case span.Changed:
			line.WriteString(changed.Underline(true).Render(span.Text))
		case span.Marker:
			line.WriteString(p.theme.faint.Render(span.Text))
		default:
			line.WriteString(span.Text)
		}
	}
	return strings.Split(lipgloss.Wrap(line.String(), width, ""), "\n")
}
