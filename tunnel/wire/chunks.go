package wire

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"sync"
)

var errLongSizeLine = malformed("a chunk's size line is too long")

// chunkSource is a stream that is being captured, or bytes that already are.
type chunkSource interface {
	// line returns the bytes through the next LF, or tooLong if they are more than limit.
	line(limit int, tooLong error) ([]byte, error)
	take(n int) ([]byte, error)
}

// readChunks reads a chunked body with its trailers, and returns the size of its data. onData may be nil.
func readChunks(from chunkSource, onData func([]byte)) (int, error) {
	for total := 0; ; {
		line, err := framingLine(from, MaxHead, errLongSizeLine)
		if err != nil {
			return 0, err
		}
		digits, _, _ := bytes.Cut(line, []byte(";"))
		size, err := strconv.ParseUint(string(bytes.TrimRight(digits, " \t")), 16, 63)
		switch {
		case err != nil && !errors.Is(err, strconv.ErrRange):
			return 0, malformed("chunk size %q is not a hex number", clip(string(digits)))
		case size > uint64(MaxBody-total):
			return 0, ErrBodyTooLarge
		case size == 0:
			return total, readTrailers(from)
		}
		chunk, err := from.take(int(size) + len(crlf))
		if err != nil {
			return 0, err
		}
		data, ok := bytes.CutSuffix(chunk, []byte(crlf))
		if !ok {
			return 0, malformed("a chunk is longer than its stated size")
		}
		if total += len(data); onData != nil {
			onData(data)
		}
	}
}

func readTrailers(from chunkSource) error {
	for limit := MaxHead; ; {
		line, err := framingLine(from, limit, ErrHeadTooLarge)
		if err != nil || len(line) == 0 {
			return err
		}
		if _, err := parseField(string(line)); err != nil {
			return err
		}
		limit -= len(line) + len(crlf)
	}
}

// framingLine returns the next line without its end.
func framingLine(from chunkSource, limit int, tooLong error) ([]byte, error) {
	line, err := from.line(limit, tooLong)
	if err != nil {
		return nil, err
	}
	text, ok := bytes.CutSuffix(line, []byte(crlf))
	if !ok || bytes.IndexByte(text, '\r') >= 0 {
		return nil, malformed("a line of chunk framing does not end in CR LF")
	}
	return text, nil
}

// joinLater puts off joining the data of valid chunks: a relay never needs it.
func joinLater(chunks []byte, size int) func() []byte {
	return sync.OnceValue(func() []byte {
		body := make([]byte, 0, size)
		_, _ = readChunks(&unread{chunks}, func(data []byte) { body = append(body, data...) })
		return body
	})
}

// unread is a chunkSource that copies nothing.
type unread struct{ rest []byte }

func (u *unread) line(limit int, tooLong error) ([]byte, error) {
	if end := bytes.IndexByte(u.rest[:min(len(u.rest), limit)], '\n'); end >= 0 {
		return u.take(end + 1)
	}
	if len(u.rest) > limit {
		return nil, tooLong
	}
	return nil, io.ErrUnexpectedEOF
}

func (u *unread) take(n int) ([]byte, error) {
	if n > len(u.rest) {
		return nil, io.ErrUnexpectedEOF
	}
	taken := u.rest[:n]
	u.rest = u.rest[n:]
	return taken, nil
}
