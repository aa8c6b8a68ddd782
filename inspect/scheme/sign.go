package scheme

import (
	"errors"
	"fmt"
	"slices"
	"time"
	"uuid"

	"whyhook/tunnel/wire"
)

const (
	whySigned   = "new signature"
	whyUnsigned = "signature taken off"
)

// CanSign returns nil if Sign can use this secret, or else why it cannot.
func (s *Scheme) CanSign(secret string) error {
	_, err := s.signingKey(secret)
	return err
}

func (s *Scheme) signingKey(secret string) (Key, error) {
	keys, err := s.Keys(secret, true)
	if err != nil {
		return Key{}, err
	}
	for _, key := range keys {
		if key.Public == nil || key.Private != nil {
			return key, nil
		}
	}
	return Key{}, errCannotSign
}

// Sign returns the request signed afresh, as the provider would sign it at that time.
func (s *Scheme) Sign(m Message, secret string, at time.Time) (*wire.Request, error) {
	key, err := s.signingKey(secret)
	if err != nil {
		return nil, err
	}
	return s.SignWith(m, key, at)
}

// SignWith is Sign with one of the scheme's Keys.
func (s *Scheme) SignWith(m Message, key Key, at time.Time) (*wire.Request, error) {
	st, err := s.Draft(m, key, at)
	if err != nil {
		return nil, err
	}
	return s.Write(st)
}

// Draft returns the right steps for a new signature, to be given to Write.
func (s *Scheme) Draft(m Message, key Key, at time.Time) (st Steps, err error) {
	r := s.ruleFor(m.Request, key)
	if r == nil {
		return st, fmt.Errorf("this is not a key for %s", s.rules[0].Algorithm)
	}
	if _, ok := s.file.AttemptID.get(m.Request); ok || s.file.AttemptID.source == inHeader {
		if m.Request, err = s.file.AttemptID.set(m.Request, uuid.New().String(), "new attempt"); err != nil {
			return st, err
		}
	}
	st = r.steps(m)
	st.Key, st.Algorithm, st.Timestamp = key, r.algorithmFor(key), s.Clock.Unit.Format(at)
	if r.layout.has(slotID) {
		st.ID = s.Read(m).ID
	}
	if st.ID == "" && r.Content.Has(PartID) {
		st.ID = uuid.New().String()
	}
	if r.routine.draft != nil {
		r.routine.draft(&st)
	}
	return st, nil
}

// ruleFor prefers the rule that the request is already signed by.
func (s *Scheme) ruleFor(req *wire.Request, key Key) *rule {
	usable := slices.DeleteFunc(slices.Clone(s.rules), func(r *rule) bool {
		return r.Use == useCopy || !r.algorithmFor(key).fits(key)
	})
	for _, suits := range []func(*rule) bool{
		func(r *rule) bool { return r.When.holds(req) && r.present(req) },
		func(r *rule) bool {
			return r.When.holds(req) && r.ID.source != nowhere && places{r.ID}.first(req) != ""
		},
		func(r *rule) bool { return r.When.holds(req) },
		func(*rule) bool { return true },
	} {
		if at := slices.IndexFunc(usable, suits); at >= 0 {
			return usable[at]
		}
	}
	return nil
}

// Write returns the first steps' request with one signature for each of steps in
// place of any it had. Body and URL are what is signed: the request keeps its
// own. Timestamp and ID are both signed and sent.
func (s *Scheme) Write(steps ...Steps) (*wire.Request, error) {
	if len(steps) == 0 || steps[0].rule == nil {
		return nil, errors.New("there is nothing to sign: start from Draft")
	}
	r, original := steps[0].rule, steps[0].Request
	if len(steps) > 1 && !r.Rotates {
		return nil, errors.New(s.Name + " sends one signature at a time")
	}
	steps = slices.Clone(steps)
	for i := range steps {
		steps[i].Request = steps[max(0, i-1)].Request
		if err := steps[i].stamp(); err != nil {
			return nil, err
		}
	}
	req, err := r.write(steps[len(steps)-1].Request, steps)
	if err != nil {
		return nil, err
	}
	wasSigned := s.ruleIn(original) != nil
	written := places{r.In}
	for _, other := range s.rules {
		switch {
		case slices.ContainsFunc(written, other.In.is):
		case other.Use != "" && r.Use == "" && (!wasSigned || other.present(original)):
			written = append(written, other.In)
			req, err = other.write(req, []Steps{other.beside(steps[0])})
		default:
			req, err = other.strip(req)
		}
		if err != nil {
			return nil, err
		}
	}
	return req, nil
}

