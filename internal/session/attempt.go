package session

import (
	"context"
	"errors"
	"os/user"
	"slices"
	"sync"
	"time"

	"whyhook/inspect/answer"
	"whyhook/internal/text"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// maxStoredAnswer bounds what the record keeps of an answer. The sender gets all of it.
const maxStoredAnswer = 1 << 20

// outcome is an attempt that has been made.
type outcome struct {
	store.Attempt
	answer   *wire.Response // with known secrets masked; nil if none came
	unmasked *wire.Response
	err      error
}

// attempt sends a request to a handler. Every forward, retry, replay, probe,
// audit and send goes through it.
func (s *Session) attempt(ctx context.Context, j *judge, kind store.Kind, target tunnel.Target, request *wire.Request) *outcome {
	o := newOutcome(kind, target)
	o.Patches = request.Patches()
	o.unmasked, o.err = s.deliver(ctx, target, request)
	o.Latency = time.Since(o.QueuedAt)
	if o.err != nil {
		o.ErrorCode, o.Error = tunnel.FailNoAnswer, text.Line(o.err.Error())
		if failure, ok := errors.AsType[*tunnel.Failure](o.err); ok {
			o.ErrorCode = failure.Code
		}
		return o
	}
	o.answer = j.masker.Answer(request, o.unmasked)
	o.Status, o.Answer = o.answer.Status, o.answer.Raw()
	if !o.answer.OK() && !isBinary(o.answer) {
		o.Error = answer.Gist(o.answer)
	}
	if len(o.Answer) > maxStoredAnswer {
		plain := o.answer.Readable()
		o.Answer, o.AnswerCut = withBody(o.answer, plain[:min(len(plain), maxStoredAnswer)]).Raw(), true
	}
	return o
}

func newOutcome(kind store.Kind, target tunnel.Target) *outcome {
	return &outcome{Kind: kind, Target: target.String(), QueuedAt: time.Now()}
}

// withBody returns an answer with the same status and headers, and another, uncompressed body.
func withBody(response *wire.Response, body []byte) *wire.Response {
	header := slices.DeleteFunc(slices.Clone(response.Header), func(f wire.Field) bool { return f.Is("Content-Encoding") })
	return wire.NewResponse(response.Status, header, body)
}

// debugPage reports an answer that may print the handler's passwords.
func debugPage(response *wire.Response) bool {
	if response.Status < 400 {
		return false
	}
	mediaType := response.Header.MediaType()
	return mediaType == "text/html" || mediaType == "application/xhtml+xml" || answer.Page(response)
}

func stateAfter(a *store.Attempt) store.State {
	if a.Status/100 == 2 {
		return store.Delivered
	}
	return store.Failed
}

// routeOf is how a delivery is changed on its way to a target.
func routeOf(d *store.Delivery, target tunnel.Target) tunnel.Route {
	return tunnel.Route{Target: target, Prefix: d.Prefix, Origin: d.Origin, Host: d.Detail.Host, Forwarded: d.Detail.Forwarded}
}

// chooseTarget reads the target that the user gave, or else takes the delivery's
// own. Sending beyond this machine needs a reason.
func chooseTarget(d *store.Delivery, to, reason string) (tunnel.Target, error) {
	if to == "" {
		if to = d.Target; to == "" {
			return tunnel.Target{}, refuse(ErrNoTarget, "this delivery has no target of its own; name one with --to")
		}
	}
	target, err := tunnel.ParseTarget(to)
	if err == nil && !target.Local() && reason == "" {
		return target, refuse(ErrNoReason, "%s is beyond this machine; say why you send there with --reason", target.Host)
	}
	return target, invalid(err)
}

// operator names whoever runs this process, for audit entries.
var operator = sync.OnceValue(func() string {
	if me, err := user.Current(); err == nil {
		return me.Username
	}
	return "unknown"
})
