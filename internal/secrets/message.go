package secrets

import (
	"bytes"
	"compress/gzip"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"whyhook/tunnel/wire"
)

// message is a request or an answer.
type message interface {
	Raw() []byte
	Head() []byte
	Body() []byte
	Chunked() bool
	Compressed() bool
	Decoded() ([]byte, error)
}

// Answer hides known secrets in an answer. It returns
// resp itself if there are none. A compressed body that held one goes on
// uncompressed, and one that cannot be searched is left out.
func (m *Masker) Answer(_ *wire.Request, resp *wire.Response) *wire.Response {
	if resp == nil || len(m.known) == 0 {
		return resp
	}
	if !resp.Chunked() && !resp.Compressed() && len(m.find(resp.Raw(), escapeDepth)) == 0 {
		return resp
	}
	masked, _ := m.answer(resp, false)
	return masked
}

// SharedAnswer is Answer for showing to others. It also hides the answer's own
// credentials, such as Set-Cookie or an access_token in its JSON, and any of req's that it repeats.
func (m *Masker) SharedAnswer(req *wire.Request, resp *wire.Response) (*wire.Response, []string) {
	if resp == nil {
		return nil, nil
	}
	wary := *m.For(req)
	wary.fields = resp.Header.MediaType() != "text/html"
	return wary.answer(resp, true)
}

func (m *Masker) answer(resp *wire.Response, credentials bool) (*wire.Response, []string) {
	var masked tally
	first, _, _ := bytes.Cut(resp.Head(), []byte("\n"))
	status := min(len(first), len("HTTP/1.1 200"))
	statusLine := string(first[:status]) + string(m.hide(first[status:], "the status line", &masked))
	raw := m.rewrite(resp, resp.Header, statusLine, credentials, &masked)
	if raw == nil {
		return resp, nil
	}
	method := http.MethodPost
	if len(resp.Raw()) == len(resp.Head()) { // Whatever length it announces.
		method = http.MethodHead
	}
	clean, err := wire.ParseResponse(raw, method)
	if err != nil {
		return wire.NewResponse(resp.Status, nil, nil), []string{"all but the status"}
	}
	return clean, masked
}

// Request hides credentials in the headers and the URL, and known secrets
// anywhere, and lists what it hid. Signatures stay. It returns req itself if
// there was nothing to hide.
func (m *Masker) Request(req *wire.Request) (*wire.Request, []string) {
	var masked tally
	m = m.For(req)
	target, credentials := maskURL(req.Target)
	for _, found := range credentials {
		masked.add(found.place)
	}
	target = "/" + string(m.hide([]byte(target), "the URL", &masked))[1:]
	raw := m.rewrite(req, req.Header, req.Method+" "+target+" "+req.Proto+"\r", true, &masked)
	if raw == nil {
		return req, nil
	}
	clean, err := wire.ParseRequest(raw)
	if err != nil {
		clean, _ = wire.NewRequest(req.Method, "/", nil, nil)
		return clean, []string{"all but the method"}
	}
	return clean, masked
}

// rewrite returns the message masked, under a new first line, or nil if nothing has been masked.
func (m *Masker) rewrite(msg message, header wire.Header, firstLine string, credentials bool, masked *tally) []byte {
	lines := strings.Split(string(msg.Head()), "\n") // Field i is on line i+1, which keeps its CR.
	lines[0] = firstLine
	for i, field := range header {
		if isFraming(field) {
			continue
		}
		value := field.Value
		if credentials {
			var found []credential
			value, found = m.maskField(field)
			for _, one := range found {
				masked.add(one.place)
			}
		}
		value = string(m.hide([]byte(value), "header "+field.Name, masked))
		name := string(m.hide([]byte(field.Name), "a header's name", masked))
		afterColon := lines[i+1][len(name)+1:]
		lines[i+1] = name + ":" + strings.Replace(afterColon, field.Value, value, 1)
	}

	rest, reframed := m.hideBody(msg, header, masked)
	if len(*masked) == 0 {
		return nil
	}
	if reframed {
		var kept []string
		for i, line := range lines[:len(header)+1] {
			if i == 0 || !isFraming(header[i-1]) {
				kept = append(kept, line)
			}
		}
		lines = slices.Concat(kept, []string{"Content-Length: " + strconv.Itoa(len(rest)) + "\r", "\r", ""})
	}
	return append([]byte(strings.Join(lines, "\n")), rest...)
}

func isFraming(field wire.Field) bool {
	return field.Is("Content-Length") || field.Is("Transfer-Encoding") || field.Is("Content-Encoding")
}

// hideBody returns what follows the head. If reframed, that is a plain body, neither chunked nor compressed.
func (m *Masker) hideBody(msg message, header wire.Header, masked *tally) (rest []byte, reframed bool) {
	rest = msg.Raw()[len(msg.Head()):]
	if len(m.known) == 0 && !m.fields {
		return rest, false
	}
	if msg.Compressed() {
		plain, err := msg.Decoded()
		if err != nil && !mislabelled(header, err) {
			masked.add("the body, which could not be decompressed and searched")
			return nil, true
		}
		if clean := m.hide(plain, "the body", masked); !bytes.Equal(clean, plain) {
			return clean, true
		}
		if err == nil && !msg.Chunked() {
			return rest, false
		}
	}
	body := m.hide(msg.Body(), "the body", masked)
	if !msg.Chunked() {
		return body, false
	}
	return m.refill(rest, body, masked), false
}

// mislabelled reports a Content-Encoding that the body does not have, such as "UTF-8".
func mislabelled(header wire.Header, err error) bool {
	refusal, refused := errors.AsType[*wire.Error](err)
	unknown := refused && refusal != wire.ErrBodyTooLarge && !strings.Contains(header.Get("Content-Encoding"), ",")
	return unknown || errors.Is(err, gzip.ErrHeader)
}

// refill puts a body of the same length back into its chunks, and masks extensions and trailers.
func (m *Masker) refill(chunks, body []byte, masked *tally) []byte {
	out := make([]byte, 0, len(chunks))
	for len(body) > 0 {
		line := chunks[:bytes.IndexByte(chunks, '\n')+1]
		digits := bytes.IndexAny(line, "; \t\r")
		size, _ := strconv.ParseUint(string(line[:digits]), 16, 31) // wire has checked the framing.
		out = append(append(out, line[:digits]...), m.hide(line[digits:], "a chunk extension", masked)...)
		out = append(append(out, body[:size]...), "\r\n"...)
		chunks, body = chunks[len(line)+int(size)+len("\r\n"):], body[size:]
	}
	return append(out, m.hide(chunks, "a trailer", masked)...)
}
