// Package cli is whyhook's commands, a file for each. They are thin views of a session.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"whyhook/internal/text"
)

// The exit statuses.
const (
	exitOK     = 0
	exitFault  = 1 // the thing examined is at fault
	exitUnable = 2 // whyhook could not do the job
)

// errFault ends a command that has printed what is at fault.
var errFault = errors.New("at fault")

func faultIf(atFault bool) error {
	if atFault {
		return errFault
	}
	return nil
}

// version is set when a release is built.
var version string

// Main runs one command, and returns its exit status.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	a := &app{out: bufio.NewWriterSize(os.Stdout, 64<<10)}
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if closeErr := a.close(); closeErr != nil && (err == nil || errors.Is(err, errFault)) {
		err = closeErr
	}
	switch {
	case err == nil:
		return exitOK
	case errors.Is(err, errFault):
		return exitFault
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))):
		err = errors.New("interrupted")
	}
	fmt.Fprintln(os.Stderr, "whyhook:", text.Line(strings.Join(strings.Fields(err.Error()), " ")))
	return exitUnable
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "whyhook",
		Short: "A webhook tunnel and inspector that tells you why a signature fails",
		Long: `whyhook stands in front of your webhook handler. It records each delivery's exact
bytes, says whether its signature passes and why not, and replays it as you edit.

Exit status: 0 all is well, 1 what was examined is at fault, 2 whyhook could not
do the job.`,
		Example: `  whyhook demo           see it work, with no set-up
  whyhook listen 3000    receive deliveries for the handler on port 3000
  whyhook why last       explain the newest delivery`,
		Version: buildVersion(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVar(&a.home, "home", "", "the data `folder` (default: $WHYHOOK_HOME, or else one for this project)")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON, one object a line")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Receive", []*cobra.Command{a.demoCommand(), a.listenCommand(), a.relayCommand(), a.endpointCommand()}},
		{"Explain", []*cobra.Command{a.whyCommand(), a.probeCommand(), a.auditCommand(), a.providersCommand()}},
		{"Send", []*cobra.Command{a.replayCommand(), a.sendCommand()}},
		{"Browse the record", []*cobra.Command{a.openCommand(), a.listCommand(), a.showCommand(), a.statsCommand(), a.pruneCommand()}},
		{"Show a teammate", []*cobra.Command{a.shareCommand(), a.exportCommand(), a.importCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.manCommand())
	return root
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// takes accepts from least to most arguments, or with -1 any number more.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		problem := "an argument is missing"
		if most >= 0 && len(args) > most {
			problem = fmt.Sprintf("%q is one argument too many", args[most])
		} else if len(args) >= least {
			return nil
		}
		return fmt.Errorf("%s; usage: %s", problem, cmd.UseLine())
	}
}
