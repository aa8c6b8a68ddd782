package tui

import (
	"bytes"
	"fmt"
	"strings"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

// bodyForm is how the Request and Response tabs show a body.
type bodyForm int

const (
	prettyForm bodyForm = iota
	rawForm
	hexForm
	bodyForms
)

var formNames = [bodyForms]string{"pretty", "raw", "hex"}

// message is a request or a response.
type message interface {
	Head() []byte
	Raw() []byte
	Body() []byte
	Compressed() bool
}

func (p *page) request() []block {
	return append([]block{p.masked()}, p.message(p.content.Request, p.content.prettyRequest)...)
}

func (p *page) response() []block {
	answered := p.content.Answered()
	if answered == nil {
		return []block{p.note("No handler has answered this delivery.")}
	}
	about := fmt.Sprintf("Attempt %d, a %s to %s", answered.Number, answered.Kind, answered.Target)
	if answered.Answer == nil {
		return []block{p.note(about + ", got no answer."), lines(paragraph(p.theme.bad, errorDetail(&answered.Attempt), p.width))}
	}
	if answered.AnswerCut {
		about += "; only the start of its answer was kept"
	}
	return append([]block{p.note(about), p.masked()}, p.message(answered.Answer, p.content.prettyAnswer)...)
}

func (p *page) masked() lines {
	if len(p.content.Masked) == 0 {
		return nil
	}
	return p.note("Masked (c shows): " + text.Clip(strings.Join(p.content.Masked, ", "), 200))
}

// message shows the head as it came. Raw and hex show the body as it came too, with any framing and compression.
func (p *page) message(m message, pretty []byte) []block {
	head := p.text(m.Head())
	if head.keyEnd, head.lineEnds = ": ", p.form == rawForm; !head.lineEnds {
		head.data = bytes.TrimRight(head.data, "\r\n")
	}
	sent := m.Raw()[len(m.Head()):]
	if len(sent) == 0 {
		return []block{head, p.heading("No body", "")}
	}
	remark := present.Size(len(m.Body()))
	if m.Compressed() {
		remark += " compressed"
	}
	heading := p.heading("Body", fmt.Sprintf("%s, %s (b for %s)", remark, formNames[p.form], formNames[(p.form+1)%bodyForms]))
	body := p.text(sent)
	switch p.form {
	case hexForm:
		return []block{head, heading, hexBlock{sent, p.theme}}
	case rawForm:
		body.lineEnds = true
	default:
		body.data, body.keyEnd = pretty, `": `
	}
	return []block{head, heading, body}
}

func errorDetail(a *session.Attempt) string {
	if a.SafeErrorDetail == nil {
		return ""
	}
	return text.Clip(*a.SafeErrorDetail, 400)
}
