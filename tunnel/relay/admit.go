package relay

import (
	"bufio"
	"context"
	"net"
	"net/http"

	"whyhook/tunnel/internal/protocol"
	"whyhook/tunnel/internal/server"
	"whyhook/tunnel/wire"
)

const healthPath = "/healthz"

// admitter returns what routes a request by its head. Links last until ctx ends.
func (r *Relay) admitter(ctx context.Context) func(*wire.Request) server.Plan {
	return func(req *wire.Request) server.Plan {
		// Upgrades are never tunnelled, so taking links on any host and path shadows nothing.
		if req.Header.Has(protocol.HeaderVersion) && req.Header.HasToken("Upgrade", "websocket") {
			return server.Plan{Hijack: func(conn net.Conn, reader *bufio.Reader) { r.serveLink(ctx, req, conn, reader) }}
		}
		name, named := r.address.tunnelName(req)
		if s := r.find(name); named && s != nil {
			return server.Plan{Endpoint: s, Budget: s.inFlight}
		}
		if req.Path() == healthPath && needsAnswer(req) && (!named || r.address.domain == "") {
			return server.Plan{Answer: wire.NewTextResponse(http.StatusOK, "ok")}
		}
		r.metrics.count(outcomeUnknown)
		return server.Plan{Answer: ownAnswer(http.StatusNotFound, "there is no tunnel at this address")}
	}
}

func (r *Relay) refused(refusal *wire.Error) {
	r.metrics.refused(refusal.Status)
	r.complain("request refused", "status", refusal.Status) // The cause may quote the sender's headers.
}

// needsAnswer reports a request that is pointless without the handler's own answer.
func needsAnswer(req *wire.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

func ownAnswer(status int, line string, header ...wire.Field) *wire.Response {
	if status == http.StatusServiceUnavailable {
		header = append(header, wire.Field{Name: "Retry-After", Value: "30"})
	}
	return wire.NewTextResponse(status, "whyhook: "+line, header...)
}
