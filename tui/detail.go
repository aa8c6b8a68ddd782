package tui

import (
	"context"
	"reflect"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/present"
	"whyhook/internal/session"
)

type tab int

const (
	whyTab tab = iota
	requestTab
	responseTab
	attemptsTab
	tabs
)

var tabNames = [tabs]string{"Why", "Request", "Response", "Attempts"}

// detailPane shows the selected delivery under tabs.
type detailPane struct {
	pager
	tab     tab
	form    bodyForm
	reveal  bool
	content *content // the last that was read, which may be another delivery's

	asked       session.Delivery // the row that content was last asked for
	askedReveal bool
	stop        context.CancelFunc // nil unless content is being read

	built page
}

// content is a delivery's detail, with what is too slow to work out while drawing.
type content struct {
	*session.Detail
	revealed                            bool
	signed, prettyRequest, prettyAnswer []byte
}

func readContent(ctx context.Context, s *session.Session, id int64, reveal bool) (*content, error) {
	detail, err := s.Detail(ctx, id, reveal)
	if err != nil {
		return nil, err
	}
	c := &content{Detail: detail, revealed: reveal, signed: detail.SignedContent()}
	c.prettyRequest = present.Pretty(detail.Request.Header.MediaType(), detail.Request.Readable())
	if answered := detail.Answered(); answered != nil && answered.Answer != nil {
		c.prettyAnswer = present.Pretty(answered.Answer.Header.MediaType(), answered.Answer.Readable())
	}
	return c, nil
}

// page is all that a tab's blocks depend on.
type page struct {
	delivery session.Delivery
	content  *content // nil until this delivery's is read
	tab      tab
	form     bodyForm
	width    int
	theme    *theme
}

// update lays the tab out again if it would look different.
func (p *detailPane) update(selected *session.Delivery, t *theme, width int) {
	if selected == nil {
		p.built, p.pager = page{}, pager{}
		return
	}
	next, last := page{delivery: *selected, tab: p.tab, form: p.form, width: width, theme: t}, p.built
	if c := p.content; c != nil && c.ID == selected.ID && (p.reveal || !c.revealed) {
		next.content = c
	}
	sameLook := next.tab == last.tab && next.form == last.form && next.width == last.width && next.theme == last.theme
	if sameLook && next.content == last.content && reflect.DeepEqual(next.delivery, last.delivery) {
		return
	}
	if next.delivery.ID != last.delivery.ID || next.tab != last.tab || next.form != last.form {
		p.top = place{}
	}
	if !reflect.DeepEqual(next.delivery.Findings, last.delivery.Findings) && next.tab == whyTab {
		p.top = place{}
	}
	p.built = next
	p.show(next.blocks())
}

func (p *page) blocks() []block {
	switch {
	case p.tab == whyTab:
		return p.why()
	case p.content == nil:
		return []block{p.note("Reading…")}
	case p.tab == requestTab:
		return p.request()
	case p.tab == responseTab:
		return p.response()
	}
	return p.attempts()
}

func (p *page) note(prose string) lines { return paragraph(p.theme.faint, prose, p.width) }

func (p *page) heading(title, remark string) lines {
	return lines{"", " " + p.theme.strong.Render(title) + "  " + p.theme.faint.Render(remark)}
}

func (p *page) text(data []byte) *textBlock {
	return &textBlock{data: data, width: p.width - 2, theme: p.theme}
}

// tabBar is the pane's top line.
func (p *detailPane) tabBar(t *theme, reach string, width int) string {
	var bar strings.Builder
	for i, name := range tabNames {
		if tab(i) == p.tab {
			bar.WriteString(t.accent.Bold(true).Render("[" + name + "]"))
		} else {
			bar.WriteString(" " + name + " ")
		}
	}
	about, more := "#"+strconv.FormatInt(p.built.delivery.ID, 10), ""
	if reach != "" {
		more = t.faint.Render(" · " + reach)
	}
	room := width - ansi.StringWidth(bar.String()+about+more) - len("-  -  - ")
	if p.reveal {
		about += " " + t.warning.Render("credentials shown")
	} else if room > 10 {
		about += " " + clipEvent(&p.built.delivery, room)
	}
	return t.rule(bar.String(), about+more, width)
}

// tabAt returns the tab whose name is at a column of the bar.
func tabAt(x int) (tab, bool) {
	x -= len("- ")
	for i, name := range tabNames {
		if x -= len(name) + len("[]"); x < 0 {
			return tab(i), true
		}
	}
	return 0, false
}
