package mistake

import (
	"bytes"
	"cmp"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/internal/testenv"
)

func TestEveryEntryIsWordedForItsSide(t *testing.T) {
	for _, side := range []finding.Side{finding.Wire, finding.Handler} {
		names := map[string]bool{}
		for _, m := range Catalogue(side) {
			f := m.Finding(side, "Acme", "--secret")
			if m.Name == "" || f.Fix == "" || strings.HasSuffix(f.Summary, " .") || strings.Contains(f.Summary+f.Fix, "{provider}") {
				t.Errorf("%s: %q is not worded: %+v", side, m.Name, f)
			}
			if names[m.Name] && side == finding.Handler {
				t.Errorf("two experiments would be labelled %q", m.Name)
			}
			names[m.Name] = true
		}
		if !slices.IsSortedFunc(Catalogue(side), func(a, b *Mistake) int { return cmp.Compare(a.Odds, b.Odds) }) {
			t.Errorf("%s: not likeliest first", side)
		}
	}
}

func TestCodecsMatchTheRealLanguages(t *testing.T) {
	const secret, text = "whsec_ab-cd_ef+gh/ijklmnop", "Zoë € 🎉"
	for _, c := range []struct {
		program, flag, script string
		model                 []byte
	}{
		{"node", "-e", `process.stdout.write(Buffer.from("` + secret + `", "base64"))`, nodeBase64(secret)},
		{"php", "-r", `echo base64_decode("` + secret + `");`, droppingBase64(secret)},
		{"python3", "-c", `import sys, base64; sys.stdout.buffer.write(base64.b64decode("` + secret + `=="))`, droppingBase64(secret)},
		{"node", "-e", `process.stdout.write(Buffer.from("` + text + `").toString("latin1"))`, misread(latin1)([]byte(text))},
		{"node", "-e", `process.stdout.write(Buffer.from("` + text + `", "utf16le"))`, toUTF16([]byte(text))},
		{"node", "-e", `process.stdout.write(Buffer.from("e2829cf09f41ffc3", "hex").toString())`, replaceInvalid(strictHex("e2829cf09f41ffc3"))},
		{"python3", "-c", `import sys; sys.stdout.buffer.write("` + text + `".encode("latin-1", "replace"))`, narrow(latin1)([]byte(text))},
	} {
		t.Run(c.program, func(t *testing.T) {
			actual, err := exec.Command(testenv.Program(t, c.program), c.flag, c.script).Output()
			if err != nil || !bytes.Equal(actual, c.model) {
				t.Errorf("%s: %v\nreal  %q\nmodel %q", c.script, err, actual, c.model)
			}
		})
	}
}
