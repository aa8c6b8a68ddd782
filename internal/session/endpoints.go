package session

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"whyhook/store"
	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

const (
	contractProvider = "cogneris"
	testEvent        = "com.cogneris.webhook.test.v1"
)

// Endpoint is a named route to a handler, as views show it.
type Endpoint struct {
	ID          int64     `json:"id"`
	Name        string    `json:"name"`
	URL         string    `json:"url"`
	Path        string    `json:"path"`   // it takes this path and those below; "" for any of its provider's deliveries
	Events      []string  `json:"events"` // empty for all
	Provider    string    `json:"provider"`
	Disabled    bool      `json:"disabled"`
	Rotating    bool      `json:"rotating"` // an older secret verifies until a test passes
	SecretEnv   []string  `json:"secretEnv,omitempty"`
	SecretFiles []string  `json:"secretFiles,omitempty"`
	CreatedAt   time.Time `json:"createdAt"`
	// SigningSecret is set only in the result of the call that generated it.
	SigningSecret string `json:"signingSecret,omitempty"`
}

// EndpointChange sets the fields that are not nil.
type EndpointChange struct {
	Name     *string   `json:"name"`
	URL      *string   `json:"url"`
	Path     *string   `json:"path"`
	Events   *[]string `json:"events"`
	Provider *string   `json:"provider"`
	Disabled *bool     `json:"disabled"`
	// With either of these the endpoint uses the user's own secret, and drops any generated one.
	SecretEnv, SecretFiles []string `json:"-"`
}

func describeEndpoint(e store.Endpoint) Endpoint {
	return Endpoint{
		ID: e.ID, Name: e.Name, URL: e.URL, Path: e.Path, Events: append([]string{}, e.Events...), Provider: e.Provider, Disabled: e.Disabled,
		Rotating:  len(e.Generated) > 0 && len(e.Generated)+len(e.SecretEnv)+len(e.SecretFiles) > 1,
		SecretEnv: e.SecretEnv, SecretFiles: e.SecretFiles, CreatedAt: e.CreatedAt,
	}
}

// Endpoints returns every endpoint, oldest first.
func (s *Session) Endpoints() []Endpoint {
	all := []Endpoint{}
	for _, e := range s.current().stored {
		all = append(all, describeEndpoint(e))
	}
	return all
}

// Endpoint finds an endpoint by its name or id.
func (s *Session) Endpoint(nameOrID string) (Endpoint, error) {
	var names []string
	for _, e := range s.Endpoints() {
		if e.Name == nameOrID || strconv.FormatInt(e.ID, 10) == nameOrID {
			return e, nil
		}
		names = append(names, e.Name)
	}
	return Endpoint{}, unknown(ErrNotFound, "endpoint", nameOrID, names)
}

// AddEndpoint makes an endpoint, with a generated secret unless the change names the user's own.
func (s *Session) AddEndpoint(change EndpointChange) (Endpoint, error) {
	if change.URL == nil {
		return Endpoint{}, refuse(ErrInvalid, "an endpoint needs the url of its handler")
	}
	return s.saveEndpoint(0, func(e *store.Endpoint) (string, error) {
		e.Provider, e.CreatedAt = contractProvider, stamp(time.Now())
		if err := s.applyChange(e, change); err != nil || len(e.SecretEnv)+len(e.SecretFiles) > 0 {
			return "", err
		}
		return s.generateSecret(e)
	})
}

// EditEndpoint changes an endpoint. A running listener follows at once.
func (s *Session) EditEndpoint(nameOrID string, change EndpointChange) (Endpoint, error) {
	return s.changeEndpoint(nameOrID, func(e *store.Endpoint) (string, error) { return "", s.applyChange(e, change) })
}

// RotateSecret generates a new secret. The older ones verify too until a test delivery passes.
func (s *Session) RotateSecret(nameOrID string) (Endpoint, error) {
	return s.changeEndpoint(nameOrID, s.generateSecret)
}

// RemoveEndpoint deletes an endpoint. Its deliveries stay in the record.
func (s *Session) RemoveEndpoint(nameOrID string) error {
	e, err := s.Endpoint(nameOrID)
	if err != nil {
		return err
	}
	if err := s.record.RemoveEndpoint(e.ID); err != nil {
		return err
	}
	return s.reloadJudge(context.Background(), false)
}

func (s *Session) changeEndpoint(nameOrID string, change func(*store.Endpoint) (string, error)) (Endpoint, error) {
	e, err := s.Endpoint(nameOrID)
	if err != nil {
		return e, err
	}
	return s.saveEndpoint(e.ID, change)
}

