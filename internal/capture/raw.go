package capture

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

// writeRaw adds nothing to the request's bytes unless something was masked.
func writeRaw(out *bytes.Buffer, item Item) {
	if len(item.Masked) > 0 {
		if out.Len() > 0 {
			out.WriteString("\r\n\r\n###\n")
		}
		writeComments(out, item, text.Line)
		if item.URL != "" {
			out.WriteString(urlComment + text.Line(item.origin()+item.Request.Target) + "\n")
		}
	}
	out.Write(item.Request.Raw())
}

func readRaw(file []byte) ([]Item, error) {
	var items []Item
	for rest := file; ; {
		d := new(draft)
		start := skipPreamble(rest, &d.Item)
		if len(start) == 0 {
			return items, nil
		}
		if len(items) == maxItems {
			return nil, errTooMany
		}
		var item Item
		afterHead, err := d.readHead(start)
		if err == nil {
			item, rest, err = d.readBody(afterHead)
		}
		if err != nil {
			return nil, numbered(file, at(start, err))
		}
		items = append(items, item)
	}
}

// splitRequestLine reads "POST /path", or an absolute URL, with any HTTP version or none.
func splitRequestLine(line []byte) (method, target, proto string, ok bool) {
	if len(line) > wire.MaxHead {
		return "", "", "", false
	}
	words := strings.FieldsFunc(string(line), func(r rune) bool { return r == ' ' || r == '\t' })
	if len(words) == 3 && strings.HasPrefix(strings.ToUpper(words[2]), "HTTP/") {
		proto, words = words[2], words[:2]
	}
	if len(words) != 2 || !httpguts.ValidHeaderFieldName(words[0]) || words[1][0] != '/' && !isWebURL(words[1]) {
		return "", "", "", false
	}
	return words[0], words[1], proto, true
}

// readHead reads through the blank line, and returns what follows it.
func (d *draft) readHead(data []byte) ([]byte, error) {
	rest := data
	if !bytes.HasPrefix(data, []byte(":")) { // HTTP/2 has pseudo-headers in place of a first line.
		var first []byte
		first, rest = cutLine(data)
		var ok bool
		if d.method, d.target, d.proto, ok = splitRequestLine(first); !ok {
			return nil, notARequest(first)
		}
		if d.proto == "" {
			d.method = strings.ToUpper(d.method)
		}
		if isWebURL(d.target) {
			d.setURL(d.target)
		}
	}
	for len(rest) > 0 {
		line, after := cutLine(rest)
		switch trimmed := bytes.Trim(line, " \t"); {
		case len(trimmed) == 0:
			return after, nil
		case bytes.HasPrefix(line, []byte("###")) && !bytes.Contains(line, []byte(":")):
			return rest, nil
		case bytes.HasPrefix(trimmed, []byte("# ")), bytes.HasPrefix(trimmed, []byte("//")):
		default:
			if err := d.addLine(string(line)); errors.Is(err, errNotHeader) {
				return nil, at(rest, fmt.Errorf("%w; keep each header on one line, and put a blank line before the body", err))
			} else if err != nil {
				return nil, at(rest, err)
			}
		}
		rest = after
	}
	if !bytes.HasSuffix(data, []byte("\n")) && d.method != http.MethodGet && d.method != http.MethodHead && d.statedLength() != 0 {
		return nil, at(nil, errors.New("the file is cut short: it ends within the headers"))
	}
	return nil, nil
}

func notARequest(line []byte) error {
	switch {
	case bytes.HasPrefix(line, []byte("HTTP/")):
		return errors.New("this is an answer; save the request instead")
	case bytes.Contains(line, []byte("\r")):
		return errOnlyCR
	case bytes.HasPrefix(line, []byte("Invoke-")), bytes.HasPrefix(line, []byte("$session")), bytes.HasPrefix(line, []byte("fetch(")):
		return errors.New(`PowerShell and fetch calls are not read; use "Copy as cURL" or save a HAR`)
	case !isText(line):
		return errors.New("this is not text; unpack the file, or save it as UTF-8")
	}
	return errors.New(`expected a first line such as "POST /path HTTP/1.1", a curl command, a HAR or a shared page`)
}

