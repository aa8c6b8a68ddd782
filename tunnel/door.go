package tunnel

import (
	"context"
	"net"
	"time"

	"whyhook/tunnel/internal/server"
	"whyhook/tunnel/wire"
)

const doorBytesInFlight = 256 << 20

// ServeDoor takes deliveries straight from senders, or from another tunnel in
// front. It returns after ctx ends, once the answers in flight are written or
// a few seconds have passed.
func ServeDoor(ctx context.Context, listener net.Listener, receiver Receiver) error {
	plan := server.Plan{Endpoint: door{receiver}, Budget: server.NewBudget(doorBytesInFlight)}
	return server.Serve(ctx, listener, server.Config{Admit: func(*wire.Request) server.Plan { return plan }})
}

type door struct{ receiver Receiver }

func (d door) Deliver(req *wire.Request, _ net.Conn) *wire.Response {
	return d.receiver.Receive(Arrival{Request: req, At: time.Now(), Source: SourceDoor})
}
