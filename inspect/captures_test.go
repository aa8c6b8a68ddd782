package inspect

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"whyhook/inspect/finding"
	"whyhook/internal/testenv"
	"whyhook/tunnel/wire"
)

func TestCapturesGetTheirVerdictAndCodes(t *testing.T) {
	data, err := os.ReadFile(filepath.Join(testenv.Dir(t, "WHYHOOK_TEST_DATA"), "captures", "cases.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var capture struct {
			Name, Provider, URL, Computed string
			Request                       []byte `json:"request_base64"`
			Secrets                       []string
			Env                           map[string]string
			At                            int64
			Signature                     finding.Verdict
			Codes                         []finding.Code
		}
		if err := json.Unmarshal(line, &capture); err != nil {
			t.Fatal(err)
		}
		t.Run(capture.Name, func(t *testing.T) {
			request, err := wire.ParseRequest(capture.Request)
			if err != nil {
				t.Fatal(err)
			}
			secrets := configured(capture.Secrets...)
			for name, value := range capture.Env {
				secrets = append(secrets, Secret{Value: value, Name: name, Origin: ".env"})
			}
			in := Input{Request: request, URL: capture.URL, At: time.Unix(capture.At, 0)}
			result := explain(t, Config{Secrets: secrets}, in, capture.Computed)
			if result.Provider != capture.Provider {
				t.Errorf("provider %q, want %q", result.Provider, capture.Provider)
			}
			expect(t, result, capture.Signature, capture.Codes...)
		})
	}
}
