package tui

import (
	"testing"

	tea "charm.land/bubbletea/v2"

	"whyhook/internal/session"
)

func TestASendingThatNeedsAReasonWaitsForOne(t *testing.T) {
	m, tries := new(model), 0
	var options session.ReplayOptions
	m.refused(session.ErrNoReason, &options.To, &options.Reason, func() tea.Cmd { tries++; return nil })
	if m.press(tea.KeyPressMsg{Code: tea.KeyEnter}); tries != 0 || m.dialog == nil || m.dialog.problem == "" {
		t.Fatalf("an empty reason led to %d tries and the dialog %+v", tries, m.dialog)
	}
	for _, key := range "a quick check" {
		m.press(tea.KeyPressMsg{Code: key, Text: string(key)})
	}
	if m.press(tea.KeyPressMsg{Code: tea.KeyEnter}); tries != 1 || options.Reason != "a quick check" || m.dialog != nil {
		t.Fatalf("%d tries, with the reason %q", tries, options.Reason)
	}
}
