package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"whyhook/internal/editor"
	"whyhook/internal/session"
)

// editRequest lets the user change a request in their editor. An edit that does not parse is never lost.
func (a *app) editRequest(ctx context.Context, s *session.Session, subject session.Subject, options session.ReplayOptions) ([]byte, error) {
	options.DryRun = true
	if _, err := s.Replay(ctx, subject, options); err != nil { // Better to learn now that it cannot be sent.
		return nil, err
	}
	original, err := s.EditText(ctx, subject)
	if err != nil {
		return nil, err
	}
	draft, err := editor.NewDraft("request.http", original)
	if err != nil {
		return nil, err
	}
	for {
		command := draft.Command(ctx)
		command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr
		if options.Edited, err = draft.Read(command.Run()); err == nil {
			_, err = s.Replay(ctx, subject, options)
		}
		if err == nil {
			draft.Remove()
			return options.Edited, nil
		}
		if !errors.Is(err, session.ErrBadEdit) || !isTerminal(os.Stdin) || !ask(ctx, err.Error()+". Edit it again?") {
			return nil, fmt.Errorf("%w; your edit is kept in %s", err, draft.Path())
		}
	}
}

// relative shortens a path below the working folder.
func relative(path string) string {
	dir, _ := os.Getwd()
	if short, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(short) {
		return short
	}
	return path
}
