package tui

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"whyhook/inspect/finding"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

func TestRowsFitAndHoldEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "word ", "\n", "\r\n", "\t", "\x1b[2J", "\xff", "\xe6", "日本", "❤️", "e\u0301", "\u202e", strings.Repeat("x", 5000), strings.Repeat("\u0301", 3000)}
	for range 100 {
		var data []byte
		for range 1 + random.IntN(12) {
			data = append(data, pieces[random.IntN(len(pieces))]...)
		}
		b := &textBlock{data: data, width: 10 + random.IntN(150), theme: basicTheme(), lineEnds: true}
		var shown strings.Builder
		for at := 0; at < b.size(); at = b.next(at) {
			row := ansi.Strip(b.row(at))[1:]
			if shown.WriteString(row); ansi.StringWidth(row) > b.width {
				t.Fatalf("%q is wider than %d", row, b.width)
			}
		}
		if shown.String() != text.Line(string(data)) {
			t.Fatalf("%.80q is shown as %.80q", data, shown.String())
		}
		for at := b.size(); at > 0; {
			above := b.previous(at)
			if above >= at || b.next(above) < at {
				t.Fatalf("in %.80q the row above %d is at %d, and ends at %d", data, at, above, b.next(above))
			}
			at = above
		}
	}
}

func TestTheLongestWordsAreWholeAt80Columns(t *testing.T) {
	l := list{rows: []session.Delivery{{
		ID: 123456789, Provider: "standard-webhooks", EventType: strings.Repeat("日本語", 50), Signature: finding.Unchecked,
		Findings: []finding.Finding{{Code: finding.DeliberateBadSignature}}, Attempts: []session.Attempt{{}},
	}}}
	for _, width := range []int{75, 80, 110} {
		row := ansi.Strip(l.table(basicTheme(), width, 1)[1])
		if ansi.StringWidth(row) > width || !strings.Contains(row, "unchecked no answer") || !strings.Contains(row, "deliberate-bad-signature") {
			t.Errorf("at %d columns: %q", width, row)
		}
	}
}

func TestALongURLIsNeverClipped(t *testing.T) {
	for length := 50; length < 200; length++ {
		url := "https://" + strings.Repeat("u", length)
		m := &model{theme: basicTheme(), width: 80, status: session.Status{Listening: true, URL: url, Target: "http://localhost:3000"}}
		header := m.header()
		for i, line := range header {
			header[i] = ansi.Strip(fit(line, m.width))
		}
		shown := strings.Join(header, "")
		if !strings.Contains(shown, url) || !strings.Contains(shown, "localhost:3000") {
			t.Fatalf("%q", shown)
		}
	}
}
