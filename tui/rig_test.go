//go:build unix

package tui_test

import (
	"encoding/base64"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"whyhook/internal/hooktest"
	"whyhook/internal/terminal"
	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

const (
	esc   = "\x1b[27u" // A lone ESC byte could merge with the next key on a busy machine.
	enter = "\r"
	up    = "\x1b[A"
	down  = "\x1b[B"
	left  = "\x1b[D"
	ctrlC = "\x03"
)

// rig is the real binary in a terminal, in a project of its own, in front of a handler.
type rig struct {
	*testing.T
	*terminal.Terminal
	dir, temp     string
	env           []string
	width, height int
	background    color.Color
	handler       *hooktest.Handler
	door          string
	sent          int
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, dir: t.TempDir(), temp: t.TempDir(), width: 80, height: 24, background: color.Black, handler: hooktest.NewHandler(t)}
	r.env = []string{"PATH=" + r.temp + ":/usr/bin:/bin", "HOME=" + r.temp, "TMPDIR=" + r.temp, "WHYHOOK_HOME=" + t.TempDir()}
	return r
}

func (r *rig) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(r), args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) start(args ...string) {
	r.Helper()
	started, err := terminal.Start(r.command(args...), r.width, r.height, r.background)
	r.must(err)
	r.Terminal = started
	r.Cleanup(started.Close)
}

// listen starts the TUI with the tests' secret.
func (r *rig) listen(flags ...string) *rig {
	r.Helper()
	return r.listenWith(append(flags, "--secret", hooktest.Secret)...)
}

func (r *rig) listenWith(flags ...string) *rig {
	r.Helper()
	r.start(append([]string{"listen", r.handler.Addr, "--addr", "127.0.0.1:0", "--web", "off"}, flags...)...)
	r.see("● listening", "No deliveries yet")
	r.door = regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(r.Text())
	return r
}

func (r *rig) see(parts ...string) {
	r.Helper()
	r.must(r.AwaitText(parts...))
}

func (r *rig) seeNo(part string) {
	r.Helper()
	r.must(r.Await(fmt.Sprintf("%q to go", part), func(text string) bool { return !strings.Contains(text, part) }))
}

// press types keys, and waits for all of these to be on screen.
func (r *rig) press(keys string, parts ...string) {
	r.Helper()
	r.must(r.Type(keys))
	r.see(parts...)
}

// moveTo types keys, and waits for the cursor and the detail to be on a delivery.
func (r *rig) moveTo(keys string, id int) {
	r.Helper()
	r.press(keys, fmt.Sprintf("#%d ", id))
	cursor := regexp.MustCompile(fmt.Sprintf(`▸ *%d `, id))
	r.must(r.Await("the cursor", cursor.MatchString))
}

func (r *rig) send(raw string) {
	r.Helper()
	_, err := hooktest.Try(r.door, raw)
	r.must(err)
	r.sent++
}

// deliver sends a GitHub event that is signed with a secret.
func (r *rig) deliver(body, secret string) {
	r.Helper()
	r.send(hooktest.GitHub("/hooks", fmt.Sprint("delivery-", r.sent), body, secret))
}

func (r *rig) deliverMany(n int) {
	r.Helper()
	for range n {
		r.deliver(fmt.Sprintf(`{"order":"number-%d."}`, r.sent+1), hooktest.Secret)
	}
}

// withHeader adds a line to a request's head.
func withHeader(raw, line string) string { return strings.Replace(raw, "\r\n", "\r\n"+line+"\r\n", 1) }

func (r *rig) answer(status int, body string) {
	r.handler.Answer(func(*wire.Request) *wire.Response { return wire.NewTextResponse(status, body) })
}

// script puts a shell script on the PATH.
func (r *rig) script(name, body string) {
	r.Helper()
	r.must(os.WriteFile(filepath.Join(r.temp, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700))
}

func (r *rig) clipboard() string {
	r.Helper()
	osc52 := regexp.MustCompile("\x1b]52;c;([^\a]*)\a")
	testenv.Eventually(r, "the clipboard", func() bool { return osc52.MatchString(r.Written()) })
	all := osc52.FindAllStringSubmatch(r.Written(), -1)
	copied, err := base64.StdEncoding.DecodeString(all[len(all)-1][1])
	r.must(err)
	return string(copied)
}

func (r *rig) leftInTemp(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(r.temp, pattern))
	r.must(err)
	return found
}
