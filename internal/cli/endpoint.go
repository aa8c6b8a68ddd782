package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/internal/session"
	"whyhook/internal/text"
)

func (a *app) endpointCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "endpoint",
		Short: "Route deliveries to several handlers, each with its own secret",
		Long: `An endpoint routes deliveries to a handler by path and event type, with its own
provider and secret. Changes take effect at once in a running listen. A delivery
that no endpoint covers goes to listen's own target.`,
		Example: `  whyhook endpoint add billing 3000 --path /stripe --provider stripe --secret-env STRIPE_WEBHOOK_SECRET
  whyhook endpoint add documents 4000 --events com.cogneris.document.processed.v1
  whyhook endpoint rotate documents && whyhook endpoint test documents`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	named := func(use, short string, run func(cmd *cobra.Command, s *session.Session, name string) error) *cobra.Command {
		return &cobra.Command{Use: use + " NAME", Short: short, Args: takes(1, 1),
			RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error { return run(cmd, s, args[0]) })}
	}
	cmd.AddCommand(
		a.endpointAddCommand(),
		&cobra.Command{Use: "list", Short: "List the endpoints", Args: takes(0, 0), RunE: a.withRecord(a.listEndpoints)},
		a.endpointEditCommand(),
		named("rotate", "Generate a new secret; the old one verifies too until a test passes", func(_ *cobra.Command, s *session.Session, name string) error {
			return a.printEndpoint(s.RotateSecret(name))
		}),
		named("test", "Send the test event, signed with the newest secret", func(cmd *cobra.Command, s *session.Session, name string) error {
			d, err := s.TestEndpoint(cmd.Context(), name)
			if err != nil {
				return err
			}
			return a.printSent(&d)
		}),
		named("disable", "Record its deliveries without forwarding them", func(_ *cobra.Command, s *session.Session, name string) error {
			return a.printEndpoint(s.EditEndpoint(name, session.EndpointChange{Disabled: new(true)}))
		}),
		named("remove", "Remove an endpoint; its deliveries stay in the record", func(_ *cobra.Command, s *session.Session, name string) error {
			return s.RemoveEndpoint(name)
		}),
	)
	return cmd
}

// endpointFlags adds the flags that describe an endpoint, and returns a function that reads those given.
func endpointFlags(cmd *cobra.Command) func() session.EndpointChange {
	var change session.EndpointChange
	flags := cmd.Flags()
	flags.SortFlags = false
	url := flags.String("url", "", "its handler, as a `target`")
	path := flags.String("path", "", "take this `path` and those below it (default: any delivery of its provider)")
	events := flags.StringSlice("events", nil, "take only these event `types`, each with its version (default: all)")
	provider := flags.String("provider", "", "its provider's `name` (default cogneris)")
	flags.StringArrayVar(&change.SecretEnv, "secret-env", nil, "the `variable` that holds its secret (default: generate one)")
	flags.StringArrayVar(&change.SecretFiles, "secret-file", nil, "a `file` that holds its secret")
	complete(cmd, "provider", providerNames)
	return func() session.EndpointChange {
		change.URL, change.Path, change.Provider = given(cmd, "url", url), given(cmd, "path", path), given(cmd, "provider", provider)
		change.Events = given(cmd, "events", events)
		return change
	}
}

// given returns a flag's value, or nil if the user left it out.
func given[T any](cmd *cobra.Command, flag string, value *T) *T {
	if cmd.Flags().Changed(flag) {
		return value
	}
	return nil
}

func (a *app) endpointAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME TARGET",
		Short: "Add an endpoint",
		Long: `Add an endpoint. It keeps the name of your secret's variable or file, never the
secret. With neither, a secret is generated and shown this once.`,
		Args: takes(1, 2),
	}
	read := endpointFlags(cmd)
	cmd.RunE = a.withRecord(func(_ *cobra.Command, s *session.Session, args []string) error {
		change := read()
		if change.Name = &args[0]; len(args) == 2 {
			change.URL = &args[1]
		}
		if change.URL == nil {
			return errors.New("name its handler too, as in: whyhook endpoint add billing 3000")
		}
		return a.printEndpoint(s.AddEndpoint(change))
	})
	cmd.Flags().Lookup("url").Hidden = true
	return cmd
}

func (a *app) endpointEditCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "edit NAME", Short: "Change an endpoint, or enable it again", Args: takes(1, 1)}
	read := endpointFlags(cmd)
	name := cmd.Flags().String("name", "", "its new `name`")
	enable := cmd.Flags().Bool("enable", false, "forward its deliveries again")
	cmd.RunE = a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
		change := read()
		change.Name, change.Disabled = given(cmd, "name", name), given(cmd, "enable", new(!*enable))
		return a.printEndpoint(s.EditEndpoint(args[0], change))
	})
	return cmd
}

func (a *app) listEndpoints(_ *cobra.Command, s *session.Session, _ []string) error {
	endpoints := s.Endpoints()
	if len(endpoints) == 0 {
		a.say("There are no endpoints; add one with whyhook endpoint add.")
		return nil
	}
	return a.printEndpoints(endpoints...)
}

func (a *app) printEndpoint(e session.Endpoint, err error) error {
	if err == nil {
		err = a.printEndpoints(e)
	}
	if err == nil && e.SigningSecret != "" && !a.json {
		a.printf("\nIts signing secret, shown this once:\n%s\n", e.SigningSecret)
	}
	return err
}

func (a *app) printEndpoints(endpoints ...session.Endpoint) (err error) {
	if a.json {
		for _, e := range endpoints {
			err = cmp.Or(err, printJSON(a, e))
		}
		return err
	}
	table := a.table()
	fmt.Fprintln(table, "ID\tNAME\tSTATE\tPROVIDER\tPATH\tHANDLER\tSECRET\tEVENTS")
	for _, e := range endpoints {
		state := "enabled"
		if e.Disabled {
			state = "disabled"
		} else if e.Rotating {
			state = "rotating"
		}
		secret := cmp.Or(strings.Join(slices.Concat(e.SecretEnv, e.SecretFiles), ","), "generated")
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", e.ID, e.Name, state, e.Provider,
			text.Line(cmp.Or(e.Path, "any")), text.Line(e.URL), text.Line(secret), text.Line(cmp.Or(strings.Join(e.Events, ","), "all")))
	}
	return table.Flush()
}
