package wire

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Request is an HTTP request and its exact bytes. It never changes once read:
// With returns another.
type Request struct {
	Method string
	Target string // the path and query, as written
	message

	patches []Patch
}

// Path returns the target without its query, still percent-encoded.
func (r *Request) Path() string {
	path, _, _ := strings.Cut(r.Target, "?")
	return path
}

// Query returns what follows the target's "?", as written.
func (r *Request) Query() string {
	_, query, _ := strings.Cut(r.Target, "?")
	return query
}

// KeepAlive reports whether the sender will use the connection again.
func (r *Request) KeepAlive() bool { return r.keepAlive() }

// StatedLength returns the body's length as the head gives it, or -1 if it comes in chunks.
func (r *Request) StatedLength() int64 { return r.length }

// ExpectsContinue reports whether the sender waits for "100 Continue" before the body.
func (r *Request) ExpectsContinue() bool {
	return r.length != 0 && r.Proto == "HTTP/1.1" && r.Header.HasToken("Expect", "100-continue")
}

// ReadRequestHead reads a request up to its body, so that a server can refuse
// it early; ReadBody completes it. It returns io.EOF if the stream ends between
// requests, and an *Error for a request that must be refused.
func ReadRequestHead(from *bufio.Reader) (*Request, error) {
	head, err := readHead(from)
	if err == nil && isBlank(head) { // Some senders add a line end after a body.
		head, err = readHead(from)
	}
	if err != nil {
		return nil, err
	}
	return parseRequestHead(head)
}

// ReadBody completes a request from ReadRequestHead. reserve may be nil.
func (r *Request) ReadBody(from *bufio.Reader, reserve Reserve) error {
	if err := r.readBody(from, reserve); err != nil {
		return err
	}
	if !r.Compressed() {
		return nil
	}
	// A body that does not decompress is the handler's business; one that explodes is not.
	cost := decodedCost{reserve: reserve}
	if errors.Is(r.decodeTo(&cost), ErrBodyTooLarge) {
		return ErrBodyTooLarge
	}
	return cost.refusal
}

// ReadRequest reads one whole request.
func ReadRequest(from *bufio.Reader) (*Request, error) {
	r, err := ReadRequestHead(from)
	if err != nil {
		return nil, err
	}
	return r, r.ReadBody(from, nil)
}

// ParseRequest reads exactly one request from raw, which it keeps.
func ParseRequest(raw []byte) (*Request, error) {
	r, err := ParseRequestHead(raw)
	if err != nil {
		return nil, err
	}
	r.setRaw(raw)
	if err := r.checkRest(); err != nil {
		return nil, err
	}
	return r, nil
}

// ParseRequestHead reads the head at the start of raw. The result has no body.
func ParseRequestHead(raw []byte) (*Request, error) {
	head, err := cutHead(raw)
	if err != nil {
		return nil, err
	}
	return parseRequestHead(head)
}

// NewRequest writes a request that whyhook itself composes. It sets the body's
// framing, in place of any in header.
func NewRequest(method, target string, header Header, body []byte) (*Request, error) {
	if err := checkRequestLine(method, target); err != nil {
		return nil, err
	}
	lines := []string{method + " " + target + " HTTP/1.1"}
	for _, field := range header {
		if err := field.check(); err != nil {
			return nil, err
		}
		lines = append(lines, field.line())
	}
	if len(body) > 0 || method != http.MethodGet && method != http.MethodHead || header.Has("Content-Length") {
		lines = withLength(lines, len(body))
	} else {
		lines = removeField(lines, "Transfer-Encoding")
	}
	return ParseRequest(join(lines, body))
}

func parseRequestHead(head []byte) (*Request, error) {
	if bytes.Count(head, []byte("\n")) != bytes.Count(head, []byte("\r\n")) {
		return nil, malformed("a line ends in LF alone; HTTP needs CR LF")
	}
	r := new(Request)
	first, err := r.parseHead(head)
	if err != nil {
		return nil, err
	}
	var rest string
	r.Method, rest, _ = strings.Cut(first, " ")
	r.Target, r.Proto, _ = strings.Cut(rest, " ")
	if !knownProto(r.Proto) {
		return nil, malformed("the first line is not METHOD /path HTTP/1.1")
	}
	if err := r.cutOrigin(); err != nil {
		return nil, err
	}
	if err := checkRequestLine(r.Method, r.Target); err != nil {
		return nil, err
	}
	switch {
	case len(r.Header.Values("Host")) > 1:
		return nil, malformed("Host is given twice")
	case r.length == chunked && r.Proto == "HTTP/1.0":
		return nil, malformed("HTTP/1.0 has no chunked bodies")
	case r.length > MaxBody:
		return nil, ErrBodyTooLarge
	case r.length == unstated:
		r.length = 0
	}
	return r, nil
}

// cutOrigin leaves the path and query of a target that is a whole URL. The URL stays in the bytes.
func (r *Request) cutOrigin() error {
	origin := originIn(r.Target)
	if origin == "" {
		return nil
	}
	_, host, _ := strings.Cut(origin, "://")
	if !httpguts.ValidHostHeader(host) || !strings.EqualFold(host, r.Header.Get("Host")) {
		return malformed("the request's target names another host than Host does")
	}
	r.Target = r.Target[len(origin):]
	return nil
}

// originIn returns the scheme://host before a target's path, if there is one.
func originIn(target string) string {
	for _, scheme := range []string{"http://", "https://"} {
		if rest, ok := strings.CutPrefix(target, scheme); ok {
			host, _, _ := strings.Cut(rest, "/")
			return target[:len(scheme)+len(host)]
		}
	}
	return ""
}

func checkRequestLine(method, target string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(method):
		return malformed("%q is not a method", clip(method))
	case method == http.MethodConnect:
		return &Error{http.StatusMethodNotAllowed, "CONNECT is not tunnelled"}
	case !strings.HasPrefix(target, "/"):
		return malformed("the request's target does not start with /")
	case strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r == 0x7f }):
		return malformed("the request's target holds a space or a control character")
	}
	return nil
}

func withLength(lines []string, length int) []string {
	return setField(removeField(lines, "Transfer-Encoding"), Field{"Content-Length", strconv.Itoa(length)})
}
