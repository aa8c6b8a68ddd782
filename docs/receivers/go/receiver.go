// A receiver for the Cogneris scheme that keeps the whole contract. net/http and SQLite.
//
//	WEBHOOK_SECRETS="new old" INBOX=inbox.db PORT=3000 go run .
package main

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	_ "modernc.org/sqlite"
)

const maxBody = 1 << 20

type receiver struct {
	keys [][]byte
	db   *sql.DB
}

// genuine lets any signature match any key, so that a secret can be rotated.
func (rc receiver) genuine(header string, body []byte) bool {
	var t string
	var given []string
	for field := range strings.SplitSeq(header, ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(field), "="); name {
		case "t":
			t = value
		case "v1":
			given = append(given, value)
		}
	}
	seconds, err := strconv.ParseInt(t, 10, 64)
	if age := time.Since(time.Unix(seconds, 0)); err != nil || age > 5*time.Minute || age < -time.Minute {
		return false
	}
	for _, key := range rc.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(t + "."))
		mac.Write(body)
		expected := hex.EncodeToString(mac.Sum(nil))
		for _, signature := range given {
			if hmac.Equal([]byte(signature), []byte(expected)) {
				return true
			}
		}
	}
	return false
}

// enqueue records the id and the job in one row, for a worker to take later.
func (rc receiver) enqueue(id string, body []byte) error {
	result, err := rc.db.Exec(`INSERT INTO jobs VALUES (?, ?) ON CONFLICT DO NOTHING`, id, body)
	if err != nil {
		return err
	}
	if added, _ := result.RowsAffected(); added == 1 {
		log.Print("effect /webhooks")
		return nil
	}
	_, err = rc.db.Exec(`INSERT INTO conflicts SELECT id, ?2 FROM jobs WHERE id = ?1 AND body != ?2`, id, body)
	return err
}

func (rc receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	id := r.Header.Get("Cogneris-Webhook-Id")
	switch {
	case err != nil:
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	case !rc.genuine(r.Header.Get("Cogneris-Webhook-Signature"), body):
		http.Error(w, "invalid signature", http.StatusUnauthorized)
	case id == "" || !json.Valid(body):
		http.Error(w, "not an event", http.StatusBadRequest)
	case rc.enqueue(id, body) != nil:
		http.Error(w, "not stored; please retry", http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func main() {
	var rc receiver
	for secret := range strings.FieldsSeq(os.Getenv("WEBHOOK_SECRETS")) {
		key, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(secret, "="))
		if err != nil {
			log.Fatal("WEBHOOK_SECRETS: ", err)
		}
		rc.keys = append(rc.keys, key)
	}
	if len(rc.keys) == 0 {
		log.Fatal("WEBHOOK_SECRETS is not set")
	}

	var err error
	if rc.db, err = sql.Open("sqlite", cmp.Or(os.Getenv("INBOX"), "inbox.db")); err != nil {
		log.Fatal(err)
	}
	rc.db.SetMaxOpenConns(1)
	if _, err := rc.db.Exec(`
		PRAGMA journal_mode = WAL;
		CREATE TABLE IF NOT EXISTS jobs (id TEXT PRIMARY KEY, body BLOB NOT NULL);
		CREATE TABLE IF NOT EXISTS conflicts (id TEXT NOT NULL, body BLOB NOT NULL)`); err != nil {
		log.Fatal(err)
	}

	http.Handle("POST /webhooks", rc)
	server := http.Server{Addr: "127.0.0.1:" + cmp.Or(os.Getenv("PORT"), "3000"), ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}
