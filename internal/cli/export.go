package cli

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"whyhook/internal/capture"
	"whyhook/internal/session"
)

func (a *app) exportCommand() *cobra.Command {
	var options session.ShareOptions
	var output, format string
	formats := []string{string(capture.HTTP), string(capture.HAR), string(capture.Curl)}
	cmd := &cobra.Command{
		Use:   "export ID...",
		Short: "Write deliveries as raw HTTP, a HAR or curl commands",
		Long: `Write deliveries as raw HTTP, a HAR or curl commands. Credentials are masked.
Where there were none, http is the delivery byte for byte, and serves as a test
fixture for replay.`,
		Example: `  whyhook export 42 -o fixtures/invoice-paid.http
  whyhook export last --format curl`,
		Args: takes(1, -1),
		RunE: a.withRecord(func(cmd *cobra.Command, s *session.Session, args []string) error {
			if named := strings.TrimPrefix(filepath.Ext(output), "."); !cmd.Flags().Changed("format") && slices.Contains(formats, named) {
				format = named
			}
			if !slices.Contains(formats, format) {
				return fmt.Errorf("unknown format %q; use one of %s", format, strings.Join(formats, ", "))
			}
			bundle, err := gather(cmd, s, args, options)
			if err != nil {
				return err
			}
			return a.writeBundle(output, bundle, func(w io.Writer, bundle *session.Bundle) error {
				return capture.Write(w, capture.Format(format), bundle.Items)
			})
		}),
	}
	cmd.Flags().StringVar(&format, "format", formats[0], "the `format`: http, har or curl")
	cmd.Flags().StringVarP(&output, "output", "o", "-", "write to this `file`")
	keepCredentialsFlag(cmd, &options)
	a.secretFlags(cmd)
	complete(cmd, "format", words(formats...))
	return cmd
}
