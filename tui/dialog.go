package tui

import (
	"slices"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"whyhook/internal/session"
)

// dialog is a question at the foot of the screen. It takes the keys until it is answered or dismissed.
type dialog struct {
	title, text string
	verb        string           // what accepting it does
	input       *textinput.Model // nil for yes or no
	accept      func(typed string) tea.Cmd
	dismissed   func() // may be nil
	// check, if there is one, keeps the dialog open until what is typed will do.
	check   func(typed string) error
	problem string
}

func newInput(value string) *textinput.Model {
	input := textinput.New()
	input.SetStyles(textinput.Styles{}) // A cursor that does not blink needs no timer.
	input.SetValue(value)
	input.Focus()
	return &input
}

func (m *model) answer(msg tea.KeyPressMsg) tea.Cmd {
	d, key := m.dialog, msg.String()
	switch {
	case key == "esc" || key == "n" && d.input == nil:
		if m.dialog = nil; d.dismissed != nil {
			d.dismissed()
		}
		return nil
	case key == "enter" && d.input != nil:
		typed := strings.TrimSpace(d.input.Value())
		if d.check != nil {
			if err := d.check(typed); err != nil {
				d.problem = err.Error()
				return nil
			}
		}
		m.dialog = nil
		return d.accept(typed)
	case (key == "enter" || key == "y") && d.input == nil:
		m.dialog = nil
		return d.accept("")
	}
	return d.edit(msg)
}

// edit passes a key or a paste to the input, if a dialog with one is open.
func (d *dialog) edit(msg tea.Msg) (cmd tea.Cmd) {
	if d != nil && d.input != nil {
		*d.input, cmd = d.input.Update(msg)
	}
	return cmd
}

func (d *dialog) view(t *theme, width int) []string {
	out := slices.Concat([]string{t.rule(t.accent.Bold(true).Render(d.title), "", width)},
		paragraph(t.plain, d.text, width), paragraph(t.bad, d.problem, width))
	if d.input != nil {
		d.input.SetWidth(width - len(" > _ "))
		out = append(out, " "+d.input.View())
	}
	return out
}

func (d *dialog) hints() []string {
	if d.input == nil {
		return []string{"y", d.verb, "n", "cancel"}
	}
	return []string{"enter", d.verb, "esc", "cancel"}
}

const filterHelp = "Search for words in the headers and the body, or filter by provider:stripe event:invoice.* signature:fail state:failed endpoint:NAME since:2h until:1h"

func (m *model) askFilter() tea.Cmd {
	m.dialog = &dialog{
		title: "Filter and search", text: filterHelp, verb: "apply", input: newInput(m.list.query.typed),
		check: func(typed string) error {
			_, err := m.Session.Filter(session.ParseQuery(typed))
			return err
		},
		accept: func(typed string) tea.Cmd { return m.narrow(query{typed, m.list.query.failures}) },
	}
	return nil
}
