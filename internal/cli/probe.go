package cli

import (
	"github.com/spf13/cobra"

	"whyhook/inspect/finding"
	"whyhook/internal/session"
)

func (a *app) probeCommand() *cobra.Command {
	var options session.ProbeOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "probe ID",
		Short: "Find the bug in your handler by experiment",
		Long: `Find out why your handler refuses a valid delivery. whyhook signs harmless events
as a handler with each known bug would expect, sees which it accepts, and
confirms that against a control with a wrong key.

It says what it will send and asks first. Each request is recorded as an attempt.`,
		Example: `  whyhook probe last
  whyhook probe 42 --to 3001 --yes --json`,
		Args: takes(1, 1),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
			ctx := cmd.Context()
			id, err := s.ResolveID(ctx, args[0])
			if err != nil {
				return err
			}
			probing, err := s.Probe(ctx, id, options)
			if err != nil {
				return err
			}
			if err := a.confirm(ctx, probing.Plan, yes); err != nil {
				return err
			}
			progress, done := a.experimentProgress()
			d, err := probing.Run(ctx, progress)
			if done(); err != nil {
				return err
			}
			a.say("")
			if err := a.printVerdicts(&d); err != nil {
				return err
			}
			return faultIf(finding.AnyError(d.Findings))
		}),
	}
	yesFlag(cmd, &yes)
	toFlag(cmd, &options.To)
	cmd.Flags().BoolVar(&options.RealEvent, "real-event", false, "may also send the real event, validly signed")
	reasonFlag(cmd, &options.Reason)
	a.secretFlags(cmd)
	return cmd
}

func yesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask before sending")
}

func toFlag(cmd *cobra.Command, to *string) {
	cmd.Flags().StringVar(to, "to", "", "send to this `target` (default: the delivery's own)")
}

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why you send it; this `text` is needed for a target beyond this machine")
}

func urlFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "", "the public `URL` to sign, for schemes that sign it")
}
