package tui

import (
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/session"
)

// binding is one line of the help, and what its keys do.
type binding struct {
	keys  []string // as Bubble Tea names them
	label string   // the keys as the help writes them
	help  string
	do    func() tea.Cmd
}

type keyGroup struct {
	title    string
	bindings []binding
}

// keyMap is every key. The help is drawn from it, half of the groups in each column.
func (m *model) keyMap() []keyGroup {
	bind := func(keys, label, help string, do func() tea.Cmd) binding {
		return binding{strings.Fields(keys), label, help, do}
	}
	just := func(change func()) func() tea.Cmd {
		return func() tea.Cmd { change(); return nil }
	}
	// chosen pins the selection, so that a new delivery cannot take the place of the one acted on.
	chosen := func(act func(id int64) tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			if m.list.selected() == nil {
				m.say("There is no delivery to do that with.")
				return nil
			}
			m.list.pinned = true
			return act(m.list.selected().ID)
		}
	}
	replay := func(resign session.Resigning) func() tea.Cmd {
		return chosen(func(id int64) tea.Cmd { return m.replay(id, session.ReplayOptions{Resign: resign}) })
	}
	return []keyGroup{
		{"Move", []binding{
			bind("j down", "j ↓", "down", func() tea.Cmd { return m.move(1) }),
			bind("k up", "k ↑", "up", func() tea.Cmd { return m.move(-1) }),
			bind("g home", "g", "top: follow new deliveries", m.toTop),
			bind("G end", "G", "bottom", m.toBottom),
			bind("pgdown space ctrl+d", "space pgdn", "scroll the detail down", just(func() { m.scrollPage(1) })),
			bind("pgup ctrl+u", "pgup", "scroll the detail up", just(func() { m.scrollPage(-1) })),
		}},
		{"Look", []binding{
			bind("enter", "enter", "detail on the whole screen", chosen(func(int64) tea.Cmd { m.zoomed = !m.zoomed; return nil })),
			bind("tab right l", "tab →", "next tab", just(func() { m.showTab(m.detail.tab + 1) })),
			bind("shift+tab left h", "←", "previous tab", just(func() { m.showTab(m.detail.tab + tabs - 1) })),
			bind("b", "b", "body: pretty, raw or hex", just(m.nextForm)),
			bind("c", "c", "show or mask credentials", just(func() { m.detail.reveal = !m.detail.reveal })),
			bind("/", "/", "filter and search", m.askFilter),
			bind("f", "f", "failures only", func() tea.Cmd { return m.narrow(query{m.list.query.typed, !m.list.query.failures}) }),
		}},
		{"Send", []binding{
			bind("r", "r", "replay exactly", replay(session.Exact)),
			bind("R", "R", "replay freshly signed", replay(session.Resign)),
			bind("e", "e", "edit and replay", chosen(m.edit)),
			bind("w", "w", "replay on save", chosen(m.toggleWatch)),
			bind("p", "p", "probe with live progress", chosen(func(id int64) tea.Cmd { return m.probe(id, session.ProbeOptions{}) })),
		}},
		{"More", []binding{
			bind("s", "s", "share", chosen(m.share)),
			bind("o", "o", "open the web page", m.openWeb),
			bind("y", "y", "copy as curl", chosen(m.copyCurl)),
			bind("u", "u", "copy the public URL", m.copyURL),
			bind("a", "a", "add a signing secret", m.askSecret),
			bind("esc", "esc", "back, stop or dismiss", m.back),
			bind("?", "?", "help", just(func() { m.helping = true })),
			bind("q", "q ctrl-c", "quit", func() tea.Cmd { return tea.Quit }),
		}},
	}
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	key, typing := msg.String(), m.dialog != nil && m.dialog.input != nil
	switch {
	case key == "ctrl+c" || key == "q" && !typing:
		return tea.Quit
	case key == "ctrl+z":
		return tea.Suspend
	case m.helping:
		if m.helping = false; key == "?" || key == "esc" || key == "enter" {
			return nil
		}
	}
	if m.dialog != nil {
		return m.answer(msg)
	}
	m.news = nil
	if step := m.step(); key == StepKey && step.Do != nil {
		step.Do()
	}
	for _, group := range m.keys {
		for _, b := range group.bindings {
			if slices.Contains(b.keys, key) {
				return b.do()
			}
		}
	}
	return nil
}

func (m *model) help() []string {
	t := m.theme
	var sides [2][]string
	for i, group := range m.keys {
		side := &sides[2*i/len(m.keys)]
		*side = append(*side, "", " "+t.strong.Render(group.title))
		for _, b := range group.bindings {
			*side = append(*side, "  "+t.accent.Render(fit(b.label, 11))+b.help)
		}
	}
	out := []string{t.rule(t.strong.Render("Keys"), "", m.width)}
	out = append(out, beside(sides[0], min(m.width/2+1, 48), "", sides[1])...)
	out = append(out, "")
	out = append(out, paragraph(t.faint, "The mouse wheel scrolls, and a click selects. Hold shift to select text.\n"+filterHelp, m.width)...)
	return append(sized(out, m.height-1), m.hints("esc", "close", "q", "quit"))
}

// hints is the last line: pairs of a key and a word. Those before the last two give way to fit.
func (m *model) hints(pairs ...string) string {
	var parts []string
	for pair := range slices.Chunk(pairs, 2) {
		parts = append(parts, m.theme.accent.Bold(true).Render(pair[0])+" "+m.theme.faint.Render(pair[1]))
	}
	for len(parts) > 2 && ansi.StringWidth(strings.Join(parts, "  ")) >= m.width {
		parts = slices.Delete(parts, len(parts)-3, len(parts)-2)
	}
	return " " + strings.Join(parts, "  ")
}

func (m *model) usualHints() string {
	var pairs []string
	switch {
	case m.list.selected() == nil:
		pairs = []string{"u", "copy the URL", "a", "add a secret", "o", "web page"}
		if m.list.query != (query{}) {
			pairs = []string{"esc", "show all", "/", "filter"}
		}
	case m.zoomed:
		pairs = []string{"esc", "back", "j k", "scroll", "tab", "tabs", "b", "body", "r", "replay", "p", "probe"}
	default:
		pairs = []string{"enter", "open", "tab", "tabs", "r", "replay", "p", "probe", "/", "filter", "f", "failures"}
	}
	if m.list.selected() != nil {
		pairs = append(pairs, "R", "re-sign", "e", "edit", "w", "on save", "y", "curl", "s", "share", "o", "web page")
	}
	return m.hints(append(pairs, "?", "help", "q", "quit")...)
}