// readBody completes the request, and returns what follows it.
func (d *draft) readBody(data []byte) (item Item, rest []byte, err error) {
	if d.has("Transfer-Encoding") {
		if first, _ := cutLine(data); chunkSize(first) >= 0 && len(first) < len(bytes.TrimSpace(data)) {
			return d.readChunks(data)
		}
		d.note("The body was saved without its chunk framing, so Content-Length takes the place of Transfer-Encoding.")
	}
	stated := d.statedLength()
	if length := max(stated, 0); length <= len(data) && isBoundary(data[length:]) && !splitsCRLF(data, length) {
		if rest = data[length:]; stated > 0 && len(rest) > 0 && len(bytes.TrimSpace(rest)) == 0 {
			d.Notes = append(d.Notes, finalNewlineNote)
		}
		item, err = d.withBody(data[:length])
		return item, rest, err
	}
	body, rest := cutAtNextRequest(data)
	if len(rest) > 0 && stated < 0 {
		body = bytes.TrimRight(body, "\r\n") // Blank lines set the requests apart.
	}
	d.Hand = true
	item, err = d.withSavedBody(body)
	if err != nil && len(body) < stated {
		err = at(rest, err)
	}
	return item, rest, err
}

// isBoundary reports whether a request can end where rest starts.
func isBoundary(rest []byte) bool {
	line, _ := cutLine(rest)
	if len(bytes.TrimSpace(line)) > 0 && !bytes.HasPrefix(line, []byte("###")) {
		_, _, proto, _ := splitRequestLine(line)
		return proto != ""
	}
	line, _ = cutLine(skipPreamble(rest, nil))
	_, _, _, isRequest := splitRequestLine(line)
	return isRequest || len(line) == 0
}

// cutAtNextRequest ends a body of unknown length at a ### separator or a whole request line.
func cutAtNextRequest(data []byte) (body, rest []byte) {
	for rest = data; len(rest) > 0; {
		line, after := cutLine(rest)
		if bytes.HasPrefix(line, []byte("###")) {
			if isBoundary(rest) {
				break
			}
			after = skipPreamble(rest, nil)
		} else if bytes.Contains(line, []byte(" HTTP/")) && isBoundary(rest) {
			break
		}
		rest = after
	}
	return data[:len(data)-len(rest)], rest
}

// chunkSize returns the size that a chunk's first line gives, or -1.
func chunkSize(line []byte) int {
	digits, _, _ := bytes.Cut(line, []byte(";"))
	size, err := strconv.ParseUint(string(bytes.TrimRight(digits[:min(len(digits), 64)], " \t")), 16, 31)
	if err != nil {
		return -1
	}
	return int(size)
}

// readChunks gives the framing its CR LF again, and leaves the data alone.
func (d *draft) readChunks(data []byte) (Item, []byte, error) {
	var framed []byte
	for size := -1; size != 0; {
		line, rest := cutLine(data)
		switch size = chunkSize(line); {
		case len(data) == 0 || size > len(rest):
			return Item{}, nil, at(nil, errors.New("the chunked body is cut short"))
		case size < 0:
			return Item{}, nil, at(data, errors.New("expected a chunk's size, in hex"))
		}
		framed = append(append(framed, line...), "\r\n"...)
		if size > 0 {
			var chunk []byte
			var ok bool
			if chunk, rest, ok = cutChunk(rest, size); !ok {
				return Item{}, nil, at(data, fmt.Errorf("the chunk does not have the %d bytes that its size announces", size))
			}
			framed = append(append(framed, chunk...), "\r\n"...)
		}
		data = rest
	}
	for { // Trailers, up to a blank line that an editor may have trimmed.
		var line []byte
		line, data = cutLine(data)
		if framed = append(append(framed, line...), "\r\n"...); len(line) == 0 {
			break
		}
	}
	d.frame("Transfer-Encoding", "chunked")
	item, err := d.finish(framed)
	return item, data, err
}

// cutChunk takes size bytes and a line end. Where they do not fit, it tries LF for each CR LF.
func cutChunk(data []byte, size int) (chunk, rest []byte, ok bool) {
	if bytes.HasPrefix(data[size:], []byte("\r\n")) || bytes.HasPrefix(data[size:], []byte("\n")) && !splitsCRLF(data, size) {
		_, rest = cutLine(data[size:])
		return data[:size], rest, true
	}
	for rest = data; len(chunk) <= size && len(rest) > 0; {
		var line []byte
		line, rest = cutLine(rest)
		chunk = append(append(chunk, line...), '\n')
	}
	return chunk[:min(size, len(chunk))], rest, len(chunk) == size+1
}
