package cli

import (
	"time"

	"github.com/spf13/cobra"

	"whyhook/internal/session"
)

func (a *app) whyCommand() *cobra.Command {
	var options session.WhyOptions
	var at string
	cmd := &cobra.Command{
		Use:   "why ID|FILE|-",
		Short: "Explain a signature by recomputing it",
		Long: `Explain why a signature fails, by recomputing it under each known mistake until
one matches. Nothing is sent.

FILE is a request captured anywhere: raw HTTP, a HAR, a "copy as cURL" command
(parsed, never run) or a shared page. With no secret at hand, a recorded
delivery keeps the verdict that it had on arrival.`,
		Example: `  whyhook why last
  whyhook why request.http --secret-env STRIPE_WEBHOOK_SECRET
  whyhook why last --computed 5d41402abc4b2a76...    what your code got`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if at != "" {
				if options.At, err = session.ParseTime(at, time.Now()); err != nil {
					return err
				}
			}
			s, err := a.open(isID(args[0]))
			if err != nil {
				return err
			}
			subjects, err := a.subjects(cmd.Context(), s, args)
			if err != nil {
				return err
			}
			atFault := false
			for i, subject := range subjects {
				d, err := s.Why(cmd.Context(), subject, options)
				if err != nil {
					return err
				}
				if i > 0 && !a.json {
					a.printf("\n")
				}
				if err := a.printVerdicts(&d); err != nil {
					return err
				}
				atFault = atFault || d.AtFault()
				if signing, err := s.Schemes().Find(d.Provider); err == nil && signing.Clock.Window > 0 && subject.File != nil && subject.File.At.IsZero() && at == "" {
					a.flush()
					a.say("The file does not say when the request arrived, so its timestamp's age was not judged; give --at.")
				}
			}
			return faultIf(atFault)
		},
	}
	cmd.Flags().StringVar(&at, "at", "", "the `time` when the request arrived: RFC 3339 or Unix seconds")
	cmd.Flags().StringVar(&options.URL, "url", "", "the whole public `URL`, for schemes that sign it")
	cmd.Flags().StringVar(&options.Computed, "computed", "", "the `digest` that your own code printed")
	a.secretFlags(cmd)
	return cmd
}
