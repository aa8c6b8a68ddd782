package capture

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"whyhook/internal/text"
)

// maxInlineBody keeps a command well under the smallest limit that a system puts on one argument.
const maxInlineBody = 30_000

// origin returns the scheme and host to write for an item, whatever its sender put in Host.
func (item Item) origin() string {
	d := draft{scheme: "http", host: item.Request.Header.Get("Host")}
	if isWebURL(item.URL) {
		d.setURL(item.URL)
	}
	if d.host == "" || !httpguts.ValidHostHeader(d.host) {
		d.host = "localhost"
	}
	return d.scheme + "://" + d.host
}

// writeCurl writes a command for a POSIX shell that holds only printable text.
// A body that is long or not such text is piped in from base64.
func writeCurl(out *bytes.Buffer, item Item) {
	if out.Len() > 0 {
		out.WriteString("\n")
	}
	writeComments(out, item, inertWords)
	req, origin := item.Request, item.origin()
	body := string(req.Body())

	first := "curl --globoff --path-as-is --request " + quote(req.Method)
	if req.Method == http.MethodHead && body == "" {
		first = "curl --globoff --path-as-is --head"
	}
	args := []string{first + " " + quote(origin+req.Target)}
	if strings.ContainsFunc(req.Target, func(r rune) bool { return r == '#' || r > '~' }) { // curl would drop or escape these.
		args = []string{first + " " + quote(origin), "--request-target " + quote(req.Target)}
	}
	for _, field := range req.Header {
		switch {
		case isFramingField(field) && (body != "" || field.Value != "0"):
		case field.Is("Host") && strings.HasSuffix(origin, "://"+field.Value):
		case field.Value == "":
			args = append(args, "--header "+quote(field.Name+";"))
		default:
			args = append(args, "--header "+quote(field.Name+": "+field.Value))
		}
	}
	piped := len(body) > maxInlineBody || text.Block(body) != body
	curlAdds := map[string]bool{"Accept": true, "User-Agent": true, "Content-Type": body != "", "Expect": len(body) > 1024}
	for _, name := range []string{"Accept", "User-Agent", "Content-Type", "Expect"} {
		if curlAdds[name] && !req.Header.Has(name) {
			args = append(args, "--header "+quote(name+":"))
		}
	}

	const between = " \\\n  "
	switch {
	case piped:
		fmt.Fprintf(out, "base64 --decode <<'END_OF_BODY' | %s\n%sEND_OF_BODY\n",
			strings.Join(append(args, "--data-binary @-"), between), base64Lines(req.Body()))
	case body != "":
		args = append(args, "--data-raw "+quote(body))
		fallthrough
	default:
		out.WriteString(strings.Join(args, between) + "\n")
	}
}

// quote makes one shell word of any text that has no NUL.
func quote(word string) string {
	if text.Block(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, c := range []byte(word) {
		if c < ' ' || c > '~' || strings.IndexByte("'\\!\"`$", c) >= 0 {
			fmt.Fprintf(&escaped, `\%03o`, c)
		} else {
			escaped.WriteByte(c)
		}
	}
	return "$'" + escaped.String() + "'"
}

// inertWords is for comments, which an interactive zsh reads as commands.
func inertWords(comment string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,-_", r) {
			return r
		}
		return '_'
	}, comment)
}
