package report

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"whyhook/internal/present"
	"whyhook/internal/text"
)

func TestAListingIsItsTextAndNoOtherMarkup(t *testing.T) {
	ownTags := regexp.MustCompile(`</?i>|</span>|<span class="(key|string|literal)">`)
	pieces := rapid.SampledFrom([]string{`{`, `}`, `[`, `"`, `"a"`, `:`, `,`, `\`, "1e5", "null", "<i>", "</span>", "&lt;", "\n", "\r", "\x00", "\xff", "é", "\u200b", " "})
	rapid.Check(t, func(t *rapid.T) {
		body := []byte("{" + strings.Join(rapid.SliceOf(pieces).Draw(t, "pieces"), ""))
		bare := ownTags.ReplaceAllString(string(prettyListing("application/json", body).HTML), "")
		if want := text.Block(string(present.Pretty("application/json", body))); strings.ContainsAny(bare, `<>"`) || html.UnescapeString(bare) != want {
			t.Fatalf("got %q, want %q", bare, want)
		}
	})
}

func TestClipKeepsCharactersWhole(t *testing.T) {
	if shown, note := clip([]byte("aéé"), 4); string(shown) != "aé" || note != "Only the first 3 B of 5 B are shown." {
		t.Errorf("got %q, %q", shown, note)
	}
}
