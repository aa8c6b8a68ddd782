package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"whyhook/internal/demo"
	"whyhook/internal/present"
	"whyhook/tui"
)

func (a *app) demoCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "See it work, with no set-up",
		Long: `Run a relay, a tunnel and sample handlers on loopback, and send them signed
deliveries: one passes, three fail for reasons that whyhook proves, and one meets
a bug in its handler. On a terminal a guide takes you from there to the fix.
Otherwise the same tour is printed.

It uses a temporary folder, and none of your secrets or recorded deliveries.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			d, err := demo.Open(cmd.Context())
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, d.Close()) }()
			if a.wantsTUI(flags) {
				return a.guideDemo(cmd.Context(), d, flags)
			}
			return d.Run(cmd.Context(), func(ctx context.Context) error { return a.printDemo(ctx, d) })
		},
	}
	flags.add(cmd)
	return cmd
}

func (a *app) guideDemo(ctx context.Context, d *demo.Demo, flags viewFlags) error {
	v := &views{app: a, session: d.Session, flags: flags, tui: true}
	if err := v.bindWeb(); err != nil {
		return err
	}
	options := tui.Options{Session: d.Session, WatchPaths: []string{d.Project}, Guide: d.Guide}
	if v.web != nil {
		options.WebLink = v.web.Link
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return v.serveWeb(ctx) })
	group.Go(func() error {
		defer stop()
		return d.Run(ctx, func(ctx context.Context) error { return tui.Run(ctx, options) })
	})
	return group.Wait()
}

func (a *app) printDemo(ctx context.Context, d *demo.Demo) error {
	status := d.Session.Status()
	if a.json {
		if err := printJSON(a, ready{Type: "ready", URL: status.URL}); err != nil {
			return err
		}
		return d.Tour(ctx, func(scene demo.Scene) error { return printJSON(a, scene) })
	}
	a.printf("A relay at %s\ntunnels to sample handlers at %s.\n", status.URL, status.Target)
	err := d.Tour(ctx, func(scene demo.Scene) error {
		a.printf("\n")
		for _, line := range present.Wrap(scene.Story, width(os.Stdout)-len("== ")) {
			a.printf("== %s\n", line)
		}
		if scene.Delivery == nil {
			return nil
		}
		return a.printVerdicts(scene.Delivery)
	})
	if err == nil {
		a.printf("\nFor your own handler on port 3000: whyhook listen 3000\n")
	}
	return err
}
