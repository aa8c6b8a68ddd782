package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"whyhook/internal/present"
	"whyhook/internal/text"
	"whyhook/tunnel"
)

// header has the public URL in full, on as many lines as that takes.
func (m *model) header() []string {
	t, s := m.theme, &m.status
	title := t.badge.Render(" whyhook ") + " "
	var top, facts []string
	if s.Listening {
		url := cmp.Or(text.Line(s.URL), "(no URL until the link is up)")
		if ansi.StringWidth(title+url) > m.width { // Only a line of its own keeps it in one piece.
			title = ""
		}
		top = labelled(title, t.strong, split([]string{url}, m.width))
		target := t.faint.Render("→ ") + cmp.Or(text.Line(strings.TrimPrefix(s.Target, "http://")), "endpoints")
		if last := &top[len(top)-1]; ansi.StringWidth(*last+" "+target) < m.width {
			*last += " " + target
		} else {
			facts = append(facts, target)
		}
		facts = append(facts, t.word(m.link()))
	} else {
		top = []string{title + "Browsing the record" + t.faint.Render(" (not listening)")}
	}
	dot := t.faint.Render(" · ")
	out := slices.Concat(top, flow(append(facts, m.counts()...), dot, m.width))
	if last, hint := &out[len(out)-1], dot+m.followHint(); hint != dot && ansi.StringWidth(*last+hint) <= m.width {
		*last += hint // It comes and goes with a key, so it must never move the list down.
	}
	return out
}

func (m *model) followHint() string {
	switch l := &m.list; {
	case !l.pinned || m.zoomed:
	case l.top > 0 || l.moreNewer:
		return m.theme.accent.Render("↑ newer (g)")
	case m.status.Listening:
		return m.theme.faint.Render("g to follow")
	}
	return ""
}

func (m *model) link() present.Word {
	s := &m.status
	switch {
	case s.Link == tunnel.LinkUp && s.Source == "door":
		return present.Word{Text: "● listening", Tone: present.Good}
	case s.Link == tunnel.LinkUp:
		return present.Word{Text: "● " + s.Source + " up", Tone: present.Good}
	case s.Link == tunnel.LinkDown:
		return present.Word{Text: "○ " + s.Source + " down, retrying", Tone: present.Bad}
	}
	return present.Word{Text: "○ connecting", Tone: present.Warning}
}

func (m *model) counts() (parts []string) {
	t, s, l := m.theme, &m.status, &m.list
	add := func(when bool, part string) {
		if when {
			parts = append(parts, part)
		}
	}
	add(s.Guard, "guard on")
	add(true, present.Count(m.all, "delivery", "deliveries"))
	add(m.failures > 0, t.bad.Render(present.Count(m.failures, "failing", "failing")))
	add(s.Held > 0, t.warning.Render(present.Count(s.Held, "held", "held")))
	add(s.Queued > 0, t.warning.Render(present.Count(s.Queued, "at the relay", "at the relay")))
	add(l.query.failures, t.accent.Render("failures only"))
	add(l.query.typed != "", t.accent.Render("/"+text.Clip(l.query.typed, 40)))
	add(!l.loaded && l.query.typed != "", t.warning.Render("searching…"))
	return parts
}

// emptyList says what to do next.
func (m *model) emptyList() []string {
	t, s := m.theme, &m.status
	say := func(prose string) []string { return labelled("  ", t.plain, wrap(prose, m.width-4)) }
	command := func(line string) []string {
		parts := []string{line}
		if at := strings.Index(line, "/<"); at >= 0 && ansi.StringWidth(line) > m.width {
			parts = []string{line[:at], line[at:]}
		}
		indent := strings.Repeat(" ", min(max(m.width-ansi.StringWidth(parts[0]), 0), 4))
		return slices.Concat([]string{""}, labelled(indent, t.accent.Bold(true), split(parts, m.width)), []string{""})
	}
	out := []string{t.rule("", "", m.width), ""}
	switch {
	case !m.list.loaded:
		return out
	case m.list.query != query{}:
		return append(out, say("No delivery matches. esc shows them all.")...)
	case !s.Listening:
		return slices.Concat(out, say("Nothing is recorded yet. Start in front of your handler's port:"), command("whyhook listen 3000"))
	case s.URL == "":
		return append(out, say("Waiting for the "+s.Source+" to give this tunnel its URL.")...)
	}
	out = slices.Concat(out, say("No deliveries yet. Give your provider this URL:"),
		command(text.Line(s.ProviderURL())),
		say("Each delivery appears here with two verdicts: whether its signature is valid, and what your handler answered."))
	if s.Source == "door" {
		out = slices.Concat(out, []string{""}, say("That address is local: for a provider on the internet, put a tunnel in front of it, or use listen --relay or --from."))
	}
	return out
}

// footer is what needs the user's attention, and then the keys.
func (m *model) footer() []string {
	t := m.theme
	if m.dialog != nil {
		return append(m.dialog.view(t, m.width), m.hints(m.dialog.hints()...))
	}
	var out []string
	add := func(label string, w present.Word) {
		const mostLines = 4
		wrapped := wrap(w.Text, m.width-ansi.StringWidth(label)-1)
		if len(wrapped) > mostLines {
			wrapped = append(wrapped[:mostLines-1], "…")
		}
		out = append(out, labelled(label, t.tone(w.Tone), wrapped)...)
	}
	add(t.warning.Render(" ! "), present.Word{Text: m.notice(), Tone: present.Warning})
	add(t.warning.Render(" ? "), present.Word{Text: m.secretQuestion(), Tone: present.Warning})
	for _, j := range []*job{m.watch, m.job} {
		if j != nil {
			add(t.accent.Render(" » "), present.Word{Text: j.doing})
			for _, step := range j.steps {
				out = append(out, "   "+t.faint.Render(step))
			}
		}
	}
	for _, w := range m.news {
		add(" ", w)
	}
	if m.job == nil {
		add(t.badge.Render(" guide ")+" ", present.Word{Text: m.step().Text})
	}
	if len(out) > 0 {
		out = slices.Insert(out, 0, t.rule("", "", m.width))
	}
	return append(out, m.usualHints())
}

// notice is what the session last had to say, until it is dismissed.
func (m *model) notice() string {
	if !m.status.NoticeAt.After(m.noticeSeen) {
		return ""
	}
	return clock(m.status.NoticeAt) + " " + m.status.Notice + " (esc hides)"
}
