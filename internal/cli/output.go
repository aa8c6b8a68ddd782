package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/term"
	"github.com/fatih/color"

	"whyhook/inspect/finding"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

// Errors in writing to a.out are kept by it, and reported when it is flushed at the end.

func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.out, format, args...) }

// flush shows what has been printed so far.
func (a *app) flush() { _ = a.out.Flush() }

// say prints a message for the person, apart from the command's result.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, text.Line(fmt.Sprintf(format, args...)))
}

// printJSON prints a value on one line.
func printJSON[T any](a *app, value T) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func (a *app) table() *tabwriter.Writer { return tabwriter.NewWriter(a.out, 0, 0, 2, ' ', 0) }

func isTerminal(file *os.File) bool { return term.IsTerminal(file.Fd()) }

// width is how wide prose may be.
func width(file *os.File) int {
	columns, _, err := term.GetSize(file.Fd())
	if err != nil || columns < 40 {
		return 80
	}
	return min(columns, 100)
}

func paint(word present.Word) string {
	switch {
	case color.NoColor:
	case word.Tone == present.Good:
		return color.GreenString("%s", word.Text)
	case word.Tone == present.Warning:
		return color.YellowString("%s", word.Text)
	case word.Tone == present.Bad:
		return color.RedString("%s", word.Text)
	}
	return word.Text
}

// column is a painted word, padded to a width and a gap.
func column(word present.Word, width int) string {
	return paint(word) + strings.Repeat(" ", max(0, width-ansi.StringWidth(word.Text))+2)
}

func plain(s string) present.Word { return present.Word{Text: s, Tone: present.Plain} }

// clock shows the date too, unless it is today.
func clock(t time.Time) string {
	if t = t.Local(); t.YearDay() == time.Now().YearDay() && time.Since(t).Abs() < 48*time.Hour {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}

// printLine prints a delivery on one line. withSummary adds the reason in words.
func (a *app) printLine(d *session.Delivery, withSummary bool) {
	latency, reason := "", ""
	if outcome := d.Outcome(); outcome != nil && outcome.Status() != 0 {
		latency = present.Latency(outcome.Latency)
	}
	if f := d.Reason(); f != nil {
		if reason = paint(present.Code(f)); withSummary {
			reason += ": " + text.Line(f.Summary)
		}
	}
	provider := d.Provider
	if provider == "" {
		provider = "-"
	}
	line := column(plain(fmt.Sprintf("%4d", d.ID)), 0) + column(plain(clock(d.ReceivedAt)), 0) + column(plain(text.Line(provider)), 8) +
		column(plain(present.Event(d)), 24) + column(present.Signature(d), 4) + column(present.Handler(d), 4) + column(plain(latency), 6) + reason
	_, _ = a.out.WriteString(strings.TrimRight(line, " ") + "\n")
}

// printListed prints one of several deliveries.
func (a *app) printListed(d *session.Delivery) error {
	if a.json {
		return printJSON(a, d)
	}
	a.printLine(d, false)
	return nil
}

// printVerdicts prints a delivery's two verdicts and its findings.
func (a *app) printVerdicts(d *session.Delivery) error {
	if a.json {
		return printJSON(a, d)
	}
	a.printTitle(d)
	a.printFindings(d.Findings)
	return nil
}

func (a *app) printTitle(d *session.Delivery) {
	title := strings.Fields(text.Line(d.Provider) + " " + text.Clip(d.EventType, 200))
	if d.ID != 0 {
		title = append([]string{fmt.Sprint("delivery ", d.ID, ":")}, title...)
	}
	a.printf("%s\n", strings.Join(append(title, text.Line(d.Method), text.Clip(d.Path, 200)), " "))
	a.printf("signature %s", paint(present.Signature(d)))
	if d.SignatureOnArrival != "" && d.SignatureOnArrival != d.Signature {
		a.printf(" (%s on arrival)", d.SignatureOnArrival)
	}
	if d.State != "" {
		a.printf(", handler %s", paint(present.Handler(d)))
	}
	a.printf("\n")
}

func (a *app) printFindings(findings []finding.Finding) {
	const margin = 10
	for i := range findings {
		a.printf("\n%s\n", paint(present.Heading(&findings[i])))
		for _, section := range present.Sections(&findings[i], width(os.Stdout)-margin) {
			label := section.Label
			for _, line := range section.Lines {
				a.printf("%s\n", strings.TrimRight(fmt.Sprintf("%-*s%s", margin, label, line), " "))
				label = ""
			}
		}
	}
}

// status is a line on standard error that is written over, on a terminal only.
type status struct{ shown bool }

func (s *status) show(format string, args ...any) {
	if isTerminal(os.Stderr) {
		fmt.Fprint(os.Stderr, "\r", ansi.Truncate(text.Line(fmt.Sprintf(format, args...)), width(os.Stderr)-1, "…"), ansi.EraseLineRight)
		s.shown = true
	}
}

func (s *status) clear() {
	if s.shown {
		fmt.Fprint(os.Stderr, "\r", ansi.EraseLineRight)
		s.shown = false
	}
}

// experimentProgress shows each request of a probe or an audit, until done is called.
func (a *app) experimentProgress() (progress session.Progress, done func()) {
	if !isTerminal(os.Stderr) {
		return func(sent int, label string) { a.say("request %d: %s", sent, label) }, func() {}
	}
	line := new(status)
	return func(sent int, label string) { line.show("request %d: %s", sent, label) }, line.clear
}