// stamp puts into the request what is sent beside the signature and may be signed with it.
func (st *Steps) stamp() (err error) {
	r := st.rule
	if r.ID.source != nowhere {
		err = st.put(r.ID, st.ID)
	}
	for _, at := range r.Timestamp {
		// A body gains a field only if the signature needs it.
		if _, ok := at.get(st.Request); err == nil && (ok || !at.inBody() || r.Content.Has(PartTimestamp)) {
			err = st.put(at, st.Timestamp)
		}
	}
	if err == nil && r.routine.seal != nil {
		err = r.routine.seal(st)
	}
	return err
}

func (st *Steps) put(at place, value string) (err error) {
	if at.inBody() {
		if body, err := at.setInBody(st.Body, value); err == nil { // A mistaken body need not be JSON.
			st.Body = body
		}
	}
	st.Request, err = at.set(st.Request, value, whySigned)
	return err
}

// beside returns the steps of a second signature over the same key and content.
func (r *rule) beside(st Steps) Steps {
	if st.Algorithm == st.rule.Algorithm {
		st.Algorithm = r.Algorithm
	}
	if st.Prefix == st.rule.layout.signature.prefix {
		st.Prefix = r.layout.signature.prefix
	}
	return st
}

func (r *rule) write(req *wire.Request, steps []Steps) (*wire.Request, error) {
	var signatures []string
	for _, st := range steps {
		digest, err := st.Digest()
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, st.Prefix+digest)
	}
	var values []string
	if r.Separator != "" {
		values = []string{r.layout.write(steps[0].Timestamp, steps[0].ID, signatures)}
	} else {
		for i := range signatures {
			values = append(values, r.layout.write("", "", signatures[i:i+1]))
		}
	}
	req, err := r.place(req, values)
	if err == nil && r.routine.finish != nil {
		return r.routine.finish(req, steps[0])
	}
	return req, err
}

// place puts the first value where the signature goes, and the rest in further headers.
func (r *rule) place(req *wire.Request, values []string) (*wire.Request, error) {
	if r.In.source != inHeader {
		return r.In.set(req, values[0], whySigned)
	}
	patches := []wire.Patch{wire.SetHeader(r.In.name, values[0]).Because(whySigned)}
	for _, also := range r.Also {
		if req.Header.Has(also.name) {
			patches = append(patches, wire.RemoveHeader(also.name).Because(whySigned))
		}
	}
	for i, value := range values[1:] {
		name := r.In.name
		if len(r.Also) > 0 {
			name = r.Also[min(i, len(r.Also)-1)].name
		}
		patches = append(patches, wire.AddHeader(name, value).Because(whySigned))
	}
	return req.With(patches...)
}

// Strip returns the request without any of this scheme's signatures.
func (s *Scheme) Strip(req *wire.Request) (_ *wire.Request, err error) {
	for _, r := range s.rules {
		if req, err = r.strip(req); err != nil {
			return nil, err
		}
	}
	return req, nil
}

func (r *rule) strip(req *wire.Request) (_ *wire.Request, err error) {
	for _, at := range append(places{r.In}, r.Also...) {
		if req, err = at.remove(req, whyUnsigned); err != nil {
			return nil, err
		}
	}
	return req, nil
}
