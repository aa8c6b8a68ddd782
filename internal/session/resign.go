package session

import (
	"cmp"
	"slices"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// The receiver contract's window, which also stands in for a scheme that states none.
const (
	contractPast   = 5 * time.Minute
	contractFuture = time.Minute
)

// window is how old a timestamp the scheme's verifiers take; 0 if they do not check.
func (s *Session) window(result inspect.Result) time.Duration {
	if result.Scheme == nil || result.SignedAt.IsZero() {
		return 0
	}
	return cmp.Or(s.options.Tolerance, result.Scheme.Clock.Window)
}

// goneStale reports whether a handler may refuse the timestamp by the time it gets it.
func (s *Session) goneStale(result inspect.Result) bool {
	const inTransit = 2 * time.Second
	if result.Scheme == nil || result.SignedAt.IsZero() {
		return false
	}
	return time.Since(result.SignedAt)+inTransit > min(cmp.Or(s.window(result), contractPast), contractPast)
}

// mayResign is the rule for signing what the user has not named: only what
// passed on arrival, with a key that matches it. So a stranger's request never becomes valid.
func mayResign(d *store.Delivery, result inspect.Result) bool {
	return d.ArrivalVerdict == finding.Pass && result.Secret != nil
}

// prepare returns the request that a handler gets, signed afresh if there is a
// signer. request is the delivery's own, perhaps already edited.
func prepare(d *store.Delivery, request *wire.Request, target tunnel.Target, signer *inspect.Signer) (*wire.Request, error) {
	route := routeOf(d, target)
	if signer == nil {
		return route.Apply(request)
	}
	if d.Detail.Resign {
		routed, err := route.Apply(request)
		if err != nil {
			return nil, err
		}
		return sign(signer, routed, route.HandlerURL(routed))
	}
	signed, err := sign(signer, request, inputOf(d, request).URL)
	if err != nil {
		return nil, err
	}
	return route.Apply(signed)
}

const signedAfresh = "signed afresh"

func sign(signer *inspect.Signer, request *wire.Request, url string) (*wire.Request, error) {
	signed, err := signer.Sign(request, url, time.Now())
	if err != nil {
		return nil, err
	}
	return because(request, signed, signedAfresh)
}

// because gives one reason to all the patches that turned before into after.
func because(before, after *wire.Request, why string) (*wire.Request, error) {
	patches := slices.Clone(after.Patches()[len(before.Patches()):])
	for i := range patches {
		patches[i].Why = why
	}
	return before.With(patches...)
}

func resigned(a *store.Attempt) bool {
	return slices.ContainsFunc(a.Patches, func(p wire.Patch) bool { return p.Why == signedAfresh })
}
