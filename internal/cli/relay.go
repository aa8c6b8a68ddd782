package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"whyhook/store/queue"
	"whyhook/tunnel/relay"
)

type relayFlags struct {
	config            relay.Config
	addr, metricsAddr string
	verbose           bool
}

func (a *app) relayCommand() *cobra.Command {
	var f relayFlags
	cmd := &cobra.Command{
		Use:   "relay",
		Short: "Run the public half of the tunnel, on a server",
		Long: `Run the public half of the tunnel. It passes each delivery to the listen that
holds its name, and queues it on disk while that one is away.

Tunnel NAME is served under /NAME/ or, with --domain, at the host NAME.DOMAIN.
A name belongs to the first token that claims it. With no token given, one is
generated and kept in the data folder.`,
		Example: `  whyhook relay --addr 127.0.0.1:8080
  whyhook relay --domain hooks.example.com --auto-tls --token "$ONE" --token "$TWO"`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.relay(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.addr, "addr", "", "listen on `HOST:PORT` (default :8080, or :443 with TLS)")
	flags.StringArrayVar(&f.config.Tokens, "token", nil, "a client's `token` (repeatable; default: those in $WHYHOOK_TOKEN, apart by commas)")
	flags.StringVar(&f.config.Domain, "domain", "", "serve each tunnel at its own host under this `domain`")
	flags.StringVar(&f.config.PublicURL, "public-url", "", "the `origin` that senders use, behind a proxy or for --auto-tls")
	flags.StringVar(&f.config.TLS.CertFile, "tls-cert", "", "the certificate chain's PEM `file`")
	flags.StringVar(&f.config.TLS.KeyFile, "tls-key", "", "its private key's PEM `file`")
	flags.BoolVar(&f.config.TLS.Auto, "auto-tls", false, "get certificates by ACME, which accepts the authority's terms")
	flags.StringVar(&f.config.TLS.Email, "acme-email", "", "the `address` for the authority's notices")
	flags.StringVar(&f.config.TLS.DirectoryURL, "acme-directory", "", "the authority's `URL` (default: Let's Encrypt)")
	flags.StringVar(&f.metricsAddr, "metrics-addr", "", "serve Prometheus metrics on this private `HOST:PORT`")
	flags.BoolVar(&f.verbose, "verbose", false, "also log each delivery that passes straight through")
	return cmd
}

func (a *app) relay(ctx context.Context, f relayFlags) (err error) {
	defer runtime.KeepAlive(relayBallast())
	home, err := a.dataFolder()
	if err != nil {
		return err
	}
	waiting, err := queue.Open(filepath.Join(home, "relay.db"))
	if err != nil {
		return fmt.Errorf("cannot use the data folder (choose another with --home): %w", err)
	}
	defer func() { err = errors.Join(err, waiting.Close()) }()

	config, generated := f.config, ""
	config.Queue, config.Logger, config.TLS.CacheDir = waiting, a.relayLogger(f.verbose), filepath.Join(home, "certificates")
	if len(config.Tokens) == 0 {
		config.Tokens = strings.FieldsFunc(os.Getenv("WHYHOOK_TOKEN"), func(r rune) bool { return r == ',' || r <= ' ' })
	}
	if len(config.Tokens) == 0 {
		if generated, err = keptToken(filepath.Join(home, "relay.token")); err != nil {
			return err
		}
		config.Tokens = []string{generated}
	}
	server, err := relay.New(config)
	if err != nil {
		return err
	}
	if f.addr == "" {
		if f.addr = ":8080"; config.TLS.Auto || config.TLS.CertFile != "" {
			f.addr = ":443"
		}
	}
	public, err := listenOn(f.addr, "--addr")
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if f.metricsAddr != "" {
		if strings.HasPrefix(f.metricsAddr, ":") { // They are for the operator alone.
			f.metricsAddr = "127.0.0.1" + f.metricsAddr
		}
		private, err := listenOn(f.metricsAddr, "--metrics-addr")
		if err != nil {
			return errors.Join(err, public.Close())
		}
		config.Logger.Info("serving metrics", "url", "http://"+private.Addr().String()+"/metrics")
		group.Go(func() error { return server.ServeMetrics(ctx, private) })
	}
	group.Go(func() error { return server.Serve(ctx, public) })
	group.Go(func() error { return a.greetOperator(server.URL(public), generated) })
	return group.Wait()
}

func listenOn(addr, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; give %s a free HOST:PORT", err, flag)
	}
	return listener, nil
}

func (a *app) relayLogger(verbose bool) *slog.Logger {
	options := new(slog.HandlerOptions)
	if verbose {
		options.Level = slog.LevelDebug
	}
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// keptToken returns the token in a file, made on first use: the tunnels' names belong to it.
func keptToken(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		kept = []byte(rand.Text() + "\n")
		err = os.WriteFile(path, kept, 0o600)
	}
	return strings.TrimSpace(string(kept)), err
}

func (a *app) greetOperator(url, generatedToken string) error {
	defer a.flush()
	if a.json {
		return printJSON(a, ready{Type: "ready", URL: url, Token: generatedToken})
	}
	a.printf("The relay is at %s. On your own machine, run:\n  whyhook listen 3000 --relay %[1]s --token ", url)
	if generatedToken == "" {
		generatedToken = "TOKEN"
	}
	a.printf("%s\n", generatedToken)
	return nil
}
