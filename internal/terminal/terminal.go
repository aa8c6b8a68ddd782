// Package terminal runs a program in an emulated terminal, for tests, benchmarks and the README's picture.
package terminal

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"charm.land/cvt"
	"github.com/charmbracelet/x/term"
	"github.com/creack/pty"
)

// patience is long enough for a busy machine.
const patience = time.Minute

// Terminal is a pseudo-terminal with a screen, and the program in it.
type Terminal struct {
	Process *os.Process

	keyboard, device *os.File
	settings         *term.State // before the program ran
	drawn, exited    chan struct{}
	exit             error

	mu     sync.Mutex
	screen *cvt.Emulator
	output []byte
}

// Start runs a command on a screen of this size and background.
func Start(cmd *exec.Cmd, width, height int, background color.Color) (t *Terminal, err error) {
	t = &Terminal{screen: cvt.NewEmulator(width, height), drawn: make(chan struct{}, 1), exited: make(chan struct{})}
	t.screen.SetDefaultBackgroundColor(background)
	t.screen.SetBackgroundColor(background)
	if t.keyboard, t.device, err = pty.Open(); err != nil {
		return nil, err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.device, t.device, t.device, ownSession()
	cmd.Env = append(slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "TMUX=") }), "TERM=xterm-256color")
	if t.settings, err = term.GetState(t.keyboard.Fd()); err == nil {
		err = t.Resize(width, height)
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, t.keyboard.Close(), t.device.Close())
	}
	t.Process = cmd.Process
	go func() { _, _ = io.Copy(t.keyboard, t.screen) }() // The answers to the program's queries.
	go t.draw()
	go func() {
		t.exit = cmd.Wait()
		close(t.exited)
	}()
	return t, nil
}

func (t *Terminal) draw() {
	for buffer := make([]byte, 64<<10); ; {
		n, err := t.keyboard.Read(buffer)
		if err != nil {
			return
		}
		t.Look(func(screen *cvt.Emulator) {
			t.output = append(t.output, buffer[:n]...)
			_, _ = screen.Write(buffer[:n])
		})
		select {
		case t.drawn <- struct{}{}:
		default:
		}
	}
}

// Look reads the screen while nothing is drawn on it.
func (t *Terminal) Look(read func(*cvt.Emulator)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	read(t.screen)
}

// Text is what the screen shows, without its styles.
func (t *Terminal) Text() (text string) {
	t.Look(func(screen *cvt.Emulator) { text = screen.String() })
	return text
}

// Written is every byte that the program has written.
func (t *Terminal) Written() (output string) {
	t.Look(func(*cvt.Emulator) { output = string(t.output) })
	return output
}

// Type sends bytes as a keyboard would.
func (t *Terminal) Type(keys string) error {
	_, err := t.keyboard.WriteString(keys)
	return err
}

// Resize changes the screen's size and tells the program.
func (t *Terminal) Resize(width, height int) error {
	t.Look(func(screen *cvt.Emulator) { screen.Resize(width, height) })
	return pty.Setsize(t.keyboard, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)})
}

// Await returns as soon as a condition holds of the screen's text.
func (t *Terminal) Await(what string, holds func(text string) bool) error {
	for deadline := time.After(patience); !holds(t.Text()); {
		select {
		case <-t.drawn:
		case <-deadline:
			return fmt.Errorf("gave up waiting for %s on this screen:\n%s", what, t.Text())
		}
	}
	return nil
}

// AwaitText returns once the screen shows all of these at once.
func (t *Terminal) AwaitText(parts ...string) error {
	return t.Await(fmt.Sprintf("%q", parts), func(text string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// Wait returns how the program ended, or an error if it left the terminal's settings changed.
func (t *Terminal) Wait() error {
	select {
	case <-t.exited:
	case <-time.After(patience):
		return fmt.Errorf("the program is still running, with this screen:\n%s", t.Text())
	}
	if settings, err := term.GetState(t.keyboard.Fd()); err != nil || !reflect.DeepEqual(settings, t.settings) {
		return errors.Join(errors.New("the terminal's settings were not restored"), err, t.exit)
	}
	return t.exit
}

// Close ends the program if it still runs.
func (t *Terminal) Close() {
	_ = t.Process.Signal(os.Interrupt)
	select {
	case <-t.exited:
	case <-time.After(10 * time.Second):
		_ = t.Process.Kill()
		<-t.exited
	}
	_, _, _ = t.device.Close(), t.keyboard.Close(), t.screen.Close()
}
