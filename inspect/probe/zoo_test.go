package probe

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/internal/testenv"
	"whyhook/internal/zoo"
	"whyhook/tunnel/wire"
)

const origin = "https://hooks.example.test"

// event is a delivery before it is signed.
type event struct {
	kind, body, query string
	headers           []wire.Patch
}

// lifelike are events with what it takes to show every bug.
func lifelike(c zoo.Case) event {
	switch c.Provider {
	case "stripe":
		return event{body: "{\n  \"id\": \"evt_1\",\n  \"object\": \"event\",\n  \"data\": {\n    \"object\": {\n      \"customer\": \"cus_1\",\n" +
			"      \"customer_name\": \"Zoë Müller\",\n      \"metadata\": {},\n      \"url\": \"https://pay.example.test/i\"\n    }\n  },\n  \"type\": \"invoice.paid\"\n}"}
	case "github":
		text := "Größe \\u003cb\\u003e"
		if c.Route == "/github/size-limit" {
			text += strings.Repeat("lorem ", 20_000)
		}
		return event{kind: "issues", body: `{"action":"opened","issue":{"url":"https://example.test/1","body":"` + text + `"},"assignee":null}`}
	case "slack":
		return event{body: "command=%2Fdeploy&text=web+to+staging&trigger_id=1.2.3"}
	case "twilio":
		return event{body: "MessageSid=SM1&From=%2B15005550006&Body=Gr%C3%BC%C3%9Fe+dich&ToCity="}
	case "cogneris":
		return event{body: `{"type": "com.cogneris.document.processed.v1", "id": "1", "data": {"name": "résumé/1.pdf", "tags": {}, "score": 1.0}}` + "\n"}
	}
	return event{body: `{"type":"invoice.paid","data":{"id":"1"}}`}
}

// plain is the provider's built-in sample, which many bugs leave as it is.
func plain(zoo.Case) event { return event{} }

