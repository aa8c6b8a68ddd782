package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
	"whyhook/store"
)

// replayer is the replay command with its flags.
type replayer struct {
	*app
	options      session.ReplayOptions
	query        session.Query
	limit        uint
	resign, edit bool
	bodyFile     string
	watch        []string
	expect       string
	warned       []string
}

func (a *app) replayCommand() *cobra.Command {
	r := &replayer{app: a}
	cmd := &cobra.Command{
		Use:   "replay [ID|FILE]...",
		Short: "Send deliveries again, byte for byte unless you ask for a change",
		Long: `Send deliveries again: those named, or all that match the filters, oldest first.
A replay is exact unless a flag changes it. The stored delivery never changes;
each attempt keeps what it sent. A file is sent and not stored.

By filter, --resign signs only deliveries that passed on arrival. An answer other
than 2xx, or than --expect, is exit status 1.`,
		Example: `  whyhook replay last --resign
  whyhook replay 42 --watch src            again on each save
  whyhook replay --state failed --since 2h --resign --dry-run
  whyhook replay fixtures/*.http --to 3000 --resign --wait 30s --expect 200`,
		RunE: r.run,
	}
	flags := cmd.Flags()
	toFlag(cmd, &r.options.To)
	flags.BoolVar(&r.resign, "resign", false, "sign afresh, with the time of now")
	flags.BoolVar(&r.options.NewID, "new-id", false, "give it a new event id, to get past a check for duplicates")
	flags.BoolVar(&r.edit, "edit", false, "change it in $EDITOR first")
	flags.StringVar(&r.bodyFile, "body", "", "send this `file` as the body")
	flags.StringArrayVarP(&r.options.Headers, "header", "H", nil, "set a `header`, as \"Name: value\"; \"Name:\" removes it (repeatable)")
	flags.StringArrayVar(&r.watch, "watch", nil, "replay each time code under this `path` is saved (repeatable)")
	flags.BoolVar(&r.options.DryRun, "dry-run", false, "show what would be sent, and where")
	flags.StringVar(&r.expect, "expect", "", "the `status` that counts as success, such as 200 or 4xx (default 2xx)")
	flags.Var((*durationValue)(&r.options.Wait), "wait", "wait this long for the handler to start")
	urlFlag(cmd, &r.options.URL)
	reasonFlag(cmd, &r.options.Reason)
	filterFlags(cmd, &r.query)
	searchFlag(cmd, &r.query)
	flags.UintVar(&r.limit, "limit", 0, "only the newest `N` that match")
	a.secretFlags(cmd)
	flags.Lookup("provider").Usage = "the provider's `name`; with no ID or FILE, a filter"
	return cmd
}

func (r *replayer) run(cmd *cobra.Command, args []string) (err error) {
	ctx := cmd.Context()
	if len(args) == 0 {
		r.query.Provider, r.provider = r.provider, ""
	}
	r.options.ByFilter = r.query != session.Query{} || cmd.Flags().Changed("limit")
	if err := r.checkFlags(len(args) > 0); err != nil {
		return err
	}
	s, err := r.open(r.options.ByFilter || slices.ContainsFunc(args, isID))
	if err != nil {
		return err
	}
	var subjects []session.Subject
	if r.options.ByFilter {
		subjects, err = r.matching(cmd, s)
	} else {
		subjects, err = r.subjects(ctx, s, args)
	}
	if err != nil {
		return err
	}
	if r.edit {
		if len(subjects) > 1 {
			return fmt.Errorf("--edit takes one delivery, and there are %d", len(subjects))
		}
		if r.options.Edited, err = r.editRequest(ctx, s, subjects[0], r.options); err != nil {
			return err
		}
	}
	if len(r.watch) > 0 {
		r.say("Replaying each time you save under %s. Stop with ctrl-c.", strings.Join(r.watch, ", "))
		return s.Watch(ctx, r.watch, subjects, r.options, r.printWatched)
	}
	return r.replayAll(ctx, s, subjects)
}

func (r *replayer) checkFlags(named bool) (err error) {
	switch {
	case named && r.options.ByFilter:
		return errors.New("name deliveries or filter them, not both")
	case !named && !r.options.ByFilter:
		return errors.New("say what to replay: an id, last, a file, or a filter such as --state failed")
	case len(r.watch) > 0 && r.options.DryRun:
		return errors.New("--watch and --dry-run do not go together")
	case !regexp.MustCompile(`^([1-5](\d\d|xx))?$`).MatchString(r.expect):
		return fmt.Errorf("--expect %q is not a status; write it like 200 or 4xx", r.expect)
	}
	if r.resign {
		r.options.Resign = session.Resign
	}
	r.options.Body, err = readBody(r.bodyFile)
	return err
}

func (r *replayer) matching(cmd *cobra.Command, s *session.Session) (subjects []session.Subject, err error) {
	filter, err := s.Filter(r.query)
	if err != nil {
		return nil, err
	}
	limit := int(r.limit)
	if limit == 0 {
		limit = 1 << 30
	}
	ids, err := s.Find(cmd.Context(), filter, limit)
	if err == nil && len(ids) == 0 {
		return nil, nothingMatches(cmd, s, r.query)
	}
	for _, id := range slices.Backward(ids) {
		subjects = append(subjects, session.Subject{ID: id})
	}
	return subjects, err
}

