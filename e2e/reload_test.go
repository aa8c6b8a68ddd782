//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/internal/hooktest"
	"whyhook/internal/testenv"
	"whyhook/internal/zoo"
)

// reloader is a development server that restarts when its file is saved.
type reloader struct {
	*process
	addr, file string
}

// startReloader serves a copy of a file from dir.
func startReloader(t *testing.T, dir, source string, command ...string) reloader {
	r := reloader{addr: hooktest.FreeAddr(t), file: filepath.Join(dir, filepath.Base(source))}
	must(0, os.WriteFile(r.file, must(os.ReadFile(source)), 0o600))
	_, port, _ := net.SplitHostPort(r.addr)
	cmd := exec.Command(testenv.Program(t, command[0]), strings.Fields(strings.ReplaceAll(strings.Join(command[1:], " "), "{addr}", r.addr))...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PORT="+port, "PYTHONDONTWRITEBYTECODE=1")
	r.process = start(t, dir, cmd).awaitPort(r.addr)
	return r
}

func django(t *testing.T) reloader {
	const python = "/usr/bin/python3"
	if exec.Command(testenv.Program(t, python), "-c", "import django").Run() != nil {
		testenv.Missing(t, "Django is not installed")
	}
	return startReloader(t, t.TempDir(), "testdata/manage.py", python, "manage.py", "runserver", "{addr}")
}

func nodeWatch(t *testing.T) reloader {
	return startReloader(t, t.TempDir(), "testdata/server.mjs", "node", "--watch", "server.mjs")
}

// edit saves the file once the server has had time to begin watching it: Django looks once a second.
func (r reloader) edit(old, replacement string) {
	time.Sleep(1500 * time.Millisecond)
	code := must(os.ReadFile(r.file))
	if !bytes.Contains(code, []byte(old)) {
		r.t.Fatalf("%s has no %q", r.file, old)
	}
	must(0, os.WriteFile(r.file, bytes.Replace(code, []byte(old), []byte(replacement), 1), 0o600))
}

func TestReloadingServersLoseNothing(t *testing.T) {
	t.Parallel()
	for name, startServer := range map[string]func(*testing.T) reloader{"Django": django, "node": nodeWatch} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, p := startServer(t), newProject(t)
			senders := startLoad(t, p.door(server.addr, "--secret", secret), 2, 10*time.Millisecond)
			server.edit("STATUS = 200", "STATUS = 201")
			senders.awaitStatus(t, 201)
			server.edit("STATUS = 201", "STATUS = 200")
			senders.awaitStatus(t, 200)
			senders.checkNothingLost(t, p, server.process)
			if len(senders.byStatus) != 3 || senders.byStatus[202] == 0 {
				t.Errorf("the senders got %v; want only 2xx, and some held", senders.byStatus)
			}
		})
	}
}

func (p *process) expectLine(n int, start string) {
	p.t.Helper()
	if line := p.awaitLine(n); !strings.Contains(line, start) {
		p.t.Fatalf("line %d has no %q:\n%s", n, start, strings.Join(p.lines(), "\n"))
	}
}

func TestWatchTurnsGreenWhenTheBugIsFixed(t *testing.T) {
	t.Parallel()
	z, p := zoo.Open(t, testenv.Dir(t, "WHYHOOK_ZOO")), newProject(t)
	for _, name := range []string{"node_modules", "cases.json"} {
		must(0, os.Symlink(must(filepath.Abs(filepath.Join(z.Dir, name))), filepath.Join(p.dir, name)))
	}
	server := startReloader(t, p.dir, filepath.Join(z.Dir, "server.mjs"), "node", "--watch", "server.mjs")
	const route = "/stripe/restringified"
	var held string
	for _, c := range z.Cases {
		if c.Name() == "node"+route {
			held = c.Secret
		}
	}
	then := time.Now().Add(-time.Hour)
	hooktest.Send(t, p.door(server.addr), hooktest.Stripe(route, "{\n  \"id\": \"evt_1\"\n}", held, then), 400)

	watch := start(t, t.TempDir(), p.command("replay", "last", "--watch", ".", "--secret", held))
	watch.expectLine(0, "FAIL 400")
	server.edit(`"`+route+`", json, stripe((req) => JSON.stringify(req.body))`, `"`+route+`", raw, stripe()`)
	watch.expectLine(1, "ok   200")
}

func TestWatchNeverReportsDjangosOldCode(t *testing.T) {
	t.Parallel()
	server, p := django(t), newProject(t)
	hooktest.Send(t, p.door(server.addr), event("evt_1"), 200)
	watch := start(t, t.TempDir(), p.command("replay", "last", "--watch", filepath.Dir(server.file)))
	watch.expectLine(0, "ok   200")
	for n, status := range []int{201, 202} {
		server.edit(fmt.Sprint("STATUS = ", status-1), fmt.Sprint("STATUS = ", status))
		watch.expectLine(n+1, fmt.Sprint("ok   ", status))
	}
}
