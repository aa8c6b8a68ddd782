package report

import (
	"fmt"
	"io"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/store"
)

const (
	ticketWidth   = 100
	maxTicketBody = 8 << 10
)

// Markdown writes deliveries for a ticket. All that a sender or a handler wrote
// is inside code, where it is neither markup, a link nor a mention. capture.Read reads it back.
func Markdown(w io.Writer, b *session.Bundle) error {
	embedded, err := capture.Embed(b.Items)
	if err != nil {
		return err
	}
	var m markdown
	for _, d := range b.Details {
		m.delivery(d)
	}
	m.paragraph("## About this report")
	for _, warning := range b.Warnings {
		m.paragraph("> **Warning:** %s", text.Line(warning))
	}
	if len(b.Masked) == 0 {
		m.paragraph("Nothing was masked.")
	} else {
		m.paragraph("Masked or left out: %s.", codeList(b.Masked))
	}
	if !b.NoBody {
		m.paragraph("To replay it, save this text's source as a file. The comment at its end holds every request whole.")
		m.fenced("sh", replayCommands("FILE.md"))
		m.paragraph("%s", replayAdvice)
	}
	_, err = io.WriteString(w, m.String()+embedded+"\n")
	return err
}

type markdown struct{ strings.Builder }

func (m *markdown) paragraph(format string, args ...any) { fmt.Fprintf(m, format+"\n\n", args...) }

func (m *markdown) delivery(d *session.Detail) {
	m.paragraph("## Delivery %d: %s", d.ID, code(present.Event(&d.Delivery)))
	m.paragraph("**%s.**", present.Story(&d.Delivery))
	m.table([]string{"Signature", "Handler", "Provider", "Received", "URL"}, [][]string{{
		present.Signature(&d.Delivery).Text, present.Handler(&d.Delivery).Text, code(d.Provider), d.ReceivedAt.UTC().Format(timeLayout), code(d.URL),
	}})
	for i := range d.Findings {
		m.finding(&d.Findings[i])
	}
	m.paragraph("### Request")
	m.message(d.Request.Head(), d.Request.Readable())
	if answered := d.Answered(); answered != nil && answered.Answer != nil {
		m.paragraph("### Answer to attempt %d", answered.Number)
		m.message(answered.Answer.Head(), answered.Answer.Readable())
	}
	m.attempts(d)
}

func (m *markdown) finding(f *finding.Finding) {
	m.paragraph("### %s", code(present.Heading(f).Text))
	var lines []string
	for _, section := range present.Sections(f, ticketWidth) {
		label := section.Label
		for _, line := range section.Lines {
			lines, label = append(lines, strings.TrimRight(fmt.Sprintf("%-10s%s", label, line), " ")), ""
		}
		lines = append(lines, "")
	}
	m.fenced("text", strings.Join(lines, "\n"))
}

func (m *markdown) message(head, body []byte) {
	shown, note := clip(body, maxTicketBody)
	m.fenced("http", strings.ReplaceAll(string(head), "\r\n", "\n")+string(shown))
	if note != "" {
		m.paragraph("%s", note)
	}
}

func (m *markdown) attempts(d *session.Detail) {
	var rows [][]string
	for _, e := range d.Exchanges {
		if e.Kind == store.Probe {
			continue // Those that showed something are in the findings.
		}
		said := ""
		if e.SafeErrorDetail != nil {
			said = *e.SafeErrorDetail
		}
		rows = append(rows, []string{
			fmt.Sprint(e.Number), string(e.Kind), present.Answer(&e.Attempt).Text, present.Latency(e.Latency), code(said), codeList(e.Patches),
		})
	}
	if len(rows) > 0 {
		m.paragraph("### Attempts")
		m.table([]string{"#", "Kind", "Answer", "Latency", "Detail", "Changes"}, rows)
	}
}

func (m *markdown) table(header []string, rows [][]string) {
	row := func(cells []string) {
		for _, cell := range cells {
			// Parsers disagree on an escaped bar after a backslash, so no bar is left.
			m.WriteString("| " + strings.ReplaceAll(cell, "|", `\x7c`) + " ")
		}
		m.WriteString("|\n")
	}
	row(header)
	m.WriteString(strings.Repeat("|---", len(header)) + "|\n")
	for _, cells := range rows {
		row(cells)
	}
	m.WriteString("\n")
}

func (m *markdown) fenced(language, content string) {
	fence := backticks(content, 3)
	m.paragraph("%s%s\n%s\n%s", fence, language, strings.TrimRight(text.Block(content), "\n"), fence)
}

func code(s string) string {
	if s = strings.TrimSpace(text.Clip(s, maxLine)); s == "" {
		return ""
	}
	fence := backticks(s, 1)
	if len(fence) > 1 {
		s = " " + s + " "
	}
	return fence + s + fence
}

func codeList(items []string) string {
	spans := make([]string, len(items))
	for i, item := range items {
		spans[i] = code(item)
	}
	return strings.Join(spans, ", ")
}

// backticks returns a run of them that is longer than any in the content.
func backticks(content string, least int) string {
	for run := range strings.FieldsFuncSeq(content, func(r rune) bool { return r != '`' }) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
