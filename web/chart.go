package web

import (
	"fmt"
	"math"
	"slices"
	"time"

	"whyhook/internal/present"
	"whyhook/internal/session"
)

// chart is the listed deliveries as bars, oldest first: latency by height, on a
// log scale, and the handler's verdict by tone. Places are in percent.
type chart struct {
	Bars            []bar
	Lines           []gridLine
	BarWidth        percent
	Tones           struct{ Good, Bad, Other int }
	Median, Slowest time.Duration // 0 if none was answered
}

type bar struct {
	ID           int64
	X, Middle, Y percent
	Height       percent
	Tone         present.Tone
	Title        string
}

type gridLine struct {
	Y     percent
	Label string
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// newChart takes deliveries newest first.
func newChart(deliveries []session.Delivery) *chart {
	const floor, leastSlots, stub = 100 * time.Microsecond, 40, 4
	c := &chart{}
	latencies := make([]time.Duration, len(deliveries))
	for i := range deliveries {
		if outcome := deliveries[i].Outcome(); outcome != nil && outcome.Status() != 0 {
			latencies[i] = outcome.Latency
		}
	}
	answered := slices.DeleteFunc(slices.Sorted(slices.Values(latencies)), func(d time.Duration) bool { return d == 0 })
	if n := len(answered); n > 0 {
		c.Median, c.Slowest = answered[(n-1)/2], answered[n-1]
	}
	decadesOf := func(d time.Duration) float64 { return math.Log10(float64(max(d, floor)) / float64(floor)) }
	decades := max(2, math.Ceil(decadesOf(c.Slowest)))
	for decade := decades; decade > 0; decade -= math.Ceil(decades / 3) {
		c.Lines = append(c.Lines, gridLine{percent(100 - 100*decade/decades), (floor * time.Duration(math.Pow(10, decade))).String()})
	}
	slot := 100 / percent(max(len(deliveries), leastSlots))
	c.BarWidth = slot * 0.7
	for i := range deliveries {
		d := &deliveries[i]
		verdict, x := present.Handler(d), slot*percent(len(deliveries)-1-i)
		height, title := max(stub, percent(100*decadesOf(latencies[i])/decades)), fmt.Sprintf("#%d %s: %s", d.ID, present.Event(d), verdict.Text)
		if latencies[i] > 0 {
			title += " in " + present.Latency(latencies[i])
		}
		c.Bars = append(c.Bars, bar{ID: d.ID, X: x, Middle: x + c.BarWidth/2, Y: 100 - height, Height: height, Tone: verdict.Tone, Title: title})
		switch verdict.Tone {
		case present.Good:
			c.Tones.Good++
		case present.Bad:
			c.Tones.Bad++
		default:
			c.Tones.Other++
		}
	}
	return c
}
