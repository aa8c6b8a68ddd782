// Package tui is the terminal view of a session. It holds no logic of its own.
package tui

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"whyhook/internal/session"
)

// Options say what to show.
type Options struct {
	Session *session.Session
	// WebLink returns a link that signs a browser in, to a delivery or with 0 to the list. It is nil with no web page.
	WebLink func(deliveryID int64) string
	// WatchPaths hold the code whose saving replays a delivery.
	WatchPaths []string
	// Guide says what to do next with the selected delivery. It may be nil.
	Guide func(selected *session.Delivery) Step
}

// Step is one line of a guided tour.
type Step struct {
	Text string
	Do   func() // what StepKey does now; it may be nil, and must not block
}

// StepKey is the key that takes a Step.
const StepKey = "x"

// framesPerSecond lets a key be drawn within 16 ms. No frames run while nothing changes.
const framesPerSecond = 120

// Run returns when the user quits or ctx ends. The caller runs the listener, or Session.Follow, beside it.
func Run(ctx context.Context, options Options) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	changes, unsubscribe := options.Session.Subscribe()
	defer unsubscribe()

	settings := []tea.ProgramOption{tea.WithContext(ctx), tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond)}
	if os.Getenv("NO_COLOR") != "" { // Bubble Tea knows only the values that read as true.
		settings = append(settings, tea.WithColorProfile(colorprofile.ASCII))
	}
	working, stopWork := context.WithCancel(ctx)
	m := newModel(working, options, changes)
	program := tea.NewProgram(m, settings...)
	m.send = program.Send
	_, err := program.Run()

	stopWork()
	m.wait()
	m.dropDraft()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// then is the message of slow work: the rest of that work, which Update runs with the model to itself.
type then func() tea.Cmd

// background runs slow work, and lets Run wait for it so that the session is not closed beneath it.
type background struct {
	ctx     context.Context
	send    func(tea.Msg) // for work that reports as it goes
	running sync.RWMutex
	ended   bool
}

func (b *background) do(work func() then) tea.Cmd {
	return func() tea.Msg {
		b.running.RLock()
		defer b.running.RUnlock()
		if b.ended {
			return nil
		}
		return work()
	}
}

// tell has Update make a change, from work that is still running.
func (b *background) tell(change func()) {
	b.send(then(func() tea.Cmd { change(); return nil }))
}

func (b *background) wait() {
	b.running.Lock()
	defer b.running.Unlock()
	b.ended = true
}
