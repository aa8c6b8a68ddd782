package scheme

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"whyhook/tunnel/wire"
)

// request is written as "METHOD /target", header lines, and after a blank line the body.
func request(text string) *wire.Request {
	head, body, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	var header wire.Header
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header = append(header, wire.Field{Name: name, Value: value})
	}
	return must(wire.NewRequest(method, target, header, []byte(body)))
}

func TestDetection(t *testing.T) {
	hex := strings.Repeat("ab", 32)
	// After a slug, ? marks a generic detection, ! a missing signature and = a twin.
	for text, want := range map[string]string{
		"X-Hub-Signature-256: sha256=" + hex:                                           "github meta=",
		"X-Hub-Signature-256: sha256=" + hex + "\nX-GitHub-Event: push":                "github",
		"X-Hub-Signature-256: sha256=" + hex + "\n\n" + `{"object":"page","entry":[]}`: "meta",
		"X-Hub-Signature: sha256=" + hex:                                               "bitbucket? jira?=",
		"X-Hub-Signature: sha256=" + hex + "\nX-Atlassian-Webhook-Identifier: 1":       "jira",
		"X-GitHub-Event: push":                                                         "github!",
		"X-GitHub-Event: push\nX-Gitea-Event: push":                                    "gitea! github!",
		"User-Agent: Stripe/1.0\nAuthorization: Basic YTpi":                            "stripe!",
		"Stripe-Signature: nonsense\nAuthorization: Basic YTpi":                        "stripe",
		"Authorization: Basic YTpi":                                                    "chargebee? postmark?",
		"Authorization: Bearer abc":                                                    "",
		"Webhook-Signature: " + hex:                                                    "gocardless?",
		"X-Signature: " + hex:                                                          "lemonsqueezy? modern-treasury?=",
		"X-Signature: " + hex + "\n\n" + `{"meta":{"event_name":"a"}}`:                 "lemonsqueezy",
		"X-Signature: ts=1,v1=" + hex:                                                  "mercadopago?",
		"X-Signature: t=1,s=" + hex:                                                    "",
		"svix-id: 1\nsvix-timestamp: 1\nsvix-signature: v1,YQ==":                       "svix clerk= resend=",
		"webhook-id: 1\nwebhook-timestamp: 1":                                          "standard-webhooks!",
		"Accept: */*\n\n" + `{"object":"page","entry":[],"signature":"mine"}`:          "",
	} {
		var got []string
		for _, d := range Builtin().Detect(request("POST /\n" + text)) {
			mark := map[bool]string{true: "?"}[d.Generic] + map[bool]string{false: "!"}[d.Signed] + map[bool]string{true: "="}[d.Twin]
			got = append(got, d.Scheme.Slug+mark)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, want %s", text, got, want)
		}
	}
}

// These send nothing that tells them from the scheme they are like.
var lookalikes = []string{"clerk", "resend", "anthropic", "supabase", "replicate"}

func TestEachSampleIsDetectedAsItsOwnProvider(t *testing.T) {
	eachScheme(t, func(t *testing.T, s *Scheme) {
		best := Builtin().Detect(signedSample(s).Request)[0].Scheme
		if best != s && (!slices.Contains(lookalikes, s.Slug) || best.family != s.family) {
			t.Errorf("detected as %s", best.Slug)
		}
	})
}

func TestOnlyTheHandshakeItselfMayBeUnsigned(t *testing.T) {
	for _, c := range []struct {
		slug, text          string
		handshake, unsigned bool
	}{
		{"meta", "GET /?hub.mode=subscribe&hub.challenge=1", true, true},
		{"meta", "POST /?hub.mode=subscribe&hub.challenge=1\n\n{}", false, false},
		{"meta", "GET /?hub.mode=subscribe&hub.challenge=1\n\n{}", false, false},
		{"slack", "POST /\n\n" + `{"challenge":"a","type":"url_verification"}`, true, false},
		{"slack", "POST /\n\nssl_check=1&token=abc", true, true},
		{"slack", "POST /\n\nssl_check=1&%63ommand=/deploy", false, false},
		{"woocommerce", "POST /\n\nwebhook_id=12", true, true},
		{"woocommerce", "POST /\n\nwebhook_id=12&status=paid", false, false},
		{"asana", "POST /\nX-Hook-Secret: a", true, true},
		{"asana", "POST /\nX-Hook-Secret: a\n\n" + `{"events":[{}]}`, false, false},
		{"notion", "POST /\n\n" + `{"verification_token":"secret_a"}`, true, true},
		{"notion", "POST /\n\n" + `{"verification_token":"a","type":"page.deleted"}`, false, false},
		{"discord", "POST /\n\n" + `{"type":1}`, true, false},
		{"discord", "POST /\n\n" + `{"type":1,"event":{"type":"ENTITLEMENT_CREATE"}}`, false, false},
	} {
		if s, req := find(c.slug), request(c.text); s.IsHandshake(req) != c.handshake || s.UnsignedHandshake(req) != c.unsigned {
			t.Errorf("%s misjudges %q", c.slug, c.text)
		}
	}
}

func TestEventsAreComposedAndReadBack(t *testing.T) {
	for _, c := range [][3]string{
		{"stripe", "", "invoice.paid"}, {"stripe", `a"b`, `a"b`}, {"github", "", "issues.opened"},
		{"github", "push", "push"}, {"github", "issues.closed", "issues.closed"}, {"linear", "Comment.remove", "Comment.remove"},
		{"slack", "", "/deploy"}, {"slack", "/a b", "/a b"}, {"slack", "reaction_added", "reaction_added"},
	} {
		if s := find(c[0]); s.EventType(must(s.Compose(testURL, c[1], nil))) != c[2] {
			t.Errorf("%s loses the event %q", c[0], c[2])
		}
	}
}

func FuzzLastMemberAgreesWithAParser(f *testing.F) {
	for _, seed := range []string{`{"a":1,"type":"b"}`, `{"a":{"b":1,"type":"c"}}`, `{"a":1,"x\",\"type":"b"}`, `{"a":",\"type\":\"b"}`, `{"a":1 , "type" : "" } `} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		got, ok := lastMember([]byte(body), "type")
		if !ok || !gjson.Valid(body) {
			return
		}
		var last [2]string
		gjson.Parse(body).ForEach(func(name, value gjson.Result) bool {
			last = [2]string{name.Str, value.Str}
			return true
		})
		if last != [2]string{"type", got} {
			t.Errorf("read %q from %s", got, body)
		}
	})
}

// BenchmarkVerify is all that a delivery which passes costs.
func BenchmarkVerify(b *testing.B) {
	for _, slug := range []string{"stripe", "github", "svix", "standard-webhooks", "cogneris"} {
		for _, size := range []int{1 << 10, 16 << 10} {
			s := find(slug)
			body := `{"id":"evt_1","data":[` + strings.Repeat(`{"name":"value"},`, size/17) + `{}],"type":"invoice.paid"}`
			m := sign(s, must(s.Compose(testURL, "", []byte(body))), secretFor(s, 0), testTime)
			key := must(s.signingKey(secretFor(s, 0)))
			b.Run(fmt.Sprintf("%s/%dKB", slug, size>>10), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					s := Builtin().Detect(m.Request)[0].Scheme
					claim := s.Read(m)
					if !claim.Verify(key).OK() || s.EventType(m.Request) == "" || s.EventID(m.Request) == "" {
						b.Fatal("refused")
					}
				}
			})
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		loadBuiltin()
	}
}
