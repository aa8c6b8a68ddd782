// Package demo runs the whole product on loopback: a relay, a tunnel, sample
// handlers, and providers that send them signed deliveries.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"whyhook/internal/secrets"
	"whyhook/internal/session"
	"whyhook/store/queue"
	"whyhook/tunnel/relay"
)

// Demo is a made-up project in a temporary folder. Nothing of the user's is read or written.
type Demo struct {
	Session *session.Session
	Project string // the folder with its .env

	dir      string
	secrets  providerSecrets
	shop     *shop
	inbox    *inbox
	relay    *relay.Relay
	listener *session.Listener

	relayPort, handlerPort net.Listener
	closers                []func() error
}

// Open prepares the demo and takes its ports. Run then serves.
func Open(ctx context.Context) (*Demo, error) {
	dir, err := os.MkdirTemp("", "whyhook-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Project: filepath.Join(dir, "app"), dir: dir, secrets: newProviderSecrets()}
	d.onClose(func() error { return os.RemoveAll(dir) })
	if err := d.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("set the demo up: %w", err), d.Close())
	}
	return d, nil
}

func (d *Demo) open(ctx context.Context) (err error) {
	for _, port := range []*net.Listener{&d.relayPort, &d.handlerPort} {
		if *port, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		d.onClose(func() error { _ = (*port).Close(); return nil }) // Its server may have closed it.
	}

	waiting, err := queue.Open(filepath.Join(d.dir, "relay.db"))
	if err != nil {
		return err
	}
	d.onClose(waiting.Close)
	token := rand.Text()
	if d.relay, err = relay.New(relay.Config{Tokens: []string{token}, Queue: waiting}); err != nil {
		return err
	}

	d.shop = &shop{secret: d.secrets.stripe}
	if d.inbox, err = openInbox(filepath.Join(d.dir, "inbox.db"), d.secrets.cogneris, d.secrets.oldCogneris); err != nil {
		return err
	}
	d.onClose(d.inbox.db.Close)

	envFile := filepath.Join(d.Project, ".env")
	if err := os.Mkdir(d.Project, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(envFile, d.secrets.envFile(), 0o600); err != nil {
		return err
	}
	d.Session, err = session.Open(session.Options{
		Home: filepath.Join(d.dir, "record"), Secrets: secrets.Sources{EnvFiles: []string{envFile}, Isolated: true},
	})
	if err != nil {
		return err
	}
	d.onClose(d.Session.Close)
	d.listener, err = d.Session.Listen(ctx, session.ListenOptions{
		Target: d.handlerPort.Addr().String(), Relay: d.relay.URL(d.relayPort), Name: "demo", Token: token,
	})
	if err == nil {
		d.onClose(func() error { d.listener.Close(); return nil })
	}
	return err
}

func (d *Demo) onClose(undo func() error) { d.closers = append(d.closers, undo) }

// Close removes every trace of the demo.
func (d *Demo) Close() (err error) {
	for _, undo := range slices.Backward(d.closers) {
		err = errors.Join(err, undo())
	}
	return err
}

// Run serves, has the sample deliveries sent, and then goes on serving until view returns.
func (d *Demo) Run(ctx context.Context, view func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	handlers := &http.Server{Handler: d.routes(), ReadHeaderTimeout: 10 * time.Second}
	parts.Go(func() error {
		if err := handlers.Serve(d.handlerPort); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	parts.Go(func() error { return d.relay.Serve(ctx, d.relayPort) })
	parts.Go(func() error { return errors.Join(d.listener.Run(ctx), handlers.Close()) })
	parts.Go(func() error {
		defer stop()
		select {
		case <-ctx.Done():
			return nil
		case <-d.listener.Ready():
		}
		err := d.sendSamples(ctx)
		if err == nil {
			err = view(ctx)
		}
		if ctx.Err() != nil {
			return nil
		}
		return err
	})
	return parts.Wait()
}

func (d *Demo) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /webhooks/cogneris", d.inbox)
	mux.Handle("POST /webhooks/stripe", d.shop)
	mux.Handle("POST /webhooks/github", builds{secret: d.secrets.pastedGitHub()})
	return mux
}
