// Package capture takes requests to and from files: raw HTTP, HAR, curl
// commands and shared pages. It sends nothing and runs nothing.
package capture

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

// The limits on one file.
const (
	MaxFile  = 256 << 20
	maxItems = 100_000
)

var (
	errTooLarge = errors.New("the file is over the limit of 256 MiB")
	errTooMany  = errors.New("the file is over the limit of 100,000 requests")
	errOnlyCR   = errors.New("lines end in CR alone; save the file with LF or CR LF")
)

// Item is one request in a file.
type Item struct {
	Request  *wire.Request
	URL      string          // the public URL, or "" if the file does not say
	At       time.Time       // when it arrived, or zero
	Response *wire.Response  // or nil
	Masked   []string        // what was masked before it was written
	Notes    []string        // what the reader had to repair
	Hand     bool            // an editor may have changed the body, and no length shows that it did not
	Record   json.RawMessage // from a shared page: the verdict, findings and attempts
}

// Read returns the requests in a file, at least one. It tells the format from
// the content. An error names the file, the line and the cause.
func Read(name string, data []byte) ([]Item, error) {
	items, err := read(name, data)
	if err == nil && len(items) == 0 {
		err = errors.New("there is no request in it")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", text.Line(name), err)
	}
	return items, nil
}

func read(name string, data []byte) ([]Item, error) {
	if len(data) > MaxFile {
		return nil, errTooLarge
	}
	data, err := withoutBOM(data)
	if err != nil {
		return nil, err
	}
	start := skipPreamble(data, nil)
	first, _ := cutLine(start)
	first = bytes.TrimSpace(first)
	_, _, _, isRequest := splitRequestLine(first)
	namedPage := slices.Contains([]string{".html", ".htm", ".md"}, strings.ToLower(filepath.Ext(name)))
	switch {
	case bytes.Count(data, []byte("\r")) > 1 && !bytes.Contains(data, []byte("\n")) && !namedPage && !json.Valid(data):
		return nil, errors.New("its lines end in CR alone; save it with LF or CR LF")
	case namedPage && holdsEmbedded(data):
		return readPage(data)
	case isCommand(first):
		return readCurl(data)
	case isRequest:
		return readRaw(data)
	case bytes.HasPrefix(first, []byte("{")), bytes.HasPrefix(first, []byte("[")):
		return readHAR(data, start)
	case holdsEmbedded(data), bytes.HasPrefix(first, []byte("<")), namedPage:
		return readPage(data)
	}
	return readRaw(data)
}

// Format is a way to write requests.
type Format string

// The formats.
const (
	HTTP Format = "http"
	HAR  Format = "har"
	Curl Format = "curl"
)

// Write writes the items as they are: mask them first. Read finds them again.
func Write(w io.Writer, format Format, items []Item) error {
	var write func(*bytes.Buffer, Item)
	switch format {
	case HAR:
		return writeHAR(w, items)
	case HTTP:
		write = writeRaw
	case Curl:
		write = writeCurl
	default:
		return fmt.Errorf("unknown format %q: use http, har or curl", format)
	}
	var out bytes.Buffer
	for _, item := range items {
		write(&out, item)
	}
	_, err := out.WriteTo(w)
	return err
}

// withoutBOM also turns UTF-16 into UTF-8. Any other bytes stay as they are.
func withoutBOM(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// lineError is a fault at a place in the file.
type lineError struct {
	left  int // the bytes from there to the end of the file
	cause error
}

func (e *lineError) Error() string { return e.cause.Error() }

// at places an error where rest starts, unless it has a place already.
func at(rest []byte, err error) error {
	if _, placed := errors.AsType[*lineError](err); placed || err == nil {
		return err
	}
	return &lineError{len(rest), err}
}

// numbered gives a placed error its line in file.
func numbered(file []byte, err error) error {
	placed, ok := errors.AsType[*lineError](err)
	if !ok {
		return err
	}
	before := file[:max(0, len(file)-max(placed.left, 1))]
	return fmt.Errorf("line %d: %w", 1+bytes.Count(before, []byte("\n")), placed.cause)
}

// cutLine returns the first line without its LF or CR LF.
func cutLine(data []byte) (line, rest []byte) {
	line, rest, _ = bytes.Cut(data, []byte("\n"))
	return bytes.TrimSuffix(line, []byte("\r")), rest
}

func toLF(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")) }

func toCRLF(data []byte) []byte { return bytes.ReplaceAll(toLF(data), []byte("\n"), []byte("\r\n")) }

// allCRLF reports text that has line ends, each of them CR LF.
func allCRLF(data []byte) bool {
	lines := bytes.Count(data, []byte("\n"))
	return lines > 0 && lines == bytes.Count(data, []byte("\r\n"))
}
