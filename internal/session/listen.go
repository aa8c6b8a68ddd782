package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"whyhook/store"
	"whyhook/store/sqlite"
	"whyhook/tunnel"
	"whyhook/tunnel/channel"
	"whyhook/tunnel/link"
)

// Forwarding is when X-Forwarded-Proto, -Host and -Prefix are added.
type Forwarding string

// The choices. With auto, only a relayed delivery whose scheme signs the URL gets them.
const (
	ForwardedAuto Forwarding = "auto"
	ForwardedOn   Forwarding = "on"
	ForwardedOff  Forwarding = "off"
)

// ListenOptions say where deliveries come from and go. Target, Addr and Name
// are remembered for the project, and may then be left out.
type ListenOptions struct {
	Target string
	Addr   string // the door; it also opens when there is no other source

	Relay, Name, Token string
	AllowPlain         bool // send the token without TLS beyond this machine
	From               string

	PublicURL string
	Host      string
	Forwarded Forwarding
	Resign    bool
	Guard     bool

	// OnDeliveries is given deliveries in order, each time an attempt has changed
	// one. It may be slow, or nil; deliveries never wait for it.
	OnDeliveries func([]Delivery)
}

// Listener receives deliveries. One runs for each data folder.
type Listener struct {
	*Session
	options ListenOptions
	target  *tunnel.Target // nil if only endpoints take deliveries
	origin  string
	lock    *flock.Flock
	door    net.Listener
	space   sqlite.Space

	ready     chan struct{}
	readyOnce sync.Once
	lines     *lines
	gate      gate
	announcer *announcer
}

// Listen checks the options and takes the data folder and the door's port. Run then serves.
func (s *Session) Listen(ctx context.Context, options ListenOptions) (_ *Listener, err error) {
	l := &Listener{Session: s, options: options, ready: make(chan struct{}), space: sqlite.Space{Dir: s.options.Home}}
	l.lines, l.announcer = newLines(l), newAnnouncer(l)
	if err := l.takeFolder(); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			l.Close()
		}
	}()
	if err := l.configure(ctx); err != nil {
		return nil, err
	}
	if err := l.openDoor(ctx); err != nil {
		return nil, err
	}
	if err := l.resumeInterrupted(ctx); err != nil {
		return nil, err
	}
	target := ""
	if l.target != nil {
		target = l.target.String()
	}
	s.board.update(func(status *Status) {
		status.Listening, status.Target, status.Guard, status.Link = true, target, options.Guard, tunnel.LinkConnecting
		status.Source = l.source()
	})
	return l, s.record.SetSetting("target", target)
}

// Ready is closed once a delivery would be accepted, and Status has the URL.
func (l *Listener) Ready() <-chan struct{} { return l.ready }

// Close gives up the data folder and the port. Run does so by itself.
func (l *Listener) Close() {
	if l.door != nil {
		_ = l.door.Close()
	}
	_ = l.lock.Unlock()
}

func (l *Listener) source() string {
	switch {
	case l.options.Relay != "":
		return "relay"
	case l.options.From != "":
		return "channel"
	}
	return "door"
}

func (l *Listener) ownerFile() string { return filepath.Join(l.Session.options.Home, "listen.owner") }

func (l *Listener) takeFolder() error {
	home := l.Session.options.Home
	l.lock = flock.New(filepath.Join(home, "listen.lock"))
	if taken, err := l.lock.TryLock(); err != nil {
		return fmt.Errorf("cannot use the data folder (choose another with --home): %w", err)
	} else if !taken {
		owner, _ := os.ReadFile(l.ownerFile())
		return refuse(ErrConflict, "another whyhook listen (%s) is using %s; stop it, or choose another data folder with --home", owner, home)
	}
	return l.signFolder("starting")
}

// signFolder leaves a name for a second listener to print.
func (l *Listener) signFolder(url string) error {
	return os.WriteFile(l.ownerFile(), fmt.Appendf(nil, "pid %d, %s", os.Getpid(), url), 0o600)
}

func (l *Listener) configure(ctx context.Context) (err error) {
	o := &l.options
	if o.Relay != "" && o.From != "" {
		return refuse(ErrInvalid, "--relay and --from are two public URLs; choose one")
	}
	if o.Forwarded, err = oneOf("--forwarded value", string(cmp.Or(o.Forwarded, ForwardedAuto)), ForwardedAuto, ForwardedOn, ForwardedOff); err != nil {
		return err
	}
	if o.PublicURL != "" {
		if l.origin, err = originOf(o.PublicURL); err != nil {
			return err
		}
	}
	if err := checkHost(o.Host); err != nil {
		return err
	}
	if o.Target, err = l.remembered(ctx, "target", o.Target); err != nil {
		return err
	}
	if o.Target != "" {
		target, err := tunnel.ParseTarget(o.Target)
		if err != nil {
			return invalid(err)
		}
		l.target = &target
	} else if len(l.current().endpoints) == 0 {
		return refuse(ErrInvalid, "listen needs your handler's address the first time, as in: whyhook listen 3000")
	}
	if o.Relay != "" {
		if o.Name, err = l.remembered(ctx, "name", o.Name); err != nil {
			return err
		}
		o.Name = cmp.Or(o.Name, link.NewName())
	}
	if o.Guard {
		return l.armGuard(ctx)
	}
	for _, e := range l.current().endpoints {
		if e.problem != nil {
			l.notify("endpoint %s cannot check signatures: %v", e.Name, e.problem)
		}
	}
	return nil
}

func (s *Session) remembered(ctx context.Context, name, typed string) (string, error) {
	if typed != "" {
		return typed, nil
	}
	return s.record.Setting(ctx, name)
}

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
	case up && before.Link != tunnel.LinkUp && before.URL != "":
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

func (l *Listener) onTick(ctx context.Context, changed bool) {
	if changed {
		held, err := l.record.CountOwed(ctx)
		l.report(ctx, "count the held deliveries", err)
		l.board.update(func(status *Status) { status.Held = int(held) })
		l.announcer.readJournal(ctx)
	}
	if l.Status().Held > 0 {
		l.report(ctx, "find the retries that are due", l.lines.retryDue(ctx))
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
			if d.Owed() || d.Source == SourceImport || d.Source == SourceSend || d.Source == SourceTest {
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
