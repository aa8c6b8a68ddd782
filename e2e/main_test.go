// Package e2e tests whyhook as real processes, on loopback.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"whyhook/internal/hooktest"
	"whyhook/internal/session"
	"whyhook/internal/testenv"
	"whyhook/store"
)

const (
	secret = hooktest.Secret
	token  = "relay-token-of-the-test"
)

func TestMain(m *testing.M) {
	if addr := os.Getenv(handlerVariable); addr != "" {
		serveAndLog(addr)
	}
	os.Exit(m.Run())
}

// must is for what can only fail if the test or the machine is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// process runs until it is killed or the test ends.
type process struct {
	t              *testing.T
	stdout, stderr string // files
	exited         chan struct{}
	kill           func() // as kill -9 does
}

// start appends the command's output to files in dir, so that a restart adds to them.
func start(t *testing.T, dir string, cmd *exec.Cmd) *process {
	p := &process{t: t, stdout: filepath.Join(dir, "stdout.log"), stderr: filepath.Join(dir, "stderr.log"), exited: make(chan struct{})}
	const appending = os.O_CREATE | os.O_WRONLY | os.O_APPEND
	stdout, stderr := must(os.OpenFile(p.stdout, appending, 0o600)), must(os.OpenFile(p.stderr, appending, 0o600))
	cmd.Stdout, cmd.Stderr = stdout, stderr
	killAll := withChildren(cmd)
	must(0, errors.Join(cmd.Start(), stdout.Close(), stderr.Close()))
	go func() {
		defer close(p.exited)
		_ = cmd.Wait() // It ends by being killed.
	}()
	p.kill = sync.OnceFunc(func() {
		killAll()
		<-p.exited
	})
	t.Cleanup(p.kill)
	return p
}

// await waits for a condition that the process brings about.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	testenv.Eventually(p.t, what, func() bool {
		select {
		case <-p.exited:
			p.t.Fatalf("the process ended before %s:\n%s", what, must(os.ReadFile(p.stderr)))
		default:
		}
		return holds()
	})
}

// lines returns the whole lines printed so far.
func (p *process) lines() []string {
	lines := strings.Split(string(must(os.ReadFile(p.stdout))), "\n")
	return lines[:len(lines)-1]
}

func (p *process) awaitLine(n int) string {
	p.t.Helper()
	p.await("a line of output", func() bool { return len(p.lines()) > n })
	return p.lines()[n]
}

func (p *process) awaitPort(addr string) *process {
	p.t.Helper()
	p.await(addr+" opens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})
	return p
}

// project runs whyhook in a folder of its own.
type project struct {
	t   *testing.T
	dir string
}

func newProject(t *testing.T) project { return project{t, t.TempDir()} }

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Binary(p.t), args...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "WHYHOOK_HOME="+filepath.Join(p.dir, "home"), "XDG_CONFIG_HOME="+p.dir, "WHYHOOK_TOKEN="+token)
	return cmd
}

// try runs a command to its end, and returns its output. Exit status 1 is a result, and is passed over.
func (p project) try(args ...string) (stdout []byte, ok bool) {
	p.t.Helper()
	stdout, err := p.command(args...).Output()
	if exit, exited := errors.AsType[*exec.ExitError](err); exited && exit.ExitCode() != 1 {
		p.t.Fatalf("whyhook %s: %v\n%s", strings.Join(args, " "), err, exit.Stderr)
	}
	return stdout, err == nil
}

func (p project) run(args ...string) []byte {
	p.t.Helper()
	stdout, ok := p.try(args...)
	if !ok {
		p.t.Fatalf("whyhook %s failed:\n%s", strings.Join(args, " "), stdout)
	}
	return stdout
}

// serve starts listen or relay, and returns once it is ready.
func (p project) serve(args ...string) *process {
	p.t.Helper()
	server := start(p.t, p.t.TempDir(), p.command(append(args, "--json")...))
	if line := server.awaitLine(0); !strings.Contains(line, `"type":"ready"`) {
		p.t.Fatalf("the first line is %s", line)
	}
	return server
}

// door starts listen with the local door, and returns its address.
func (p project) door(target string, flags ...string) string {
	addr := hooktest.FreeAddr(p.t)
	p.serve(append([]string{"listen", target, "--addr", addr, "--web", "off"}, flags...)...)
	return addr
}

// list returns deliveries, oldest first.
func (p project) list(flags ...string) (all []session.Delivery) {
	p.t.Helper()
	for line := range bytes.Lines(p.run(append([]string{"list", "--json", "--limit", "0"}, flags...)...)) {
		all = append(all, decode[session.Delivery](line))
	}
	slices.SortFunc(all, func(a, b session.Delivery) int { return int(a.ID - b.ID) })
	return all
}

func (p project) awaitNonePending() {
	p.t.Helper()
	testenv.Eventually(p.t, "no delivery to be pending", func() bool { return len(p.list("--state", string(store.Pending), "--limit", "1")) == 0 })
}

func decode[T any](data []byte) (value T) {
	must(0, json.Unmarshal(data, &value))
	return value
}

// tunnel is a relay and its client, which serve the host hooks.example.test.
type tunnel struct {
	project       // the client's
	addr          string
	relay, client *process
	relayHome     project
	target        string
	flags         []string
}

func newTunnel(t *testing.T, target string, flags ...string) *tunnel {
	u := &tunnel{project: newProject(t), addr: hooktest.FreeAddr(t), relayHome: newProject(t), target: target, flags: flags}
	u.startRelay()
	u.startClient()
	return u
}

func (u *tunnel) startRelay() {
	u.relay = u.relayHome.serve("relay", "--addr", u.addr, "--domain", "example.test")
}

func (u *tunnel) startClient() {
	u.client = u.serve(append([]string{"listen", u.target, "--relay", "http://" + u.addr, "--name", "hooks", "--web", "off"}, u.flags...)...)
}
