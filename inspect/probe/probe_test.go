package probe

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
	"whyhook/internal/zoo"
	"whyhook/tunnel/wire"
)

const (
	secret      = "whsec_the_endpoint_secret"
	otherSecret = "whsec_the_secret_of_the_cli"
)

// handler is a Stripe receiver. Each field that is set replaces one step of it.
type handler struct {
	base64      bool
	keyless     bool
	key, header string
	body        func(*wire.Request) []byte
	fresh       func(t int64) bool
	before      func(*wire.Request) *wire.Response // answers in place of the verifier, unless nil
	after       func(*wire.Request) *wire.Response // nil closes the connection
	refuse      func(*wire.Request) *wire.Response
}

func says(status int, text string) func(*wire.Request) *wire.Response {
	return func(*wire.Request) *wire.Response { return wire.NewTextResponse(status, text) }
}

func or[T any](given T, isSet bool, usual T) T {
	if isSet {
		return given
	}
	return usual
}

func (h handler) send(_ context.Context, req *wire.Request, _ string) answer.Reply {
	if h.before != nil {
		if resp := h.before(req); resp != nil {
			return answer.Reply{Response: resp}
		}
	}
	stamp, signature, _ := strings.Cut(strings.TrimPrefix(req.Header.Get(or(h.header, h.header != "", "Stripe-Signature")), "t="), ",v1=")
	t, _ := strconv.ParseInt(stamp, 10, 64)
	mac := hmac.New(sha256.New, []byte(or(h.key, h.key != "", secret)))
	if h.keyless {
		mac = sha256.New()
	}
	mac.Write([]byte(stamp + "."))
	mac.Write(or(h.body, h.body != nil, (*wire.Request).Body)(req))
	fresh := or(h.fresh, h.fresh != nil, func(t int64) bool { return time.Since(time.Unix(t, 0)).Abs() <= 5*time.Minute })
	if !fresh(t) || signature != or(base64.StdEncoding.EncodeToString, h.base64, hex.EncodeToString)(mac.Sum(nil)) {
		return answer.Reply{Response: or(h.refuse, h.refuse != nil, says(400, "no"))(req)}
	}
	return answer.Reply{Response: or(h.after, h.after != nil, says(200, "ok"))(req)}
}

func verifier(t *testing.T, provider, value string) *inspect.Verifier {
	t.Helper()
	v, err := inspect.NewVerifier(inspect.Config{Schemes: scheme.Builtin(), Provider: provider, Secrets: []inspect.Secret{
		{Value: value, Name: "WEBHOOK_SECRET", Origin: "environment", Configured: true},
		{Value: otherSecret, Name: "STRIPE_CLI_SECRET", Origin: ".env"},
	}})
	check(t, err)
	return v
}

func stripe(t *testing.T, e event, send answer.Send) Config {
	t.Helper()
	if e.body == "" {
		e.body = lifelike(zoo.Case{Provider: "stripe"}).body
	}
	return deliver(t, verifier(t, "stripe", secret), "stripe", "/hooks", e, send)
}

// bubble runs a test on a clock that skips every wait.
func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func compact(req *wire.Request) []byte {
	var out bytes.Buffer
	_ = json.Compact(&out, req.Body()) // What is not JSON gives nothing.
	return out.Bytes()
}

func isReal(req *wire.Request) bool { return bytes.Contains(req.Body(), []byte("invoice.paid")) }

