package tunnel_test

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
)

// djangoServer is what runserver runs. It answers with the body that it read.
const djangoServer = `
from django.conf import settings
from django.core.servers.basehttp import run
settings.configure()
def app(env, start):
    body = env["wsgi.input"].read()
    start("200 OK", [("Content-Length", str(len(body)))])
    return [body]
import sys
run("127.0.0.1", int(sys.argv[1]), app, threading=True)
`

func TestDjangoReadsEveryRequestFromItsStart(t *testing.T) {
	python := testenv.Program(t, "/usr/bin/python3")
	if exec.Command(python, "-c", "import django").Run() != nil {
		testenv.Missing(t, "Django is not installed")
	}
	free := tt.Listen(t)
	target := tunnel.Target{Host: free.Addr().String()}
	free.Close()
	django := exec.CommandContext(t.Context(), python, "-c", djangoServer, strings.TrimPrefix(target.Host, "127.0.0.1:"))
	tt.Must(t, django.Start())
	t.Cleanup(func() { _ = django.Wait() })
	f := newForwarder(t)
	testenv.Eventually(t, "Django", func() bool { return f.Reachable(t.Context(), target) })
	for range 10 {
		wantStatus(t, f, target, "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n", http.StatusOK)
		time.Sleep(5 * time.Millisecond)
		if answer := wantStatus(t, f, target, small, http.StatusOK); string(answer.Body()) != "{}" {
			t.Errorf("got %q", answer.Raw())
		}
	}
}
