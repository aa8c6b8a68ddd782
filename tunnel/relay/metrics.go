package relay

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/VictoriaMetrics/metrics"
)

// outcome is what became of a request.
type outcome int

const (
	outcomePassed outcome = iota
	outcomeQueued
	outcomeNotQueued
	outcomeAway
	outcomeBadAnswer
	outcomeUnknown
	outcomeCount
)

func (o outcome) String() string {
	return [outcomeCount]string{"passed", "queued", "not_queued", "client_away", "bad_answer", "unknown_tunnel"}[o]
}

// relayMetrics has no label for the tunnel: its name is what keeps strangers from posting to it.
type relayMetrics struct {
	set                      *metrics.Set
	outcomes                 [outcomeCount]*metrics.Counter
	handedOver, linksRefused *metrics.Counter
	answerTime               *metrics.PrometheusHistogram
}

func newMetrics(r *Relay) *relayMetrics {
	set := metrics.NewSet()
	m := &relayMetrics{
		set:          set,
		handedOver:   set.NewCounter("whyhook_relay_handed_over_total"),
		linksRefused: set.NewCounter("whyhook_relay_links_refused_total"),
		answerTime:   set.NewPrometheusHistogram("whyhook_relay_answer_seconds"),
	}
	for o := range outcomeCount {
		m.outcomes[o] = set.NewCounter(fmt.Sprintf("whyhook_relay_requests_total{outcome=%q}", o))
	}
	sumOverSlots := func(name string, of func(*slot) int) {
		set.NewGauge(name, func() float64 {
			sum := 0
			r.eachSlot(func(s *slot) {
				s.mu.Lock()
				defer s.mu.Unlock()
				sum += of(s)
			})
			return float64(sum)
		})
	}
	sumOverSlots("whyhook_relay_tunnels", func(*slot) int { return 1 })
	sumOverSlots("whyhook_relay_queued_deliveries", func(s *slot) int { return s.backlog.count })
	sumOverSlots("whyhook_relay_links", func(s *slot) int {
		if s.link == nil {
			return 0
		}
		return 1
	})
	set.NewGauge("whyhook_relay_queued_bytes", func() float64 { return float64(r.queuedBytes.Load()) })
	set.NewGauge("whyhook_relay_in_flight_bytes", func() float64 { return float64(r.inFlight.Used()) })
	return m
}

func (m *relayMetrics) count(o outcome) { m.outcomes[o].Inc() }

func (m *relayMetrics) answered(o outcome, took time.Duration) {
	m.count(o)
	if o == outcomePassed {
		m.answerTime.Update(took.Seconds())
	}
}

func (m *relayMetrics) refused(status int) {
	m.set.GetOrCreateCounter(fmt.Sprintf(`whyhook_relay_refusals_total{status="%d"}`, status)).Inc()
}

// ServeMetrics serves /metrics for Prometheus, and the health check, until ctx
// ends. The listener is the operator's own: the public one never serves metrics.
func (r *Relay) ServeMetrics(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+healthPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		r.metrics.set.WritePrometheus(w)
		metrics.WriteProcessMetrics(w)
	})
	server := &http.Server{Handler: mux, ReadTimeout: time.Minute, WriteTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return fmt.Errorf("serve metrics on %s: %w", listener.Addr(), err)
	}
	return nil
}
