// Package editor hands a text to the user's editor.
package editor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// Draft is a text in a folder that only the user can read, since a request may hold credentials.
type Draft struct{ path string }

// NewDraft writes the text to a temporary file of this name.
func NewDraft(name string, text []byte) (*Draft, error) {
	dir, err := os.MkdirTemp("", "whyhook-edit-")
	if err != nil {
		return nil, err
	}
	d := &Draft{filepath.Join(dir, name)}
	if err := os.WriteFile(d.path, text, 0o600); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return d, nil
}

// Command opens the draft in $VISUAL or $EDITOR. The caller gives it the terminal.
func (d *Draft) Command(ctx context.Context) *exec.Cmd {
	chosen := cmp.Or(strings.TrimSpace(os.Getenv("VISUAL")), strings.TrimSpace(os.Getenv("EDITOR")))
	if _, err := exec.LookPath(chosen); err == nil {
		return exec.CommandContext(ctx, chosen, d.path)
	}
	if runtime.GOOS == "windows" {
		words := strings.Fields(cmp.Or(chosen, "notepad"))
		return exec.CommandContext(ctx, words[0], append(words[1:], d.path)...)
	}
	// As for git, the value is a shell command: it may have arguments and quotes.
	return exec.CommandContext(ctx, "/bin/sh", "-c", cmp.Or(chosen, "vi")+` "$@"`, "sh", d.path)
}

// Path is where the draft is kept until Remove.
func (d *Draft) Path() string { return d.path }

// Read returns the text as it was saved, given how the editor's command ended.
func (d *Draft) Read(ended error) ([]byte, error) {
	if ended != nil {
		return nil, fmt.Errorf("the editor failed (%w), so nothing was sent; $VISUAL or $EDITOR chooses it", ended)
	}
	return os.ReadFile(d.path)
}

// Remove deletes the draft, and whatever the editor left beside it.
func (d *Draft) Remove() { _ = os.RemoveAll(filepath.Dir(d.path)) }
