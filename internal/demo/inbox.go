package demo

import (
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"net/http"

	"whyhook/store/sqlite"
)

// inbox takes Cogneris's events and keeps the whole receiver contract.
type inbox struct {
	keys [][]byte // the new secret and the old
	db   *sql.DB
}

func openInbox(path string, secrets ...string) (in *inbox, err error) {
	in = new(inbox)
	for _, secret := range secrets {
		key, err := base64.RawURLEncoding.DecodeString(secret)
		if err != nil {
			return nil, err
		}
		in.keys = append(in.keys, key)
	}
	in.db, err = sqlite.Open(path, sqlite.Format{ApplicationID: 0x64656d6f, PageSize: 4096, Migrations: []string{`
		CREATE TABLE seen (id TEXT PRIMARY KEY, body BLOB NOT NULL);
		CREATE TABLE jobs (id TEXT NOT NULL);
		CREATE TABLE conflicts (id TEXT NOT NULL, body BLOB NOT NULL)`}})
	if err != nil {
		return nil, err
	}
	in.db.SetMaxOpenConns(1)
	return in, nil
}

func (in *inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	id := r.Header.Get("Cogneris-Webhook-Id")
	switch {
	case !ok:
	case !freshlySigned(r.Header.Get("Cogneris-Webhook-Signature"), body, in.keys...):
		http.Error(w, "invalid signature", http.StatusUnauthorized)
	case id == "" || !json.Valid(body):
		http.Error(w, "not an event", http.StatusBadRequest)
	case in.accept(id, body) != nil:
		http.Error(w, "not stored; please retry", http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

// accept records the id and queues the work in one transaction. The work itself waits until after the answer.
func (in *inbox) accept(id string, body []byte) error {
	tx, err := in.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	result, err := tx.Exec(`INSERT INTO seen VALUES (?, ?) ON CONFLICT DO NOTHING`, id, body)
	if err != nil {
		return err
	}
	if added, _ := result.RowsAffected(); added == 1 {
		_, err = tx.Exec(`INSERT INTO jobs VALUES (?)`, id)
	} else {
		_, err = tx.Exec(`INSERT INTO conflicts SELECT id, ?2 FROM seen WHERE id = ?1 AND body != ?2`, id, body)
	}
	if err != nil {
		return err
	}
	return tx.Commit()
}
