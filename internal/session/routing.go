package session

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// routing is which endpoint a request is for, and the verdict under that endpoint's secret.
type routing struct {
	endpoint *endpoint // nil: the listener's own target
	result   inspect.Result
	takes    bool
}

// route picks among the endpoints that cover a request. One that covers it and
// does not take it keeps it from the listener's own target too: else an event
// that was left out would reach a handler all the same.
func (s *Session) route(j *judge, input inspect.Input, path string) routing {
	var best routing
	for i := range j.endpoints {
		e := &j.endpoints[i]
		if !s.covers(e, input.Request, path) {
			continue
		}
		r := routing{endpoint: e, result: e.verifier.Verify(input)}
		r.takes = !e.Disabled && (r.result.Handshake || e.lists(r.result))
		if best.endpoint == nil || slices.Compare(r.rank(), best.rank()) > 0 {
			best = r
		}
	}
	if best.endpoint == nil {
		return routing{result: j.verifier.Verify(input), takes: true}
	}
	return best
}

// lists reports whether the endpoint asks for an event. GitHub's "issues" asks for each of its actions.
func (e *endpoint) lists(result inspect.Result) bool {
	if len(e.Events) == 0 || slices.Contains(e.Events, result.EventType) {
		return true
	}
	if result.Scheme == nil {
		return false
	}
	event, _ := result.Scheme.SplitEvent(result.EventType)
	return slices.Contains(e.Events, event)
}

// rank prefers the endpoint whose secret signed the request, then one that takes it, then the more specific.
func (r routing) rank() []int {
	count := func(yes bool) int {
		if yes {
			return 1
		}
		return 0
	}
	return []int{count(r.result.Secret != nil), count(r.takes), len(r.endpoint.Path), count(len(r.endpoint.Events) > 0)}
}

func (s *Session) covers(e *endpoint, request *wire.Request, path string) bool {
	if e.Path == "" {
		return slices.ContainsFunc(s.schemes.Detect(request), func(d scheme.Detection) bool { return d.Scheme.Slug == e.Provider })
	}
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(e.Path, "/"))
	return ok && (rest == "" || rest[0] == '/')
}

// untaken says why no handler gets a delivery, and the status for its sender.
func untaken(e *endpoint) (finding.Finding, int) {
	f := finding.Finding{Code: finding.NoEndpoint, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Warning}
	switch {
	case e == nil:
		f.Summary = "No endpoint takes this delivery, so it was recorded and not forwarded."
		f.Evidence = "No endpoint covers its path or provider, and listen has no target of its own."
		f.Fix = "Add one with whyhook endpoint add, or give listen a target. Then replay it with --to."
	case e.Disabled:
		f.Summary = fmt.Sprintf("Endpoint %s is disabled, so this delivery was recorded and not forwarded.", e.Name)
		f.Evidence = "A sender that waits for the answer gets 503, and may try again."
		f.Fix = fmt.Sprintf("Enable it with: whyhook endpoint edit %s --enable. Then replay this delivery.", e.Name)
		return f, http.StatusServiceUnavailable
	default:
		f.Summary = fmt.Sprintf("Endpoint %s does not take this event type, so it was recorded and not forwarded.", e.Name)
		f.Evidence = "Types are matched whole, with their version. It takes: " + strings.Join(e.Events, ", ")
		f.Fix = fmt.Sprintf("Add the type with whyhook endpoint edit %s --events, then replay this delivery.", e.Name)
	}
	return f, http.StatusNotFound
}

func loopsBack(e *endpoint) finding.Finding {
	return finding.Finding{
		Code: finding.NoEndpoint, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Warning,
		Summary:  fmt.Sprintf("Endpoint %s leads to whyhook's own door, so this delivery was recorded and not forwarded.", e.Name),
		Evidence: "It would have come back here without end.",
		Fix:      fmt.Sprintf("Give the endpoint your handler's address with: whyhook endpoint edit %s", e.Name),
	}
}
