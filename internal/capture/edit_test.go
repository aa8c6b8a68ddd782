package capture

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSavingWithoutAnEditChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := parse(t, sized(sampleHead+"x-odd:\t a \r\n", awkwardBody().Draw(t, "body")))
		saved := string(ForEditing(original))
		if !strings.HasSuffix(saved, "\r") && !strings.Contains(saved, "\r\r") && rapid.Bool().Draw(t, "by an editor") {
			saved = strings.TrimSuffix(saved, "\n") + "\n"
			saved = rapid.SampledFrom([]string{saved, lf(saved), "\ufeff" + crlf(saved)}).Draw(t, "saved")
		}
		if got, err := ReadEdited(original, []byte(saved)); got != original {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestEditsBecomePatches(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte("plain"))
	_ = zipper.Close()
	chunked := sampleHead + "Transfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
	for _, c := range []struct{ raw, old, with, want, patches string }{
		{sample, "Zoë", "Jo", sized(sampleHead, strings.Replace(sampleBody, "Zoë", "Jo", 1)), "[body replaced (edited)]"},
		{sample, "/hooks", "/b", "", "[path changed (edited)]"},
		{chunked, "v1=ab", "v1=cd", "", "[X-Signature set (edited)]"},
		{sample, "X-Signature: t=1,v1=ab\n", "", strings.Replace(sample, "X-Signature: t=1,v1=ab\r\n", "", 1), "[X-Signature removed (edited)]"},
		{sample, "POST", "PUT", "", "[request replaced (edited)]"},
		{sized(sampleHead, "a\r\nb"), "a\r\nb", "a\nc\nb", sized(sampleHead, "a\r\nc\r\nb"), "[body replaced (edited)]"},
		{
			sized(sampleHead+"Content-Encoding: gzip\r\n", zipped.String()), "plain", "other", sized(sampleHead, "other"),
			"[Content-Encoding removed (edited) body replaced (edited)]",
		},
	} {
		original := parse(t, c.raw)
		if c.want == "" {
			c.want = strings.Replace(c.raw, c.old, c.with, 1)
		}
		got, err := ReadEdited(original, []byte(strings.Replace(string(ForEditing(original)), c.old, c.with, 1)+"\n"))
		if err != nil || string(got.Raw()) != c.want || fmt.Sprint(got.Patches()) != c.patches {
			t.Errorf("%q to %q: got %v, %v", c.old, c.with, got, err)
		}
	}
}

func TestBrokenEditNamesItsLine(t *testing.T) {
	if _, err := ReadEdited(parse(t, sample), []byte("POST /\nHost: a\noops\n\n")); err == nil || !strings.HasPrefix(err.Error(), "line 3: ") {
		t.Errorf("got %v", err)
	}
}
