package capture

import (
	"bytes"
	"strings"
	"time"
)

// Comments above a request say what raw HTTP and curl have no place for.
const (
	maskedComment   = "# whyhook masked: "
	receivedComment = "# whyhook received: "
	urlComment      = "# whyhook url: "
)

// writeComments passes each text through clean, since part of it is a sender's.
func writeComments(out *bytes.Buffer, item Item, clean func(string) string) {
	for _, what := range item.Masked {
		out.WriteString(maskedComment + clean(what) + "\n")
	}
	if !item.At.IsZero() {
		out.WriteString(receivedComment + item.At.UTC().Format(time.RFC3339Nano) + "\n")
	}
}

func (item *Item) readComment(line string) {
	if what, ok := strings.CutPrefix(line, maskedComment); ok {
		item.Masked = append(item.Masked, what)
	} else if when, ok := strings.CutPrefix(line, receivedComment); ok {
		item.At, _ = time.Parse(time.RFC3339Nano, when) // Otherwise it is only a comment.
	} else if url, ok := strings.CutPrefix(line, urlComment); ok {
		item.URL = url
	}
}

// skipPreamble passes over blank lines and comments, and reads whyhook's own into item, unless that is nil.
func skipPreamble(data []byte, item *Item) []byte {
	for len(data) > 0 {
		line, rest := cutLine(data)
		line = bytes.TrimSpace(line)
		if len(line) > 0 && line[0] != '#' && !bytes.HasPrefix(line, []byte("//")) {
			break
		}
		if item != nil {
			item.readComment(string(line))
		}
		data = rest
	}
	return data
}
