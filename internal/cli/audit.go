package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"whyhook/inspect/finding"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

func (a *app) auditCommand() *cobra.Command {
	var options session.AuditOptions
	var yes bool
	var bodyFile, countCommand string
	cmd := &cobra.Command{
		Use:   "audit TARGET",
		Short: "Check a handler against the rules for a safe receiver",
		Long: `Check that a handler refuses forged, unsigned, stale and future deliveries, takes
either secret in a rotation, answers quickly, and does its work once for each
event. It sends valid events, so the handler does real work.

Duplicates and races are judged only with --count-cmd. The provider is Cogneris
unless --provider names another. A broken rule is exit status 1.`,
		Example: `  whyhook audit localhost:3000/hooks --provider stripe
  whyhook audit 3000 --provider github --yes --body issue.json \
      --count-cmd 'sqlite3 app.db "select count(*) from issues"'`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Body, err = readBody(bodyFile); err != nil {
				return err
			}
			if options.Target = args[0]; countCommand != "" {
				options.Count = func(ctx context.Context) (int, error) { return count(ctx, countCommand) }
			}
			return a.audit(cmd.Context(), options, yes)
		},
	}
	yesFlag(cmd, &yes)
	cmd.Flags().StringVar(&bodyFile, "body", "", "a `file` with an event that the handler acts on")
	cmd.Flags().StringVar(&countCommand, "count-cmd", "", "a shell `command` that prints how many times the handler has acted")
	urlFlag(cmd, &options.URL)
	reasonFlag(cmd, &options.Reason)
	a.secretFlags(cmd)
	return cmd
}

func (a *app) audit(ctx context.Context, options session.AuditOptions, yes bool) error {
	s, err := a.open(false)
	if err != nil {
		return err
	}
	auditing, err := s.Audit(options)
	if err != nil {
		return err
	}
	if err := a.confirm(ctx, auditing.Plan, yes); err != nil {
		return err
	}
	progress, done := a.experimentProgress()
	findings, err := auditing.Run(ctx, progress)
	if done(); err != nil {
		return err
	}
	if a.json {
		err = printJSON(a, struct {
			Findings []finding.Finding `json:"findings"`
		}{findings})
	} else {
		a.printAudit(findings)
	}
	if err != nil {
		return err
	}
	return faultIf(finding.AnyError(findings))
}

// printAudit gives each rule a line, with what would settle an open one, and then each broken rule in full.
func (a *app) printAudit(findings []finding.Finding) {
	const margin = 16
	var broken []finding.Finding
	a.printf("\n")
	for _, f := range findings {
		word, about := present.Word{Text: "FAIL", Tone: present.Bad}, f.Summary
		_, rule, _ := strings.Cut(f.Summary, ": ")
		switch {
		case f.Code == finding.RuleKept:
			word, about = present.Word{Text: "pass", Tone: present.Good}, rule
		case f.Code == finding.RuleUntested:
			word, about = plain("could not tell"), rule+"\n  "+f.Evidence+" "+f.Fix
		case f.Severity != finding.Error:
			word = present.Word{Text: string(f.Severity), Tone: present.Warning}
			fallthrough
		default:
			broken = append(broken, f)
		}
		a.printf("%s%s\n", column(word, margin-2), strings.Join(present.Wrap(about, width(os.Stdout)-margin), "\n"+strings.Repeat(" ", margin)))
	}
	a.printFindings(broken)
}

// count runs the user's --count-cmd. Its exit status does not matter if it prints a number: grep -c fails on 0.
func count(ctx context.Context, command string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-c", command)
	if runtime.GOOS == "windows" {
		shell = exec.CommandContext(ctx, "cmd", "/C", command)
	}
	shell.Stderr, shell.WaitDelay = os.Stderr, time.Second
	output, runErr := shell.Output()
	if fields := strings.Fields(string(output)); len(fields) > 0 { // wc -l adds the file's name.
		if n, err := strconv.Atoi(fields[0]); err == nil {
			return n, nil
		}
	}
	if runErr != nil {
		return 0, fmt.Errorf("--count-cmd failed: %w", runErr)
	}
	return 0, fmt.Errorf("--count-cmd must print a number, and printed %q", text.Clip(strings.TrimSpace(string(output)), 60))
}