// deliver signs an event and sends it once, as listen would have.
func deliver(t *testing.T, verifier *inspect.Verifier, provider, path string, e event, send answer.Send) Config {
	t.Helper()
	signer, err := verifier.SignerFor(provider)
	check(t, err)
	var body []byte
	if e.body != "" {
		body = []byte(e.body)
	}
	url := strings.TrimSuffix(origin+path+"?"+e.query, "?")
	req, err := signer.Scheme.Compose(url, e.kind, body)
	check(t, err)
	req, err = req.With(e.headers...)
	check(t, err)
	req, err = signer.Sign(req, url, time.Now())
	check(t, err)
	recorded := answer.Exchange{Request: req, Response: send(t.Context(), req, "").Response, Verdict: finding.Pass, Provider: provider, DeliveryID: 42}
	return Config{Delivery: inspect.Input{Request: req, URL: url, At: time.Now()}, DeliveryID: 42, Signer: signer, Recorded: recorded, Send: send}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// run probes, and checks what must hold of every request.
func run(t *testing.T, cfg Config) (findings []finding.Finding, transcript []string) {
	t.Helper()
	send, ids := cfg.Send, map[string]bool{cfg.Signer.Scheme.EventID(cfg.Delivery.Request): !cfg.RealEvent}
	cfg.Send = func(ctx context.Context, req *wire.Request, label string) answer.Reply {
		id := cfg.Signer.Scheme.EventID(req)
		if !req.Header.Has("Whyhook-Probe") || id != "" && ids[id] {
			t.Errorf("%s: no Whyhook-Probe header, or the old id %q", label, id)
		}
		ids[id] = !cfg.RealEvent
		reply := send(ctx, req, label)
		shown := reply.Experiment(label, false)
		transcript = append(transcript, fmt.Sprintf("%3d %s: %.70s", shown.Status, label, shown.Answer))
		return reply
	}
	findings, err := Run(t.Context(), cfg)
	check(t, err)
	if len(findings) == 0 || len(findings) > 4 || len(transcript) > maxRequests {
		t.Errorf("%d findings from %d requests", len(findings), len(transcript))
	}
	return findings, transcript
}

func brief(findings []finding.Finding) (all []string) {
	for _, f := range findings {
		all = append(all, fmt.Sprintf("%s %s %s", f.Severity, f.Certainty, f.Code))
	}
	return all
}

// score is how a probe did on a zoo.
type score struct {
	broken, named int
	requests      []int // for each broken handler
}

func (s score) median() int { return slices.Sorted(slices.Values(s.requests))[len(s.requests)/2] }

// probeCase fails the test on a false proof, on an effect, and on any blame for a handler that verifies.
func (s *score) probeCase(t *testing.T, z *zoo.Zoo, server *zoo.Server, c zoo.Case, e event) {
	cfg := deliver(t, z.Verifier(t, c), c.Provider, c.Route, e, zoo.Send(server.Addr))
	cfg.Target = "http://" + server.Addr
	before, err := server.Effects(c.Route)
	check(t, err)
	findings, transcript := run(t, cfg)
	if after, _ := server.Effects(c.Route); after != before && cfg.Signer.Scheme.Harm == "" {
		t.Errorf("%s: %d effects", c.Name(), after-before)
	}
	report := fmt.Sprintf("%s, %d requests: %q", c.Name(), len(transcript), brief(findings))
	for _, f := range findings {
		wrong := f.Severity != finding.Note && !slices.Contains(c.Codes, f.Code) && !slices.Contains(c.Or, f.Code)
		cleared := f.Code == finding.HandlerVerifies && c.Kind == zoo.Broken &&
			!slices.Contains(c.Codes, finding.FailsAfterVerify) && !slices.Contains(c.Codes, finding.BodyTooLarge)
		if f.Certainty == finding.Proven && (wrong || cleared) || c.Kind == zoo.OK && f.Code != finding.HandlerVerifies {
			t.Errorf("false: %s\n%s", report, strings.Join(transcript, "\n"))
		}
	}
	if c.Kind == zoo.Broken {
		s.broken, s.requests = s.broken+1, append(s.requests, len(transcript))
		if c.Named(findings) {
			s.named++
		} else {
			report = fmt.Sprintf("missed %v: %s\n%s", c.Codes, report, strings.Join(transcript[:min(30, len(transcript))], "\n"))
		}
	}
	t.Log(report)
}

func TestZoo(t *testing.T) {
	t.Parallel()
	z := zoo.Open(t, testenv.Dir(t, "WHYHOOK_ZOO"))
	servers := map[string]*zoo.Server{}
	for name := range z.Servers {
		servers[name] = z.Start(t, name)
	}
	for name, eventFor := range map[string]func(zoo.Case) event{"lifelike": lifelike, "plain": plain} {
		t.Run(name, func(t *testing.T) {
			var s score
			for _, c := range z.Cases {
				if !slices.Contains(c.Codes, finding.SlowAck) { // It is only slow.
					s.probeCase(t, z, servers[c.Server], c, eventFor(c))
				}
			}
			t.Logf("named %d of %d, in a median of %d requests", s.named, s.broken, s.median())
			if s.broken-s.named > 2 || s.median() > 12 {
				t.Fail()
			}
		})
	}
}

// These handlers were written apart from the probe, on other stacks.
func TestOtherStacks(t *testing.T) {
	t.Parallel()
	z := zoo.Open(t, "../../testdata/handlers")
	deliveries := z.Deliveries(t)
	var s score
	var ran int
	for name := range z.Servers {
		t.Run(name, func(t *testing.T) {
			server := z.Start(t, name)
			ran++
			for _, c := range z.Cases {
				if c.Server != name {
					continue
				}
				d := deliveries[c.Provider]
				e := event{kind: d.Event, body: strings.ReplaceAll(d.Body, "{padding}", strings.Repeat("x", c.Padding)), query: c.Query}
				for header, value := range d.Headers {
					e.headers = append(e.headers, wire.SetHeader(header, value))
				}
				s.probeCase(t, z, server, c, e)
			}
		})
	}
	if ran < len(z.Servers) {
		t.Skip("the score needs every stack")
	}
	t.Logf("named %d of %d, in a median of %d requests", s.named, s.broken, s.median())
	if s.named < s.broken*95/100 || s.median() > 12 {
		t.Fail()
	}
}