func (r *replayer) replayAll(ctx context.Context, s *session.Session, subjects []session.Subject) error {
	var bar status
	var failed int
	var unable error
	for i, subject := range subjects {
		if len(subjects) > 1 {
			const length = 30
			filled := length * i / len(subjects)
			bar.show("[%s%s] %d of %d", strings.Repeat("#", filled), strings.Repeat("-", length-filled), i, len(subjects))
		}
		result, err := s.Replay(ctx, subject, r.options)
		bar.clear()
		if err != nil && (len(subjects) == 1 || ctx.Err() != nil) {
			return err
		} else if err != nil { // One that cannot be sent does not stop a recovery.
			r.warn(err.Error())
			unable = errors.New("not all could be sent")
			continue
		}
		if result.Exchange.Answer == nil {
			r.options.Wait = 0 // It has had its time to start.
		}
		if err := r.printReplayed(subject, result, len(subjects) == 1); err != nil {
			return err
		}
		if !r.options.DryRun && !r.expected(result) {
			failed++
		}
	}
	if unable != nil {
		return unable
	}
	if len(subjects) > 1 && !r.options.DryRun {
		r.say("Replayed %d: %d as expected, %d not.", len(subjects), len(subjects)-failed, failed)
	}
	return faultIf(failed > 0)
}

func (r *replayer) expected(result *session.Replayed) bool {
	if r.expect == "" {
		return result.Exchange.State == store.Delivered
	}
	return strings.HasPrefix(strconv.Itoa(result.Exchange.Status()), strings.TrimRight(r.expect, "x"))
}

// warn says each thing once, however many deliveries it is true of.
func (r *replayer) warn(warnings ...string) {
	const enough = 10
	for _, warning := range warnings {
		if len(r.warned) < enough && !slices.Contains(r.warned, warning) {
			r.warned = append(r.warned, warning)
			r.say("warning: %s", warning)
		}
	}
}

func (r *replayer) printReplayed(subject session.Subject, result *session.Replayed, alone bool) error {
	defer r.flush()
	r.warn(result.Warnings...)
	name := text.Line(subject.Name)
	if subject.ID != 0 {
		name = fmt.Sprint("delivery ", subject.ID)
	}
	switch {
	case r.json && r.options.DryRun:
		return printJSON(r.app, dryRun{&result.Delivery, true, result.Exchange.Target, result.Exchange.Patches})
	case r.json:
		return printJSON(r.app, &result.Delivery)
	case r.options.DryRun:
		changes := "byte for byte"
		if patches := result.Exchange.Patches; len(patches) > 0 {
			changes = "with " + text.Line(strings.Join(patches, "; "))
		}
		r.printf("would send %s (%s) to %s, %s\n", name, present.Event(&result.Delivery), text.Line(result.Exchange.Target), changes)
		if alone {
			r.printf("\n")
			r.printRequest(result.Sent, result.Sent.Body(), "the start is shown")
		}
		return nil
	}
	r.printf("%s\n", r.resultLine(name, result))
	if alone {
		if patches := result.Exchange.Patches; len(patches) > 0 {
			r.printf("patches: %s\n", text.Line(strings.Join(patches, "; ")))
		}
		r.printf("%s", text.Block(result.Exchange.Change.Diff))
		if !r.expected(result) {
			r.printFindings(result.Findings)
		}
	}
	return nil
}

// dryRun is a delivery with where it would be sent, and with what changed.
type dryRun struct {
	*session.Delivery
	DryRun  bool     `json:"dryRun"`
	Target  string   `json:"target"`
	Patches []string `json:"patches,omitempty"`
}

// resultLine is one line, red or green.
func (r *replayer) resultLine(name string, result *session.Replayed) string {
	verdict := present.Word{Text: "ok   " + present.Answer(&result.Exchange.Attempt).Text, Tone: present.Good}
	if !r.expected(result) {
		verdict = present.Word{Text: "FAIL " + present.Answer(&result.Exchange.Attempt).Text, Tone: present.Bad}
	}
	parts := []string{paint(verdict), present.Latency(result.Exchange.Latency), name, present.Event(&result.Delivery)}
	if change := result.Exchange.Change.Summary; change != "" {
		parts = append(parts, "("+change+")")
	}
	if f := result.Reason(); f != nil && !r.expected(result) {
		parts = append(parts, paint(present.Code(f)))
	}
	return strings.Join(parts, "  ")
}

func (r *replayer) printWatched(saved string, result *session.Replayed) {
	defer r.flush()
	r.warn(result.Warnings...)
	if r.json {
		_ = printJSON(r.app, &result.Delivery)
		return
	}
	name := text.Line(result.Path)
	if result.ID != 0 {
		name = fmt.Sprint("delivery ", result.ID)
	}
	line := clock(time.Now()) + "  " + r.resultLine(name, result)
	if saved != "" {
		line += "  after " + text.Line(relative(saved))
	}
	r.printf("%s\n", line)
}
