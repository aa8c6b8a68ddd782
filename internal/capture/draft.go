package capture

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

// draft is a request that is being read from any format. It keeps each header
// line as written, so that a well-formed request comes out as it went in.
type draft struct {
	Item
	method, target, proto string
	lines                 []string
	size                  int    // of the lines
	host, scheme          string // from a URL or from pseudo-headers
}

func (d *draft) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

func isWebURL(address string) bool {
	scheme, _, ok := strings.Cut(address, "://")
	return ok && (strings.EqualFold(scheme, "http") || strings.EqualFold(scheme, "https"))
}

// setURL takes an absolute URL apart as text, since a parser would respell what
// a signature covers. It returns the userinfo.
func (d *draft) setURL(address string) (userinfo string) {
	address, _, _ = strings.Cut(address, "#")
	scheme, rest, _ := strings.Cut(address, "://")
	end := strings.IndexAny(rest+"/", "/?")
	d.URL, d.scheme, d.host = address, scheme, rest[:end]
	d.target = "/" + strings.TrimPrefix(rest[end:], "/")
	if before, host, ok := strings.CutLast(d.host, "@"); ok {
		userinfo, d.host = before, host
	}
	return userinfo
}

// addLine takes "Name: value", or a pseudo-header of HTTP/2.
func (d *draft) addLine(line string) error {
	if d.size += len(line) + len("\r\n"); d.size > wire.MaxHead {
		return wire.ErrHeadTooLarge
	}
	if pseudo, ok := strings.CutPrefix(line, ":"); ok {
		name, value, _ := strings.Cut(pseudo, ":")
		into := map[string]*string{"method": &d.method, "path": &d.target, "authority": &d.host, "scheme": &d.scheme}[name]
		if into != nil && *into == "" {
			*into = strings.TrimSpace(value)
		}
		return nil
	}
	name, value, ok := strings.Cut(line, ":")
	name = strings.Trim(name, " \t")
	switch {
	case !ok || !httpguts.ValidHeaderFieldName(name):
		return errNotHeader
	case !httpguts.ValidHeaderFieldValue(value):
		return fmt.Errorf("header %s holds a control character", text.Clip(name, 60))
	}
	d.lines = append(d.lines, name+":"+value)
	return nil
}

// The line is not quoted: it may be a credential.
var errNotHeader = errors.New(`a header is not "Name: value"`)

func named(names ...string) func(line string) bool {
	return func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return slices.ContainsFunc(names, wire.Field{Name: name}.Is)
	}
}

var isFraming = named("Content-Length", "Transfer-Encoding")

func (d *draft) has(name string) bool { return slices.ContainsFunc(d.lines, named(name)) }

func (d *draft) get(name string) string {
	at := slices.IndexFunc(d.lines, named(name))
	if at < 0 {
		return ""
	}
	return strings.Trim(d.lines[at][len(name)+1:], " \t")
}

func (d *draft) remove(name string) { d.lines = slices.DeleteFunc(d.lines, named(name)) }

// statedLength returns Content-Length, or -1.
func (d *draft) statedLength() int {
	length, err := strconv.ParseUint(d.get("Content-Length"), 10, 31)
	if err != nil {
		return -1
	}
	return int(length)
}

// frame leaves one header that gives the body's length, in its place and spelling if it was there.
func (d *draft) frame(name, value string) {
	at, line := slices.IndexFunc(d.lines, named(name)), name+": "+value
	switch {
	case at < 0:
		at, d.lines = len(d.lines), append(d.lines, "")
	case strings.EqualFold(strings.TrimLeft(d.get(name), "0"), strings.TrimLeft(value, "0")) && d.get(name) != "":
		line = d.lines[at]
	default:
		line = d.lines[at][:len(name)] + ": " + value
	}
	d.lines = slices.Concat(slices.DeleteFunc(d.lines[:at], isFraming), []string{line}, slices.DeleteFunc(d.lines[at+1:], isFraming))
}

// withBody completes the request with a body that has no chunk framing.
func (d *draft) withBody(body []byte) (Item, error) {
	if len(body) > wire.MaxBody {
		return Item{}, wire.ErrBodyTooLarge
	}
	if len(body) > 0 || slices.ContainsFunc(d.lines, isFraming) {
		d.frame("Content-Length", strconv.Itoa(len(body)))
	}
	return d.finish(body)
}

