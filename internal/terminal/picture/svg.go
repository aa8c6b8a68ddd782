package main

import (
	"cmp"
	"fmt"
	"html"
	"image/color"
	"strings"

	"charm.land/cvt"
	uv "github.com/charmbracelet/ultraviolet"
)

// In pixels.
const cellWidth, cellHeight, baseline, margin = 9, 20, 15, 14

// svg draws each run of one style at its own columns, so that the grid holds in any monospace font.
func svg(screen *cvt.Emulator, paper, ink color.Color) string {
	var fills, words strings.Builder
	for y := range screen.Height() {
		for end := 0; end < screen.Width(); {
			x, style, text := end, screen.CellAt(end, y).Style, ""
			for ; end < screen.Width() && screen.CellAt(end, y).Style.Equal(&style); end++ {
				text += screen.CellAt(end, y).Content
			}
			front, back := cmp.Or(style.Fg, ink), style.Bg
			if style.Attrs&uv.AttrReverse != 0 {
				front, back = cmp.Or(back, paper), front
			}
			left, top, width := margin+x*cellWidth, margin+y*cellHeight, (end-x)*cellWidth
			if back != nil {
				fmt.Fprintf(&fills, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", left, top, width, cellHeight, hex(back))
			}
			if shown := strings.TrimRight(text, " "); shown != "" {
				fmt.Fprintf(&words, `<text x="%d" y="%d" textLength="%d" fill="%s"%s>%s</text>`+"\n", left, top+baseline,
					width-(len(text)-len(shown))*cellWidth, hex(front), emphasis(style), strings.ReplaceAll(html.EscapeString(shown), " ", "\u00a0"))
			}
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>whyhook in a terminal: a list of deliveries, and the proven reason why a handler refused one</title>
<rect width="100%%" height="100%%" rx="8" fill="%[3]s"/>
<g shape-rendering="crispEdges">
%[4]s</g>
<g font-family="ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="15">
%[5]s</g>
</svg>
`, 2*margin+screen.Width()*cellWidth, 2*margin+screen.Height()*cellHeight, hex(paper), fills.String(), words.String())
}

func emphasis(style uv.Style) (attributes string) {
	if style.Attrs&uv.AttrBold != 0 {
		attributes += ` font-weight="bold"`
	}
	if style.Underline != 0 {
		attributes += ` text-decoration="underline"`
	}
	return attributes
}

func hex(c color.Color) string {
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
