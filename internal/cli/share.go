package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/internal/report"
	"whyhook/internal/session"
)

func (a *app) shareCommand() *cobra.Command {
	var options session.ShareOptions
	var output string
	cmd := &cobra.Command{
		Use:   "share ID...",
		Short: "Write one HTML file that shows a teammate why it fails",
		Long: `Write deliveries as one HTML file that loads nothing and needs nothing installed.
A teammate with whyhook can import it and replay them. A name that ends in .md
gives Markdown for a ticket.

Secrets and credentials are masked, and the file lists what was.`,
		Example: `  whyhook share last
  whyhook share 41 42 --no-body -o bug.md`,
		Args: takes(1, -1),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
			bundle, err := gather(cmd, s, args, options)
			if err != nil {
				return err
			}
			write := report.HTML
			if extension := strings.ToLower(filepath.Ext(output)); extension == ".md" || extension == ".markdown" {
				write = report.Markdown
			}
			return a.writeBundle(cmp.Or(output, fmt.Sprintf("whyhook-%d.html", bundle.Details[0].ID)), bundle, write)
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `file`, or - for standard output (default whyhook-ID.html)")
	cmd.Flags().BoolVar(&options.NoBody, "no-body", false, "leave out the payload, and whatever quotes it")
	keepCredentialsFlag(cmd, &options)
	a.secretFlags(cmd)
	return cmd
}

func keepCredentialsFlag(cmd *cobra.Command, options *session.ShareOptions) {
	cmd.Flags().BoolVar(&options.KeepCredentials, "keep-credentials", false, "leave the request unmasked, with any token or password in it")
}

func gather(cmd *cobra.Command, s *session.Session, args []string, options session.ShareOptions) (*session.Bundle, error) {
	ids, err := resolveIDs(cmd.Context(), s, args)
	if err != nil {
		return nil, err
	}
	return s.Share(cmd.Context(), ids, options)
}

// writeBundle writes a file, or standard output for "-", and says what was masked.
func (a *app) writeBundle(name string, bundle *session.Bundle, write func(io.Writer, *session.Bundle) error) error {
	var content bytes.Buffer
	if err := write(&content, bundle); err != nil {
		return err
	}
	var err error
	if name == "-" {
		err = a.printBytes(content.Bytes())
		a.flush()
	} else if err = os.WriteFile(name, content.Bytes(), 0o600); err == nil {
		err = a.printWritten(name, bundle)
	}
	if err != nil {
		return err
	}
	if len(bundle.Masked) > 0 {
		a.say("Masked: %s.", strings.Join(bundle.Masked, ", "))
	}
	for _, warning := range bundle.Warnings {
		a.say("warning: %s", warning)
	}
	return nil
}

func (a *app) printWritten(name string, bundle *session.Bundle) error {
	if !a.json {
		a.say("Wrote %s.", name)
		return nil
	}
	return printJSON(a, struct {
		File   string   `json:"file"`
		Masked []string `json:"masked"`
	}{name, append([]string{}, bundle.Masked...)})
}
