package relay_test

import (
	"context"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"whyhook/store/queue"
	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/link"
	"whyhook/tunnel/relay"
	"whyhook/tunnel/wire"
)

const token, otherToken = "first-token", "second-token"

// site is a relay on loopback, with a real queue.
type site struct {
	*relay.Relay
	t       testing.TB
	config  relay.Config
	file    string
	address string
	queue   *faultyQueue
	stop    func()
}

// faultyQueue fails when told to.
type faultyQueue struct {
	relay.Queue
	pushErr atomic.Pointer[error]
}

func (q *faultyQueue) Push(name string, d relay.Delivery) error {
	if err := q.pushErr.Load(); err != nil {
		return *err
	}
	return q.Queue.Push(name, d)
}

func startRelay(t testing.TB, config relay.Config) *site {
	t.Helper()
	config.Tokens = []string{token, otherToken}
	s := &site{t: t, config: config, file: filepath.Join(t.TempDir(), "relay.db")}
	s.serve(tt.Listen(t))
	return s
}

func (s *site) serve(listener net.Listener) {
	s.t.Helper()
	store, err := queue.Open(s.file)
	tt.Must(s.t, err)
	s.queue, s.address = &faultyQueue{Queue: store}, listener.Addr().String()
	s.config.Queue = s.queue
	s.Relay, err = relay.New(s.config)
	tt.Must(s.t, err)
	s.stop = tt.Start(s.t, func(ctx context.Context) error {
		defer store.Close()
		return s.Serve(ctx, listener)
	})
}

// restart comes back on a new port: another test could take the old one meanwhile.
func (s *site) restart() {
	s.t.Helper()
	s.stop()
	s.serve(tt.Listen(s.t))
}

func (s *site) linkConfig(name string) link.Config {
	return link.Config{RelayURL: "http://" + s.address, Name: name, Token: token}
}

// connect returns once the link is up.
func (s *site) connect(name string, receiver *tt.Receiver) (stop func()) {
	s.t.Helper()
	return connect(s.t, s.linkConfig(name), receiver)
}

func connect(t testing.TB, config link.Config, receiver *tt.Receiver) (stop func()) {
	t.Helper()
	config.OnStatus = receiver.Statuses.Add
	stop = tt.Start(t, func(ctx context.Context) error { return link.Run(ctx, config, receiver) })
	receiver.AwaitState(t, tunnel.LinkUp)
	return stop
}

// connectOverLine links the tunnel "app" over a line that the test can spoil.
func (s *site) connectOverLine(receiver *tt.Receiver, silence time.Duration) *line {
	s.t.Helper()
	line, config := newLine(s.t, s.address), s.linkConfig("app")
	config.RelayURL, config.Silence = line.url, silence
	connect(s.t, config, receiver)
	return line
}

// claim leaves a tunnel whose client is away.
func (s *site) claim(name string) {
	s.t.Helper()
	s.connect(name, new(tt.Receiver))()
}

func (s *site) send(raw string) *tt.Sender {
	s.t.Helper()
	return tt.Dial(s.t, s.address).Put(raw)
}

func (s *site) post(name, body string) *tt.Sender {
	s.t.Helper()
	return s.send(tt.Post("relay.test", "/"+name+"/hook", body))
}

func (s *site) stored(name string) int {
	s.t.Helper()
	batch, err := s.queue.Oldest(name, 1<<20, 1<<30)
	tt.Must(s.t, err)
	return len(batch)
}

func wantText(t testing.TB, got string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("got %q, want it to hold %q", got, part)
		}
	}
}

func wantRefusal(t testing.TB, config link.Config, want ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	err := link.Run(ctx, config, new(tt.Receiver))
	if err == nil {
		t.Fatalf("the link was not refused; want %q", want)
	}
	wantText(t, err.Error(), want...)
}

// stuck returns a receiver whose handler sits at a breakpoint until release is called or the test ends.
func stuck(t testing.TB) (receiver *tt.Receiver, release func()) {
	ctx, release := context.WithCancel(t.Context())
	return &tt.Receiver{OnReceive: func(tunnel.Arrival) *wire.Response {
		<-ctx.Done()
		return wire.NewTextResponse(200, "late")
	}}, release
}

// line is the network between a client and its relay.
type line struct {
	url    string
	to     atomic.Pointer[string]
	conns  tt.Log[net.Conn]
	muted  atomic.Int64 // this many of the first connections carry nothing, and never close
	isSlow atomic.Bool
}

func newLine(t testing.TB, to string) *line {
	listener := tt.Listen(t)
	l := &line{url: "http://" + listener.Addr().String()}
	l.to.Store(&to)
	tt.Accept(listener, func(client net.Conn) {
		far, err := net.Dial("tcp", *l.to.Load())
		if err != nil {
			return
		}
		defer far.Close()
		number := int64(len(l.conns.All()))
		l.conns.Add(client)
		ended := make(chan struct{}, 2)
		carry := func(to, from net.Conn) {
			_ = l.carry(to, from, number)
			ended <- struct{}{}
		}
		go carry(far, client)
		go carry(client, far)
		if <-ended; number < l.muted.Load() {
			<-t.Context().Done()
		}
	})
	return l
}

func (l *line) carry(to io.Writer, from io.Reader, number int64) error {
	for piece := make([]byte, 16<<10); ; {
		n, err := from.Read(piece)
		if err != nil {
			return err
		}
		if l.isSlow.Load() {
			time.Sleep(20 * time.Millisecond)
		}
		if number >= l.muted.Load() {
			_, _ = to.Write(piece[:n])
		}
	}
}

func (l *line) mute() { l.muted.Store(int64(len(l.conns.All()))) }

func (l *line) cut() {
	for _, conn := range l.conns.All() {
		conn.Close()
	}
}
