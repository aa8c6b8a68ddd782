package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"
)

// ErrNameTaken reports that another endpoint has the name.
var ErrNameTaken = errors.New("another endpoint has that name")

// Endpoint is a named route to a handler. It keeps where a user's secret is,
// never the secret; only one that whyhook generated is stored.
type Endpoint struct {
	ID        int64     `json:"-"`
	Name      string    `json:"-"`
	URL       string    `json:"url"`
	Path      string    `json:"path,omitempty"`
	Events    []string  `json:"events,omitempty"`
	Provider  string    `json:"provider"`
	Disabled  bool      `json:"disabled,omitempty"`
	CreatedAt time.Time `json:"createdAt"`

	SecretEnv   []string `json:"secretEnv,omitempty"`
	SecretFiles []string `json:"secretFiles,omitempty"`
	// Generated holds the newest secret first, then any that a rotation has not yet retired.
	Generated []string `json:"generated,omitempty"`
}

// Endpoints returns every endpoint, oldest first.
func (s *Store) Endpoints(ctx context.Context) ([]Endpoint, error) {
	return endpoints(ctx, s.db)
}

func endpoints(ctx context.Context, from querier) (all []Endpoint, err error) {
	err = each(ctx, from, "SELECT id, name, detail FROM endpoints ORDER BY id", nil, func(rows *sql.Rows) error {
		var e Endpoint
		var detail sql.RawBytes
		if err := rows.Scan(&e.ID, &e.Name, &detail); err != nil {
			return err
		}
		err := fromJSON(detail, &e)
		all = append(all, e)
		return err
	})
	return all, err
}

// SaveEndpoint changes the endpoint with this id, or with id 0 adds one, in a
// single transaction. An error from change leaves it as it was. An endpoint
// left without a name is named after its id.
func (s *Store) SaveEndpoint(id int64, change func(*Endpoint) error) (saved Endpoint, refusal error) {
	err := s.writer.do(Synced, func(tx *tx) error {
		ctx := context.Background()
		all, err := endpoints(ctx, tx)
		if err != nil {
			return err
		}
		if saved, refusal = changed(all, id, change); refusal != nil {
			return nil
		}
		if id == 0 {
			last, err := integer(ctx, tx, "SELECT seq FROM sqlite_sequence WHERE name = 'endpoints'")
			if err != nil {
				return err
			}
			saved.ID = last + 1
		}
		for n := saved.ID; saved.Name == "" || nameTaken(all, saved); n++ {
			saved.Name = fmt.Sprintf("endpoint-%d", n)
		}
		detail, err := toJSON(saved)
		if err != nil {
			return err
		}
		return tx.exec("REPLACE INTO endpoints VALUES (?, ?, ?)", saved.ID, saved.Name, detail)
	})
	return saved, errors.Join(refusal, err)
}

func changed(all []Endpoint, id int64, change func(*Endpoint) error) (e Endpoint, err error) {
	for _, other := range all {
		if other.ID == id {
			e = other
		}
	}
	if e.ID != id {
		return e, ErrNotFound
	}
	if err := change(&e); err != nil {
		return e, err
	}
	if nameTaken(all, e) {
		return e, ErrNameTaken
	}
	return e, nil
}

func nameTaken(all []Endpoint, e Endpoint) bool {
	return slices.ContainsFunc(all, func(other Endpoint) bool { return other.Name == e.Name && other.ID != e.ID })
}

// RemoveEndpoint deletes an endpoint. Its deliveries stay.
func (s *Store) RemoveEndpoint(id int64) error {
	return s.writer.do(Synced, func(tx *tx) error { return tx.exec("DELETE FROM endpoints WHERE id = ?", id) })
}
