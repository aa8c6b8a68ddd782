package report

import (
	"whyhook/internal/session"
	"whyhook/store"
)

// step is a place on a delivery's timeline: one attempt, or a run of probes.
type step struct {
	Attempt *session.Exchange
	Probes  []*session.Exchange
}

func timeline(d *session.Detail) (steps []step) {
	for i := range d.Exchanges {
		exchange, last := &d.Exchanges[i], len(steps)-1
		switch {
		case exchange.Kind != store.Probe:
			steps = append(steps, step{Attempt: exchange})
		case last >= 0 && steps[last].Attempt == nil:
			steps[last].Probes = append(steps[last].Probes, exchange)
		default:
			steps = append(steps, step{Probes: []*session.Exchange{exchange}})
		}
	}
	return steps
}
