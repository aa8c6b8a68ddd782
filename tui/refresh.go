package tui

import (
	"context"
	"errors"
	"reflect"
	"time"

	tea "charm.land/bubbletea/v2"

	"whyhook/internal/session"
)

// reader keeps the list current, with one read of the record at a time.
type reader struct {
	changes <-chan struct{}
	stop    context.CancelFunc // of the read or the wait that is under way
	reading bool
}

// snapshot is all that one read learns.
type snapshot struct {
	window
	all, failures int64
	// unkeyed is the providers of these rows, and "" for any at all, that no secret is known for.
	unkeyed map[string]bool
}

// read replaces whatever read or wait is under way.
func (m *model) read() tea.Cmd {
	m.reader.stop()
	ctx, stop := context.WithCancel(m.ctx)
	m.reader.stop, m.reader.reading = stop, true
	q, anchor, reach := m.list.query, m.list.anchor(), 2*m.listCapacity()+8
	return m.do(func() then {
		began := time.Now()
		read, err := readSnapshot(ctx, m.Session, q, anchor, reach)
		took := time.Since(began)
		return func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			m.reader.reading = false
			switch {
			case err != nil:
				m.fail(err)
			case !m.list.take(read.window, anchor):
				return m.read()
			default:
				m.all, m.failures, m.unkeyed = read.all, read.failures, read.unkeyed
				if more := m.readIfShort(); more != nil {
					return more
				}
			}
			return m.awaitChange(ctx, took)
		}
	})
}

func readSnapshot(ctx context.Context, s *session.Session, q query, anchor int64, reach int) (read snapshot, err error) {
	if read.window, err = readWindow(ctx, s, q, anchor, reach); err != nil {
		return read, err
	}
	read.unkeyed = map[string]bool{"": !s.KnowsSecret("")}
	for i := range read.rows {
		provider := read.rows[i].Provider
		if _, asked := read.unkeyed[provider]; !asked {
			read.unkeyed[provider] = !s.KnowsSecret(provider)
		}
	}
	read.all, read.failures, err = s.Count(ctx)
	return read, err
}

// awaitChange reads again when the record changes. It first rests in proportion
// to the last read, so that a slow search never takes the time of deliveries, nor redrawing that of keys.
func (m *model) awaitChange(ctx context.Context, lastRead time.Duration) tea.Cmd {
	const restPerRead, shortestRest, longestRest = 4, 100 * time.Millisecond, 5 * time.Second
	return func() tea.Msg {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(max(restPerRead*lastRead, shortestRest), longestRest)):
		}
		select {
		case <-ctx.Done():
			return nil
		case <-m.reader.changes:
		}
		return then(func() tea.Cmd {
			if ctx.Err() != nil {
				return nil
			}
			return m.read()
		})
	}
}

// narrow shows the newest deliveries that match a query.
func (m *model) narrow(q query) tea.Cmd {
	m.list.follow()
	m.list.query, m.list.loaded, m.zoomed = q, false, false
	return m.read()
}

// readDetail fetches the selected delivery's bytes, if those at hand are another's or out of date.
func (m *model) readDetail() tea.Cmd {
	p, selected := &m.detail, m.list.selected()
	if selected == nil || p.reveal == p.askedReveal && reflect.DeepEqual(*selected, p.asked) {
		return nil
	}
	if p.stop != nil {
		// A search for one delivery must not hold up the next. A read of the same one may finish first.
		if selected.ID != p.asked.ID {
			p.stop()
		}
		return nil
	}
	ctx, stop := context.WithCancel(m.ctx)
	p.asked, p.askedReveal, p.stop = *selected, p.reveal, stop
	id, reveal := selected.ID, p.reveal
	return m.do(func() then {
		c, err := readContent(ctx, m.Session, id, reveal)
		return func() tea.Cmd {
			switch {
			case err == nil:
				p.content = c
			case ctx.Err() != nil:
				p.asked = session.Delivery{}
			case !errors.Is(err, session.ErrNotFound):
				m.fail(err)
			}
			stop()
			p.stop = nil
			return nil
		}
	})
}
