package present

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"whyhook/inspect/finding"
	"whyhook/internal/text"
)

// Heading is a finding's first line, such as "error: clock-skew (wire, proven)".
func Heading(f *finding.Finding) Word {
	return Word{text.Line(fmt.Sprintf("%s: %s (%s, %s)", f.Severity, f.Code, f.Side, f.Certainty)), Code(f).Tone}
}

// Section is one labelled part of a finding, in lines that fit a width.
type Section struct {
	Label string
	Lines []string
}

// Sections lays out a finding's summary, its evidence with the experiments and
// the first bytes that differ, and its fix. An empty part is left out.
func Sections(f *finding.Finding, width int) (sections []Section) {
	evidence := Wrap(f.Evidence, width)
	evidence = append(evidence, experimentLines(f.Experiments, width)...)
	if f.Diff != nil {
		evidence = append(evidence, excerpt(f.Diff, width)...)
	}
	for _, section := range []Section{{"summary", Wrap(f.Summary, width)}, {"evidence", evidence}, {"fix", Wrap(f.Fix, width)}} {
		if len(section.Lines) > 0 {
			sections = append(sections, section)
		}
	}
	return sections
}

// Wrap breaks prose into lines at spaces, keeping each paragraph's indent. A
// word is never split, so a code or a command can be copied; a view clips one that is too long.
func Wrap(prose string, width int) (lines []string) {
	for paragraph := range strings.Lines(text.Block(strings.TrimRight(prose, "\n"))) {
		paragraph = strings.TrimRight(paragraph, "\n")
		words := strings.TrimLeft(paragraph, " ")
		indent := paragraph[:len(paragraph)-len(words)]
		line := indent
		for i, word := range strings.Split(words, " ") {
			switch {
			case i == 0:
				line += word
			case ansi.StringWidth(line)+1+ansi.StringWidth(word) > width && word != "":
				lines, line = append(lines, strings.TrimRight(line, " ")), indent+word
			default:
				line += " " + word
			}
		}
		lines = append(lines, line)
	}
	return lines
}

// ExperimentLabel is what an experiment tried, marked if it is a control.
func ExperimentLabel(e *finding.Experiment) string {
	if e.Control && !strings.Contains(e.Label, "control") {
		return text.Line(e.Label) + " (control)"
	}
	return text.Line(e.Label)
}

func experimentLines(experiments []finding.Experiment, width int) (lines []string) {
	for i := range experiments {
		status := "---"
		if experiments[i].Status != 0 {
			status = strconv.Itoa(experiments[i].Status)
		}
		const margin = "  200  "
		for n, line := range Wrap(ExperimentLabel(&experiments[i]), width-len(margin)) {
			if n > 0 {
				status = "   "
			}
			lines = append(lines, "  "+status+"  "+line)
		}
	}
	return lines
}

// excerpt shows both forms where they first differ, with a caret under that byte.
func excerpt(d *finding.Diff, width int) []string {
	labels := [2]string{text.Clip(d.LeftLabel, 24), text.Clip(d.RightLabel, 24)}
	labelWidth := max(ansi.StringWidth(labels[0]), ansi.StringWidth(labels[1]))
	room := max(width-labelWidth-4, 12)
	at := min(max(d.Offset-d.Start, 0), len(d.Left), len(d.Right))
	for at > 0 && at < len(d.Left) && !utf8.RuneStart(d.Left[at]) {
		at--
	}
	before := text.Line(string(bytes.ToValidUTF8(d.Left[max(0, at-room):at], nil)))
	if extra := ansi.StringWidth(before) - room/3; extra > 0 {
		before = ansi.TruncateLeft(before, extra+1, "…")
	}
	lines := []string{fmt.Sprintf("The two forms first differ at offset %d:", d.Offset)}
	for i, form := range [2][]byte{d.Left, d.Right} {
		after := text.Clip(string(form[at:]), 4*room)
		if after == "" {
			after = "(ends)"
		}
		label := labels[i] + strings.Repeat(" ", labelWidth-ansi.StringWidth(labels[i]))
		lines = append(lines, "  "+label+"  "+ansi.Truncate(before+after, room, "…"))
	}
	return append(lines, strings.Repeat(" ", labelWidth+4+ansi.StringWidth(before))+"^")
}
