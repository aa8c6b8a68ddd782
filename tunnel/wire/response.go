package wire

import (
	"bufio"
	"net/http"
	"strconv"
	"strings"
)

// Response is an HTTP answer and its exact bytes. It never changes once read.
type Response struct {
	Status int
	message
}

// OK reports a 2xx status.
func (r *Response) OK() bool { return r.Status/100 == 2 }

// RawFor returns the bytes that answer a request with this method: for HEAD, the head alone.
func (r *Response) RawFor(method string) []byte {
	if method == http.MethodHead {
		return r.Head()
	}
	return r.raw
}

// KeepAlive reports whether another message may follow this one on its connection.
func (r *Response) KeepAlive() bool {
	return r.length != unstated && r.Status != http.StatusSwitchingProtocols && r.keepAlive()
}

// ReadResponse reads the answer to a request with this method, passing over
// interim answers such as "100 Continue". It returns io.EOF if nothing came.
func ReadResponse(from *bufio.Reader, method string) (*Response, error) {
	const maxInterim = 16
	for range maxInterim {
		head, err := readHead(from)
		if err != nil {
			return nil, err
		}
		r, err := parseResponseHead(head, method)
		if err != nil {
			return nil, err
		}
		if r.Status >= http.StatusOK || r.Status == http.StatusSwitchingProtocols {
			return r, r.readBody(from, nil)
		}
	}
	return nil, malformed("the answer is an endless run of 1xx statuses")
}

// ParseResponse reads exactly one answer from raw, which it keeps.
func ParseResponse(raw []byte, method string) (*Response, error) {
	head, err := cutHead(raw)
	if err != nil {
		return nil, err
	}
	r, err := parseResponseHead(head, method)
	if err != nil {
		return nil, err
	}
	if err := r.parseBody(raw); err != nil {
		return nil, err
	}
	return r, nil
}

// NewResponse writes an answer of whyhook's own. The fields must be valid.
func NewResponse(status int, header Header, body []byte) *Response {
	lines := []string{"HTTP/1.1 " + strconv.Itoa(status) + " " + http.StatusText(status)}
	for _, field := range header {
		lines = append(lines, field.line())
	}
	if bodiless(status) {
		body = nil
	} else {
		lines = withLength(lines, len(body))
	}
	r := &Response{Status: status}
	r.Proto, r.raw = "HTTP/1.1", join(lines, body)
	r.headLen, r.length = len(r.raw)-len(body), int64(len(body))
	r.body = r.raw[r.headLen:]
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		r.Header = append(r.Header, Field{name, value})
	}
	return r
}

// NewTextResponse is NewResponse with one line of plain text.
func NewTextResponse(status int, line string, header ...Field) *Response {
	plain := Header{{"Content-Type", "text/plain; charset=utf-8"}, {"X-Content-Type-Options", "nosniff"}}
	return NewResponse(status, append(plain, header...), []byte(line+"\n"))
}

func parseResponseHead(head []byte, method string) (*Response, error) {
	first, _ := cutLine(string(head[:min(len(head), len("HTTP/1.1 200 "))]))
	proto, rest, _ := strings.Cut(first, " ")
	status, err := strconv.Atoi(strings.TrimSuffix(rest, " "))
	if !knownProto(proto) || err != nil || status < 100 || status > 999 {
		return nil, malformed("the answer does not start with an HTTP status line")
	}
	r := &Response{Status: status}
	r.Proto = proto
	if _, err := r.parseHead(head); err != nil {
		return nil, err
	}
	if method == http.MethodHead || bodiless(status) {
		r.length = 0
	}
	return r, nil
}

func bodiless(status int) bool {
	return status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified
}
