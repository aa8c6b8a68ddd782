package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/inspect/scheme"
	"whyhook/internal/text"
)

// provider is a scheme's JSON form.
type provider struct {
	Slug        string   `json:"slug"`
	Name        string   `json:"name"`
	Confidence  string   `json:"confidence"`
	Env         []string `json:"env"`
	TimeoutMs   int64    `json:"timeoutMs,omitempty"`
	Description string   `json:"description"`
}

func (a *app) providersCommand() *cobra.Command {
	var asFile bool
	cmd := &cobra.Command{
		Use:   "providers [NAME]",
		Short: "List the known providers, or show how one signs",
		Long: `List the known providers, or show how one signs and what that rests on.

To add your own, save a scheme file in .whyhook/schemes/ in your project.
--toml prints any provider's as a start.`,
		Example: `  whyhook providers stripe
  whyhook providers stripe --toml > .whyhook/schemes/acme.toml`,
		Args: takes(0, 1), ValidArgsFunction: completeProvider,
		RunE: func(_ *cobra.Command, args []string) error {
			s, err := a.open(false)
			switch {
			case err != nil:
				return err
			case len(args) == 0 && asFile:
				return errors.New("--toml needs a provider's name")
			case len(args) == 0:
				return a.printProviders(s.Schemes().All()...)
			}
			one, err := s.Schemes().Find(args[0])
			switch {
			case err != nil:
				return err
			case a.json:
				return a.printProviders(one)
			case asFile:
				a.printf("%s", one.TOML())
			default:
				a.printf("%s\n", text.Block(strings.TrimSpace(one.Describe())))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asFile, "toml", false, "print its scheme file")
	a.schemeFlag(cmd)
	return cmd
}

func (a *app) printProviders(schemes ...*scheme.Scheme) (err error) {
	if a.json {
		for _, s := range schemes {
			err = cmp.Or(err, printJSON(a, provider{s.Slug, s.Name, s.Confidence, append([]string{}, s.Env...), s.Timeout().Milliseconds(), s.Describe()}))
		}
		return err
	}
	table := a.table()
	fmt.Fprintln(table, "NAME\tCONFIDENCE\tUSUAL VARIABLE")
	for _, s := range schemes {
		fmt.Fprintf(table, "%s\t%s\t%s\n", s.Slug, text.Line(s.Confidence), text.Line(strings.Join(s.Env[:min(1, len(s.Env))], "")))
	}
	return table.Flush()
}
