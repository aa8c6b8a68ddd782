package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
)

// Reserve is asked before n more bytes are allocated for a body, and may refuse.
type Reserve func(n int) error

// firstPiece is the most that is allocated on a sender's word alone. Beyond it,
// the buffer grows with the bytes that really come.
const firstPiece = 64 << 10

// capture keeps everything that it reads.
type capture struct {
	from    *bufio.Reader
	raw     []byte
	reserve Reserve
}

// grow makes room for n more bytes, and up to ahead more that are likely to follow.
func (c *capture) grow(n, ahead int) error {
	if len(c.raw)+n > MaxRaw {
		return ErrBodyTooLarge
	}
	if cap(c.raw)-len(c.raw) >= n {
		return nil
	}
	size := min(len(c.raw)+n+ahead, MaxRaw)
	if c.reserve != nil {
		if err := c.reserve(size - cap(c.raw)); err != nil {
			return err
		}
	}
	c.raw = append(make([]byte, 0, size), c.raw...)
	return nil
}

// fill reads exactly n bytes. With more set, they are not the last.
func (c *capture) fill(n int, more bool) error {
	for n > 0 {
		piece, ahead := min(n, max(firstPiece, 7*len(c.raw))), 0
		if more {
			ahead = len(c.raw) / 2
		}
		if err := c.grow(piece, ahead); err != nil {
			return err
		}
		start := len(c.raw)
		got, err := io.ReadFull(c.from, c.raw[start:start+piece])
		c.raw = c.raw[:start+got]
		if err != nil {
			return err
		}
		n -= piece
	}
	return nil
}

func (c *capture) take(n int) ([]byte, error) {
	start := len(c.raw)
	err := c.fill(n, true)
	return c.raw[start:], err
}

func (c *capture) line(limit int, tooLong error) ([]byte, error) {
	start := len(c.raw)
	for {
		part, err := c.from.ReadSlice('\n')
		if len(c.raw)-start+len(part) > limit {
			return nil, tooLong
		}
		if err := c.grow(len(part), 256+len(c.raw)/2); err != nil {
			return nil, err
		}
		c.raw = append(c.raw, part...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return c.raw[start:], err
		}
	}
}

// readHead reads through the first blank line. It returns io.EOF only if nothing came.
func readHead(from *bufio.Reader) ([]byte, error) {
	if _, err := from.Peek(1); err != nil {
		return nil, err
	}
	buffered, _ := from.Peek(min(from.Buffered(), MaxHead))
	if end := headEnd(buffered); end > 0 {
		head := bytes.Clone(buffered[:end])
		_, err := from.Discard(end)
		return head, err
	}
	c := capture{from: from}
	for {
		line, err := c.line(MaxHead-len(c.raw), ErrHeadTooLarge)
		if err != nil {
			return nil, cutShort(err)
		}
		if isBlank(line) {
			return c.raw, nil
		}
	}
}

// headEnd returns the offset just past the first blank line, or 0 if there is none.
func headEnd(data []byte) int {
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		if isBlank(line) {
			return end
		}
	}
	return 0
}

func isBlank(line []byte) bool { return string(line) == crlf || string(line) == "\n" }

// readBody reads what follows the head. An unstated length runs to the end of the stream.
func (m *message) readBody(from *bufio.Reader, reserve Reserve) error {
	c := capture{from: from, raw: m.head, reserve: reserve}
	var err error
	switch {
	case m.length > MaxBody:
		return ErrBodyTooLarge
	case m.length == chunked:
		return m.readChunked(c)
	case m.length == unstated:
		var rest []byte
		if rest, err = io.ReadAll(io.LimitReader(from, MaxBody+1)); len(rest) > MaxBody {
			return ErrBodyTooLarge
		}
		if isReset(err) { // A server that answers without reading the request ends its answer so.
			err = nil
		}
		c.raw = append(c.raw, rest...)
	default:
		err = c.fill(int(m.length), false)
	}
	m.setRaw(c.raw)
	return cutShort(err)
}

func (m *message) readChunked(c capture) error {
	size, err := readChunks(&c, nil)
	m.setRaw(c.raw)
	m.joined = joinLater(m.rest, size)
	return cutShort(err)
}

// checkRest is readBody for a message whose bytes are all there.
func (m *message) checkRest() error {
	switch {
	case m.Size() > MaxRaw:
		return ErrBodyTooLarge
	case m.length == chunked:
		chunks := unread{m.rest}
		size, err := readChunks(&chunks, nil)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return malformed("the chunked body is cut short")
		} else if err == nil && len(chunks.rest) > 0 {
			return malformed("%d bytes follow the last chunk", len(chunks.rest))
		}
		m.joined = joinLater(m.rest, size)
		return err
	case len(m.rest) > MaxBody || m.length > MaxBody:
		return ErrBodyTooLarge
	case m.length != unstated && m.length != int64(len(m.rest)):
		return malformed("the body has %d bytes where the headers announce %d", len(m.rest), m.length)
	}
	return nil
}

// cutHead returns the head at the start of raw.
func cutHead(raw []byte) ([]byte, error) {
	end := headEnd(raw[:min(len(raw), MaxHead)])
	switch {
	case end > 0:
		return raw[:end], nil
	case len(raw) > MaxHead:
		return nil, ErrHeadTooLarge
	}
	return nil, malformed("no blank line ends the headers")
}

func isReset(err error) bool {
	_, ok := errors.AsType[*os.SyscallError](err)
	return ok
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
