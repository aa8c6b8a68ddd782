package link

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/gorilla/websocket"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/protocol"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/wire"
)

func frame(kind protocol.Kind, payload string) string {
	return string(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(payload)))) + payload
}

func delivery(kind protocol.Kind, origin, request string) string {
	return frame(kind, "0123456789abcdef"+"\x00\x00\x00\x00\x00\x00\x00\x01"+string([]byte{0, byte(len(origin))})+origin+request)
}

func welcomeAt(now time.Time) string {
	return frame(protocol.KindWelcome, fmt.Sprintf(`{"origin":"http://r","prefix":"/app","time":%q}`, now.Format(time.RFC3339Nano)))
}

var (
	welcome  = welcomeAt(time.Now())
	live     = delivery(protocol.KindDeliver, "http://r", tt.Post("r", "/app", "x"))
	queued   = delivery(protocol.KindQueued, "http://r", tt.Post("r", "/app", "x"))
	batchEnd = frame(protocol.KindBatchEnd, "")
)

// mockRelay upgrades every request, and then plays its part.
func mockRelay(t testing.TB, play func(*websocket.Conn)) Config {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(websocket.Upgrader).Upgrade(w, r, http.Header{protocol.HeaderVersion: {fmt.Sprint(protocol.Version)}})
		if err == nil {
			defer conn.Close()
			play(conn)
		}
	}))
	t.Cleanup(server.Close)
	return Config{RelayURL: server.URL, Name: "app", Token: "token"}
}

// saying writes a stream, and notes what comes back.
func saying(stream string, heard *tt.Log[string]) func(*websocket.Conn) {
	return func(conn *websocket.Conn) {
		_ = conn.WriteMessage(websocket.BinaryMessage, []byte(stream))
		for _, message, err := conn.ReadMessage(); err == nil; _, message, err = conn.ReadMessage() {
			heard.Add(string(message))
		}
	}
}

func run(t *testing.T, config Config, receiver *tt.Receiver) {
	config.OnStatus = receiver.Statuses.Add
	tt.Start(t, func(ctx context.Context) error { return Run(ctx, config, receiver) })
}

var nonsense = map[string]string{
	"no welcome":           live,
	"a welcome not JSON":   frame(protocol.KindWelcome, "{"),
	"escapes in the URL":   frame(protocol.KindWelcome, `{"origin":"http://r\u001b[2J"}`),
	"another's prefix":     frame(protocol.KindWelcome, `{"origin":"http://r","prefix":"/other"}`),
	"two welcomes":         welcome + welcome,
	"an unknown kind":      welcome + frame(99, ""),
	"a frame of 4 GiB":     welcome + "\x04\xff\xff\xff\xff",
	"a short delivery":     welcome + frame(protocol.KindDeliver, "abc"),
	"a short ping":         welcome + frame(protocol.KindPing, "abc"),
	"a bad origin":         welcome + delivery(protocol.KindDeliver, "file:///x", tt.Get("r", "/")),
	"a request for a host": welcome + delivery(protocol.KindDeliver, "http://r", tt.Get("r", "http://other.test/")),
	"two requests in one":  welcome + delivery(protocol.KindDeliver, "http://r", tt.Get("r", "/")+tt.Get("r", "/")),
	"an endless batch":     welcome + strings.Repeat(queued, protocol.MaxBatchCount+1),
	"an empty batch":       welcome + batchEnd,
}

func TestNonsenseEndsTheConnectionAndReachesNobody(t *testing.T) {
	for name, stream := range nonsense {
		t.Run(name, func(t *testing.T) {
			receiver := new(tt.Receiver)
			run(t, mockRelay(t, saying(stream, new(tt.Log[string]))), receiver)
			if err := receiver.AwaitState(t, tunnel.LinkDown).Err; !strings.Contains(err.Error(), "broke the protocol") {
				t.Error(err)
			}
			if len(receiver.Received.All())+len(receiver.Kept.All()) > 0 {
				t.Error("something arrived")
			}
		})
	}
}

func TestARelayCannotPileUpDeliveries(t *testing.T) {
	receiver := &tt.Receiver{OnReceive: func(tunnel.Arrival) *wire.Response {
		<-t.Context().Done()
		return wire.NewResponse(http.StatusOK, nil, nil)
	}}
	var heard tt.Log[string]
	run(t, mockRelay(t, saying(welcome+strings.Repeat(live, maxBusy+1), &heard)), receiver)
	heard.Find(t, "a refusal", func(message string) bool { return strings.Contains(message, "HTTP/1.1 429") })
	if got := len(receiver.Received.Await(t, maxBusy)); got != maxBusy {
		t.Errorf("%d are held", got)
	}
}

func TestArrivalsCarryTheClockOffset(t *testing.T) {
	receiver := new(tt.Receiver)
	run(t, mockRelay(t, saying(welcomeAt(time.Now().Add(-time.Hour))+live, new(tt.Log[string]))), receiver)
	if offset := receiver.Received.Await(t, 1)[0].ClockOffset; offset.Round(5*time.Minute) != time.Hour {
		t.Errorf("the offset is %v", offset)
	}
}

