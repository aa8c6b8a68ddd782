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
	return len(m.body) > 0 && coding != "" && !strings.EqualFold(coding, "identity")
}

// Decoded returns the body with its Content-Encoding undone. It fails with
// ErrBodyTooLarge as soon as the result passes MaxBody.
func (m *message) Decoded() ([]byte, error) {
	if !m.Compressed() {
		return m.body, nil
	}
	var plain bytes.Buffer
	if err := m.decodeTo(&plain); err != nil {
		return nil, err
	}
	return plain.Bytes(), nil
}

// Readable returns the decoded body, or the body as sent where it does not decode.
func (m *message) Readable() []byte {
	if plain, err := m.Decoded(); err == nil {
		return plain
	}
	return m.body
}

func (m *message) decodeTo(to io.Writer) error {
	coding := strings.ToLower(m.Header.Get("Content-Encoding"))
	plain, err := decompressor(coding, bytes.NewReader(m.body))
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

// decoderWindow discards decoded bytes, and pays for those that the decoder may be holding.
type decoderWindow struct {
	reserve Reserve
	held    int
	refusal error
}

func (w *decoderWindow) Write(plain []byte) (int, error) {
	const largestUsual = 8 << 20
	if w.reserve == nil || w.held >= largestUsual {
		return len(plain), nil
	}
	if w.refusal = w.reserve(len(plain)); w.refusal != nil {
		return 0, w.refusal
	}
	w.held += len(plain)
	return len(plain), nil
}

func (w *decoderWindow) release() {
	if w.held > 0 {
		_ = w.reserve(-w.held)
	}
}
