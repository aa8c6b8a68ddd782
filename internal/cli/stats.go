package cli

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

func (a *app) statsCommand() *cobra.Command {
	var query session.Query
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count outcomes, and compare latency with each provider's timeout",
		Long: `Count deliveries by outcome, and compare your handler's latency with each
provider's timeout. An answer past the timeout makes the provider send the event
again, so it predicts duplicates.`,
		Example: `  whyhook stats --since 24h`,
		Args:    takes(0, 0),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, _ []string) error {
			filter, err := s.Filter(query)
			if err != nil {
				return err
			}
			stats, err := s.Stats(cmd.Context(), filter)
			if err != nil {
				return err
			}
			if a.json {
				return printJSON(a, stats)
			}
			return a.printStats(stats)
		}),
	}
	providerFilterFlag(cmd, &query)
	filterFlags(cmd, &query)
	return cmd
}

func (a *app) printStats(stats session.Stats) error {
	a.printf("%s: %s delivered, %s failed, %s pending, %s blocked. The record takes %s.\n\n",
		present.Count(stats.Total, "delivery", "deliveries"), humanize.Comma(stats.Delivered), humanize.Comma(stats.Failed),
		humanize.Comma(stats.Pending), humanize.Comma(stats.Blocked), present.Size(stats.Bytes))
	table := a.table()
	for _, row := range []struct {
		name    string
		count   int64
		meaning string
	}{
		{"bad signature", stats.BadSignature, "missing, or it does not match"},
		{"stale timestamp", stats.StaleTimestamp, "it matches, but is too old or too new"},
		{"unchecked", stats.Unchecked, "no secret, or no known scheme"},
		{"duplicate", stats.Duplicate, "an event id seen before"},
		{"conflict", stats.Conflict, "an event id seen before, with another body"},
		{"passing failure", stats.PassingFailure, "no answer, 408, 425, 429 or 5xx"},
		{"final refusal", stats.FinalRefusal, "any other status but 2xx"},
	} {
		fmt.Fprintf(table, "%s\t%s\t%s\n", row.name, humanize.Comma(row.count), row.meaning)
	}
	if len(stats.Latency) > 0 {
		fmt.Fprintln(table, "\nPROVIDER\tANSWERS\tMEDIAN\tP95\tSLOWEST\tTIMEOUT\tPAST IT")
	}
	latency := func(ms float64) string { return present.Latency(time.Duration(ms * float64(time.Millisecond))) }
	for _, l := range stats.Latency {
		timeout := "unknown\t-"
		if l.TimeoutMs > 0 {
			timeout = latency(float64(l.TimeoutMs)) + "\t" + humanize.Comma(l.OverTimeout)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", text.Line(cmp.Or(l.Provider, "(unknown)")), humanize.Comma(l.Answers),
			latency(l.MedianMs), latency(l.P95Ms), latency(l.MaxMs), timeout)
	}
	return table.Flush()
}