func TestKindsOfHandler(t *testing.T) {
	letters := func() string {
		return strings.Map(func(rune) rune { return 'a' + rand.N[rune](26) }, "............")
	}
	parsing := func(req *wire.Request) *wire.Response {
		return says(or(500, !json.Valid(req.Body()), 200), "ok")(req)
	}
	acknowledgesUnknown := func(req *wire.Request) *wire.Response {
		return or(nil, isReal(req), wire.NewTextResponse(200, "ignored"))
	}
	refusesUnknown := func(req *wire.Request) *wire.Response {
		return or(nil, isReal(req), wire.NewTextResponse(422, "unknown event"))
	}
	pastOnly := func(ahead time.Duration) func(int64) bool {
		return func(t int64) bool { return time.Now().Add(ahead).Unix()-t <= 300 }
	}
	large := `{"type":"invoice.paid","text":"` + strings.Repeat("é", 40_000) + `"}`
	const verifies = "note proven handler-verifies"
	for name, c := range map[string]struct {
		handler
		body      string
		patch     wire.Patch
		realEvent bool
		want      string
	}{
		"right":                {want: verifies},
		"right, then 500":      {handler: handler{after: says(500, "oops")}, want: "error likely fails-after-verify, " + verifies},
		"the real event fails": {handler: handler{after: says(500, "oops")}, realEvent: true, want: "error proven fails-after-verify, " + verifies},
		"three bugs": {
			handler: handler{key: otherSecret, body: compact, fresh: func(t int64) bool { return time.Since(time.UnixMilli(t)).Abs() < time.Minute }},
			want:    "error proven secret-other, error proven timestamp-unit, error proven body-reserialized",
		},
		"a serializer that nobody knows": {
			handler: handler{body: func(req *wire.Request) []byte { return bytes.ReplaceAll(compact(req), []byte("&"), []byte("&amp;")) }},
			want:    "error proven body-reserialized",
		},
		"a struct": {
			handler: handler{body: func(req *wire.Request) []byte {
				var e struct {
					Type string `json:"type,omitempty"`
				}
				_ = json.Unmarshal(req.Body(), &e)
				again, _ := json.Marshal(e)
				return again
			}},
			want: "error proven body-reserialized",
		},
		"trimmed and Latin-1": {
			handler: handler{body: func(req *wire.Request) (text []byte) {
				for _, c := range bytes.TrimSpace(req.Body()) {
					text = append(text, string(rune(c))...)
				}
				return text
			}},
			want: "error proven body-whitespace, error proven body-charset",
		},
		"a fast clock that bounds the past alone": {handler: handler{fresh: pastOnly(5 * time.Hour)}, want: "error proven clock-skew"},
		"milliseconds that bound the past alone": {
			handler: handler{fresh: func(t int64) bool { return time.Now().UnixMilli()-t <= 300_000 }}, want: "error proven timestamp-unit",
		},
		"random letters in every answer": {
			handler: handler{
				key:    secret + "\n",
				refuse: func(req *wire.Request) *wire.Response { return says(200, "dropped "+letters())(req) },
				after:  func(req *wire.Request) *wire.Response { return says(200, "taken "+letters())(req) },
			},
			want: "error proven secret-whitespace",
		},
		"only random letters": {
			handler: handler{before: func(req *wire.Request) *wire.Response { return says(400, letters())(req) }},
			want:    "error narrowed secret-other, error unknown unexplained",
		},
		"echoes the signature": {
			handler: handler{before: func(req *wire.Request) *wire.Response { return says(400, req.Header.Get("Stripe-Signature"))(req) }},
			want:    "error narrowed secret-other, error unknown unexplained",
		},
		"always 200, and right":    {handler: handler{refuse: says(200, "ok"), after: parsing}, want: verifies},
		"always 200, and no check": {handler: handler{before: says(200, "ok")}, want: "error likely accepts-forged"},
		"unknown types unchecked":  {handler: handler{key: otherSecret, before: acknowledgesUnknown}, want: "error unknown unexplained"},
		"and with the real event":  {handler: handler{key: otherSecret, before: acknowledgesUnknown}, realEvent: true, want: "error proven secret-other"},
		"needs a type before verifying": {
			handler: handler{key: `"` + secret + `"`, before: func(req *wire.Request) *wire.Response {
				return or(nil, bytes.Contains(req.Body(), []byte(`"type"`)), wire.NewTextResponse(422, "no type"))
			}},
			want: "error proven secret-quoted",
		},
		"fails on {} as on a forgery": {
			handler: handler{key: secret + "\n", after: func(req *wire.Request) *wire.Response {
				return or(says(400, "no"), len(req.Body()) == 2, says(200, "ok"))(req)
			}},
			want: "error proven secret-whitespace",
		},
		"the wrong way round": {handler: handler{refuse: says(200, "ok"), after: says(401, "no")}, want: "error proven accepts-forged"},
		"a silent host check": {
			handler: handler{before: func(req *wire.Request) *wire.Response {
				return or(nil, req.Header.Get("Host") == "localhost:3000", wire.NewTextResponse(400, "Bad Request (400)"))
			}},
			want: "error likely host-refused",
		},
		"compares Content-Type whole": {
			handler: handler{body: func(req *wire.Request) []byte {
				return or(req.Body(), req.Header.Get("Content-Type") == "application/json", []byte("?"))
			}},
			want: "error likely content-type-refused",
		},
		"reads another header": {handler: handler{header: "X-Stripe-Signature"}, want: "error likely signature-missing"},
		"validates first": {
			handler: handler{key: otherSecret, before: func(req *wire.Request) *wire.Response {
				return or(nil, bytes.Contains(req.Body(), []byte(`"customer":`)), wire.NewTextResponse(422, "data.object.customer is required"))
			}},
			want: "error proven secret-other",
		},
		"turns unknown types away": {handler: handler{key: otherSecret, before: refusesUnknown}, want: "error unknown unexplained"},
		"but not the real event":   {handler: handler{key: otherSecret, before: refusesUnknown}, realEvent: true, want: "error proven secret-other"},
		"refuses unknown fields, and trims": {
			handler: handler{
				body: func(req *wire.Request) []byte { return bytes.TrimSpace(req.Body()) },
				before: func(req *wire.Request) *wire.Response {
					return or(says(400, "no")(req), bytes.Contains(req.Body(), []byte(`"whyhook"`)), nil)
				},
			},
			want: "error proven body-whitespace",
		},
		"throws on another length, with another secret": {
			handler: handler{key: otherSecret, base64: true, before: func(req *wire.Request) *wire.Response {
				_, signature, _ := strings.Cut(req.Header.Get("Stripe-Signature"), "v1=")
				return or(says(500, "oops")(req), len(signature) != 44, nil)
			}},
			want: "error proven digest-format, error proven secret-other",
		},
		"a hash with no key": {handler: handler{keyless: true}, want: "error proven digest-algorithm"},
		"throws on padding, with a rare mistake": {
			handler: handler{
				body: func(*wire.Request) []byte { return []byte("[object Promise]") },
				before: func(req *wire.Request) *wire.Response {
					return or(says(500, "oops")(req), strings.HasSuffix(req.Header.Get("Stripe-Signature"), "="), nil)
				},
			},
			want: "error proven body-not-raw",
		},
		"inflates first": {
			handler: handler{body: (*wire.Request).Readable}, body: string(gzipped([]byte(`{"type":"x"}`))),
			patch: wire.SetHeader("Content-Encoding", "gzip"), want: "error proven body-compressed",
		},
		"hides behind a 404": {handler: handler{key: otherSecret, refuse: says(404, "")}, want: "error proven secret-other"},
		"no route":           {handler: handler{before: says(404, "Cannot POST /hooks")}, want: "error likely route-not-found"},
		"reads the first piece alone": {
			handler: handler{body: func(req *wire.Request) []byte { return req.Body()[:min(len(req.Body()), 65536)] }},
			body:    large, want: "error narrowed body-too-large",
		},
		"decodes each piece": {
			handler: handler{body: func(req *wire.Request) (text []byte) {
				for piece := range slices.Chunk(req.Body(), 65536) {
					text = append(text, bytes.ToValidUTF8(piece, []byte("\ufffd"))...)
				}
				return text
			}},
			body: large, want: "error narrowed body-charset",
		},
		"crashes once it has verified": {
			handler: handler{after: func(*wire.Request) *wire.Response { return nil }}, want: "error narrowed fails-after-verify",
		},
	} {
		bubble(t, name, func(t *testing.T) {
			cfg := stripe(t, event{body: c.body, headers: or([]wire.Patch{c.patch}, c.patch.Op != "", nil)}, c.send)
			cfg.RealEvent, cfg.Target = c.realEvent, "http://localhost:3000"
			cfg.Send = func(ctx context.Context, req *wire.Request, label string) answer.Reply {
				if !c.realEvent && (isReal(req) || bytes.Contains(req.Body(), []byte("cus_1"))) || bytes.Contains(req.Raw(), []byte("whsec_")) {
					t.Errorf("%s holds the delivery's data or a secret", label)
				}
				return c.send(ctx, req, label)
			}
			findings, transcript := run(t, cfg)
			if got := strings.Join(brief(findings), ", "); got != c.want {
				t.Errorf("got %q, want %q\n%s", got, c.want, strings.Join(transcript, "\n"))
			}
		})
	}
}

