package tui

import (
	"image/color"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/present"
)

// theme is every style in use. No meaning rests on one of them alone.
type theme struct {
	plain, strong, faint, accent lipgloss.Style
	good, warning, bad           lipgloss.Style
	badge                        lipgloss.Style
	selection                    color.Color // nil: reverse video
}

func themeOf(accent, good, warning, bad color.Color) *theme {
	plain := lipgloss.NewStyle()
	return &theme{
		plain: plain, strong: plain.Bold(true), faint: plain.Faint(true), accent: plain.Foreground(accent),
		good: plain.Foreground(good), warning: plain.Foreground(warning), bad: plain.Foreground(bad),
		badge: plain.Foreground(accent).Reverse(true).Bold(true),
	}
}

// basicTheme uses the terminal's own palette, which suits a background that is not known.
func basicTheme() *theme {
	return themeOf(lipgloss.Cyan, lipgloss.Green, lipgloss.Yellow, lipgloss.Red)
}

// shadedTheme needs 256 colours.
func shadedTheme(dark bool) *theme {
	pick := func(onLight, onDark lipgloss.ANSIColor) color.Color { return lipgloss.LightDark(dark)(onLight, onDark) }
	t := themeOf(pick(25, 75), pick(28, 114), pick(130, 221), pick(160, 210))
	t.faint, t.selection = t.plain.Foreground(pick(242, 246)), pick(254, 237)
	return t
}

func (t *theme) tone(tone present.Tone) lipgloss.Style {
	switch tone {
	case present.Good:
		return t.good
	case present.Warning:
		return t.warning
	case present.Bad:
		return t.bad
	}
	return t.plain
}

func (t *theme) word(w present.Word) string { return t.tone(w.Tone).Render(w.Text) }

// selected is a style as it looks on the selected row.
func (t *theme) selected(style lipgloss.Style) lipgloss.Style {
	if t.selection == nil {
		return t.plain.Reverse(true)
	}
	return style.Background(t.selection).Bold(true)
}

// rule is a horizontal line with a text near each end. The right one gives way.
func (t *theme) rule(left, right string, width int) string {
	if left != "" {
		left = t.faint.Render("─") + " " + left + " "
	}
	if right != "" {
		right = " " + right + " " + t.faint.Render("─")
	}
	room := width - ansi.StringWidth(left)
	if ansi.StringWidth(right) > room {
		right = ""
	}
	return left + t.faint.Render(strings.Repeat("─", max(0, room-ansi.StringWidth(right)))) + right
}

// fit pads or clips a line to exactly this width.
func fit(line string, width int) string {
	if ansi.StringWidth(line) > width {
		line = ansi.Truncate(line, width, "…")
	}
	return line + strings.Repeat(" ", max(0, width-ansi.StringWidth(line)))
}

// wrap lays out a text safely and loses none of it: a word that is longer than a line is split.
func wrap(prose string, width int) []string { return split(present.Wrap(prose, width), width) }

func split(lines []string, width int) (fitting []string) {
	for _, line := range lines {
		fitting = append(fitting, strings.Split(ansi.Hardwrap(line, max(width, 1), true), "\n")...)
	}
	return fitting
}

// paragraph is wrapped text in one style, with a margin on both sides.
func paragraph(style lipgloss.Style, prose string, width int) []string {
	return labelled(" ", style, wrap(prose, width-2))
}

// labelled puts a label before the first line, and indents the others to match.
func labelled(label string, style lipgloss.Style, lines []string) []string {
	indent := strings.Repeat(" ", ansi.StringWidth(label))
	for i, line := range lines {
		lines[i], label = label+style.Render(line), indent
	}
	return lines
}

// flow joins parts into as few lines as hold them whole.
func flow(parts []string, separator string, width int) (lines []string) {
	for _, part := range parts {
		if last := len(lines) - 1; last >= 0 && ansi.StringWidth(lines[last]+separator+part) <= width {
			lines[last] += separator + part
		} else {
			lines = append(lines, " "+part)
		}
	}
	return lines
}
