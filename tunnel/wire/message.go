package wire

import (
	"bytes"
	"strconv"
	"strings"
)

// Body lengths that are not a count of bytes.
const (
	chunked  = -1
	unstated = -2
)

// message is what requests and responses share. Its bytes must not be changed.
type message struct {
	Proto  string // "HTTP/1.1" or "HTTP/1.0"
	Header Header

	raw     []byte
	body    []byte
	headLen int
	length  int64
}

// Raw returns the whole message exactly as it was read.
func (m *message) Raw() []byte { return m.raw }

// Head returns the first line and the headers, with the blank line that ends them.
func (m *message) Head() []byte { return m.raw[:m.headLen:m.headLen] }

// Body returns the body without chunk framing. It is still compressed if it was sent so.
func (m *message) Body() []byte { return m.body }

// Chunked reports whether the body was sent in chunks.
func (m *message) Chunked() bool { return m.length == chunked }

func (m *message) keepAlive() bool {
	if m.Proto == "HTTP/1.0" {
		return m.Header.HasToken("Connection", "keep-alive")
	}
	return !m.Header.HasToken("Connection", "close")
}

// parseHead fills in the header and the body's length, and returns the first line.
func (m *message) parseHead(head []byte) (string, error) {
	m.raw, m.headLen = head[:len(head):len(head)], len(head)
	m.Header = make(Header, 0, max(0, bytes.Count(head, []byte("\n"))-2))
	first, rest := cutLine(string(head))
	for {
		var line string
		if line, rest = cutLine(rest); line == "" {
			break
		}
		field, err := parseField(line)
		if err != nil {
			return "", err
		}
		m.Header = append(m.Header, field)
	}
	var err error
	m.length, err = bodyLength(m.Header)
	return first, err
}

func cutLine(text string) (line, rest string) {
	line, rest, _ = strings.Cut(text, "\n")
	return strings.TrimSuffix(line, "\r"), rest
}

// bodyLength refuses any framing that two parsers could read differently.
func bodyLength(header Header) (int64, error) {
	length := int64(unstated)
	for _, field := range header {
		isLength, isCoding := field.Is("Content-Length"), field.Is("Transfer-Encoding")
		switch {
		case !isLength && !isCoding:
		case length != unstated:
			return 0, malformed("the body's length is given twice, by Content-Length or Transfer-Encoding")
		case isCoding && !strings.EqualFold(field.Value, "chunked"):
			return 0, malformed("Transfer-Encoding %q is not supported; only chunked is", clip(field.Value))
		case isCoding:
			length = chunked
		case field.Value == "" || strings.Trim(field.Value, "0123456789") != "":
			return 0, malformed("Content-Length %q is not a number", clip(field.Value))
		default:
			// Only overflow can fail here, and it gives the largest value, which is past the limit.
			length, _ = strconv.ParseInt(field.Value, 10, 64)
		}
	}
	return length, nil
}

func knownProto(proto string) bool { return proto == "HTTP/1.1" || proto == "HTTP/1.0" }