func TestAFindingShowsItsProof(t *testing.T) {
	express := func(status int) func(*wire.Request) *wire.Response {
		return func(*wire.Request) *wire.Response {
			return wire.NewTextResponse(status, "", wire.Field{Name: "X-Powered-By", Value: "Express"})
		}
	}
	findings, _ := run(t, stripe(t, event{}, handler{body: compact, refuse: express(400), after: express(200)}.send))
	f := findings[0]
	shown := fmt.Sprint(f.Experiments[0].Status, f.Experiments[1].Status, f.Experiments[2].Status, f.Experiments[2].Control)
	if shown != "400 200 400 true" || f.Diff == nil || !strings.Contains(f.Fix, "express.raw") || !strings.HasSuffix(f.Fix, "whyhook replay 42 --resign") {
		t.Errorf("%+v", f)
	}
}

// Whatever a handler does besides verifying, no mistake that it does not make is proven.
func TestUnsteadyHandlersGetNoFalseProof(t *testing.T) {
	reset, refused := answer.Reply{Err: errors.New("reset")}, answer.Reply{Err: &net.OpError{Op: "dial"}}
	status := func(code int) answer.Reply { return answer.Reply{Response: wire.NewTextResponse(code, "")} }
	upsets := map[string]answer.Reply{"reset": reset, "down": refused, "hang": {}, "429": status(429), "503": status(503), "500": status(500), "400": says400(), "200": status(200)}
	schedules := map[string]func(n, k int) bool{
		"once":  func(n, k int) bool { return n == k },
		"twice": func(n, k int) bool { return n == k || n == k+1 },
		"from":  func(n, k int) bool { return n >= k },
		"until": func(n, k int) bool { return n <= k },
		"every": func(n, k int) bool { return n%k == 0 },
	}
	for truth, h := range map[finding.Code]handler{finding.HandlerVerifies: {}, finding.Unexplained: {key: "unknown"}, finding.BodyReserialized: {body: compact}} {
		for upset, reply := range upsets {
			for schedule, due := range schedules {
				bubble(t, fmt.Sprint(truth, " ", upset, " ", schedule), func(t *testing.T) {
					cfg := stripe(t, event{}, h.send)
					for k := 1; k <= 6; k++ {
						n := 0
						cfg.Send = func(ctx context.Context, req *wire.Request, label string) answer.Reply {
							if n++; !due(n, k) {
								return h.send(ctx, req, label)
							}
							if upset == "hang" {
								<-ctx.Done()
							}
							return reply
						}
						findings, transcript := run(t, cfg)
						if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Certainty == finding.Proven && f.Code != truth }) {
							t.Errorf("k=%d: %q\n%s", k, brief(findings), strings.Join(transcript, "\n"))
						}
					}
				})
			}
		}
	}
}

