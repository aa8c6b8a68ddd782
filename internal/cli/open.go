package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
)

func (a *app) openCommand() *cobra.Command {
	var flags viewFlags
	cmd := &cobra.Command{
		Use:   "open",
		Short: "Browse the record in the TUI and the web page, without listening",
		Long: `Browse, replay and probe what is recorded, in the TUI and the web page. It
receives nothing, and works beside a running listen. Without a terminal it
serves the page and the API until it is stopped.`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			views, err := a.newViews(flags)
			if err != nil {
				return err
			}
			if !views.tui && flags.web == "off" {
				return errors.New("with no terminal and --web off there is nothing to open; try whyhook list")
			}
			if err := views.bindWeb(); err != nil {
				return err
			}
			ctx, stop := context.WithCancel(cmd.Context())
			defer stop()
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return views.serveWeb(ctx) })
			group.Go(func() error {
				views.session.Follow(ctx)
				return nil
			})
			group.Go(func() error {
				if !views.tui {
					return views.greet()
				}
				defer stop()
				return views.runTUI(ctx)
			})
			return group.Wait()
		},
	}
	flags.add(cmd)
	a.secretFlags(cmd)
	return cmd
}
