package wire

import (
	"bufio"
	"bytes"
	"errors"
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
	return r.Raw()
}

// KeepAlive reports whether another message may follow this one on its connection.
func (r *Response) KeepAlive() bool {
	return r.length != unstated && r.Status != http.StatusSwitchingProtocols && r.keepAlive()
}

// StatusOnlyError is an answer whose status can be read, though the rest is malformed or past a limit.
type StatusOnlyError struct {
	Status int
	Rest   *Error
}

func (e *StatusOnlyError) Error() string { return e.Rest.Cause }

// ReadResponse reads the answer to a request with this method, passing over
// interim answers such as "100 Continue". It returns io.EOF if nothing came.
func ReadResponse(from *bufio.Reader, method string) (*Response, error) {
	const maxInterim = 16
	for range maxInterim {
		start, err := from.Peek(statusLen)
		if len(start) == 0 {
			return nil, err
		}
		status := parseStatus(start)
		r, err := readResponse(from, method)
		if rest, ok := errors.AsType[*Error](err); ok && status >= http.StatusOK {
			return nil, &StatusOnlyError{status, rest}
		}
		if err != nil || status >= http.StatusOK || status == http.StatusSwitchingProtocols {
			return r, err
		}
	}
	return nil, malformed("the answer is an endless run of 1xx statuses")
}

func readResponse(from *bufio.Reader, method string) (*Response, error) {
	head, err := readHead(from)
	if err != nil {
		return nil, err
	}
	r, err := parseResponseHead(head, method)
	if err != nil {
		return nil, err
	}
	return r, r.readBody(from, nil)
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
	r.setRaw(raw)
	if err := r.checkRest(); err != nil {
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
	raw := join(lines, body)
	r.Proto, r.head, r.length = "HTTP/1.1", raw[:len(raw)-len(body)], int64(len(body))
	r.setRaw(raw)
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

const statusLen = len("HTTP/1.1 200 ")

// parseStatus returns the status at the start of an answer, or 0 if there is none.
func parseStatus(head []byte) int {
	if len(head) < statusLen || strings.IndexByte(" \r\n", head[statusLen-1]) < 0 {
		return 0
	}
	proto, digits, _ := bytes.Cut(head[:statusLen-1], []byte(" "))
	if status, _ := strconv.Atoi(string(digits)); knownProto(string(proto)) && status >= 100 {
		return status
	}
	return 0
}

func parseResponseHead(head []byte, method string) (*Response, error) {
	r := &Response{Status: parseStatus(head)}
	if r.Status == 0 {
		return nil, malformed("the answer does not start with an HTTP status line")
	}
	first, err := r.parseHead(head)
	if err != nil {
		return nil, err
	}
	r.Proto, _, _ = strings.Cut(first, " ")
	if method == http.MethodHead || bodiless(r.Status) {
		r.length = 0
	}
	return r, nil
}

func bodiless(status int) bool {
	return status < http.StatusOK || status == http.StatusNoContent || status == http.StatusNotModified
}
