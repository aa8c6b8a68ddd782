package inspect

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

// The published vectors cover the schemes with public keys, which whyhook cannot sign for.
func TestPublishedVectorsPassAndTheirFaultsAreNamed(t *testing.T) {
	var vectors []struct {
		Provider, Secret, Method, URL string
		Headers                       [][2]string
		Body                          []byte `json:"body_base64"`
		Certificate                   string `json:"cert_pem"`
		At                            int64
	}
	data, err := os.ReadFile(filepath.Join(testenv.Dir(t, "WHYHOOK_TEST_DATA"), "providers", "vectors.json"))
	if err == nil {
		err = json.Unmarshal(data, &vectors)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, vector := range vectors {
		t.Run(vector.Provider, func(t *testing.T) {
			var header wire.Header
			for _, field := range vector.Headers {
				header = append(header, wire.Field{Name: field[0], Value: field[1]})
			}
			address, _ := url.Parse(vector.URL)
			request, err := wire.NewRequest(vector.Method, address.RequestURI(), header, vector.Body)
			if err != nil {
				t.Fatal(err)
			}
			in, config := Input{Request: request, URL: vector.URL, At: time.Unix(vector.At, 0)}, Config{Secrets: configured(vector.Secret)}
			if vector.Certificate != "" {
				config.Secrets = configured(vector.Secret, vector.Certificate)
			}
			sound := explain(t, config, in, "")
			if expect(t, sound, finding.Pass); sound.Provider == "discovered" {
				t.Error("a listed scheme was not recognised")
			}
			longer := patched(t, in, wire.SetBody(slices.Concat(vector.Body, []byte("\n"))))
			if result := explain(t, config, longer, ""); result.Verdict != finding.Pass && len(vector.Body) > 0 && vector.Provider != "rfc9421" {
				expect(t, result, finding.Fail, finding.BodyWhitespace)
			}
			expect(t, explain(t, Config{Secrets: configured("YW5vdGhlciBrZXkgb2YgdGhpcnR5LXR3byBieXRlcy4=")}, in, ""), finding.Fail, finding.Unexplained)
		})
	}
}
