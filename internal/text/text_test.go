package text

import (
	"strings"
	"testing"
)

func TestEscaping(t *testing.T) {
	for got, want := range map[string]string{
		Line("plain é 日本"):                   "plain é 日本",
		Line("a\x1b[2J\r\n\t"):               `a\x1b[2J\r\n\t`,
		Line("\xff\u009b\u202e\ufeff\u00a0"): `\xff\u009b\u202e\ufeff\u00a0`,
		Block("a\r\nb"):                      "a\\r\nb",
		Clip("aé日本", 4):                      "aé…",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNearest(t *testing.T) {
	known := []string{"square", "stripe", "github", "gitlab", "gitlab-signing"}
	for typed, want := range map[string]string{"Strpie": "stripe", "gitlab": "gitlab gitlab-signing github", "zzz": ""} {
		if got := strings.Join(Nearest(typed, known), " "); got != want {
			t.Errorf("%s: got %q, want %q", typed, got, want)
		}
	}
}
