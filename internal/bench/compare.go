package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

var loads = []load{
	{name: "1 KB, 32 connections", size: 1 << 10, connections: 32},
	{name: "16 KB, 32 connections", size: 16 << 10, connections: 32},
	{name: "1 KB, 1 connection", size: 1 << 10, connections: 1},
	{name: "1 MB, 8 connections", size: 1 << 20, connections: 8},
}

// compareTunnels prints each tunnel's throughput and latency under each load, and whyhook's ratio to it.
func (l *lab) compareTunnels(ctx context.Context) error {
	wanted, err := regexp.Compile(l.only)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 22, 0, 2, ' ', 0)
	for _, load := range loads {
		tunnels := slices.DeleteFunc(l.tunnels(), func(t path) bool {
			return !wanted.MatchString(load.name+"/"+t.name) || t.name == oursWhenBad && load != loads[0]
		})
		if len(tunnels) == 0 {
			continue
		}
		rates, latencies := map[string][]float64{}, map[string][]time.Duration{}
		for range l.rounds {
			for _, t := range tunnels {
				m, err := l.measure(ctx, t, load)
				if err != nil {
					return fmt.Errorf("%s, %s: %w", t.name, load.name, err)
				}
				rates[t.name], latencies[t.name] = append(rates[t.name], m.perSecond), append(latencies[t.name], m.median)
			}
		}
		fmt.Fprintf(table, "\n%s\n  \ta second\trange\tmedian latency\twhyhook's throughput\tits latency\n", load.name)
		for _, t := range tunnels {
			rate, latency := median(rates[t.name]), median(latencies[t.name])
			fmt.Fprintf(table, "  %s\t%.0f\t%.0f-%.0f\t%.3f ms\t", t.name, rate, slices.Min(rates[t.name]), slices.Max(rates[t.name]), latency.Seconds()*1000)
			if t.name != ours && len(rates[ours]) > 0 {
				fmt.Fprintf(table, "%.2f x\t%.2f x", median(rates[ours])/rate, float64(median(latencies[ours]))/float64(latency))
			} else {
				fmt.Fprint(table, "\t")
			}
			fmt.Fprintln(table)
		}
		if err := table.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// measure runs one load through fresh processes, with nothing else alive.
func (l *lab) measure(ctx context.Context, t path, load load) (m measurement, err error) {
	if t.name == oursWhenBad {
		load = load.mostlyBad()
	}
	r, err := l.newRig()
	if err != nil {
		return m, err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := t.start(ctx, r); err != nil {
		return m, err
	}
	if err := r.awaitDelivery(ctx); err != nil {
		return m, err
	}
	if _, err := load.run(ctx, r.entry, l.round/10); err != nil { // Warms it up.
		return m, err
	}
	if m, err = load.run(ctx, r.entry, l.round); err != nil || !strings.HasPrefix(t.name, ours) {
		return m, err
	}
	return m, l.checkRecord(ctx, r, load)
}

// checkRecord makes sure that the figure is for verifying and recording every delivery.
func (l *lab) checkRecord(ctx context.Context, r *rig, load load) error {
	output, err := l.command(ctx, r, "stats", "--json")
	if err != nil {
		return err
	}
	var stats struct{ Total, BadSignature, StaleTimestamp, Unchecked int64 }
	if err := json.Unmarshal(output, &stats); err != nil {
		return err
	}
	if handled := r.handler.handled.Load(); stats.Total != handled || stats.Unchecked+stats.StaleTimestamp > 0 || (stats.BadSignature > 0) != (load.badPercent > 0) {
		return fmt.Errorf("the handler got %d deliveries, and the record has %+v", handled, stats)
	}
	return nil
}
