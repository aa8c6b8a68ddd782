package present

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"whyhook/inspect/finding"
	"whyhook/internal/text"
)

// drawn puts each row on a line, with changes in brackets.
func drawn(left, right string) string {
	side := func(spans []Span) (s string) {
		for _, span := range spans {
			if span.Changed {
				span.Text = "[" + span.Text + "]"
			}
			s += span.Text
		}
		return strings.ReplaceAll(s, "][", "")
	}
	var lines []string
	for _, row := range DiffRows(finding.NewDiff("", []byte(left), "", []byte(right))) {
		lines = append(lines, side(row.Left)+" | "+side(row.Right))
	}
	return strings.Join(lines, "\n")
}

func TestDiffRows(t *testing.T) {
	for _, c := range []struct{ left, right, want string }{
		{"{\n  \"a\": 1.0\n}", `{"a":1}`, `{[\n] | {` + "\n" + `[··]"a":[·]1[.0\n] | "a":1` + "\n} | }"},
		{"a\r\nb", "a\nb", `a[\r]\n | a\n` + "\nb | b"},
		{"\ufeffa b", "a b ", `[\ufeff]a b | a b[·]`},
		{"caf\xe9", "café", `caf[\xe9] | caf[é]`},
		{"", "x", " | [x]"},
		{"1\n2\n3\n4\n5", "1\n2\n3\n4\n6", " | \n" + `3\n | 3\n` + "\n" + `4\n | 4\n` + "\n[5] | [6]"},
	} {
		if got := drawn(c.left, c.right); got != c.want {
			t.Errorf("%q against %q:\n%s\nwant:\n%s", c.left, c.right, got, c.want)
		}
	}
}

func TestWhereTheWindowEndsIsNoDifference(t *testing.T) {
	var spaced strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&spaced, "%d, ", i)
	}
	got := drawn(spaced.String(), strings.ReplaceAll(spaced.String(), " ", ""))
	if strings.Contains(strings.ReplaceAll(got, "[·]", ""), "[") || !strings.HasSuffix(got, "\n | ") {
		t.Errorf("more than the spaces differ, or the cut is not shown: …%s", got[len(got)-200:])
	}
}

func TestDiffRowsHoldBothFormsWhole(t *testing.T) {
	form := rapid.SliceOf(rapid.SampledFrom([]string{"a", "bc", `"`, ":", " ", "\t", "\r", "\v", "é", "\xff", "\u00a0"}))
	rapid.Check(t, func(t *rapid.T) {
		forms := [2]string{strings.Join(form.Draw(t, "left"), "") + "x", strings.Join(form.Draw(t, "right"), "")}
		var whole, same [2]string
		for _, row := range DiffRows(&finding.Diff{Left: []byte(forms[0]), Right: []byte(forms[1])}) {
			for side, spans := range [2][]Span{row.Left, row.Right} {
				for _, span := range spans {
					if whole[side] += strings.ReplaceAll(span.Text, "·", " "); !span.Changed {
						same[side] += span.Text
					}
				}
			}
		}
		if whole != [2]string{text.Line(forms[0]), text.Line(forms[1])} || same[0] != same[1] {
			t.Fatalf("the rows hold %q, of which %q is unchanged", whole, same)
		}
	})
}
