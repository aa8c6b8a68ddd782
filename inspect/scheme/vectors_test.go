package scheme

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

// accepts returns the detected scheme that passes the message with one of the secrets, or nil.
func accepts(registry *Registry, m Message, at time.Time, secrets ...string) *Scheme {
	for _, d := range registry.Detect(m.Request) {
		if d.Twin {
			continue
		}
		claim := d.Scheme.Read(m)
		for _, secret := range secrets {
			keys, _ := d.Scheme.Keys(secret, d.Named, secrets...)
			for _, key := range keys {
				if claim.Verify(key).OK() && claim.Freshness(at, 0).OK() {
					return d.Scheme
				}
			}
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestPublishedVectors(t *testing.T) {
	var vectors []struct {
		Provider, Secret, Method, URL string
		Headers                       [][2]string
		Body                          string `json:"body_base64"`
		Certificate                   string `json:"cert_pem"`
		At                            int64
	}
	data := must(os.ReadFile(filepath.Join(testenv.Dir(t, "WHYHOOK_TEST_DATA"), "providers", "vectors.json")))
	if err := json.Unmarshal(data, &vectors); err != nil || len(vectors) == 0 {
		t.Fatal("no vectors:", err)
	}
	for _, v := range vectors {
		t.Run(v.Provider, func(t *testing.T) {
			s, err := Builtin().Find(v.Provider)
			if err != nil {
				t.Fatal(err)
			}
			var header wire.Header
			for _, field := range v.Headers {
				header = append(header, wire.Field{Name: field[0], Value: field[1]})
			}
			body := must(base64.StdEncoding.DecodeString(v.Body))
			m := Message{must(wire.NewRequest(v.Method, must(url.Parse(v.URL)).RequestURI(), header, body)), v.URL}
			at := time.Unix(v.At, 0)
			if accepts(Builtin(), m, at, v.Secret, v.Certificate) == nil {
				t.Errorf("refused with no provider named; problem: %+v", s.Read(m).Problem)
			}
			if accepts(newRegistry([]*Scheme{s}), m, at, v.Secret, v.Certificate) == nil {
				t.Error("refused by its own scheme")
			}
			for _, other := range append(otherSecrets(), secretFor(s, 1)) {
				if by := accepts(Builtin(), m, at, other, v.Certificate); by != nil {
					t.Errorf("%s accepts another key", by.Slug)
				}
			}
		})
	}
}
