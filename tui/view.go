package tui

import (
	"fmt"
	"image"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
)

const (
	sideBySideFrom       = 160 // columns: 80 for the list, and enough for a hex dump
	minWidth, minHeight  = 40, 12
	fewestListRows       = 5
	fewestRowsForDetails = 6
)

// frame is the screen's layout. Each pane's first row is its title.
type frame struct {
	header, footer []string
	list, detail   image.Rectangle
}

// listCapacity is how many deliveries the screen has room for.
func (m *model) listCapacity() int {
	if m.width >= sideBySideFrom {
		return m.height
	}
	return max(fewestListRows, m.height/3-2)
}

func (m *model) layOut() frame {
	f := frame{header: m.header(), footer: m.footer()}
	if over := len(f.header) + len(f.footer) - m.height; over > 0 {
		f.footer = f.footer[min(over, len(f.footer)-1):]
	}
	body := image.Rect(0, len(f.header), m.width, max(len(f.header), m.height-len(f.footer)))
	f.list, f.detail = body, body
	switch {
	case m.zoomed:
		f.list = image.Rectangle{}
	case m.list.selected() == nil:
		f.detail = image.Rectangle{}
	case m.width >= sideBySideFrom:
		f.list.Max.X = min(m.width/2, 110)
		f.detail.Min.X = f.list.Max.X + 1
	default:
		rows := min(m.listCapacity(), len(m.list.rows), max(body.Dy()-fewestRowsForDetails, 1))
		f.list.Max.Y = min(body.Min.Y+1+rows, body.Max.Y)
		f.detail.Min.Y = f.list.Max.Y
	}
	return f
}

func (m *model) View() tea.View {
	var screen []string
	switch {
	case m.width < minWidth || m.height < minHeight:
		screen = wrap(fmt.Sprintf("whyhook needs %dx%d or more. q quits.", minWidth, minHeight), m.width)
	case m.helping:
		screen = m.help()
	default:
		screen = slices.Concat(m.frame.header, m.body(), m.frame.footer)
	}
	screen = sized(screen, m.height)
	for i, line := range screen {
		screen[i] = fit(line, m.width)
	}
	return tea.View{Content: strings.Join(screen, "\n"), AltScreen: true, MouseMode: tea.MouseModeCellMotion}
}

func (m *model) body() []string {
	f := &m.frame
	if m.list.selected() == nil {
		return sized(m.emptyList(), f.list.Dy())
	}
	rows, reach := m.detail.window(m.detailRows())
	detail := sized(append([]string{m.detail.tabBar(m.theme, reach, f.detail.Dx())}, rows...), f.detail.Dy())
	if f.list.Empty() {
		return detail
	}
	list := sized(m.list.table(m.theme, f.list.Dx(), f.list.Dy()-1), f.list.Dy())
	if f.detail.Min.X > 0 {
		both := beside(list, f.list.Dx(), m.theme.faint.Render("│"), detail)
		both[0] = strings.Replace(both[0], "│", "┌", 1)
		return both
	}
	return append(list, detail...)
}

// sized cuts or pads to exactly this many lines.
func sized(lines []string, height int) []string {
	return append(lines, make([]string, max(0, height-len(lines)))...)[:height]
}

func beside(left []string, leftWidth int, divider string, right []string) []string {
	height := max(len(left), len(right))
	left, right = sized(left, height), sized(right, height)
	for i := range left {
		left[i] = fit(left[i], leftWidth) + divider + right[i]
	}
	return left
}