// finish completes the request with the bytes that follow its head.
func (d *draft) finish(rest []byte) (Item, error) {
	if d.host != "" && !d.has("Host") {
		d.lines = slices.Insert(d.lines, 0, "Host: "+d.host)
	}
	if d.URL == "" && d.scheme != "" && d.host != "" {
		d.URL = d.scheme + "://" + d.host + d.target
	}
	if d.proto != "HTTP/1.0" {
		d.proto = "HTTP/1.1"
	}
	first := cmp.Or(d.method, http.MethodGet) + " " + d.target + " " + d.proto
	if strings.ContainsAny(first+d.host, "\r\n") {
		return Item{}, errors.New("the method or the URL holds a line break")
	}
	head := strings.Join(slices.Concat([]string{first}, d.lines, []string{"", ""}), "\r\n")
	var err error
	d.Request, err = wire.ParseRequest(slices.Concat([]byte(head), rest))
	return d.Item, err
}

// withSavedBody is withBody for a body that a tool or an editor may have changed.
// It undoes a change only where Content-Length shows it.
func (d *draft) withSavedBody(body []byte) (Item, error) {
	stated := d.statedLength()
	if stated == len(body) {
		d.Hand = false
	}
	if stated < 0 || stated == len(body) || len(body) > wire.MaxRaw {
		return d.withBody(body)
	}
	for _, repair := range []struct {
		convert func([]byte) []byte
		note    string
	}{
		{bytes.Clone, ""},
		{toLF, "The body's line ends were saved as CR LF. Content-Length shows that they were LF, so they were changed back."},
		{toCRLF, "The body's line ends were saved as LF. Content-Length shows that they were CR LF, so they were changed back."},
		{withoutTrailingSpaces, "Spaces at the ends of the body's lines were dropped: Content-Length shows that they are not part of it."},
	} {
		converted := repair.convert(body)
		if !endsAt(converted, stated) {
			continue
		}
		if d.Hand = false; repair.note != "" {
			d.Notes = append(d.Notes, repair.note)
		}
		if len(converted) > stated {
			d.Notes = append(d.Notes, finalNewlineNote)
		}
		return d.withBody(converted[:stated])
	}
	if len(body) < stated && d.isCutShort(body) {
		return Item{}, fmt.Errorf("the body is cut short: it has %d of the %d bytes that Content-Length announces", len(body), stated)
	}
	if coding := d.get("Content-Encoding"); coding != "" && isText(body) {
		d.remove("Content-Encoding")
		d.note("The body was saved without its %s compression, so Content-Encoding was removed.", text.Clip(coding, 20))
	} else {
		d.note("Content-Length says %d, but the body has %d bytes. The body was kept and the header corrected.", stated, len(body))
	}
	return d.withBody(body)
}

func withoutTrailingSpaces(body []byte) []byte {
	var trimmed []byte
	for line := range bytes.Lines(body) {
		content := bytes.TrimRight(line, "\r\n")
		trimmed = append(append(trimmed, bytes.TrimRight(content, " \t")...), line[len(content):]...)
	}
	return trimmed
}

const finalNewlineNote = "A final newline after the body was dropped: Content-Length shows that it is not part of it."

// endsAt reports whether only whole line ends follow the first length bytes.
func endsAt(body []byte, length int) bool {
	return len(body) >= length && len(bytes.Trim(body[length:], "\r\n")) == 0 && !splitsCRLF(body, length)
}

func splitsCRLF(data []byte, at int) bool {
	return at > 0 && bytes.HasPrefix(data[at-1:], []byte("\r\n"))
}

// isCutShort tells a truncated body from an edited one, where its content shows that.
func (d *draft) isCutShort(body []byte) bool {
	trimmed := bytes.TrimSpace(body)
	switch {
	case len(trimmed) == 0:
		return true
	case trimmed[0] == '{' || trimmed[0] == '[':
		return !json.Valid(trimmed)
	}
	return d.has("Content-Encoding") && !isText(body)
}

func isText(data []byte) bool { return utf8.Valid(data) && bytes.IndexByte(data, 0) < 0 }
