package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"whyhook/inspect/scheme"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// providerSecrets are what the providers sign with. They are new on each run.
type providerSecrets struct{ stripe, github, cogneris, oldCogneris string }

func newProviderSecrets() providerSecrets {
	random := func(encoding *base64.Encoding) string {
		key := make([]byte, 32)
		rand.Read(key)
		return encoding.EncodeToString(key)
	}
	return providerSecrets{
		stripe: "whsec_" + rand.Text(), github: random(base64.StdEncoding),
		cogneris: random(base64.RawURLEncoding), oldCogneris: random(base64.RawURLEncoding),
	}
}

// pastedGitHub is the secret as a double-click selects it: without its final =.
func (s providerSecrets) pastedGitHub() string { return strings.TrimRight(s.github, "=") }

func (s providerSecrets) envFile() []byte {
	return fmt.Appendf(nil, "STRIPE_WEBHOOK_SECRET=%s\nGITHUB_WEBHOOK_SECRET=%s\nCOGNERIS_SIGNING_SECRET=%s\n", s.stripe, s.pastedGitHub(), s.cogneris)
}

// sample is a delivery, and what befalls it. whyhook is told none of this.
type sample struct {
	story           string
	provider, event string
	secret          string
	clockBehind     time.Duration
	indented        bool // by a gateway, after it was signed
}

// samples are in the order of their ids. The last is for the handler with the bug.
func (d *Demo) samples() []sample {
	return []sample{
		{story: "Cogneris sends an event to a handler that keeps the whole contract.",
			provider: "cogneris", event: "com.cogneris.document.processed.v1", secret: d.secrets.cogneris},
		{story: "The GitHub secret lost its final = when it was pasted into .env.",
			provider: "github", secret: d.secrets.github},
		{story: "A gateway indented this JSON after Cogneris had signed it.",
			provider: "cogneris", event: "com.cogneris.ticket.created.v1", secret: d.secrets.cogneris, indented: true},
		{story: "This sender's clock is nine minutes slow.",
			provider: "cogneris", event: "com.cogneris.workflow.completed.v1", secret: d.secrets.cogneris, clockBehind: 9 * time.Minute},
		{story: "Stripe signs correctly, and the handler has a bug.",
			provider: "stripe", secret: d.secrets.stripe},
	}
}

// sendSamples posts each sample to the relay, as its provider would.
func (d *Demo) sendSamples(ctx context.Context) error {
	public, err := url.Parse(d.Session.Status().URL)
	if err != nil {
		return err
	}
	sender := tunnel.NewForwarder()
	defer sender.Close()
	for _, s := range d.samples() {
		request, err := s.request(d.Session.Schemes(), public.JoinPath("webhooks", s.provider).String())
		if err != nil {
			return err
		}
		answer, err := sender.Do(ctx, tunnel.Target{Host: public.Host}, request)
		if err != nil {
			return fmt.Errorf("send a sample delivery: %w", err)
		} else if answer.Status >= 500 {
			return fmt.Errorf("a sample delivery was answered %d: %s %s", answer.Status, bytes.TrimSpace(answer.Body()), d.Session.Status().Notice)
		}
	}
	return nil
}

func (s sample) request(schemes *scheme.Registry, publicURL string) (*wire.Request, error) {
	provider, err := schemes.Find(s.provider)
	if err != nil {
		return nil, err
	}
	request, err := provider.Compose(publicURL, s.event, nil)
	if err != nil {
		return nil, err
	}
	request, err = provider.Sign(scheme.Message{Request: request, URL: publicURL}, s.secret, time.Now().Add(-s.clockBehind))
	if err != nil || !s.indented {
		return request, err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, request.Body(), "", "  "); err != nil {
		return nil, err
	}
	return request.With(wire.SetBody(indented.Bytes()))
}
