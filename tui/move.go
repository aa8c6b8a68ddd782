package tui

import (
	"image"

	tea "charm.land/bubbletea/v2"
)

func (m *model) move(rows int) tea.Cmd {
	if m.zoomed {
		m.scroll(rows)
		return nil
	}
	m.list.move(rows)
	return m.readIfShort()
}

func (m *model) readIfShort() tea.Cmd {
	if m.reader.reading || !m.list.runsShort(m.listCapacity()) {
		return nil
	}
	return m.read()
}

func (m *model) toTop() tea.Cmd {
	if m.zoomed {
		m.detail.top = place{}
		return nil
	}
	m.list.follow()
	return m.read()
}

func (m *model) toBottom() tea.Cmd {
	if m.zoomed {
		m.detail.top = m.detail.end()
		return nil
	}
	m.list.toOldest, m.list.owed = true, 0
	return m.read()
}

// detailRows leaves out the tab bar.
func (m *model) detailRows() int { return max(m.frame.detail.Dy()-1, 1) }

func (m *model) scroll(rows int) { m.detail.scroll(rows, m.detailRows()) }

func (m *model) scrollPage(pages int) {
	m.list.move(0)
	m.scroll(pages * max(m.detailRows()-1, 1))
}

func (m *model) showTab(t tab) { m.detail.tab = t % tabs }

func (m *model) nextForm() {
	if m.detail.tab == requestTab || m.detail.tab == responseTab {
		m.detail.form = (m.detail.form + 1) % bodyForms
	} else {
		m.detail.tab = requestTab
	}
}

// back undoes one thing, the most pressing first.
func (m *model) back() tea.Cmd {
	provider, asking := m.missingSecret()
	switch {
	case m.job != nil:
		m.job.stop()
	case m.zoomed:
		m.zoomed = false
	case m.notice() != "":
		m.noticeSeen = m.status.NoticeAt
	case m.list.query != query{}:
		return m.narrow(query{})
	case asking:
		m.secretsSeen[provider] = true
	}
	return nil
}

func (m *model) wheel(mouse tea.Mouse) tea.Cmd {
	const rowsPerNotch = 3
	direction := map[tea.MouseButton]int{tea.MouseWheelUp: -1, tea.MouseWheelDown: 1}[mouse.Button]
	if direction == 0 || m.helping {
		return nil
	}
	if image.Pt(mouse.X, mouse.Y).In(m.frame.detail) {
		m.list.move(0)
		m.scroll(direction * rowsPerNotch)
		return nil
	}
	return m.move(direction)
}

func (m *model) click(mouse tea.Mouse) tea.Cmd {
	at, f := image.Pt(mouse.X, mouse.Y), &m.frame
	switch row := m.list.top + at.Y - f.list.Min.Y - 1; {
	case mouse.Button != tea.MouseLeft || m.helping:
	case at.In(f.list) && row >= m.list.top && row < len(m.list.rows):
		return m.move(row - m.list.cursor)
	case at.In(f.detail) && at.Y == f.detail.Min.Y:
		if t, ok := tabAt(at.X - f.detail.Min.X); ok {
			m.showTab(t)
		}
	}
	return nil
}
