package inspect

import (
	"bytes"
	"os"
	"regexp"
	"testing"
)

func TestEveryCodeIsDocumented(t *testing.T) {
	source, err := os.ReadFile("finding/code.go")
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.ReadFile("../docs/findings.md")
	if err != nil {
		t.Fatal(err)
	}
	codes := regexp.MustCompile(`Code = "(.+)"`).FindAllSubmatch(source, -1)
	for _, code := range codes {
		if !bytes.Contains(page, []byte("\n| `"+string(code[1])+"` |")) {
			t.Errorf("docs/findings.md has no row for %s", code[1])
		}
	}
	if len(codes) == 0 {
		t.Error("no codes were found")
	}
}
