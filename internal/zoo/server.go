package zoo

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"whyhook/inspect/answer"
	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

// Server is a running process that serves handlers on loopback.
type Server struct {
	Addr string // host:port
	Log  string // the file that takes its output, and so its effect lines
}

// Start runs a command in dir until the test ends, and waits for it to listen.
// The port is given as PORT and in place of any {port} in the command. The
// command must be the server itself, not a launcher that would leave it behind.
func Start(t testing.TB, dir string, command []string, env ...string) *Server {
	t.Helper()
	s := &Server{Addr: freeAddr(t), Log: filepath.Join(t.TempDir(), "output")}
	_, port, _ := net.SplitHostPort(s.Addr)
	// A file, unlike a pipe, holds an effect line before the answer that follows it is read.
	log, err := os.OpenFile(s.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	cmd := exec.Command(testenv.Program(t, command[0]))
	for _, arg := range command[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(arg, "{port}", port))
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.Env = append(append(os.Environ(), "PORT="+port, "PYTHONDONTWRITEBYTECODE=1"), env...)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait() // It ends by being killed.
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-exited
	})

	testenv.Eventually(t, command[0]+" to listen", func() bool {
		select {
		case <-exited:
			output, _ := os.ReadFile(s.Log)
			testenv.Missing(t, strings.Join(command, " ")+" does not start here:\n"+string(output))
		default:
		}
		conn, err := net.Dial("tcp", s.Addr)
		return err == nil && conn.Close() == nil
	})
	return s
}

func freeAddr(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}

// Effects counts the times that the handler at route has done its work.
func (s *Server) Effects(route string) (int, error) {
	output, err := os.ReadFile(s.Log)
	return strings.Count(string(output), "effect "+route+"\n"), err
}

// Send returns a function that sends exact bytes to addr, on a connection each.
func Send(addr string) answer.Send {
	return func(ctx context.Context, req *wire.Request, _ string) answer.Reply {
		start := time.Now()
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return answer.Reply{Err: err}
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		// A handler may answer before it has read the body; the read below tells.
		go conn.Write(req.Raw()) //nolint:errcheck
		resp, err := wire.ReadResponse(bufio.NewReader(conn), req.Method)
		if err != nil {
			return answer.Reply{Err: err, Latency: time.Since(start)}
		}
		return answer.Reply{Response: resp, Latency: time.Since(start)}
	}
}
