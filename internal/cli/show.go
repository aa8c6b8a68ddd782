package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/inspect/answer"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

func (a *app) showCommand() *cobra.Command {
	var raw, body bool
	var attempt uint
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show one delivery: its findings, request and attempts",
		Long: `Show one delivery: its findings, its request and every attempt. ID is a number
from list, or last. Credentials are masked everywhere but in --raw.

--raw and --body write exact bytes to a file or a pipe. On a terminal, control
characters are escaped.`,
		Example: `  whyhook show last
  whyhook show 42 --raw > delivery.http
  whyhook show 42 --raw --attempt 2     what the second attempt sent`,
		Args: takes(1, 1),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
			id, err := s.ResolveID(cmd.Context(), args[0])
			switch {
			case err != nil:
				return err
			case raw && body || a.json && (raw || body):
				return errors.New("choose one of --raw, --body and --json")
			case !raw && !body && attempt != 0:
				return errors.New("--attempt goes with --raw or --body")
			case !raw && !body:
				detail, err := s.Detail(cmd.Context(), id, false)
				if err != nil {
					return err
				}
				return a.printDetail(detail)
			}
			request, err := s.Raw(cmd.Context(), id, int(attempt))
			if err != nil {
				return err
			}
			if body {
				return a.printBytes(s.Masked(request).Body())
			}
			return a.printBytes(request.Raw())
		}),
	}
	cmd.Flags().BoolVar(&raw, "raw", false, "print the stored bytes and nothing else")
	cmd.Flags().BoolVar(&body, "body", false, "print the body alone, without chunk framing")
	cmd.Flags().UintVar(&attempt, "attempt", 0, "print what attempt `N` sent, with its patches")
	a.secretFlags(cmd)
	return cmd
}

// printBytes keeps a sender's bytes from acting on a terminal, and exact anywhere else.
func (a *app) printBytes(data []byte) error {
	if isTerminal(os.Stdout) {
		a.printf("%s\n", strings.TrimSuffix(shown(data), "\n"))
		return nil
	}
	_, err := a.out.Write(data)
	return err
}

func shown(data []byte) string { return text.Block(strings.ReplaceAll(string(data), "\r\n", "\n")) }

func (a *app) printDetail(d *session.Detail) error {
	if a.json {
		return printJSON(a, &d.Delivery)
	}
	a.printTitle(&d.Delivery)
	a.printf("received %s by %s, at %s\n", d.ReceivedAt.Local().Format("2006-01-02 15:04:05.000"), d.Source, text.Line(d.URL))
	if !d.NextAttemptAt.IsZero() {
		a.printf("next attempt at %s\n", clock(d.NextAttemptAt))
	}
	a.printFindings(d.Findings)
	a.printf("\n")
	a.printRequest(d.Request, present.Pretty(d.Request.Header.MediaType(), d.Request.Readable()), fmt.Sprintf("whyhook show %d --body", d.ID))
	if len(d.Masked) > 0 {
		a.printf("(masked: %s)\n", text.Line(strings.Join(d.Masked, ", ")))
	}
	for i := range d.Exchanges {
		a.printExchange(&d.Exchanges[i])
	}
	return nil
}

// printRequest prints a head and the start of a body. whole says how to see the rest.
func (a *app) printRequest(request *wire.Request, body []byte, whole string) {
	const maxShown = 4 << 10
	a.printf("%s", shown(request.Head()))
	if len(body) > 0 {
		a.printf("%s\n", strings.TrimSuffix(text.Block(string(body[:min(len(body), maxShown)])), "\n"))
	}
	if len(body) > maxShown {
		a.printf("… (%s in all: %s)\n", present.Size(len(request.Body())), whole)
	}
}

func (a *app) printExchange(e *session.Exchange) {
	a.printf("\nattempt %d: %s to %s at %s, %s in %s\n", e.Number, e.Kind, text.Line(e.Target), clock(e.QueuedAt), paint(present.Answer(&e.Attempt)), present.Latency(e.Latency))
	detail := ""
	if e.SafeErrorDetail != nil {
		detail = *e.SafeErrorDetail
	} else if e.Answer != nil {
		detail = answer.Gist(e.Answer)
	}
	for _, row := range [][2]string{
		{"tried", e.Label}, {"patches", strings.Join(e.Patches, "; ")}, {"by", e.By}, {"reason", e.Reason}, {"answer", detail}, {"change", e.Change.Summary},
	} {
		if row[1] != "" {
			a.printf("  %-8s%s\n", row[0], text.Line(row[1]))
		}
	}
}
