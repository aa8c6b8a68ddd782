package session

import (
	"errors"
	"fmt"
	"strings"

	"whyhook/internal/text"
)

// The kinds of refusal that a view may tell apart, with errors.Is. Any other
// error means that whyhook could not do the job.
var (
	ErrNotFound = errors.New("not found")
	ErrInvalid  = errors.New("invalid input")
	ErrConflict = errors.New("not in this state")
	ErrBadEdit  = errors.New("the edit does not parse") // offer the text back

	// These are conflicts that a view can settle by asking.
	ErrNoTarget = fmt.Errorf("%w: no target", ErrConflict)
	ErrNoReason = fmt.Errorf("%w: no reason", ErrConflict)
)

type refusal struct {
	kind, cause error
}

func (r refusal) Error() string   { return r.cause.Error() }
func (r refusal) Unwrap() []error { return []error{r.kind, r.cause} }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Errorf(format, args...)}
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return refusal{ErrInvalid, err}
}

// unknown refuses a word, and lists the near ones or, of a few, all.
func unknown(kind error, what, typed string, known []string) error {
	hint := ""
	if near := text.Nearest(typed, known); len(known) > 0 && len(known) <= 6 {
		hint = "; use one of " + strings.Join(known, ", ")
	} else if len(near) > 0 {
		hint = "; did you mean " + strings.Join(near, ", ") + "?"
	}
	return refuse(kind, "unknown %s %q%s", what, typed, text.Line(hint))
}
