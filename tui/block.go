package tui

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/text"
)

// block is part of a page. Its rows are found from an offset and drawn only when
// they are on screen, so a body of any size costs the same.
type block interface {
	size() int
	// next and previous return where the neighbours of the row at an offset start.
	next(offset int) int
	previous(offset int) int
	row(offset int) string
}

// lines is a block that is already laid out and safe.
type lines []string

func (l lines) size() int               { return len(l) }
func (l lines) next(offset int) int     { return offset + 1 }
func (l lines) previous(offset int) int { return offset - 1 }
func (l lines) row(offset int) string   { return l[offset] }

// textBlock is a stranger's bytes, wrapped, with all that is invisible escaped.
type textBlock struct {
	data     []byte
	width    int
	theme    *theme
	lineEnds bool // shown as \r and \n
	// keyEnd, if not "", ends the name at the start of a line, which is then highlighted.
	keyEnd string
}

// maxRowBytes ends a row of characters that have no width.
const maxRowBytes = 2048

func (b *textBlock) size() int { return len(b.data) }

// glyph returns how the character at an offset is shown, and how many bytes it has.
func (b *textBlock) glyph(offset int) (shown string, width, size int, escaped bool) {
	r, size := utf8.DecodeRune(b.data[offset:])
	if !b.lineEnds && (r == '\n' || r == '\r' && bytes.HasPrefix(b.data[offset+1:], []byte("\n"))) {
		return "", 0, size, false
	}
	raw := string(b.data[offset : offset+size])
	if r >= ' ' && r <= '~' {
		return raw, 1, 1, false
	}
	if shown = text.Line(raw); r == '\ufe0f' { // It makes the character before it a wide emoji.
		return shown, 1, size, false
	}
	return shown, ansi.StringWidth(shown), size, shown != raw
}

func (b *textBlock) next(start int) int {
	offset, used := start, 0
	for offset < min(len(b.data), start+maxRowBytes) {
		_, width, size, _ := b.glyph(offset)
		if used += width; used > b.width && offset > start {
			break
		}
		if offset += size; b.data[offset-1] == '\n' {
			break
		}
	}
	return offset
}

func (b *textBlock) previous(end int) int {
	const lookBack = 2 * maxRowBytes
	from := max(0, end-lookBack)
	if lineEnd := bytes.LastIndexByte(b.data[from:end-1], '\n'); lineEnd >= 0 || from == 0 {
		start := from + lineEnd + 1
		for next := b.next(start); next < end; next = b.next(start) {
			start = next
		}
		return start
	}
	// The line began too long ago to lay it all out, so fill one row backwards.
	start := end
	for used := 0; end-start < maxRowBytes-utf8.UTFMax; {
		_, size := utf8.DecodeLastRune(b.data[:start])
		_, width, _, _ := b.glyph(start - size)
		if used += width; used > b.width && start < end {
			break
		}
		start -= size
	}
	return start
}

func (b *textBlock) row(start int) string {
	end, out := b.next(start), " "
	if b.keyEnd != "" && (start == 0 || b.data[start-1] == '\n') {
		if length := bytes.Index(b.data[start:end], []byte(b.keyEnd)); length > 0 {
			length += len(b.keyEnd)
			out += b.theme.accent.Render(text.Line(string(b.data[start : start+length])))
			start += length
		}
	}
	for start < end {
		var run strings.Builder
		_, _, _, escapes := b.glyph(start)
		for start < end {
			shown, _, size, escaped := b.glyph(start)
			if escaped != escapes {
				break
			}
			run.WriteString(shown)
			start += size
		}
		if escapes {
			out += b.theme.faint.Render(run.String())
		} else {
			out += run.String()
		}
	}
	return out
}

// hexBlock is a hex dump.
type hexBlock struct {
	data  []byte
	theme *theme
}

const hexRow = 16

func (b hexBlock) size() int               { return len(b.data) }
func (b hexBlock) next(offset int) int     { return offset + hexRow }
func (b hexBlock) previous(offset int) int { return (offset - 1) / hexRow * hexRow }

func (b hexBlock) row(offset int) string {
	dump := strings.TrimSuffix(hex.Dump(b.data[offset:min(len(b.data), offset+hexRow)]), "\n")
	return " " + b.theme.faint.Render(fmt.Sprintf("%08x", offset)) + dump[len("00000000"):]
}
