package cli

import (
	"github.com/spf13/cobra"

	"whyhook/internal/capture"
	"whyhook/internal/present"
	"whyhook/internal/session"
)

func (a *app) importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Record deliveries from a shared page, raw HTTP, a HAR or a curl command",
		Long: `Record the deliveries in a shared page, a raw .http file, a HAR or a curl command.
Importing twice adds nothing. Nothing is sent until you replay it, and then only
to the target that you name with --to.`,
		Example: `  whyhook import whyhook-42.html && whyhook replay last --to 3000`,
		Args:    takes(1, -1),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
			var items []capture.Item
			for _, name := range args {
				read, err := a.readRequests(name)
				if err != nil {
					return err
				}
				items = append(items, read...)
			}
			deliveries, added, err := s.Import(cmd.Context(), items)
			if err != nil {
				return err
			}
			for i := range deliveries {
				if err := a.printListed(&deliveries[i]); err != nil {
					return err
				}
			}
			a.flush()
			if known := len(deliveries) - added; known > 0 {
				a.say("Added %s; %d had been imported before.", present.Count(added, "delivery", "deliveries"), known)
			}
			return nil
		}),
	}
	a.secretFlags(cmd)
	return cmd
}
