package tui

import (
	"fmt"
	"slices"
)

// pager scrolls through blocks.
type pager struct {
	blocks []block
	top    place
}

// place is the start of a row. One past the last block is the end.
type place struct{ block, offset int }

// show replaces the blocks, and keeps the place if they still have it.
func (p *pager) show(blocks []block) {
	p.blocks = slices.DeleteFunc(blocks, func(b block) bool { return b.size() == 0 })
	if p.top.block >= len(p.blocks) || p.top.offset >= p.blocks[p.top.block].size() {
		p.top = place{}
	}
}

func (p *pager) end() place { return place{block: len(p.blocks)} }

// step returns the place some rows below another, or above it, as far as there are rows.
func (p *pager) step(at place, rows int) place {
	for ; rows > 0 && at != p.end(); rows-- {
		b := p.blocks[at.block]
		if at.offset = b.next(at.offset); at.offset >= b.size() {
			at = place{block: at.block + 1}
		}
	}
	for ; rows < 0 && at != (place{}); rows++ {
		if at.offset == 0 {
			at = place{at.block - 1, p.blocks[at.block-1].size()}
		}
		at.offset = p.blocks[at.block].previous(at.offset)
	}
	return at
}

// scroll moves by some rows, but never so far that a window of this height has rows to spare.
func (p *pager) scroll(rows, height int) {
	if p.top = p.step(p.top, rows); p.step(p.top, height) == p.end() {
		p.top = p.step(p.end(), -height)
	}
}

// window returns the rows on screen, and how far through they reach; "" if they are all.
func (p *pager) window(height int) (rows []string, reach string) {
	at := p.top
	for ; len(rows) < height && at != p.end(); at = p.step(at, 1) {
		rows = append(rows, p.blocks[at.block].row(at.offset))
	}
	switch {
	case at == p.end() && p.top == place{}:
		return rows, ""
	case at == p.end():
		return rows, "end"
	case p.top == place{}:
		return rows, "more ↓"
	}
	return rows, fmt.Sprintf("%d%%", 100*p.weight(at)/p.weight(p.end()))
}

// weight is roughly how many bytes come before a place.
func (p *pager) weight(at place) (bytes int64) {
	const perLine = 40
	for i, b := range p.blocks[:min(at.block+1, len(p.blocks))] {
		size := int64(b.size())
		if i == at.block {
			size = int64(at.offset)
		}
		if _, laidOut := b.(lines); laidOut {
			size *= perLine
		}
		bytes += size
	}
	return bytes
}
