package cli

import (
	"bufio"
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"whyhook/inspect/scheme"
	"whyhook/internal/secrets"
	"whyhook/internal/session"
)

// app is what the commands share: the common flags, the output and the session.
type app struct {
	home string
	json bool

	secrets     secrets.Sources
	provider    string
	tolerance   time.Duration
	schemeFiles []string

	out     *bufio.Writer
	notify  func(string) // nil prints it
	session *session.Session
}

// secretFlags adds the flags of every command that needs a secret.
func (a *app) secretFlags(cmd *cobra.Command) {
	a.maskFlags(cmd)
	cmd.Flags().StringVar(&a.provider, "provider", "", "the provider's `name`, where detecting it is not enough")
	cmd.Flags().Var((*durationValue)(&a.tolerance), "tolerance", "how old a timestamp may be (default: the provider's own window)")
	complete(cmd, "provider", providerNames)
}

// maskFlags adds the flags that say where secrets are.
func (a *app) maskFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&a.secrets.EnvVars, "secret-env", nil, "the `variable` that holds the signing secret (repeatable)")
	flags.StringArrayVar(&a.secrets.Files, "secret-file", nil, "a `file` that holds it, byte for byte (repeatable)")
	flags.StringArrayVar(&a.secrets.Values, "secret", nil, "the `value` itself, which other users can see in ps (repeatable)")
	flags.StringArrayVar(&a.secrets.EnvFiles, "env-file", nil, "look for secrets in this `file` (default: .env, .env.local and the like)")
	a.schemeFlag(cmd)
}

func (a *app) schemeFlag(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&a.schemeFiles, "scheme", nil, "your own scheme `file`, besides those in .whyhook/schemes (repeatable)")
}

// project returns the working folder and its project's root.
func project() (dir, root string, err error) {
	dir, err = os.Getwd()
	return dir, session.ProjectRoot(dir), err
}

func (a *app) dataFolder() (string, error) {
	if home := cmp.Or(a.home, os.Getenv("WHYHOOK_HOME")); home != "" {
		return home, nil
	}
	_, root, err := project()
	return session.DefaultHome(root), err
}

// open starts the command's session. Without record, no data folder is touched.
func (a *app) open(record bool) (_ *session.Session, err error) {
	dir, root, err := project()
	if err != nil {
		return nil, err
	}
	for _, file := range a.schemeFiles {
		if _, err := os.Stat(file); err != nil {
			return nil, err
		}
	}
	options := session.Options{
		Secrets: a.secrets, Provider: a.provider, Tolerance: a.tolerance,
		Schemes: append(session.SchemeDirs(root), a.schemeFiles...), Notify: a.notify,
	}
	options.Secrets.Dirs = slices.Compact([]string{dir, root})
	if options.Notify == nil {
		options.Notify = func(message string) { a.say("%s", message) }
	}
	if record {
		if options.Home, err = a.dataFolder(); err != nil {
			return nil, err
		}
	}
	a.session, err = session.Open(options)
	return a.session, err
}

// withRecord makes a command's body of a function that needs the record.
func (a *app) withRecord(run func(cmd *cobra.Command, s *session.Session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.open(true)
		if err != nil {
			return err
		}
		return run(cmd, s, args)
	}
}

func (a *app) close() error {
	err := a.out.Flush()
	if a.session != nil {
		err = errors.Join(err, a.session.Close())
	}
	return err
}

// complete offers values for a flag in the shell.
func complete(cmd *cobra.Command, flag string, values func() []string) {
	// It fails only for a flag that does not exist, which the help test would show.
	_ = cmd.RegisterFlagCompletionFunc(flag, func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		return values(), cobra.ShellCompDirectiveNoFileComp
	})
}

func words(values ...string) func() []string { return func() []string { return values } }

func providerNames() (names []string) {
	for _, s := range scheme.Builtin().All() {
		names = append(names, s.Slug)
	}
	return names
}

func completeProvider(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return providerNames(), cobra.ShellCompDirectiveNoFileComp
}

// durationValue is a flag that also takes days and weeks.
type durationValue time.Duration

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *durationValue) Set(typed string) error {
	parsed, err := session.ParseDuration(typed)
	*d = durationValue(parsed)
	return err
}
