package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/store"
)

// Filter selects deliveries.
type Filter = store.Filter

// Query is a filter as people type it.
type Query struct {
	State, Signature, Provider, Event string
	Endpoint                          string // a name or an id
	Since, Until                      string
	Search                            string
	Failures                          bool // the signature failed, or the handler or the guard refused it
}

// ParseQuery reads a search box: words such as state:failed, signature:fail,
// provider:stripe, event:invoice.*, endpoint:billing, since:2h and until:2027-01-04.
// The other words are searched for, as one phrase.
func ParseQuery(line string) Query {
	var q Query
	fields := map[string]*string{
		"state": &q.State, "signature": &q.Signature, "provider": &q.Provider, "event": &q.Event,
		"endpoint": &q.Endpoint, "since": &q.Since, "until": &q.Until,
	}
	var words []string
	for word := range strings.FieldsSeq(line) {
		if name, value, ok := strings.Cut(word, ":"); ok && fields[name] != nil {
			*fields[name] = value
		} else {
			words = append(words, word)
		}
	}
	q.Search = strings.Join(words, " ")
	return q
}

// Filter checks a query. The error for an unknown value lists the near ones.
func (s *Session) Filter(q Query) (Filter, error) {
	f := Filter{EventType: q.Event, Search: q.Search, Troubled: q.Failures, Provider: strings.ToLower(q.Provider)}
	var errs [6]error
	f.State, errs[0] = oneOf("state", q.State, store.Pending, store.Delivered, store.Failed, store.Blocked)
	f.Verdict, errs[1] = oneOf("signature", q.Signature, finding.Pass, finding.Fail, finding.Unchecked)
	if f.Provider != "" && f.Provider != scheme.Discovered {
		_, errs[2] = s.schemes.Find(f.Provider)
	}
	// A removed endpoint's deliveries are still found by its id.
	if f.EndpointID, _ = strconv.ParseInt(q.Endpoint, 10, 64); q.Endpoint != "" && f.EndpointID <= 0 {
		var e Endpoint
		e, errs[3] = s.Endpoint(q.Endpoint)
		f.EndpointID = e.ID
	}
	now := time.Now()
	if q.Since != "" {
		f.Since, errs[4] = ParseTime(q.Since, now)
		f.Since = f.Since.Truncate(time.Millisecond) // as arrival times are
	}
	if q.Until != "" {
		f.Until, errs[5] = ParseTime(q.Until, now)
		if _, err := time.Parse(time.DateOnly, q.Until); err == nil { // A day includes its end.
			f.Until = f.Until.AddDate(0, 0, 1).Add(-time.Microsecond)
		}
	}
	return f, invalid(cmp.Or(errs[:]...))
}

func oneOf[T ~string](what, typed string, known ...T) (T, error) {
	value := T(strings.ToLower(typed))
	if typed == "" || slices.Contains(known, value) {
		return value, nil
	}
	names := make([]string, len(known))
	for i, name := range known {
		names[i] = string(name)
	}
	return "", unknown(ErrInvalid, what, typed, names)
}

// CheckEvent returns an error that lists the near ones if no recorded delivery has this event type.
func (s *Session) CheckEvent(ctx context.Context, event string) error {
	if ids, err := s.record.Find(ctx, Filter{EventType: event}, 1); err != nil || len(ids) > 0 {
		return err
	}
	known, err := s.record.EventTypes(ctx)
	if err != nil {
		return err
	}
	return unknown(ErrNotFound, "event type", event, slices.DeleteFunc(known, func(t string) bool { return t == "" }))
}

// ResolveID reads a delivery's id, or "last".
func (s *Session) ResolveID(ctx context.Context, typed string) (int64, error) {
	if typed != "last" {
		id, err := strconv.ParseInt(strings.TrimPrefix(typed, "#"), 10, 64)
		if err != nil {
			return 0, refuse(ErrNotFound, "%q is not a delivery's id; use a number from whyhook list, or last", typed)
		}
		return id, nil
	}
	ids, err := s.record.Find(ctx, Filter{}, 1)
	if len(ids) == 0 {
		return 0, cmp.Or(err, s.nothingRecorded())
	}
	return ids[0], nil
}

func (s *Session) nothingRecorded() error {
	return refuse(ErrNotFound, "nothing is recorded in %s yet; start with whyhook listen", s.options.Home)
}

// load returns a stored delivery, or an error that lists the nearest ids.
func (s *Session) load(ctx context.Context, id int64) (*store.Delivery, error) {
	d, err := s.record.Get(ctx, id)
	if !errors.Is(err, store.ErrNotFound) {
		return d, err
	}
	near, err := s.record.Near(ctx, id)
	if len(near) == 0 {
		return nil, cmp.Or(err, s.nothingRecorded())
	}
	return nil, refuse(ErrNotFound, "there is no delivery %d; the nearest are %s", id, strings.ReplaceAll(strings.Trim(fmt.Sprint(near), "[]"), " ", ", "))
}

// Find returns the ids of up to limit matching deliveries.
func (s *Session) Find(ctx context.Context, f Filter, limit int) ([]int64, error) {
	return s.record.Find(ctx, f, limit)
}

// Describe returns those of the deliveries that exist, in the order given.
func (s *Session) Describe(ctx context.Context, ids []int64) ([]Delivery, error) {
	stored, err := s.record.Load(ctx, ids)
	if err != nil {
		return nil, err
	}
	j := s.current()
	views := make([]Delivery, len(stored))
	for i, d := range stored {
		views[i] = s.describe(j, d)
	}
	return views, nil
}

// List returns one page of matching deliveries. The filter's BeforeID or AfterID gives the next.
func (s *Session) List(ctx context.Context, f Filter, limit int) ([]Delivery, error) {
	ids, err := s.Find(ctx, f, limit)
	if err != nil {
		return nil, err
	}
	return s.Describe(ctx, ids)
}

// All yields up to limit matching deliveries, or with 0 every one, holding few in memory.
func (s *Session) All(ctx context.Context, f Filter, limit int) iter.Seq2[Delivery, error] {
	return func(yield func(Delivery, error) bool) {
		for ids, err := range s.pages(ctx, f, limit) {
			var page []Delivery
			if err == nil {
				page, err = s.Describe(ctx, ids)
			}
			if err != nil {
				yield(Delivery{}, err)
				return
			}
			for _, d := range page {
				if !yield(d, nil) {
					return
				}
			}
		}
	}
}

// pages yields the ids of up to limit matching deliveries, or with 0 of every one.
func (s *Session) pages(ctx context.Context, f Filter, limit int) iter.Seq2[[]int64, error] {
	const pageSize = 256
	return func(yield func([]int64, error) bool) {
		for seen := 0; limit == 0 || seen < limit; seen += pageSize {
			size := pageSize
			if limit > 0 {
				size = min(size, limit-seen)
			}
			ids, err := s.record.Find(ctx, f, size)
			if !yield(ids, err) || len(ids) < size {
				return
			}
			if f.OldestFirst {
				f.AfterID = ids[len(ids)-1]
			} else {
				f.BeforeID = ids[len(ids)-1]
			}
		}
	}
}
