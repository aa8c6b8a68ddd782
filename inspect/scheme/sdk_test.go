package scheme

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"whyhook/internal/testenv"
)

func TestProvidersOwnSDKsAcceptWhatIsSigned(t *testing.T) {
	node := testenv.Program(t, "node")
	if _, err := os.Stat("testdata/sdks/node_modules"); err != nil {
		testenv.Missing(t, "run `npm install` in inspect/scheme/testdata/sdks")
	}
	type delivery struct {
		Provider string            `json:"provider"`
		Secret   string            `json:"secret"`
		URL      string            `json:"url"`
		Headers  map[string]string `json:"headers"`
		Body     string            `json:"body"`
	}
	var deliveries []delivery
	// add lists a request twice: for an SDK that holds its secret, then for one that holds another.
	add := func(slug, prefix string, body []byte) {
		s := find(slug)
		m := sign(s, must(s.Compose(testURL, "", body)), prefix+secretFor(s, 0), time.Now())
		headers := map[string]string{}
		for _, field := range m.Request.Header {
			headers[strings.ToLower(field.Name)] = field.Value
		}
		for which := range 2 {
			held := prefix + secretFor(s, which)
			if s.Asymmetric() {
				held = Hex.Encode(testKeys()[Ed25519][which].Public().(ed25519.PublicKey))
			}
			deliveries = append(deliveries, delivery{slug, held, m.URL, headers, string(m.Request.Body())})
		}
	}
	for slug := range strings.FieldsSeq("stripe github slack shopify twilio standard-webhooks svix clerk resend openai " +
		"anthropic replicate discord qstash contentful plivo braintree") {
		add(slug, "", nil)
	}
	add("twilio", "", []byte(`{"text":"café"}`))
	add("twilio", "", []byte("b=caf%C3%A9+x&Reason=z&ReasonEnded=a&empty="))
	add("supabase", "v1,", nil)
	add("polar", "polar_", nil)

	command := exec.CommandContext(t.Context(), node, "testdata/sdks/verify.mjs")
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = bytes.NewReader(must(json.Marshal(deliveries))), &stderr
	output, err := command.Output()
	var verdicts []string
	if err != nil || json.Unmarshal(output, &verdicts) != nil || len(verdicts) != len(deliveries) {
		t.Fatalf("%v\n%s%s", err, output, &stderr)
	}
	for i, verdict := range verdicts {
		if rightSecret := i%2 == 0; (verdict == "ok") != rightSecret {
			t.Errorf("%s, holding the right secret: %v, says: %s", deliveries[i].Provider, rightSecret, verdict)
		}
	}
}
