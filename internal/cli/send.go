package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/store"
)

func (a *app) sendCommand() *cobra.Command {
	var options session.SendOptions
	var bodyFile string
	cmd := &cobra.Command{
		Use:   "send PROVIDER TARGET",
		Short: "Act as the provider: sign an event and deliver it",
		Long: `Sign an event as PROVIDER does, with its headers, and deliver it to TARGET. It is
recorded like any other delivery.

With --retry, no answer, 408, 425, 429 and 5xx are tried again after 1 min,
5 min, 30 min and 2 h, with the same delivery id.`,
		Example: `  whyhook send stripe localhost:3000/hooks/stripe
  whyhook send github 3000 --event push --body push.json
  whyhook send cogneris 3000 --retry --speed 600`,
		Args: takes(2, 2), ValidArgsFunction: completeProvider,
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) (err error) {
			if !(options.Speed > 0) {
				return errors.New("--speed must be above 0")
			}
			if options.Body, err = readBody(bodyFile); err != nil {
				return err
			}
			options.Provider, options.Target = args[0], args[1]
			if options.Retry {
				options.Progress = a.sayAttempt
			}
			d, err := s.Send(cmd.Context(), options)
			if err != nil {
				return err
			}
			return a.printSent(&d)
		}),
	}
	cmd.Flags().StringVar(&bodyFile, "body", "", "send this `file`, byte for byte (default: a small built-in event)")
	cmd.Flags().StringVar(&options.Event, "event", "", "the event's `type`")
	urlFlag(cmd, &options.URL)
	cmd.Flags().BoolVar(&options.Retry, "retry", false, "retry a failure on the schedule")
	cmd.Flags().Float64Var(&options.Speed, "speed", 1, "divide the waits between retries by `N`")
	a.secretFlags(cmd)
	cmd.Flags().Lookup("provider").Hidden = true
	return cmd
}

func (a *app) sayAttempt(attempt session.Attempt, wait time.Duration) {
	next := ""
	if wait > 0 {
		next = "; the next is in " + wait.Round(time.Millisecond).String()
	}
	a.say("attempt %d: %s%s", attempt.Number, present.Answer(&attempt).Text, next)
}

func (a *app) printSent(d *session.Delivery) error {
	if err := a.printVerdicts(d); err != nil {
		return err
	}
	return faultIf(d.State != store.Delivered)
}
