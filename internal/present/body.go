package present

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"

	"whyhook/internal/text"
)

// maxPretty bounds the bodies that Pretty lays out: indenting deep nesting multiplies the size.
const (
	maxPretty = 4 << 20
	maxDepth  = 64
)

// Pretty lays out a JSON or form body for reading, and returns any other as it
// is. Order, escapes and numbers stay as written. The result is NOT yet escaped.
func Pretty(mediaType string, body []byte) []byte {
	if len(body) > maxPretty {
		return body
	}
	var pretty bytes.Buffer
	if depth(body) <= maxDepth && json.Indent(&pretty, bytes.TrimSpace(body), "", "  ") == nil {
		return pretty.Bytes()
	}
	if mediaType != "application/x-www-form-urlencoded" || len(body) == 0 {
		return body
	}
	var lines []string
	for pair := range strings.SplitSeq(string(body), "&") {
		name, value, _ := strings.Cut(pair, "=")
		line, err := url.QueryUnescape(name + " = " + value)
		if err != nil {
			return body
		}
		lines = append(lines, text.Line(line))
	}
	return []byte(strings.Join(lines, "\n"))
}

// depth is how deeply a JSON text nests.
func depth(body []byte) (deepest int) {
	open, quoted := 0, false
	for i := 0; i < len(body); i++ {
		switch c := body[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			open++
			deepest = max(deepest, open)
		case c == '}' || c == ']':
			open--
		}
	}
	return deepest
}
