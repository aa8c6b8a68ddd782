package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"whyhook/tunnel"
	"whyhook/tunnel/link"
	"whyhook/tunnel/wire"
)

// soakListener reports the listener's memory when idle, under the heaviest loads, and over a long one.
func (l *lab) soakListener(ctx context.Context) error {
	return l.withListener(ctx, func(r *rig) error {
		time.Sleep(2 * time.Second)
		idle, err := r.residentMB(listenProcess)
		if err != nil {
			return err
		}
		fmt.Printf("\nlisten, idle: %.0f MB\n", idle)
		report := func(label string, load load, duration time.Duration) error {
			m, samples, err := watchMemory(ctx, r, load, duration)
			if err == nil {
				fmt.Printf("%s: %.0f a second, median %.0f MB, peak %.0f MB\n", label, m.perSecond, median(samples), slices.Max(samples))
			}
			return err
		}
		const parts = 10
		for part := range parts {
			if err := report(fmt.Sprintf("%s, part %d of %d", loads[0].name, part+1, parts), loads[0], l.soak/parts); err != nil {
				return err
			}
		}
		for _, load := range []load{loads[1], loads[3], loads[0].mostlyBad(), {name: "25 MB, 1 connection", size: 25e6, connections: 1}} {
			if err := report(load.name, load, l.round); err != nil {
				return err
			}
		}
		return nil
	})
}

func watchMemory(ctx context.Context, r *rig, load load, duration time.Duration) (m measurement, samples []float64, err error) {
	var group errgroup.Group
	done := make(chan struct{})
	group.Go(func() (err error) {
		defer close(done)
		m, err = load.run(ctx, r.entry, duration)
		return err
	})
	group.Go(func() error {
		for finished := false; !finished; {
			select {
			case <-done:
				finished = true
			case <-time.After(500 * time.Millisecond):
			}
			resident, err := r.residentMB(listenProcess)
			if err != nil {
				return err
			}
			samples = append(samples, resident)
		}
		return nil
	})
	err = group.Wait()
	return m, samples, err
}

// accepting stands in for a listener.
type accepting struct{}

func (accepting) Receive(tunnel.Arrival) *wire.Response { return wire.NewTextResponse(200, "ok") }
func (accepting) Keep([]tunnel.Arrival) error           { return nil }

// holdTunnels reports a relay's memory with 1,000 links, once each has carried a delivery of 16 KB.
func (l *lab) holdTunnels(ctx context.Context) (err error) {
	const count = 1000
	r, err := l.newRig()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	if err := l.startRelay(ctx, r); err != nil {
		return err
	}
	request, err := signedRequest(jsonBody(16<<10), secret)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	links, ctx := errgroup.WithContext(ctx)
	defer func() {
		stop()
		err = errors.Join(err, links.Wait())
	}()
	forwarder := tunnel.NewForwarder()
	defer forwarder.Close()
	for i := range count {
		up, name := make(chan struct{}), fmt.Sprint("tunnel-", i)
		isUp := sync.OnceFunc(func() { close(up) })
		links.Go(func() error {
			return link.Run(ctx, link.Config{RelayURL: "http://" + r.entry, Name: name, Token: token, OnStatus: func(status tunnel.LinkStatus) {
				if status.State == tunnel.LinkUp {
					isUp()
				}
			}}, accepting{})
		})
		select {
		case <-up:
		case <-ctx.Done():
			return ctx.Err()
		}
		addressed, err := request.With(wire.SetHeader("Host", name+"."+domain))
		if err != nil {
			return err
		}
		if answer, err := forwarder.Do(ctx, tunnel.Target{Host: r.entry}, addressed); err != nil || answer.Status != 200 {
			return errors.Join(fmt.Errorf("%s did not carry its delivery", name), err)
		}
	}
	resident, err := r.residentMB(relayProcess)
	fmt.Printf("\nrelay with %d tunnels: %.0f MB\n", count, resident)
	return err
}
