package main

import (
	"context"
	"errors"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"whyhook/internal/terminal"
)

// timeTUI measures the TUI in a pseudo-terminal, with 100,000 deliveries stored and 1,000 a second arriving.
func (l *lab) timeTUI(ctx context.Context) (err error) {
	const stored, perSecond = 100_000, 1000
	r, err := l.newRig()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.close()) }()
	common := []string{"--home", "home", "--secret", secret, "--web", "127.0.0.1:0"}
	listen, open := append([]string{"listen", r.handler.Addr().String(), "--addr", r.entry}, common...), append([]string{"open"}, common...)
	timeStart := func(label string, args []string) error {
		var times []time.Duration
		for range 2*l.rounds - 1 {
			t, took, err := l.show(r, args, listed)
			if err != nil {
				return err
			}
			t.Close()
			times = append(times, took)
		}
		fmt.Printf("first screen of %s: median %s, slowest %s\n", label, milliseconds(median(times)), milliseconds(slices.Max(times)))
		return nil
	}

	t, _, err := l.show(r, listen, "listening")
	if err != nil {
		return err
	}
	for err == nil && r.handler.handled.Load() < stored {
		_, err = load{size: 1 << 10, connections: 32, badPercent: 2}.run(ctx, r.entry, 100*time.Millisecond)
	}
	if t.Close(); err != nil {
		return err
	}
	fmt.Printf("\nTUI at 160x50, %d deliveries stored\n", r.handler.handled.Load())
	if err := timeStart("listen", listen); err != nil {
		return err
	}
	if t, _, err = l.show(r, listen, listed); err != nil {
		return err
	}
	defer t.Close()

	began, before := time.Now(), r.handler.handled.Load()
	err = whileArriving(ctx, r.entry, perSecond, func() error {
		if err := timeStart("open, beside the listener under load", open); err != nil {
			return err
		}
		return timeKeys(t, 2*l.round)
	})
	if err != nil {
		return err
	}
	fmt.Printf("arriving meanwhile: %.0f a second\n", float64(r.handler.handled.Load()-before)/time.Since(began).Seconds())
	return reportCosts(t.Process.Pid, 4*l.round)
}

// listed is on the screen once the TUI shows a delivery.
const listed = "[Why]"

// show starts a TUI, and times it until a text is on its screen.
func (l *lab) show(r *rig, args []string, until string) (*terminal.Terminal, time.Duration, error) {
	cmd, began := exec.Command(l.whyhook, args...), time.Now()
	cmd.Dir = r.dir
	t, err := terminal.Start(cmd, 160, 50, color.Black)
	if err != nil {
		return nil, 0, err
	}
	if err := t.AwaitText(until); err != nil {
		t.Close()
		return nil, 0, err
	}
	return t, time.Since(began), nil
}

// whileArriving sends deliveries at a steady rate until measure returns.
func whileArriving(ctx context.Context, addr string, perSecond int, measure func() error) error {
	const connections = 20
	loading, stop := context.WithCancel(ctx)
	var group errgroup.Group
	group.Go(func() error {
		pace := time.Second * connections / time.Duration(perSecond)
		_, err := load{size: 1 << 10, connections: connections, badPercent: 2, pace: pace}.run(loading, addr, time.Hour)
		if loading.Err() != nil {
			return nil
		}
		return err
	})
	err := measure()
	stop()
	return errors.Join(err, group.Wait())
}

// timeKeys times each key from the keyboard to the screen that shows its effect.
func timeKeys(t *terminal.Terminal, duration time.Duration) error {
	cursor, tab := regexp.MustCompile(`▸ *\d+`), regexp.MustCompile(`\[[A-Z][a-z]+\]`)
	if err := errors.Join(t.Type("j"), t.Await("the list to stand still", func(text string) bool { return strings.Contains(text, "↑ newer") })); err != nil {
		return err
	}
	var times []time.Duration
	for until := time.Now().Add(duration); time.Now().Before(until); time.Sleep(30 * time.Millisecond) { // a key held down
		key, effect := "j", cursor
		if len(times)%5 == 4 {
			key, effect = "\t", tab
		}
		before, began := effect.FindString(t.Text()), time.Now()
		if err := errors.Join(t.Type(key), t.Await("a key's effect", func(text string) bool { return effect.FindString(text) != before })); err != nil {
			return err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	fmt.Printf("key to screen, of %d: median %s, 95th percentile %s, slowest %s\n",
		len(times), milliseconds(median(times)), milliseconds(times[len(times)*95/100]), milliseconds(times[len(times)-1]))
	return t.Type("g")
}

// reportCosts prints a process's peak memory, and its share of a core once it is idle. It needs Linux.
func reportCosts(pid int, idle time.Duration) error {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return err
	}
	var peakKiB float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(rest, &peakKiB); err != nil {
		return err
	}
	fmt.Printf("peak memory of listen with its TUI: %.0f MB\n", peakKiB*1024/1e6)

	time.Sleep(10 * time.Second) // The listener indexes what has just come.
	before, err := cpuTime(pid)
	time.Sleep(idle)
	after, afterErr := cpuTime(pid)
	if err := errors.Join(err, afterErr); err != nil {
		return err
	}
	fmt.Printf("idle for %s: %.2f%% of a core\n", idle, 100*(after-before).Seconds()/idle.Seconds())
	return nil
}

func cpuTime(pid int) (time.Duration, error) {
	const userField, systemField, tick = 13, 14, 10 * time.Millisecond
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, err
	}
	fields := strings.Fields(string(stat))
	user, userErr := strconv.Atoi(fields[userField])
	system, systemErr := strconv.Atoi(fields[systemField])
	return time.Duration(user+system) * tick, errors.Join(userErr, systemErr)
}
