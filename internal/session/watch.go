package session

import (
	"context"
	"time"

	"whyhook/internal/watch"
)

// Watch replays the subjects at once, and again each time code under the paths
// is saved and the handler runs it, until ctx ends. A stale delivery is signed
// afresh. report gets each result, with the file whose saving caused it.
func (s *Session) Watch(ctx context.Context, paths []string, subjects []Subject, options ReplayOptions, report func(saved string, result *Replayed)) error {
	if len(subjects) == 0 {
		return refuse(ErrNotFound, "no delivery to replay")
	}
	first, _, err := s.open(ctx, subjects[0])
	if err != nil {
		return err
	}
	target, err := chooseTarget(first, options.To, options.Reason)
	if err != nil {
		return err
	}
	options.Resign = max(options.Resign, ResignWhenNeeded)
	if options.Wait == 0 {
		options.Wait = 10 * time.Second
	}
	previous := make([]*Exchange, len(subjects))
	return watch.Run(ctx, watch.Config{Paths: paths, Ignore: s.options.Home, Handler: target.Host}, func(ctx context.Context, saved string) error {
		for i, subject := range subjects {
			result, err := s.Replay(ctx, subject, options)
			if err != nil {
				return err
			}
			if previous[i] != nil { // A file has no record to compare with.
				result.Exchange.Change = Compare(previous[i], &result.Exchange)
			}
			previous[i] = &result.Exchange
			report(saved, result)
		}
		return nil
	})
}
