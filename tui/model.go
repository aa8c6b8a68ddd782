package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"whyhook/internal/editor"
	"whyhook/internal/present"
	"whyhook/internal/session"
)

type model struct {
	Options
	background
	keys          []keyGroup
	theme         *theme
	profile       colorprofile.Profile
	width, height int
	frame         frame

	reader        reader
	status        session.Status
	all, failures int64
	unkeyed       map[string]bool

	list    list
	detail  detailPane
	zoomed  bool // the detail has the whole screen, and the keys that move
	helping bool
	dialog  *dialog

	news        []present.Word // the result of the last action, until the next key
	job, watch  *job           // nil unless one is running
	draft       *editor.Draft
	noticeSeen  time.Time
	secretsSeen map[string]bool // providers whose request for a secret was dismissed
}

func newModel(ctx context.Context, options Options, changes <-chan struct{}) *model {
	m := &model{
		Options: options, ctx: ctx, theme: basicTheme(), width: 80, height: 24,
		reader: reader{changes: changes, stop: func() {}}, secretsSeen: map[string]bool{},
	}
	m.keys = m.keyMap()
	m.settle()
	return m
}

func (m *model) Init() tea.Cmd { return tea.Batch(m.read(), tea.RequestBackgroundColor) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	cmd := m.handle(msg)
	m.settle()
	return m, tea.Batch(cmd, m.readDetail())
}

func (m *model) handle(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case then:
		return msg()
	case tea.KeyPressMsg:
		return m.press(msg)
	case tea.MouseWheelMsg:
		return m.wheel(msg.Mouse())
	case tea.MouseClickMsg:
		return m.click(msg.Mouse())
	case tea.WindowSizeMsg:
		if msg.Width > 0 && msg.Height > 0 { // A terminal that nobody has sized reports 0.
			m.width, m.height = msg.Width, msg.Height
		}
		return m.readIfShort()
	case tea.ColorProfileMsg:
		m.profile = msg.Profile
	case tea.BackgroundColorMsg:
		if m.profile >= colorprofile.ANSI256 {
			m.theme = shadedTheme(msg.IsDark())
		}
	case tea.PasteMsg:
		if _, asking := m.missingSecret(); asking && m.dialog == nil {
			m.askSecret()
		}
	}
	return m.dialog.edit(msg)
}

// settle brings the panes into line with whatever has changed.
func (m *model) settle() {
	m.status = m.Session.Status()
	m.zoomed = m.zoomed && m.list.selected() != nil
	m.frame = m.layOut()
	if m.frame.list.Dy() > 1 {
		m.list.scrollToCursor(m.frame.list.Dy() - 1)
	}
	m.detail.update(m.list.selected(), m.theme, m.frame.detail.Dx())
	m.scroll(0)
}

func (m *model) step() Step {
	if m.Guide == nil || m.list.selected() == nil {
		return Step{}
	}
	return m.Guide(m.list.selected())
}

func (m *model) say(text string) { m.news = []present.Word{{Text: text, Tone: present.Plain}} }
func (m *model) fail(err error)  { m.news = []present.Word{{Text: err.Error(), Tone: present.Bad}} }
