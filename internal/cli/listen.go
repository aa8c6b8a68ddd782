package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"whyhook/internal/session"
	"whyhook/tunnel/link"
)

func (a *app) listenCommand() *cobra.Command {
	var options session.ListenOptions
	var views viewFlags
	cmd := &cobra.Command{
		Use:   "listen [TARGET]",
		Short: "Receive, verify and record deliveries, and forward them to your handler",
		Long: `Receive deliveries, verify and record them, and forward their exact bytes to
TARGET: 3000, localhost:3000/hooks or a full URL. With a path in it, every
delivery goes to that path. While the handler is down, deliveries are held.

Deliveries come through the local door, a relay (--relay) or a smee or gosmee
channel (--from). The secret is found in .env unless a flag names it. The
project's target, port and relay name are remembered.`,
		Example: `  whyhook listen 3000
  whyhook listen 3000 --relay https://hooks.example.com --token "$TOKEN"
  whyhook listen localhost:3000/hooks/github --from https://smee.io/CHANNEL
  whyhook listen 3000 --guard --provider stripe --secret-env STRIPE_WEBHOOK_SECRET`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if options.Target = args[0]; args[0] == "" {
					return errors.New("the target is empty; give your handler's port, as in: whyhook listen 3000")
				}
			}
			options.Token = cmp.Or(options.Token, os.Getenv("WHYHOOK_TOKEN"))
			if options.Relay != "" && options.Token == "" {
				return errors.New("a relay needs its token; give it with --token or in WHYHOOK_TOKEN")
			}
			err := a.listen(cmd.Context(), options, views)
			if errors.Is(err, link.ErrPlain) {
				return fmt.Errorf("%w; use an https:// URL, or --allow-plain on a network that you trust", err)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Addr, "addr", "", "the local door's `HOST:PORT` (default 127.0.0.1:4545)")
	flags.StringVar(&options.Relay, "relay", "", "take deliveries from the relay at this `URL`")
	flags.StringVar(&options.Name, "name", "", "your tunnel's `name` there (default: one that cannot be guessed)")
	flags.StringVar(&options.Token, "token", "", "the relay's `token` (default: $WHYHOOK_TOKEN)")
	flags.BoolVar(&options.AllowPlain, "allow-plain", false, "send the token without TLS to a relay beyond this machine")
	flags.StringVar(&options.From, "from", "", "take deliveries from the smee or gosmee channel at this `URL`")
	flags.StringVar(&options.PublicURL, "public-url", "", "the `origin` that providers post to, for schemes that sign the URL")
	flags.StringVar(&options.Host, "host", "", "send this `value` as Host")
	flags.StringVar((*string)(&options.Forwarded), "forwarded", "auto", "`when` to add X-Forwarded-Proto, -Host and -Prefix: auto, on or off")
	flags.BoolVar(&options.Resign, "resign", false, "sign each delivery that passed for the URL that your handler sees")
	flags.BoolVar(&options.Guard, "guard", false, "block forged, stale and repeated deliveries; needs --provider")
	views.add(cmd)
	a.secretFlags(cmd)
	complete(cmd, "forwarded", words("auto", "on", "off"))
	return cmd
}

func (a *app) listen(ctx context.Context, options session.ListenOptions, flags viewFlags) error {
	tuneListener()
	views, err := a.newViews(flags)
	if err != nil {
		return err
	}
	greeted := make(chan struct{})
	if !views.tui {
		options.OnDeliveries = func(deliveries []session.Delivery) {
			<-greeted // The ready line comes first, even when held deliveries go out at once.
			a.printArrivals(deliveries)
		}
	}
	listener, err := views.session.Listen(ctx, options)
	if err != nil {
		return err
	}
	if err := views.bindWeb(); err != nil {
		listener.Close()
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return listener.Run(ctx) })
	group.Go(func() error { return views.serveWeb(ctx) })
	group.Go(func() error {
		defer close(greeted)
		var impatient <-chan time.Time
		if views.tui { // It shows a link that is down, but need not flash up for a refused token.
			impatient = time.After(time.Second)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-listener.Ready():
		case <-impatient:
		}
		if !views.tui {
			return views.greet()
		}
		defer stop()
		return views.runTUI(ctx)
	})
	return group.Wait()
}

func (a *app) printArrivals(deliveries []session.Delivery) {
	for i := range deliveries {
		if a.json {
			_ = printJSON(a, struct {
				Type string `json:"type"`
				*session.Delivery
			}{"delivery", &deliveries[i]})
		} else {
			a.printLine(&deliveries[i], true)
		}
	}
	a.flush()
}
