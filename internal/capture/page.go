package capture

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/klauspost/compress/gzip"

	"whyhook/tunnel/wire"
)

// A page's deliveries are gzipped, in base64, in a comment. Each is a line of JSON
// and then its request's bytes. The checksum of gzip shows any damage.
const (
	embedOpen    = "<!-- whyhook-deliveries "
	embedVersion = "v1"
	embedClose   = "-->"
)

type embedded struct {
	Size     int             `json:"size"` // of the request
	URL      string          `json:"url,omitempty"`
	At       time.Time       `json:"at,omitzero"`
	Response []byte          `json:"response,omitempty"`
	Masked   []string        `json:"masked,omitempty"`
	Record   json.RawMessage `json:"record,omitempty"`
}

// Embed returns the items as a comment for an HTML or Markdown page. Put it
// after all of a sender's text, which may imitate one: Read takes the last.
func Embed(items []Item) (string, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	size := 0
	for _, item := range items {
		one := embedded{Size: len(item.Request.Raw()), URL: item.URL, At: item.At, Masked: item.Masked, Record: item.Record}
		if item.Response != nil {
			one.Response = item.Response.Raw()
		}
		line, err := json.Marshal(one)
		if size += len(line) + 1 + one.Size; size > MaxFile || len(items) > maxItems {
			return "", errors.New("the deliveries are too large for one page; share fewer, or leave out their bodies")
		}
		if err == nil {
			_, err = (&net.Buffers{line, {'\n'}, item.Request.Raw()}).WriteTo(zipper)
		}
		if err != nil {
			return "", err
		}
	}
	if err := zipper.Close(); err != nil {
		return "", err
	}
	return embedOpen + embedVersion + "\n" + base64Lines(packed.Bytes()) + embedClose, nil
}

func base64Lines(data []byte) string {
	const bytesPerLine = 57
	lines := make([]byte, 0, len(data)*7/5)
	for piece := range slices.Chunk(data, bytesPerLine) {
		lines = append(base64.StdEncoding.AppendEncode(lines, piece), '\n')
	}
	return string(lines)
}

func holdsEmbedded(page []byte) bool { return bytes.Contains(page, []byte(embedOpen)) }

func readPage(page []byte) ([]Item, error) {
	start := bytes.LastIndex(page, []byte(embedOpen))
	if start < 0 {
		return nil, errors.New("the page holds no deliveries: it is cut short, or whyhook share did not write it")
	}
	items, err := unpack(page[start+len(embedOpen):])
	return items, numbered(page, at(page[start:], err))
}

func unpack(comment []byte) ([]Item, error) {
	comment, _, closed := bytes.Cut(comment, []byte(embedClose))
	if !closed {
		return nil, errors.New("the page is cut short within its deliveries")
	}
	version, encoded := cutLine(comment)
	if string(bytes.TrimSpace(version)) != embedVersion {
		return nil, errors.New("a newer whyhook wrote this page; upgrade to read it")
	}
	encoded = bytes.ReplaceAll(bytes.ReplaceAll(encoded, []byte(" "), nil), []byte("\t"), nil) // A formatter may indent it.
	var unpacked []byte
	unzipper, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(encoded)))
	if err == nil {
		unpacked, err = io.ReadAll(io.LimitReader(unzipper, MaxFile+1))
	}
	switch {
	case err != nil:
		return nil, damaged(err)
	case len(unpacked) > MaxFile:
		return nil, errTooLarge
	}
	var items []Item
	for len(unpacked) > 0 {
		var item Item
		if item, unpacked, err = readEmbedded(unpacked); err != nil {
			return nil, damaged(err)
		}
		if items = append(items, item); len(items) > maxItems {
			return nil, errTooMany
		}
	}
	return items, nil
}

func damaged(err error) error {
	return fmt.Errorf("the page's deliveries are damaged (%w); ask for the file again", err)
}

func readEmbedded(data []byte) (item Item, rest []byte, err error) {
	line, rest := cutLine(data)
	var one embedded
	if err := json.Unmarshal(line, &one); err != nil {
		return item, nil, err
	}
	if one.Size < 0 || one.Size > len(rest) {
		return item, nil, io.ErrUnexpectedEOF
	}
	item = Item{URL: one.URL, At: one.At, Masked: one.Masked, Record: one.Record}
	if item.Request, err = wire.ParseRequest(rest[:one.Size:one.Size]); err == nil && one.Response != nil {
		if item.Response, err = wire.ParseResponse(one.Response, http.MethodPost); err != nil {
			item.Response, err = wire.ParseResponse(one.Response, http.MethodHead)
		}
	}
	return item, rest[one.Size:], err
}
