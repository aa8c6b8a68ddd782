package main

import (
	"context"
	"strings"
	"testing"
	"time"

	"whyhook/internal/testenv"
)

func ourPath(t testing.TB, round time.Duration) (*lab, path) {
	l := &lab{whyhook: testenv.Binary(t), dir: t.TempDir(), round: round}
	return l, l.tunnels()[1]
}

func TestTheFigureIsForDeliveriesThatWereVerifiedAndRecorded(t *testing.T) {
	l, whyhook := ourPath(t, 200*time.Millisecond)
	if m, err := l.measure(t.Context(), whyhook, loads[0]); err != nil || m.answered < loads[0].connections {
		t.Fatalf("measured %+v, error %v", m, err)
	}
}

func TestAListenerThatDoesNotVerifyGetsNoFigure(t *testing.T) {
	l, whyhook := ourPath(t, 100*time.Millisecond)
	whyhook.start = func(ctx context.Context, r *rig) error { return l.startWhyhook(ctx, r, "--provider", "stripe") }
	if _, err := l.measure(t.Context(), whyhook, loads[0]); err == nil || !strings.Contains(err.Error(), "the record has") {
		t.Fatalf("got %v", err)
	}
}

// BenchmarkTunnel times relay and client, verifying and recording, without the peers.
func BenchmarkTunnel(b *testing.B) {
	l, whyhook := ourPath(b, 3*time.Second)
	for _, load := range loads[:2] {
		b.Run(load.name, func(b *testing.B) {
			var rates []float64
			for b.Loop() {
				m, err := l.measure(b.Context(), whyhook, load)
				if err != nil {
					b.Fatal(err)
				}
				rates = append(rates, m.perSecond)
			}
			b.ReportMetric(median(rates), "deliveries/s")
			b.ReportMetric(0, "ns/op")
		})
	}
}
