package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/internal/capture"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/tunnel/wire"
)

// isID tells a delivery's id from a file's name. A file named 42 is ./42.
func isID(arg string) bool {
	return arg == "last" || arg != "" && strings.Trim(strings.TrimPrefix(arg, "#"), "0123456789") == ""
}

// readFile reads a file, or standard input for "-", up to a limit.
func readFile(name string, limit int64) ([]byte, error) {
	file := os.Stdin
	if name != "-" {
		var err error
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	tooLarge := fmt.Errorf("%s is over the limit of %d MiB", name, limit>>20)
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

// readBody reads the file of a --body flag. It returns nil only if there is none.
func readBody(name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	return readFile(name, wire.MaxBody)
}

// readRequests reads the requests in a file, and tells the user what it had to repair.
func (a *app) readRequests(name string) ([]capture.Item, error) {
	data, err := readFile(name, capture.MaxFile)
	if err != nil {
		return nil, err
	}
	if name == "-" {
		name = "standard input"
	}
	items, err := capture.Read(name, data)
	var said []string
	for _, item := range items {
		for _, note := range item.Notes {
			if !slices.Contains(said, note) {
				said = append(said, note)
				a.say("%s: %s", name, note)
			}
		}
	}
	return items, err
}

// subjects reads arguments that are ids or files.
func (a *app) subjects(ctx context.Context, s *session.Session, args []string) (subjects []session.Subject, err error) {
	for _, arg := range args {
		if isID(arg) {
			id, err := s.ResolveID(ctx, arg)
			if err != nil {
				return nil, err
			}
			subjects = append(subjects, session.Subject{ID: id})
			continue
		}
		items, err := a.readRequests(arg)
		if err != nil {
			return nil, err
		}
		for i := range items {
			subjects = append(subjects, session.Subject{File: &items[i], Name: arg})
		}
	}
	return subjects, nil
}

func resolveIDs(ctx context.Context, s *session.Session, args []string) ([]int64, error) {
	ids := make([]int64, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = s.ResolveID(ctx, arg); err != nil {
			return nil, err
		}
	}
	return ids, nil
}

// filterFlags adds the filters of list. The provider's flag is the caller's to add.
func filterFlags(cmd *cobra.Command, q *session.Query) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&q.State, "state", "", "only this `state`: pending, delivered, failed or blocked")
	flags.StringVar(&q.Signature, "signature", "", "only this `verdict`: pass, fail or unchecked")
	flags.StringVar(&q.Event, "event", "", "only this event `type`; * stands for any text")
	flags.StringVar(&q.Endpoint, "endpoint", "", "only this endpoint, by `name` or id")
	flags.StringVar(&q.Since, "since", "", "only from this `time`: 2h, 2027-01-04, RFC 3339 or Unix seconds")
	flags.StringVar(&q.Until, "until", "", "only up to this `time`")
	complete(cmd, "state", words("pending", "delivered", "failed", "blocked"))
	complete(cmd, "signature", words("pass", "fail", "unchecked"))
}

func providerFilterFlag(cmd *cobra.Command, q *session.Query) {
	cmd.Flags().StringVar(&q.Provider, "provider", "", "only this provider, by `name`")
	complete(cmd, "provider", providerNames)
}

func searchFlag(cmd *cobra.Command, q *session.Query) {
	cmd.Flags().StringVar(&q.Search, "search", "", "only with this `text` in the path, a header or the body")
}

// confirm shows what will be sent, and asks unless the user has said yes already.
func (a *app) confirm(ctx context.Context, plan string, yes bool) error {
	for _, line := range present.Wrap(plan, width(os.Stderr)) {
		a.say("%s", line)
	}
	switch {
	case yes:
		return nil
	case !isTerminal(os.Stdin):
		return errors.New("nothing was sent: there is no terminal to ask on, so agree with --yes")
	case !ask(ctx, "Go ahead?"):
		return errors.New("nothing was sent")
	}
	return nil
}

// ask puts a question whose answer is no unless the user types yes.
func ask(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, text.Line(question), " [y/N] ")
	typed := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // The end of the input is a no.
		typed <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return false
	}
}