func TestAHandlerThatAnswersAtRandomRarelyFoolsTheProbe(t *testing.T) {
	bubble(t, "seeds", func(t *testing.T) {
		cfg, proven := stripe(t, event{}, handler{}.send), 0
		const runs = 1000
		for seed := range uint64(runs) {
			random := rand.New(rand.NewPCG(seed, 0))
			statuses := [][]int{{200, 400}, {400, 400, 400, 200}, {200, 401, 500}, {200, 400, 503, 404, 302}}[seed%4]
			cfg.RealEvent = seed%3 == 0
			cfg.Send = func(context.Context, *wire.Request, string) answer.Reply {
				return answer.Reply{Response: wire.NewTextResponse(statuses[random.IntN(len(statuses))], "")}
			}
			findings, _ := run(t, cfg)
			if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Certainty == finding.Proven }) {
				proven++
			}
		}
		if t.Logf("%d of %d runs proved something", proven, runs); proven > runs*2/100 {
			t.Fail()
		}
	})
}

func TestAProbeCanBeCancelledAtAnyRequest(t *testing.T) {
	for _, h := range []handler{{}, {key: otherSecret, body: compact}, {before: says(500, "")}, {before: says(200, "")}, {before: says(403, "")}} {
		cfg := stripe(t, event{}, h.send)
		for last := 1; last <= 12; last++ {
			ctx, cancel := context.WithCancel(t.Context())
			var sent int
			cfg.Progress = func(n int, _ string) {
				if sent = n; n == last {
					cancel()
				}
			}
			if _, err := Run(ctx, cfg); sent > last || sent == last && !errors.Is(err, context.Canceled) {
				t.Errorf("cancelled at %d, sent %d: %v", last, sent, err)
			}
			cancel()
		}
	}
}

