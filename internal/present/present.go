// Package present words deliveries and findings the same way for every view.
// All that it returns is safe to print, and has no colour: views add that by Tone.
package present

import (
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"whyhook/inspect/finding"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/store"
	"whyhook/tunnel"
)

// Tone is whether something is good news.
type Tone string

// The tones.
const (
	Plain   Tone = "plain"
	Good    Tone = "good"
	Warning Tone = "warning"
	Bad     Tone = "bad"
)

// Word is a short text, whole in meaning without its tone.
type Word struct {
	Text string
	Tone Tone
}

// Signature is the wire verdict, in at most 9 columns.
func Signature(d *session.Delivery) Word {
	return Word{string(d.Signature), map[finding.Verdict]Tone{finding.Pass: Good, finding.Fail: Bad, finding.Unchecked: Plain}[d.Signature]}
}

// Handler is the handler verdict, or why there is none, in at most 9 columns.
func Handler(d *session.Delivery) Word {
	outcome := d.Outcome()
	switch {
	case d.State == store.Blocked:
		return Word{"blocked", Bad}
	case d.Held:
		return Word{"held", Warning}
	case !d.NextAttemptAt.IsZero() && outcome != nil && outcome.Status() != 0:
		return Word{strconv.Itoa(outcome.Status()) + " retry", Warning}
	case !d.NextAttemptAt.IsZero():
		return Word{"retrying", Warning}
	case outcome != nil:
		return Answer(outcome)
	case d.State == store.Pending && d.Source != session.SourceImport:
		return Word{"waiting", Warning}
	}
	return Word{"not sent", Plain}
}

// Answer is an attempt's status, or why it has none, in at most 9 columns.
func Answer(a *session.Attempt) Word {
	switch {
	case a.State == store.Delivered:
		return Word{strconv.Itoa(a.Status()), Good}
	case a.Status() != 0:
		return Word{strconv.Itoa(a.Status()), Bad}
	case a.ErrorCode != nil && *a.ErrorCode == tunnel.FailRefused:
		return Word{"down", Bad}
	}
	return Word{"no answer", Bad}
}

// Code is a finding's code, in the tone of its severity.
func Code(f *finding.Finding) Word {
	tone := Plain
	switch f.Severity {
	case finding.Error:
		tone = Bad
	case finding.Warning:
		tone = Warning
	}
	return Word{text.Line(string(f.Code)), tone}
}

// Event names what a delivery is: its event type, or else its method and path.
func Event(d *session.Delivery) string {
	if d.EventType != "" {
		return text.Clip(d.EventType, 200)
	}
	return text.Clip(d.Method+" "+d.Path, 200)
}

// Latency is a length of time in at most 6 columns.
func Latency(d time.Duration) string {
	switch {
	case d < 9950*time.Microsecond:
		return strconv.FormatFloat(float64(d.Microseconds())/1000, 'f', 1, 64) + "ms"
	case d < time.Second:
		return strconv.FormatInt(d.Round(time.Millisecond).Milliseconds(), 10) + "ms"
	case d < 100*time.Second:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return fmt.Sprintf("%.0fm", d.Minutes())
}

// Size is a number of bytes.
func Size[T int | int64](bytes T) string { return humanize.Bytes(uint64(max(bytes, 0))) }

// Count is a number with its noun, such as "1 delivery" or "1,200 deliveries".
func Count[T int | int64](n T, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}
