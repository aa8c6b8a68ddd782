package tui

import (
	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"

	"whyhook/inspect/finding"
)

// missingSecret reports whether to ask for a secret, and whose; "" is anyone's.
func (m *model) missingSecret() (provider string, ask bool) {
	if d := m.list.selected(); d != nil {
		if d.Signature != finding.Unchecked {
			return "", false
		}
		provider = d.Provider
	}
	return provider, m.unkeyed[provider] && !m.secretsSeen[provider]
}

// secretQuestion only invites: a field that opened by itself would swallow the keys of a user with no secret.
func (m *model) secretQuestion() string {
	provider, ask := m.missingSecret()
	if !ask {
		return ""
	}
	whose := "signing"
	if scheme, err := m.Session.Schemes().Find(provider); err == nil {
		whose = scheme.Name
	}
	return "No " + whose + " secret is known. Press a to enter it, or esc to do without."
}

func (m *model) askSecret() tea.Cmd {
	provider, title, text := "", "Signing secret", "It stays in memory until you quit. To keep it, put it in .env"
	if d := m.list.selected(); d != nil {
		provider = d.Provider
	}
	if scheme, err := m.Session.Schemes().Find(provider); err == nil {
		title = scheme.Name + " signing secret"
		if len(scheme.Env) > 0 {
			text += " as " + scheme.Env[0]
		}
		if scheme.SecretAt != "" {
			text += ".\nWhere to find it: " + scheme.SecretAt
		}
	}
	input := newInput("")
	input.EchoMode, input.EchoCharacter = textinput.EchoPassword, '•'
	m.dialog = &dialog{title: title, text: text + ".", verb: "use it", input: input, accept: func(secret string) tea.Cmd {
		if secret == "" {
			return nil
		}
		return m.do(func() then {
			err := m.Session.AddSecret(m.ctx, provider, secret)
			return func() tea.Cmd {
				if err != nil {
					m.fail(err)
					return nil
				}
				m.say("The secret is in memory, and what is recorded is judged again with it.")
				return m.read()
			}
		})
	}}
	return nil
}
