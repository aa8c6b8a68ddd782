package wire

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Compressed reports whether the body has a Content-Encoding.
func (m *message) Compressed() bool {
	coding := m.Header.Get("Content-Encoding")
	return coding != "" && !strings.EqualFold(coding, "identity") && len(m.Body()) > 0
}

// Decoded returns the body with its Content-Encoding undone. It fails with
// ErrBodyTooLarge as soon as the result passes MaxBody.
func (m *message) Decoded() ([]byte, error) {
	if !m.Compressed() {
		return m.Body(), nil
	}
	var plain pieces
	if err := m.decodeTo(&plain); err != nil {
		return nil, err
	}
	return bytes.Join(plain, nil), nil
}

// pieces gathers bytes of unknown length in less memory than a buffer that doubles.
type pieces [][]byte

func (p *pieces) Write(data []byte) (int, error) {
	*p = append(*p, bytes.Clone(data))
	return len(data), nil
}

// Readable returns the decoded body, or the body as sent where it does not decode.
func (m *message) Readable() []byte {
	if plain, err := m.Decoded(); err == nil {
		return plain
	}
	return m.Body()
}

func (m *message) decodeTo(to io.Writer) error {
	coding := strings.ToLower(m.Header.Get("Content-Encoding"))
	plain, err := decompressor(coding, bytes.NewReader(m.Body()))
	if err != nil {
		return fmt.Errorf("undo Content-Encoding %q: %w", clip(coding), err)
	}
	defer plain.Close()
	size, err := io.Copy(to, io.LimitReader(plain, MaxBody+1))
	if size > MaxBody {
		return ErrBodyTooLarge
	}
	if err != nil {
		return fmt.Errorf("undo Content-Encoding %q: %w", coding, err)
	}
	return nil
}

func decompressor(coding string, from io.Reader) (io.ReadCloser, error) {
	switch coding {
	case "gzip", "x-gzip":
		return gzip.NewReader(from)
	case "deflate":
		return zlib.NewReader(from)
	case "br":
		return io.NopCloser(brotli.NewReader(from)), nil
	case "zstd":
		decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBody))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, malformed("not one of gzip, deflate, br and zstd")
}

// decodedCost discards decoded bytes, but pays for them: whoever gets the request will decode it.
type decodedCost struct {
	reserve Reserve
	refusal error
}

func (c *decodedCost) Write(plain []byte) (int, error) {
	if c.reserve != nil {
		c.refusal = c.reserve(len(plain))
	}
	return len(plain), c.refusal
}
