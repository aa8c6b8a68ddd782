package store

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"whyhook/tunnel/wire"
)

// A request is stored in pieces. The first is plain: the whole of a small
// request, or the head of a large one, so a list reads little. The others are Snappy
// blocks, because compressing JSON costs less than writing it twice, to the log
// and to the database.
const (
	maxPlain  = 4 << 10
	pieceSize = 256 << 10 // bounds the memory that one write takes
)

func (t *tx) addPieces(deliveryID int64, request *wire.Request) error {
	raw := request.Raw()
	plain := len(raw)
	if plain > maxPlain {
		plain = len(request.Head())
	}
	id := deliveryID << pieceBits
	insert := func(data []byte) error {
		id, t.logged = id+1, t.logged+len(data)
		return t.exec("INSERT INTO pieces VALUES (?, ?)", id-1, data)
	}
	if err := insert(raw[:plain]); err != nil {
		return err
	}
	for piece := range slices.Chunk(raw[plain:], pieceSize) {
		t.block = s2.EncodeSnappy(t.block[:cap(t.block)], piece)
		if err := insert(t.block); err != nil {
			return err
		}
	}
	return nil
}

// appendPiece adds a request's next stored piece to those before it.
func appendPiece(raw, piece []byte) ([]byte, error) {
	if len(raw) == 0 {
		return append(raw, piece...), nil
	}
	size, err := s2.DecodedLen(piece)
	if err == nil && size > pieceSize {
		err = s2.ErrTooLarge
	}
	if err == nil {
		raw = slices.Grow(raw, size)
		_, err = s2.Decode(raw[len(raw):len(raw)+size], piece)
	}
	if err != nil {
		return nil, fmt.Errorf("a delivery's stored bytes are damaged: %w", err)
	}
	return raw[:len(raw)+size], nil
}