func TestWhatTryingAgainCannotMendEndsRun(t *testing.T) {
	answering := func(answer string) string {
		return tt.Handle(tt.Listen(t), func(*wire.Request, net.Conn) string { return answer }).String()
	}
	for cause, config := range map[string]Config{
		"upgrade whyhook on this client": {RelayURL: answering("HTTP/1.1 426 No\r\nWhyhook-Protocol: 99\r\nContent-Length: 0\r\n\r\n")},
		"upgrade whyhook on the relay":   {RelayURL: answering("HTTP/1.1 426 No\r\nWhyhook-Protocol: 0\r\nContent-Length: 0\r\n\r\n")},
		"not answer as a whyhook relay":  {RelayURL: answering(tt.OK)},
		"302 Found":                      {RelayURL: answering("HTTP/1.1 302 Found\r\nLocation: /x\r\nContent-Length: 0\r\n\r\n")},
		"refused the link":               {RelayURL: answering("HTTP/1.1 401 No\r\nWhyhook-Protocol: 1\r\nContent-Type: text/plain\r\nContent-Length: 4\r\n\r\n\x1b[2J")},
		"scheme and host alone":          {RelayURL: "http://127.0.0.1/app"},
		"cannot name a tunnel":           {RelayURL: "localhost", Name: "My_App"},
		"the relay's own":                {RelayURL: "localhost", Name: "healthz"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		config.Name, config.Token = cmp.Or(config.Name, NewName()), "token"
		if err := Run(ctx, config, new(tt.Receiver)); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %q, want %q", err, cause)
		}
		cancel()
	}
}

func TestTheTokenNeedsTLSBeyondThisMachine(t *testing.T) {
	for address, plain := range map[string]bool{
		"http://relay.test": true, "ws://127.0.0.1.relay.test": true,
		"relay.test": false, "WSS://relay.test/": false, "localhost:8080": false, "http://[::1]:1": false,
	} {
		_, err := newClient(Config{RelayURL: address, Name: "app", Token: "token"}, nil)
		if plain && !errors.Is(err, ErrPlain) || !plain && err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestTheLinkGoesThroughTheProxy(t *testing.T) {
	config := mockRelay(t, saying(welcome+live, new(tt.Log[string])))
	relayAddress, proxy := strings.TrimPrefix(config.RelayURL, "http://"), tt.Listen(t)
	var asked tt.Log[string]
	tt.Accept(proxy, func(conn net.Conn) {
		req, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil {
			return
		}
		if asked.Add(req.Method + " " + req.Host + " " + req.Header.Get("Proxy-Authorization")); len(asked.All()) == 1 {
			fmt.Fprint(conn, "HTTP/1.1 407\r\n\r\n")
			return
		}
		far, err := net.Dial("tcp", relayAddress)
		if err != nil {
			return
		}
		defer far.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 Connected\r\n\r\n")
		go func() { _, _ = io.Copy(conn, far) }()
		_, _ = io.Copy(far, conn)
	})
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"HTTPS_PROXY", "https_proxy"} {
		t.Setenv(name, "http://a:b@"+proxy.Addr().String())
	}
	config.RelayURL, config.AllowPlain = "http://relay.test", true
	receiver := new(tt.Receiver)
	run(t, config, receiver)
	receiver.Received.Await(t, 1)
	if err := receiver.AwaitState(t, tunnel.LinkDown).Err; !strings.Contains(err.Error(), "407") || !slices.Contains(asked.All(), "CONNECT relay.test:80 Basic YTpi") {
		t.Error(err, asked.All())
	}
}

func FuzzFrames(f *testing.F) {
	for _, stream := range nonsense {
		f.Add(stream[:min(len(stream), 400)])
	}
	f.Add(welcome + live + queued + batchEnd + frame(protocol.KindPing, "12345678") + frame(protocol.KindPong, "1234567812345678") +
		frame(protocol.KindStatus, `{"waiting":1,"refused":1,"cause":"full"}`))
	streams := make(chan string, 1)
	config := mockRelay(f, func(conn *websocket.Conn) {
		_ = conn.WriteMessage(websocket.BinaryMessage, []byte(<-streams))
		_ = conn.WriteMessage(websocket.CloseMessage, nil)
		_, _ = io.Copy(io.Discard, conn.NetConn())
		_ = conn.NetConn().(*net.TCPConn).SetLinger(0)
	})
	f.Fuzz(func(t *testing.T, stream string) {
		receiver := new(tt.Receiver)
		c, err := newClient(config, receiver)
		tt.Must(t, err)
		defer c.workers.close()
		streams <- stream
		if s, err := c.connect(t.Context()); err == nil && s.run(t.Context()) == nil {
			t.Error("the session ended without a cause")
		}
		for _, arrival := range append(receiver.Received.All(), receiver.Kept.All()...) {
			if !strings.Contains(stream, string(arrival.Request.Raw())) || !protocol.ValidOrigin(arrival.Origin) {
				t.Errorf("%+v arrived", arrival)
			}
		}
		if shown := c.status.URL + c.status.Note; strings.ContainsFunc(shown, unicode.IsControl) {
			t.Errorf("%q would be shown", shown)
		}
	})
}
