package tui

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

// The list's columns.
const (
	columnID = iota
	columnTime
	columnProvider
	columnEvent
	columnSignature
	columnHandler
	columnLatency
	columnReason
	columns
)

var titles = [columns]string{"#", "TIME", "PROVIDER", "EVENT", "SIG", "HANDLER", "TOOK", "REASON"}

type cells [columns]present.Word

func cellsOf(d *session.Delivery, now time.Time) (c cells) {
	c[columnID].Text = strconv.FormatInt(d.ID, 10)
	if c[columnTime].Text = clock(d.ReceivedAt); now.Sub(d.ReceivedAt) > 24*time.Hour {
		c[columnTime].Text = d.ReceivedAt.Local().Format("Jan 2")
	}
	c[columnProvider].Text = cmp.Or(text.Line(d.Provider), "-")
	c[columnEvent].Text = present.Event(d)
	c[columnSignature], c[columnHandler] = present.Signature(d), present.Handler(d)
	if outcome := d.Outcome(); outcome != nil {
		c[columnLatency].Text = present.Latency(outcome.Latency)
	}
	if reason := d.Reason(); reason != nil {
		c[columnReason] = present.Code(reason)
	}
	return c
}

func clock(at time.Time) string { return at.Local().Format(time.TimeOnly) }

// columnWidths gives the verdicts and the reason all that they need. Other columns narrow, then go.
func columnWidths(rows []cells, width int) (widths [columns]int) {
	for column, title := range titles {
		widths[column] = len(title)
		for _, row := range rows {
			widths[column] = max(widths[column], ansi.StringWidth(row[column].Text))
		}
	}
	widths[columnLatency] = len("9.9ms ")
	excess := func() int {
		total := 1
		for _, w := range widths {
			total += w + min(w, 1)
		}
		return total - width
	}
	for _, step := range []struct{ column, least int }{
		{columnEvent, 18}, {columnProvider, 8}, {columnEvent, 10}, {columnID, 0}, {columnLatency, 0}, {columnProvider, 0}, {columnEvent, 5}, {columnTime, 0},
	} {
		if over := excess(); over > 0 && step.least == 0 {
			widths[step.column] = 0
		} else if over > 0 {
			widths[step.column] = max(widths[step.column]-over, min(step.least, widths[step.column]))
		}
	}
	// What is spare goes to the event, but leaves room for a reason so that the first one moves nothing.
	const usualReason, longEvent = 19, 40
	spare := -excess() - max(0, usualReason-widths[columnReason])
	widths[columnEvent] += max(0, min(spare, longEvent-widths[columnEvent]))
	return widths
}

// table draws the titles and then the rows on screen.
func (l *list) table(t *theme, width, height int) []string {
	shown := l.rows[l.top:min(len(l.rows), l.top+height)]
	rows, now := make([]cells, len(shown)), time.Now()
	for i := range shown {
		rows[i] = cellsOf(&shown[i], now)
	}
	widths := columnWidths(rows, width)
	var heading cells
	for column, title := range titles {
		heading[column].Text = title
	}
	out := []string{heading.draw(" ", widths, width, func(int) lipgloss.Style { return t.faint })}
	for i, row := range rows {
		row[columnEvent].Text = clipEvent(&shown[i], widths[columnEvent])
		selected, mark := l.top+i == l.cursor, " "
		if selected {
			mark = "▸"
		}
		out = append(out, row.draw(mark, widths, width, func(column int) lipgloss.Style {
			style := t.tone(row[column].Tone)
			if slices.Contains([]int{columnID, columnTime, columnLatency}, column) {
				style = t.faint
			}
			if selected {
				return t.selected(style)
			}
			return style
		}))
	}
	return out
}

func (c *cells) draw(mark string, widths [columns]int, width int, style func(column int) lipgloss.Style) string {
	line, left := style(columnEvent).Render(mark), width-1
	for column, w := range widths {
		cell := c[column].Text
		switch {
		case w == 0:
			continue
		case column == columnID || column == columnLatency:
			cell = strings.Repeat(" ", max(0, w-len(cell))) + cell
		case column == columnReason:
			w = max(left-1, w)
		}
		line += style(column).Render(fit(cell, w) + " ")
		left -= w + 1
	}
	return line
}

// clipEvent keeps the end of an event type, which is where types differ.
func clipEvent(d *session.Delivery, width int) string {
	event := present.Event(d)
	over := ansi.StringWidth(event) - width
	if over <= 0 || d.EventType == "" {
		return ansi.Truncate(event, width, "…")
	}
	end := ansi.TruncateLeft(event, over+1, "")
	if stump := strings.IndexByte(end, '.'); stump >= 0 && stump <= 3 {
		end = end[stump+1:]
	}
	return "…" + end
}
