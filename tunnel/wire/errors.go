package wire

import (
	"fmt"
	"net/http"
)

// The limits on one message.
const (
	MaxHead = 64 << 10 // the first line and the headers
	MaxBody = 32 << 20 // the body, without chunk framing and also after decompression
	MaxRaw  = MaxHead + MaxBody + maxFraming

	maxFraming = 8 << 20
)

// Error is why a message was refused, with the status to answer its sender.
type Error struct {
	Status int
	Cause  string
}

func (e *Error) Error() string { return e.Cause }

// The refusals for a message past a limit.
var (
	ErrHeadTooLarge = &Error{http.StatusRequestHeaderFieldsTooLarge, "the headers are over the limit of 64 KiB"}
	ErrBodyTooLarge = &Error{http.StatusRequestEntityTooLarge, "the body is over the limit of 32 MiB"}
)

func malformed(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, fmt.Sprintf(format, args...)}
}

// clip keeps a sender's text short enough to quote in an error.
func clip(text string) string { return text[:min(len(text), 60)] }
