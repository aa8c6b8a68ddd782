package tui

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	tea "charm.land/bubbletea/v2"

	"whyhook/internal/editor"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/tunnel"
)

// job is slow work that the user can see and stop.
type job struct {
	doing string
	steps []string // the last few
	stop  context.CancelFunc
}

// start runs work as the one job. What it returns is left out if the user stops it.
func (m *model) start(doing string, work func(ctx context.Context) then) tea.Cmd {
	if m.job != nil {
		m.say("One thing at a time: wait for that to end, or press esc.")
		return nil
	}
	ctx, stop := context.WithCancel(m.ctx)
	m.job = &job{doing: doing + "… (esc stops)", stop: stop}
	return m.do(func() then {
		rest := work(ctx)
		return func() tea.Cmd {
			defer stop()
			if m.job, m.news = nil, nil; ctx.Err() != nil {
				m.dropDraft()
				m.say("Stopped.")
				return nil
			}
			return tea.Batch(rest(), m.read())
		}
	})
}

// refused asks for the target or the reason that a sending lacks, and tries again. Any other error it shows.
func (m *model) refused(err error, to, reason *string, again func() tea.Cmd) tea.Cmd {
	d := &dialog{verb: "go on", input: newInput(""), dismissed: m.dropDraft}
	lacking := reason
	switch {
	case errors.Is(err, session.ErrNoTarget):
		lacking, d.title, d.text = to, "Where to?", "This delivery has no target of its own. Give your handler's port or URL."
		d.check = func(typed string) error { _, err := tunnel.ParseTarget(typed); return err }
	case errors.Is(err, session.ErrNoReason):
		cause, _, _ := strings.Cut(err.Error(), ";")
		d.title, d.text = "Give a reason", cause+". Say why you send there; it is recorded with your name."
		d.check = func(typed string) error {
			if typed == "" {
				return errors.New("nothing is sent there without a reason")
			}
			return nil
		}
	default:
		m.dropDraft()
		m.fail(err)
		return nil
	}
	d.accept = func(typed string) tea.Cmd { *lacking = typed; return again() }
	m.dialog = d
	return nil
}

func (m *model) replay(id int64, options session.ReplayOptions) tea.Cmd {
	return m.start(fmt.Sprintf("Replaying #%d", id), func(ctx context.Context) then {
		result, err := m.Session.Replay(ctx, session.Subject{ID: id}, options)
		return func() tea.Cmd {
			if errors.Is(err, session.ErrBadEdit) {
				m.dialog = &dialog{
					title: "The edit is not a request", text: err.Error() + "\nNothing was sent, and your text is kept.", verb: "edit it again",
					accept: func(string) tea.Cmd { return m.openDraft(id) }, dismissed: m.dropDraft,
				}
				return nil
			} else if err != nil {
				return m.refused(err, &options.To, &options.Reason, func() tea.Cmd { return m.replay(id, options) })
			}
			m.dropDraft()
			how := "exactly"
			if options.Edited != nil {
				how = "as edited"
			} else if options.Resign == session.Resign {
				how = "freshly signed"
			}
			m.report(fmt.Sprintf("Replayed #%d %s", id, how), result)
			return nil
		}
	})
}

func (m *model) report(did string, result *session.Replayed) {
	e := &result.Exchange
	answer := present.Answer(&e.Attempt)
	answer.Text = fmt.Sprintf("%s: %s in %s", did, answer.Text, present.Latency(e.Latency))
	if e.Change.Summary != "" {
		answer.Text += " (" + e.Change.Summary + ")"
	}
	if reason := result.Reason(); reason != nil && answer.Tone != present.Good {
		answer.Text += ", " + present.Code(reason).Text
	}
	m.news = []present.Word{answer}
	for _, warning := range result.Warnings {
		m.news = append(m.news, present.Word{Text: strings.Replace(warning, "Use --resign.", "R signs it afresh.", 1), Tone: present.Warning})
	}
}

