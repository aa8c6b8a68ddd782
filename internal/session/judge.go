package session

import (
	"context"
	"reflect"
	"slices"
	"time"

	"whyhook/inspect"
	"whyhook/internal/secrets"
	"whyhook/store"
	"whyhook/tunnel"
)

// judge is the secrets and endpoints of one moment, ready for use. It never changes.
type judge struct {
	verifier  *inspect.Verifier // for deliveries of no endpoint
	masker    *secrets.Masker
	secrets   []inspect.Secret
	endpoints []endpoint

	stored []store.Endpoint
	stamp  string
	// changedAt is when the secrets themselves last changed; zero if they have not.
	changedAt time.Time
}

type endpoint struct {
	store.Endpoint
	target   tunnel.Target
	verifier *inspect.Verifier
	problem  error // why its own secrets cannot be read here
}

// freshFor is short enough that a file or endpoint changed by one command is in force for the next.
// Checking costs as much as a delivery, so in a flood it is stretched up to tenfold.
const freshFor = 5 * time.Millisecond

// current returns the judge, made anew if a secret's file or an endpoint has changed.
func (s *Session) current() *judge {
	now := time.Now().UnixNano()
	last := s.checkedAt.Load()
	fresh := freshFor * time.Duration(min(1+s.usesSinceCheck.Add(1)/16, 10))
	if age := time.Duration(now - last); (age > fresh || age < 0) && s.checkedAt.CompareAndSwap(last, now) {
		s.usesSinceCheck.Store(0)
		if err := s.reloadJudge(context.Background(), false); err != nil {
			s.notify("keeping the secrets as they were: %v", err)
		}
	}
	return s.judge.Load()
}

func (s *Session) reloadJudge(ctx context.Context, force bool) (err error) {
	s.judgeMu.Lock()
	defer s.judgeMu.Unlock()
	next := new(judge)
	if s.record != nil {
		if next.stored, err = s.record.Endpoints(ctx); err != nil {
			return err
		}
	}
	next.stamp = s.options.Secrets.Stamp()
	for _, e := range next.stored {
		next.stamp += secrets.Sources{Files: e.SecretFiles}.Stamp()
	}
	old := s.judge.Load()
	if !force && old.stamp == next.stamp && reflect.DeepEqual(old.stored, next.stored) {
		return nil
	}
	if err := s.fill(next); err != nil {
		return err
	}
	if old != nil {
		if next.changedAt = old.changedAt; !slices.Equal(old.secrets, next.secrets) {
			next.changedAt = time.Now()
		}
	}
	s.judge.Store(next)
	return nil
}

func (s *Session) fill(j *judge) error {
	loaded, err := secrets.Load(s.options.Secrets, s.schemes.EnvNames())
	if err != nil {
		return err
	}
	j.secrets = slices.Concat(s.typed, loaded)
	if j.verifier, err = s.newVerifier(s.options.Provider, j.secrets); err != nil {
		return err
	}
	known := slices.Concat(j.secrets, secrets.Private(s.options.Secrets))
	for _, stored := range j.stored {
		e := endpoint{Endpoint: stored}
		if e.target, err = tunnel.ParseTarget(e.URL); err != nil {
			return err
		}
		var own []inspect.Secret
		if own, e.problem = s.secretsOf(stored); e.problem == nil {
			e.verifier, e.problem = s.newVerifier(e.Provider, own)
		}
		if e.problem != nil {
			// With no secret its deliveries are unchecked, and a guard blocks them.
			if e.verifier, err = s.newVerifier("", nil); err != nil {
				return err
			}
		}
		j.endpoints, known = append(j.endpoints, e), append(known, own...)
	}
	j.masker = secrets.NewMasker(known, s.schemes.CredentialHeaders())
	return nil
}

func (s *Session) newVerifier(provider string, known []inspect.Secret) (*inspect.Verifier, error) {
	return inspect.NewVerifier(inspect.Config{
		Schemes: s.schemes, Secrets: known, Provider: provider, Tolerance: s.options.Tolerance, Strict: s.guarded,
	})
}

// secretsOf returns an endpoint's secrets, the newest first.
func (s *Session) secretsOf(e store.Endpoint) ([]inspect.Secret, error) {
	var own []inspect.Secret
	for _, value := range e.Generated {
		own = append(own, inspect.Secret{Value: value, Origin: "endpoint " + e.Name, Configured: true})
	}
	sources := s.options.Secrets
	sources.Values, sources.EnvVars, sources.Files = nil, e.SecretEnv, e.SecretFiles
	loaded, err := secrets.Load(sources, s.schemes.EnvNames())
	return append(own, loaded...), err
}

func (j *judge) endpoint(id int64) *endpoint {
	for i := range j.endpoints {
		if j.endpoints[i].ID == id {
			return &j.endpoints[i]
		}
	}
	return nil
}

// verifierFor returns the verifier of a delivery's endpoint, or else the session's.
func (j *judge) verifierFor(d *store.Delivery) *inspect.Verifier {
	if e := j.endpoint(d.EndpointID); e != nil {
		return e.verifier
	}
	return j.verifier
}

// KnowsSecret reports whether a secret is at hand that is meant for this provider, or with "" for any.
func (s *Session) KnowsSecret(provider string) bool {
	j := s.current()
	if provider != "" {
		return j.verifier.HasSecret(provider)
	}
	return len(j.endpoints) > 0 || slices.ContainsFunc(j.secrets, s.meantToSign)
}

func (s *Session) meantToSign(secret inspect.Secret) bool {
	return secret.Configured || slices.Contains(s.schemes.EnvNames(), secret.Name)
}

// AddSecret keeps a secret that the user typed, in memory only. Follow then
// judges the recorded deliveries again. provider may be "".
func (s *Session) AddSecret(ctx context.Context, provider, value string) error {
	secret := inspect.Secret{Value: value, Origin: "what you typed", Configured: true}
	// A configured secret would overrule those in .env that serve other providers well.
	known := s.current().secrets
	usual := slices.ContainsFunc(known, s.meantToSign) && !slices.ContainsFunc(known, func(k inspect.Secret) bool { return k.Configured })
	if named, err := s.schemes.Find(provider); usual && err == nil && len(named.Env) > 0 {
		secret.Name, secret.Configured = named.Env[0], false
	}
	s.judgeMu.Lock()
	before := s.typed
	s.typed = slices.Concat([]inspect.Secret{secret}, before)
	s.judgeMu.Unlock()
	err := s.reloadJudge(ctx, true)
	if err != nil {
		s.judgeMu.Lock()
		s.typed = before
		s.judgeMu.Unlock()
	}
	return invalid(err)
}
