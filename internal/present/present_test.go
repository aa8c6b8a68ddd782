package present

import (
	"strings"
	"testing"

	"whyhook/inspect/finding"
)

func TestSections(t *testing.T) {
	f := finding.Finding{
		Summary: "One two three four five six seven eight nine ten \x1b[2J", Fix: "Do this:\n  a --long-flag",
		Experiments: []finding.Experiment{{Label: "as sent", Status: 400}, {Label: "wrong key", Control: true}},
		Diff:        finding.NewDiff("sent", []byte("{\n  \"é\": 1}"), "compact", []byte(`{"é":1}`)),
	}
	var got []string
	for _, section := range Sections(&f, 40) {
		got = append(append(got, section.Label), section.Lines...)
	}
	want := `summary
One two three four five six seven eight
nine ten \x1b[2J
evidence
  400  as sent
  ---  wrong key (control)
The two forms first differ at offset 1:
  sent     {\n  "é": 1}
  compact  {"é":1}
            ^
fix
Do this:
  a --long-flag`
	if strings.Join(got, "\n") != want {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestPretty(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for _, c := range [][3]string{
		{"application/json", `{"b":1.0,"a":"\u00e9["}`, "{\n  \"b\": 1.0,\n  \"a\": \"\\u00e9[\"\n}"},
		{"application/x-www-form-urlencoded", "a=b+c&d=%0A", "a = b c\nd = \\n"},
		{"application/json", "{broken", "{broken"},
		{"application/json", deep, deep},
	} {
		if got := string(Pretty(c[0], []byte(c[1]))); got != c[2] {
			t.Errorf("got %.80q, want %.80q", got, c[2])
		}
	}
}
