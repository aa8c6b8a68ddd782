package wire

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Body lengths that are not a count of bytes.
const (
	chunked  = -1
	unstated = -2
)

const crlf = "\r\n"

// message is what requests and responses share. Its bytes must not be changed.
type message struct {
	Proto  string // "HTTP/1.1" or "HTTP/1.0"
	Header Header

	head, rest []byte
	raw        []byte        // head and rest in one piece; nil after a patch, which leaves rest where it is
	joined     func() []byte // the data of rest, if that is chunked
	length     int64
}

// Raw returns the whole message exactly as it was read, or as patched.
func (m *message) Raw() []byte {
	if m.raw == nil {
		return slices.Concat(m.head, m.rest)
	}
	return m.raw
}

// Size returns the length of Raw.
func (m *message) Size() int { return len(m.head) + len(m.rest) }

// WriteTo writes Raw without making a copy of it.
func (m *message) WriteTo(to io.Writer) (int64, error) {
	if m.raw == nil {
		return (&net.Buffers{m.head, m.rest}).WriteTo(to)
	}
	n, err := to.Write(m.raw)
	return int64(n), err
}

// Head returns the first line and the headers, with the blank line that ends them.
func (m *message) Head() []byte { return m.head }

// Body returns the body without chunk framing. It is still compressed if it was sent so.
func (m *message) Body() []byte {
	if m.joined != nil {
		return m.joined()
	}
	return m.rest
}

// setRaw takes the bytes of the whole message, whose head has been parsed.
func (m *message) setRaw(raw []byte) {
	m.raw, m.head, m.rest = raw, slices.Clip(raw[:len(m.head)]), raw[len(m.head):]
}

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
	m.head = slices.Clip(head)
	m.raw = m.head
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
