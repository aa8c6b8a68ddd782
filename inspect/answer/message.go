package answer

import (
	"bytes"
	"html"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	xhtml "golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

// An error is stated at the top of an answer. Further down, a debug page lists
// source code and settings, which hold passwords and misleading phrases.
const (
	messageLimit = 2048
	pageLines    = 6
	pageLimit    = 512 << 10 // styles and scripts come before the text
	gistLimit    = 200
)

// Gist is one safe line: an HTML page's title and error line, else the start of the body.
func Gist(resp *wire.Response) string {
	if resp == nil {
		return ""
	}
	body := bytes.TrimSpace(resp.Readable())
	if isMarkup(resp, body) {
		title, lines := readPage(body)
		return text.Clip(strings.Trim(title+": "+errorLine(title, lines), ": "), gistLimit)
	}
	start := string(body[:min(len(body), 4*gistLimit)])
	if !gjson.ValidBytes(body) { // A debug page in plain text names the error in two lines.
		lines := strings.SplitN(start, "\n", 3)
		start = strings.Join(lines[:min(len(lines), 2)], " ")
	}
	return text.Clip(oneSpaced(start), gistLimit)
}

// Message returns the words at the top of an answer, with JSON and HTML escaping
// undone. It is for matching and comparing, and is not safe to show.
func Message(resp *wire.Response) string {
	if resp == nil {
		return ""
	}
	body := bytes.TrimSpace(resp.Readable())
	var said string
	switch {
	case isMarkup(resp, body):
		title, lines := readPage(body)
		said = title + "\n" + strings.Join(lines, "\n")
	case len(body) <= pageLimit && gjson.ValidBytes(body):
		said = string(appendJSONText(nil, gjson.ParseBytes(body), 0))
	default:
		said = string(body[:min(len(body), messageLimit)])
	}
	return html.UnescapeString(said[:min(len(said), messageLimit)])
}

func appendJSONText(said []byte, value gjson.Result, depth int) []byte {
	const deepest = 8
	if value.Type != gjson.JSON || depth == deepest {
		return append(append(said, value.String()...), '\n')
	}
	value.ForEach(func(key, member gjson.Result) bool {
		if value.IsObject() {
			said = append(append(said, key.Str...), ' ')
		}
		said = appendJSONText(said, member, depth+1)
		return len(said) < messageLimit
	})
	return said
}

// Page reports whether the answer is a whole HTML document. Express, Flask and
// PHP label even a bare "ok" as HTML, so the type alone does not tell.
func Page(resp *wire.Response) bool {
	if resp.Header.MediaType() != "text/html" {
		return false
	}
	body := resp.Readable()
	return bytes.IndexByte(body, '<') >= 0 && isDocument(body)
}

func isDocument(body []byte) bool {
	return containsAny(strings.ToLower(string(body[:min(len(body), 1024)])), "<!doctype html", "<html")
}

func isMarkup(resp *wire.Response, body []byte) bool {
	labelled := resp.Header.MediaType() == "text/html"
	return bytes.HasPrefix(body, []byte("<")) && labelled || !gjson.ValidBytes(body) && isDocument(body)
}

func crashedPHP(resp *wire.Response) bool {
	start := resp.Body()[:min(len(resp.Body()), messageLimit)]
	return bytes.Contains(start, []byte("<b>Fatal error</b>:")) || bytes.Contains(start, []byte("Fatal error: Uncaught"))
}

// readPage returns a page's title and its first lines of visible text.
func readPage(page []byte) (title string, lines []string) {
	tokens := xhtml.NewTokenizer(bytes.NewReader(page[:min(len(page), pageLimit)]))
	var line strings.Builder
	var inside atom.Atom
	for len(lines) < pageLines {
		kind, token := tokens.Next(), tokens.Token()
		switch {
		case kind == xhtml.TextToken && inside == atom.Title && title == "":
			title = oneSpaced(token.Data)
		case kind == xhtml.TextToken && !slices.Contains(unseenTags, inside):
			line.WriteString(token.Data)
		case kind != xhtml.TextToken && !slices.Contains(inlineTags, token.DataAtom):
			first, _, _ := strings.Cut(strings.TrimSpace(line.String()), "\n\n")
			if first != "" {
				lines = append(lines, oneSpaced(first))
			}
			line.Reset()
			if inside = 0; kind == xhtml.StartTagToken {
				inside = token.DataAtom
			}
		}
		if kind == xhtml.ErrorToken {
			break
		}
	}
	return title, lines
}

var (
	inlineTags = []atom.Atom{atom.A, atom.B, atom.Code, atom.Em, atom.I, atom.Small, atom.Span, atom.Strong}
	unseenTags = []atom.Atom{atom.Title, atom.Script, atom.Style, atom.Noscript, atom.Textarea}
)

// errorLine is the first of a page's top two lines that says more than its title.
func errorLine(title string, lines []string) string {
	for _, line := range lines[:min(len(lines), 2)] {
		if slices.ContainsFunc(strings.Fields(line), func(word string) bool {
			return !strings.Contains(title, strings.Trim(word, "()"))
		}) {
			return line
		}
	}
	return ""
}

func oneSpaced(s string) string { return strings.Join(strings.Fields(s), " ") }