// saveEndpoint takes a change that returns the secret it generated, if any.
func (s *Session) saveEndpoint(id int64, change func(*store.Endpoint) (string, error)) (Endpoint, error) {
	var secret string
	saved, err := s.record.SaveEndpoint(id, func(e *store.Endpoint) (err error) {
		secret, err = change(e)
		return invalid(err)
	})
	switch {
	case errors.Is(err, store.ErrNameTaken):
		return Endpoint{}, refuse(ErrConflict, "another endpoint is named %q", saved.Name)
	case errors.Is(err, store.ErrNotFound):
		return Endpoint{}, refuse(ErrNotFound, "endpoint %d has been removed", id)
	case err != nil:
		return Endpoint{}, err
	}
	view := describeEndpoint(saved)
	view.SigningSecret = secret
	return view, s.reloadJudge(context.Background(), false)
}

func (s *Session) generateSecret(e *store.Endpoint) (string, error) {
	signing, err := s.schemes.Find(e.Provider)
	if err != nil {
		return "", err
	}
	secret, err := signing.NewSecret()
	e.Generated = slices.Insert(e.Generated, 0, secret)
	return secret, err
}

func (s *Session) applyChange(e *store.Endpoint, c EndpointChange) error {
	if c.Name != nil {
		e.Name = *c.Name
		plain := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_.", r) }
		if strings.TrimFunc(e.Name, plain) != "" || strings.TrimFunc(e.Name, unicode.IsDigit) == "" || len(e.Name) > 64 {
			return refuse(ErrInvalid, "%q cannot name an endpoint; use up to 64 letters, digits, - _ and dots, and not a number alone", e.Name)
		}
	}
	if c.URL != nil {
		target, err := tunnel.ParseTarget(*c.URL)
		if err != nil {
			return err
		}
		e.URL = target.String()
	}
	if c.Path != nil {
		if e.Path = *c.Path; e.Path != "" && !strings.HasPrefix(e.Path, "/") || strings.ContainsAny(e.Path, "? \t\r\n") {
			return refuse(ErrInvalid, "%q is not a path; write it like /hooks/billing", e.Path)
		}
	}
	if c.Events != nil {
		if e.Events = *c.Events; slices.ContainsFunc(e.Events, func(event string) bool { return strings.TrimSpace(event) != event || event == "" }) {
			return refuse(ErrInvalid, "an event type is empty or has spaces around it")
		}
	}
	if provider := valueOf(c.Provider); provider != "" {
		signing, err := s.schemes.Find(provider)
		if err != nil {
			return err
		}
		e.Provider = signing.Slug
	}
	e.Disabled = *cmp.Or(c.Disabled, &e.Disabled)
	if len(c.SecretEnv)+len(c.SecretFiles) > 0 {
		e.SecretEnv, e.SecretFiles, e.Generated = c.SecretEnv, nil, nil
		for _, file := range c.SecretFiles {
			absolute, err := filepath.Abs(file)
			if err != nil {
				return err
			}
			e.SecretFiles = append(e.SecretFiles, absolute)
		}
	}
	return nil
}

// TestEndpoint sends the test event, signed with the newest secret. If it fails,
// a listener retries it on the schedule. One that passes completes a rotation.
func (s *Session) TestEndpoint(ctx context.Context, nameOrID string) (Delivery, error) {
	view, err := s.Endpoint(nameOrID)
	if err != nil {
		return Delivery{}, err
	}
	j := s.current()
	e := j.endpoint(view.ID)
	switch {
	case e == nil || e.Disabled:
		return Delivery{}, refuse(ErrConflict, "endpoint %s is disabled", view.Name)
	case e.problem != nil:
		return Delivery{}, refusal{ErrConflict, e.problem}
	}
	signer, err := e.verifier.SignerFor(e.Provider)
	if err != nil {
		return Delivery{}, refusal{ErrConflict, err}
	}
	address := e.target
	address.Path = cmp.Or(address.Path, e.Path)
	d := &store.Delivery{Source: SourceTest, EndpointID: e.ID}
	request, err := s.originate(d, signer, e.target, SendOptions{Event: testEvent, URL: urlOf(address)})
	if err != nil {
		return Delivery{}, err
	}
	err = s.sendTest(ctx, e, d, request)
	return s.describe(j, d), err
}

// sendTest makes one attempt at a test delivery.
func (s *Session) sendTest(ctx context.Context, e *endpoint, d *store.Delivery, request *wire.Request) error {
	signer, err := e.verifier.SignerFor(e.Provider)
	if err != nil {
		return err
	}
	o, err := s.sendOnce(ctx, d, request, signer, e.target, func(p store.Progress, a *store.Attempt) store.Progress {
		return scheduled(decided(p, a))
	})
	if err != nil || stateAfter(&o.Attempt) != store.Delivered || !describeEndpoint(e.Endpoint).Rotating {
		return err
	}
	_, err = s.saveEndpoint(e.ID, func(e *store.Endpoint) (string, error) {
		// Another rotation may have begun meanwhile: retire only what is older than the proven secret.
		if at := slices.Index(e.Generated, signer.Secret.Value); at >= 0 {
			e.Generated, e.SecretEnv, e.SecretFiles = e.Generated[:at+1], nil, nil
		}
		return "", nil
	})
	return err
}
