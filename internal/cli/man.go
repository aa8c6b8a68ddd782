package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) manCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man",
		Short:   "Print the manual page",
		Example: "  whyhook man | man -l -",
		Args:    takes(0, 0),
		Run: func(cmd *cobra.Command, _ []string) {
			root := cmd.Root()
			a.printf(".TH WHYHOOK 1 \"\" \"whyhook %s\"\n.SH NAME\nwhyhook \\- %s\n.SH SYNOPSIS\n\\fBwhyhook\\fR COMMAND [flags]\n", root.Version, roff(root.Short))
			a.printf(".SH DESCRIPTION\n%s\n.SH FLAGS OF EVERY COMMAND\n%s.SH COMMANDS\n", roff(root.Long), verbatim(root.PersistentFlags().FlagUsagesWrapped(72)))
			a.printManOf(root.Commands())
		},
	}
}

// printManOf writes each command's help as a section, so that the two cannot disagree.
func (a *app) printManOf(commands []*cobra.Command) {
	for _, cmd := range commands {
		if !cmd.IsAvailableCommand() {
			continue
		}
		about := cmd.Long
		if about == "" || cmd.Name() == "completion" {
			about = cmd.Short
		}
		a.printf(".SS %s\n%s\n", roff(cmd.Parent().CommandPath()+" "+cmd.Use), roff(about))
		a.printf("%s%s", verbatim(cmd.LocalNonPersistentFlags().FlagUsagesWrapped(72)), verbatim(cmd.Example))
		if cmd.Name() != "completion" {
			a.printManOf(cmd.Commands())
		}
	}
}

func roff(plain string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "\n.", "\n\\&.", "\n\n", "\n.PP\n").Replace(strings.TrimRight(plain, "\n"))
}

func verbatim(plain string) string {
	if plain == "" {
		return ""
	}
	return fmt.Sprintf(".PP\n.nf\n%s\n.fi\n", roff(plain))
}