func (m *model) edit(id int64) tea.Cmd {
	return m.start(fmt.Sprintf("Opening #%d", id), func(ctx context.Context) then {
		request, err := m.Session.EditText(ctx, session.Subject{ID: id})
		return func() tea.Cmd {
			if err == nil {
				m.draft, err = editor.NewDraft(fmt.Sprintf("delivery-%d.http", id), request)
			}
			if err != nil {
				m.fail(err)
				return nil
			}
			return m.openDraft(id)
		}
	})
}

func (m *model) openDraft(id int64) tea.Cmd {
	draft := m.draft
	return tea.ExecProcess(draft.Command(m.ctx), func(ended error) tea.Msg {
		return then(func() tea.Cmd {
			edited, err := draft.Read(ended)
			if err != nil {
				m.dropDraft()
				m.fail(err)
				return nil
			}
			return m.replay(id, session.ReplayOptions{Edited: edited, Resign: session.ResignWhenNeeded})
		})
	})
}

func (m *model) dropDraft() {
	if m.draft != nil {
		m.draft.Remove()
		m.draft = nil
	}
}

func (m *model) toggleWatch(id int64) tea.Cmd {
	if m.watch == nil {
		return m.startWatch(id, session.ReplayOptions{})
	}
	m.watch.stop()
	m.watch = nil
	m.say("No longer replaying on save.")
	return nil
}

func (m *model) startWatch(id int64, options session.ReplayOptions) tea.Cmd {
	ctx, stop := context.WithCancel(m.ctx)
	m.watch = &job{doing: fmt.Sprintf("Replaying #%d each time you save your code (w stops)", id), stop: stop}
	return m.do(func() then {
		err := m.Session.Watch(ctx, m.WatchPaths, []session.Subject{{ID: id}}, options, func(saved string, result *session.Replayed) {
			did := fmt.Sprintf("%s replayed #%d", clock(result.Exchange.QueuedAt), id)
			if saved != "" {
				did += " on saving " + filepath.Base(saved)
			}
			m.tell(func() { m.report(did, result) })
		})
		return func() tea.Cmd {
			defer stop()
			if ctx.Err() != nil {
				return nil
			}
			if m.watch = nil; err == nil {
				return nil
			}
			return m.refused(err, &options.To, &options.Reason, func() tea.Cmd { return m.startWatch(id, options) })
		}
	})
}

// probe shows the plan, and sends nothing until the user agrees to it.
func (m *model) probe(id int64, options session.ProbeOptions) tea.Cmd {
	return m.start(fmt.Sprintf("Planning a probe of #%d", id), func(ctx context.Context) then {
		probing, err := m.Session.Probe(ctx, id, options)
		return func() tea.Cmd {
			if err != nil {
				return m.refused(err, &options.To, &options.Reason, func() tea.Cmd { return m.probe(id, options) })
			}
			m.dialog = &dialog{
				title: fmt.Sprintf("Probe the handler of #%d?", id), text: probing.Plan, verb: "send them",
				accept: func(string) tea.Cmd { return m.runProbe(id, probing) },
			}
			return nil
		}
	})
}

func (m *model) runProbe(id int64, probing *session.Probing) tea.Cmd {
	const stepsShown = 3
	requests := 0
	return m.start(fmt.Sprintf("Probing #%d", id), func(ctx context.Context) then {
		found, err := probing.Run(ctx, func(sent int, label string) {
			m.tell(func() {
				m.job.steps = append(m.job.steps, fmt.Sprintf("request %d: %s", sent, text.Line(label)))
				requests, m.job.steps = max(requests, sent), m.job.steps[max(0, len(m.job.steps)-stepsShown):]
			})
		})
		return func() tea.Cmd {
			if err != nil {
				m.fail(err)
				return nil
			}
			outcome := present.Word{Text: fmt.Sprintf("Probed #%d with %s", id, present.Count(requests, "request", "requests"))}
			if reason := found.Reason(); reason != nil {
				outcome.Text += fmt.Sprintf(": %s (%s)", reason.Code, reason.Certainty)
			}
			m.news, m.detail.tab = []present.Word{outcome}, whyTab
			return nil
		}
	})
}
