package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"whyhook/internal/session"
)

func (a *app) listCommand() *cobra.Command {
	var query session.Query
	var limit uint
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List recorded deliveries, newest first",
		Long: `List recorded deliveries, newest first. Each line has the id, the time, the
provider, the event, the signature's verdict, the handler's status, its latency
and the leading finding.`,
		Example: `  whyhook list --state failed --since 2h
  whyhook list --provider stripe --event 'invoice.*' --search cus_123
  whyhook list --limit 0 --json`,
		Args: takes(0, 0),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, _ []string) error {
			filter, err := s.Filter(query)
			if err != nil {
				return err
			}
			printed := uint(0)
			for d, err := range s.All(cmd.Context(), filter, int(limit)) {
				if err == nil {
					err = a.printListed(&d)
				}
				if printed++; err != nil {
					return err
				}
			}
			a.flush()
			switch {
			case printed == 0:
				a.say("%v.", nothingMatches(cmd, s, query))
			case printed == limit && !cmd.Flags().Changed("limit"):
				a.say("These are the newest %d; --limit 0 lists all.", limit)
			}
			return nil
		}),
	}
	providerFilterFlag(cmd, &query)
	filterFlags(cmd, &query)
	searchFlag(cmd, &query)
	cmd.Flags().UintVar(&limit, "limit", 50, "list at most `N`; 0 for all")
	return cmd
}

// nothingMatches gives the likeliest reason for an empty result.
func nothingMatches(cmd *cobra.Command, s *session.Session, query session.Query) error {
	if _, err := s.ResolveID(cmd.Context(), "last"); err != nil {
		return err
	}
	if query.Event != "" {
		if err := s.CheckEvent(cmd.Context(), query.Event); err != nil {
			return err
		}
	}
	return errors.New("no delivery matches")
}
