package session

import (
	"cmp"
	"net/http"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// incoming is a delivery that the listener is working on.
type incoming struct {
	store.Addition
	judge  *judge
	result inspect.Result
	target tunnel.Target
	// refusal is set if no handler gets it. Its sender is answered with this.
	refusal *wire.Response
}

// needsAnswer reports a handshake, which is of no use to its sender if it is held.
func (in *incoming) needsAnswer() bool {
	return in.result.Handshake || in.Request.Method == http.MethodGet || in.Request.Method == http.MethodHead
}

// admit verifies and routes an arrival, and makes its delivery.
func (l *Listener) admit(arrival tunnel.Arrival) *incoming {
	d := &store.Delivery{
		ReceivedAt: stamp(arrival.At), Source: string(arrival.Source), Origin: cmp.Or(l.origin, arrival.Origin), Prefix: arrival.Prefix,
		Detail: store.Detail{Host: l.options.Host, Resign: l.options.Resign, ClockOffset: arrival.ClockOffset},
		State:  store.Pending,
	}
	if !arrival.Handover.IsZero() {
		d.Handover = arrival.Handover[:]
	}
	in := &incoming{Delivery: d, Request: arrival.Request, judge: l.current()}
	if arrival.Rewritten {
		in.restoreBody(arrival.SentLength)
	}
	route := l.route(in.judge, inputOf(d, in.Request), ownPath(in.Request, d.Prefix))
	in.result = route.result
	setJudgement(d, in.result, false, store.OnArrival)
	signing := in.result.Scheme
	d.Detail.Handshake = in.result.Handshake
	d.Detail.Forwarded = l.options.Forwarded == ForwardedOn ||
		l.options.Forwarded == ForwardedAuto && arrival.Source == tunnel.SourceRelay && signing != nil && signing.SignsURL()

	target := l.target
	if route.endpoint != nil {
		d.EndpointID, target = route.endpoint.ID, &route.endpoint.target
	}
	if target != nil {
		in.target, d.Target = *target, target.String()
	}
	if in.refusal = l.screen(in); in.refusal != nil {
		d.State = store.Blocked
	} else if target == nil || !route.takes {
		why, status := untaken(route.endpoint)
		in.note(why)
		d.State, in.refusal = store.Failed, wire.NewTextResponse(status, "whyhook recorded this delivery, but no endpoint takes it")
	} else if route.endpoint != nil && l.isDoor(*target) {
		in.note(loopsBack(route.endpoint))
		d.State, in.refusal = store.Failed, wire.NewTextResponse(http.StatusLoopDetected, "this endpoint leads back to whyhook")
	}
	return in
}

func (in *incoming) note(f finding.Finding) {
	in.Delivery.Findings[store.Notes] = append(in.Delivery.Findings[store.Notes], f)
}
