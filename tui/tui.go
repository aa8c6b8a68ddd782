// Package tui is the terminal view of a session. It holds no logic of its own.
package tui

import (
	"context"
	"fmt"

	tea "charm.land/bubbletea/v2"

	"whyhook/internal/present"
	"whyhook/internal/session"
)

// Options say what to show.
type Options struct {
	Session *session.Session
	// WebLink returns a link that signs a browser in, to a delivery or with 0 to the list. It is nil with no web page.
	WebLink func(deliveryID int64) string
	// WatchPaths hold the code whose saving replays a delivery.
	WatchPaths []string
}

type model struct {
	session    *session.Session
	changes    <-chan struct{}
	deliveries []session.Delivery
}

// Run returns when the user quits or ctx ends. The caller runs the listener, or Session.Follow, beside it.
func Run(ctx context.Context, options Options) error {
	changes, cancel := options.Session.Subscribe()
	defer cancel()
	_, err := tea.NewProgram(model{session: options.Session, changes: changes}, tea.WithContext(ctx)).Run()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (m model) Init() tea.Cmd { return m.load }

func (m model) load() tea.Msg {
	deliveries, _ := m.session.List(context.Background(), session.Filter{}, 20)
	return deliveries
}

func (m model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case []session.Delivery:
		m.deliveries = msg
		return m, func() tea.Msg { <-m.changes; return m.load() }
	case tea.KeyPressMsg:
		if msg.String() == "q" || msg.String() == "ctrl+c" {
			return m, tea.Quit
		}
	}
	return m, nil
}

func (m model) View() tea.View {
	screen := m.session.Status().URL + "\n"
	for _, d := range m.deliveries {
		screen += fmt.Sprintln(d.ID, present.Event(&d), d.Signature, present.Handler(&d).Text)
	}
	return tea.View{Content: screen, AltScreen: true}
}
