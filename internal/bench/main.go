// Bench measures whyhook as its users run it: real processes on loopback, beside its peers.
//
//	go run ./internal/bench [flags] [tunnel|views|bodies|soak|tunnels|tui]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"time"
)

// lab is the settings of a run, and its scratch folder.
type lab struct {
	whyhook string
	dir     string
	rounds  int
	round   time.Duration
	soak    time.Duration
	counts  string
	only    string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	if len(os.Args) == 4 && os.Args[1] == proxyRole {
		return serveProxy(os.Args[2], os.Args[3])
	}
	l := new(lab)
	flag.StringVar(&l.whyhook, "whyhook", "", "the binary to measure (default: build this checkout)")
	flag.IntVar(&l.rounds, "rounds", 3, "interleaved rounds; the median is reported")
	flag.DurationVar(&l.round, "round", 5*time.Second, "the length of one measurement")
	flag.DurationVar(&l.soak, "soak", 10*time.Minute, "the length of the soak")
	flag.StringVar(&l.counts, "counts", "1000,100000,1000000", "the sizes of the record, for views")
	flag.StringVar(&l.only, "only", "", "for tunnel: a regular expression over `\"load/tunnel\"`, such as \"1 KB.*/(frp|whyhook)\"")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if l.dir, err = os.MkdirTemp("", "whyhook-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(l.dir)) }()
	if l.whyhook == "" {
		build := exec.CommandContext(ctx, "go", "build", "-o", l.dir+string(filepath.Separator), "whyhook")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		if err := build.Run(); err != nil {
			return err
		}
		l.whyhook = filepath.Join(l.dir, "whyhook")
	}
	suites := map[string]func(context.Context) error{
		"tunnel": l.compareTunnels, "views": l.timeViews, "bodies": l.timeBodies, "soak": l.soakListener, "tunnels": l.holdTunnels,
		"tui": l.timeTUI,
	}
	names := flag.Args()
	if len(names) == 0 {
		names = []string{"tunnel"}
	}
	for _, name := range names {
		if suites[name] == nil {
			return fmt.Errorf("unknown suite %q; use tunnel, views, bodies, soak, tunnels or tui", name)
		}
		if err := suites[name](ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