func says400() answer.Reply { return answer.Reply{Response: says(400, "no")(nil)} }

func TestEverySchemeThatCanBeSigned(t *testing.T) {
	probed := 0
	for _, s := range scheme.Builtin().All() {
		value, err := s.NewSecret()
		if err != nil {
			continue
		}
		probed++
		v := verifier(t, s.Slug, value)
		cfg := deliver(t, v, s.Slug, "/hooks", event{}, func(_ context.Context, req *wire.Request, label string) answer.Reply {
			if bytes.Contains(req.Raw(), []byte(otherSecret)) {
				t.Errorf("%s: %s holds another secret", s.Slug, label)
			}
			passed := v.Verify(inspect.Input{Request: req, URL: origin + req.Target, At: time.Now()}).Verdict == finding.Pass
			return answer.Reply{Response: wire.NewTextResponse(or(200, passed, 401), "")}
		})
		if findings, transcript := run(t, cfg); !slices.Equal(brief(findings), []string{"note proven handler-verifies"}) {
			t.Errorf("%s: %q\n%s", s.Slug, brief(findings), strings.Join(transcript, "\n"))
		}
	}
	if probed < 50 {
		t.Errorf("only %d schemes", probed)
	}
}

func TestATokenIsSentOnlyIfTheDeliveryCarriedIt(t *testing.T) {
	refuse := handler{before: says(401, "bad token")}.send
	cfg := deliver(t, verifier(t, "telegram", "the-token-of-the-bot"), "telegram", "/hooks", event{}, refuse)
	cfg.Send = func(ctx context.Context, req *wire.Request, label string) answer.Reply {
		if bytes.Contains(req.Raw(), []byte(otherSecret)) {
			t.Errorf("%s holds another secret", label)
		}
		return refuse(ctx, req, label)
	}
	run(t, cfg)
	cfg.Signer.Secret.Value = "another-token-of-the-user"
	if _, err := Plan(cfg); err == nil || !strings.Contains(err.Error(), "in clear") {
		t.Errorf("got %v", err)
	}
}

func TestPlanNamesVariablesAndHarm(t *testing.T) {
	cfg := deliver(t, verifier(t, "twilio", secret), "twilio", "/sms", event{}, handler{}.send)
	cfg.Target = "http://localhost:3000"
	plan, err := Plan(cfg)
	check(t, err)
	for _, want := range []string{"WEBHOOK_SECRET", "STRIPE_CLI_SECRET", "localhost:3000", "at most 250", "real work"} {
		if !strings.Contains(plan, want) || strings.Contains(plan, "whsec_") {
			t.Errorf("want %q and no secret in:\n%s", want, plan)
		}
	}
}

func TestAHandlerThatWasFixedIsNotBlamed(t *testing.T) {
	cfg := stripe(t, event{}, handler{before: says(403, "CSRF token missing")}.send)
	cfg.Send = handler{}.send
	if findings, _ := run(t, cfg); finding.AnyError(findings) {
		t.Error(brief(findings))
	}
}

func TestTheDeliverysFramingAndAge(t *testing.T) {
	byLength := handler{body: func(req *wire.Request) []byte { return or(nil, req.Chunked(), req.Body()) }}
	cfg := stripe(t, event{}, byLength.send)
	chunked, err := inChunks(cfg.Delivery.Request)
	check(t, err)
	cfg.Delivery.Request = chunked
	if findings, _ := run(t, cfg); !slices.Equal(brief(findings), []string{"error narrowed body-not-raw"}) {
		t.Error(brief(findings))
	}

	for age, want := range map[time.Duration]string{time.Minute: "error likely clock-skew", time.Hour: "warning likely clock-skew"} {
		cfg := stripe(t, event{}, handler{before: says(400, "no")}.send)
		cfg.Send = handler{fresh: func(t int64) bool { return time.Now().Unix()-t < 30 }}.send
		cfg.Delivery.At = cfg.Delivery.At.Add(age)
		if findings, _ := run(t, cfg); brief(findings)[0] != want {
			t.Errorf("%s old: %q", age, brief(findings))
		}
	}
}

func TestTraitsHoldNoData(t *testing.T) {
	got := traitsOf([]byte(`{"name":"Zoë \u003cb\u003e","card":4242,"price":-19.50,"big":2.5E+10}`))
	if want := `[-11.10,1.1E+10,1111,"\u003c \u003e ë"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
