package session

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/channel"
	"whyhook/tunnel/link"
)

// Run serves until ctx ends, or until a relay refuses the token or the name.
func (l *Listener) Run(ctx context.Context) error {
	defer l.Close()
	// The work behind the sources goes on until they have answered their last sender.
	behind, stop := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	l.lines.start(behind)
	workers.Go(func() { l.announcer.run(behind) })
	workers.Go(func() { l.follow(behind, func(changed bool) { l.onTick(behind, changed) }) })
	defer func() {
		stop()
		l.lines.wait()
		workers.Wait()
	}()

	sources, ctx := errgroup.WithContext(ctx)
	if l.door != nil {
		sources.Go(func() error { return tunnel.ServeDoor(ctx, l.door, l) })
	}
	switch o := l.options; {
	case o.Relay != "":
		sources.Go(func() error {
			return link.Run(ctx, link.Config{RelayURL: o.Relay, Name: o.Name, Token: o.Token, AllowPlain: o.AllowPlain, OnStatus: l.onStatus}, l)
		})
	case o.From != "":
		sources.Go(func() error { return l.runChannel(ctx) })
	default:
		l.onStatus(tunnel.LinkStatus{State: tunnel.LinkUp, URL: "http://" + l.door.Addr().String()})
	}
	if err := sources.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (l *Listener) runChannel(ctx context.Context) error {
	setting := "last event of " + l.options.From
	last, err := l.record.Setting(ctx, setting)
	if err != nil {
		return err
	}
	return channel.Run(ctx, channel.Config{URL: l.options.From, LastEventID: last, OnStatus: l.onStatus, OnEventID: func(id string) {
		l.report(ctx, "remember the channel's place", l.record.SetSetting(setting, id))
	}}, l)
}

func (l *Listener) onStatus(link tunnel.LinkStatus) {
	var before Status
	l.board.update(func(status *Status) {
		before = *status
		status.Link, status.Queued, status.URL, status.LinkError = link.State, link.Waiting, cmp.Or(link.URL, status.URL), ""
		if link.Err != nil {
			status.LinkError = link.Err.Error()
		}
	})
	up := link.State == tunnel.LinkUp
	switch {
	case link.Err != nil && !up:
		l.notify("the %s cannot be reached, trying again: %v", l.source(), link.Err)
	case link.Err != nil:
		l.notify("%v", link.Err)
	case up && before.Link != tunnel.LinkUp && l.wasReady():
		l.notify("the link is up again at %s, with %d waiting", time.Now().Format(time.TimeOnly), link.Waiting)
	}
	if link.Note != "" && link.Note != before.Notice {
		l.notify("%s", link.Note)
	}
	if up {
		l.readyOnce.Do(func() {
			err := l.signFolder(link.URL)
			if l.options.Relay != "" {
				err = errors.Join(err, l.record.SetSetting("name", l.options.Name))
			}
			l.report(context.Background(), "remember this listener", err)
			close(l.ready)
		})
	}
}

func (l *Listener) wasReady() bool {
	select {
	case <-l.ready:
		return true
	default:
		return false
	}
}

func (l *Listener) onTick(ctx context.Context, changed bool) {
	if changed {
		held, err := l.record.CountOwed(ctx)
		l.report(ctx, "count the held deliveries", err)
		l.board.update(func(status *Status) { status.Held = int(held) })
		if held > 0 {
			l.lines.openAll()
		}
		l.announcer.readJournal(ctx)
	}
	if l.Status().Held > 0 {
		l.lines.retryDue()
	}
}

// resumeInterrupted puts in line whatever was being forwarded when the last listener died.
func (l *Listener) resumeInterrupted(ctx context.Context) error {
	for ids, err := range l.pages(ctx, Filter{State: store.Pending}, 0) {
		if err != nil {
			return err
		}
		page, err := l.record.Load(ctx, ids)
		if err != nil {
			return err
		}
		for _, d := range page {
			if d.Owed() || d.Source == SourceImport || d.Originated() {
				continue
			}
			err := l.record.Update(store.Soon, d.ID, d.Progress, store.Update{Progress: func(p store.Progress) store.Progress {
				p.InLine = p.State == store.Pending
				return p
			}})
			if err != nil {
				return err
			}
		}
	}
	return nil
}
