package tui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/pkg/browser"

	"whyhook/internal/capture"
	"whyhook/internal/present"
	"whyhook/internal/report"
	"whyhook/internal/session"
)

// maxCopied is about what terminals take through OSC 52; they drop more without a word.
const maxCopied = 512 << 10

// copyCurl keeps credentials only while they are shown on screen.
func (m *model) copyCurl(id int64) tea.Cmd {
	options := session.ShareOptions{KeepCredentials: m.detail.reveal}
	tooLong := fmt.Errorf("that is too long for a terminal's clipboard; write it to a file with: whyhook export %d --format curl -o FILE", id)
	if m.list.selected().BodySize > maxCopied {
		m.fail(tooLong)
		return nil
	}
	return m.export(fmt.Sprintf("Copying #%d", id), id, options, func(bundle *session.Bundle) (string, tea.Cmd, error) {
		var command strings.Builder
		err := capture.Write(&command, capture.Curl, bundle.Items)
		if command.Len() > maxCopied {
			err = tooLong
		}
		return fmt.Sprintf("Copied #%d as curl.", id), tea.SetClipboard(command.String()), err
	})
}

func (m *model) share(id int64) tea.Cmd {
	return m.export(fmt.Sprintf("Sharing #%d", id), id, session.ShareOptions{}, func(bundle *session.Bundle) (string, tea.Cmd, error) {
		var page bytes.Buffer
		if err := report.HTML(&page, bundle); err != nil {
			return "", nil, err
		}
		path, err := writeNew(fmt.Sprintf("whyhook-%d", id), ".html", page.Bytes())
		return "Wrote " + path, nil, err
	})
}

// export hands a delivery out through write, and says what was masked in it.
func (m *model) export(doing string, id int64, options session.ShareOptions, write func(*session.Bundle) (did string, cmd tea.Cmd, err error)) tea.Cmd {
	return m.start(doing, func(ctx context.Context) then {
		var did string
		var cmd tea.Cmd
		bundle, err := m.Session.Share(ctx, []int64{id}, options)
		if err == nil {
			did, cmd, err = write(bundle)
		}
		return func() tea.Cmd {
			if err != nil {
				m.fail(err)
				return nil
			}
			masked := present.Word{Text: "Nothing needed masking."}
			if options.KeepCredentials {
				masked = present.Word{Text: "Its credentials are in clear, as they are on screen.", Tone: present.Warning}
			} else if len(bundle.Masked) > 0 {
				masked.Text = "Masked: " + strings.Join(bundle.Masked, ", ") + "."
			}
			m.news = []present.Word{{Text: did, Tone: present.Good}, masked}
			for _, warning := range bundle.Warnings {
				m.news = append(m.news, present.Word{Text: warning, Tone: present.Warning})
			}
			return cmd
		}
	})
}

// writeNew writes a private file in the working folder, numbered if the name is taken, and returns its path.
func writeNew(stem, extension string, data []byte) (string, error) {
	for n, name := 2, stem+extension; ; n, name = n+1, fmt.Sprintf("%s-%d%s", stem, n, extension) {
		file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil {
			return "", err
		}
		_, err = file.Write(data)
		if err = errors.Join(err, file.Close()); err != nil {
			return "", errors.Join(err, os.Remove(name))
		}
		return filepath.Abs(name)
	}
}

func (m *model) copyURL() tea.Cmd {
	if m.status.URL == "" {
		m.say("There is no public URL yet.")
		return nil
	}
	m.news = []present.Word{{Text: "Copied " + m.status.URL, Tone: present.Good}}
	return tea.SetClipboard(m.status.URL)
}

// openWeb also shows the link, since over SSH no browser opens.
func (m *model) openWeb() tea.Cmd {
	if m.WebLink == nil {
		m.say("The web page is off. Start whyhook without --web off.")
		return nil
	}
	var id int64
	if d := m.list.selected(); d != nil {
		id = d.ID
	}
	link := m.WebLink(id)
	m.news = []present.Word{{Text: "Opening the web page. If no browser appears, use this link:"}, {Text: link, Tone: present.Good}}
	browser.Stdout, browser.Stderr = nil, nil
	return func() tea.Msg {
		_ = browser.OpenURL(link) // The link on screen covers a failure.
		return nil
	}
}
