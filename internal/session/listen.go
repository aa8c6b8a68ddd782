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

	"github.com/gofrs/flock"

	"whyhook/store/sqlite"
	"whyhook/tunnel"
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
	if err := errors.Join(l.resumeInterrupted(ctx), l.announcer.skipPast(ctx)); err != nil {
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
	l.record.Flush() // Else the next listener could take a finished attempt for an interrupted one.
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
