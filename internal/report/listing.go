package report

import (
	"encoding/hex"
	"fmt"
	"html"
	"html/template"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"whyhook/internal/present"
)

// How much of a body is shown. A browser stalls on megabytes of marked-up text.
const (
	maxListed = 64 << 10
	maxHex    = 8 << 10
)

// listing is bytes made ready for a <pre>. This file alone writes HTML by hand,
// and all text reaches it through spansHTML.
type listing struct {
	HTML    template.HTML
	Clipped string // says so, if it is
}

func clip(data []byte, limit int) (shown []byte, note string) {
	if len(data) <= limit {
		return data, ""
	}
	end := limit
	for end > limit-utf8.UTFMax && !utf8.RuneStart(data[end]) {
		end--
	}
	return data[:end], fmt.Sprintf("Only the first %s of %s are shown.", present.Size(end), present.Size(len(data)))
}

func rawListing(data []byte) listing {
	shown, note := clip(data, maxListed)
	return listing{visibleHTML(string(shown)), note}
}

func hexListing(data []byte) listing {
	shown, note := clip(data, maxHex)
	return listing{visibleHTML(hex.Dump(shown)), note}
}

// jsonToken matches a string, with the colon that makes it a key, or a literal.
var jsonToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`("(?:[^"\\]|\\.)*")(\s*:)?|-?\d[\d.eE+-]*|true|false|null`)
})

func prettyListing(mediaType string, body []byte) listing {
	shown, note := clip(present.Pretty(mediaType, body), maxListed)
	s := string(shown)
	if !strings.HasPrefix(s, "{") && !strings.HasPrefix(s, "[") {
		return listing{visibleHTML(s), note}
	}
	var out strings.Builder
	done := 0
	for _, match := range jsonToken().FindAllStringSubmatchIndex(s, -1) {
		class, start, end := "literal", match[0], match[1]
		if match[4] >= 0 {
			class, end = "key", match[3]
		} else if match[2] >= 0 {
			class = "string"
		}
		fmt.Fprintf(&out, `%s<span class="%s">%s</span>`, visibleHTML(s[done:start]), class, visibleHTML(s[start:end]))
		done = end
	}
	return listing{template.HTML(out.String()) + visibleHTML(s[done:]), note}
}

// unifiedListing shows a unified diff without its file names.
func unifiedListing(diff string) listing {
	var out strings.Builder
	_, hunks, _ := strings.Cut(diff, "@@\n")
	for line := range strings.Lines(hunks) {
		format := map[byte]string{'-': "<del>%s</del>", '+': "<ins>%s</ins>", ' ': "%s"}[line[0]]
		if format == "" {
			format, line = "%s", "…\n"
		}
		fmt.Fprintf(&out, format, visibleHTML(line))
	}
	return listing{HTML: template.HTML(out.String())}
}

func visibleHTML(s string) template.HTML { return spansHTML(present.Visible(s)) }

func spansHTML(spans []present.Span) template.HTML {
	var out strings.Builder
	for _, span := range spans {
		escaped := html.EscapeString(span.Text)
		if span.Marker {
			escaped = "<i>" + escaped + "</i>"
		}
		if span.Changed {
			escaped = "<mark>" + escaped + "</mark>"
		}
		out.WriteString(escaped)
	}
	return template.HTML(out.String())
}
