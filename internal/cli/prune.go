package cli

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/store"
)

func (a *app) pruneCommand() *cobra.Command {
	var pruning store.Pruning
	var olderThan, maxSize string
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old deliveries, and give their disk space back",
		Long: `Delete deliveries by age, or the oldest until the record fits a size, and give
the disk space back. It works beside a running listen.

Unless forced, it keeps conflicts and whatever whyhook acknowledged but never
delivered. Event ids are always remembered for 7 days.`,
		Example: `  whyhook prune --older-than 30d
  whyhook prune --max-size 500MB`,
		Args: takes(0, 0),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, _ []string) (err error) {
			if olderThan == "" && maxSize == "" {
				return errors.New("say what to delete, as in --older-than 30d or --max-size 500MB")
			}
			if olderThan != "" {
				if pruning.Before, err = session.ParseTime(olderThan, time.Now()); err != nil {
					return err
				}
			}
			if maxSize != "" {
				size, err := humanize.ParseBytes(maxSize)
				if err != nil {
					return fmt.Errorf("%q is not a size; write it like 500MB or 2GB", maxSize)
				}
				pruning.MaxSize = int64(min(max(size, 1), math.MaxInt64))
			}
			pruned, err := s.Prune(cmd.Context(), pruning)
			if err != nil {
				return err
			}
			return a.printPruned(pruned)
		}),
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&olderThan, "older-than", "", "delete what came before this `time`: 30d, 2027-01-04 or RFC 3339")
	cmd.Flags().StringVar(&maxSize, "max-size", "", "delete the oldest until the record fits this `size`")
	cmd.Flags().BoolVar(&pruning.Force, "force", false, "also delete conflicts, and what was acknowledged but never delivered")
	return cmd
}

func (a *app) printPruned(pruned store.Pruned) error {
	if a.json {
		return printJSON(a, pruned)
	}
	a.printf("Deleted %s. The record went from %s to %s.\n", present.Count(pruned.Deleted, "delivery", "deliveries"),
		present.Size(pruned.SizeBefore), present.Size(pruned.SizeAfter))
	if pruned.Kept > 0 {
		a.printf("Kept %d: conflicts, or acknowledged and never delivered. --force deletes those too.\n", pruned.Kept)
	}
	return nil
}
