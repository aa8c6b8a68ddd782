package relay_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"whyhook/tunnel"
	tt "whyhook/tunnel/internal/tunneltest"
	"whyhook/tunnel/link"
	"whyhook/tunnel/relay"
	"whyhook/tunnel/wire"
)

// passer forwards without recording.
type passer struct {
	tunnel.Receiver
	receive func(tunnel.Arrival) *wire.Response
}

func (p passer) Receive(arrival tunnel.Arrival) *wire.Response { return p.receive(arrival) }

// BenchmarkTunnel times relay, link and forwarder, with sender and handler in the same process.
func BenchmarkTunnel(b *testing.B) {
	for _, size := range []int{1 << 10, 16 << 10, 1 << 20} {
		for _, senders := range []int{1, 32} {
			b.Run(fmt.Sprintf("%dKB/%dconns", size>>10, senders), func(b *testing.B) { benchmarkTunnel(b, size, senders) })
		}
	}
}

func benchmarkTunnel(b *testing.B, size, senders int) {
	request := []byte(tt.Post("relay.test", "/app/hooks", strings.Repeat("x", size),
		"User-Agent: bench", "Content-Type: application/json", "Stripe-Signature: t=1700000000,v1="+strings.Repeat("0", 64)))
	handler := tt.Listen(b)
	tt.Accept(handler, func(conn net.Conn) {
		// It counts bytes instead of parsing, so that the profile is the tunnel's.
		for read := make([]byte, len(request)-len("/app")); ; {
			if _, err := io.ReadFull(conn, read); err != nil {
				return
			}
			_, _ = io.WriteString(conn, tt.OK)
		}
	})
	s := startRelay(b, relay.Config{})
	statuses, config := new(tt.Receiver), s.linkConfig("app")
	config.OnStatus = statuses.Statuses.Add
	receiver := passer{receive: forwarding(b, tunnel.Target{Host: handler.Addr().String()})}
	tt.Start(b, func(ctx context.Context) error { return link.Run(ctx, config, receiver) })
	statuses.AwaitState(b, tunnel.LinkUp)

	b.SetBytes(int64(size))
	b.ReportAllocs()
	b.ResetTimer()
	var sent atomic.Int64
	var all sync.WaitGroup
	for range senders {
		sender := tt.Dial(b, s.address)
		all.Go(func() {
			for answer := make([]byte, len(tt.OK)); sent.Add(1) <= int64(b.N); {
				_, _ = sender.Write(request)
				if _, err := io.ReadFull(sender.Conn, answer); err != nil || string(answer) != tt.OK {
					b.Errorf("got %q, %v", answer, err)
					return
				}
			}
		})
	}
	all.Wait()
}
