package scheme

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"math/rand/v2"
	"strings"
	"testing"

	"whyhook/tunnel/wire"
)

// invented is a made-up sender. It signs with none of the engine's code.
type invented struct {
	secret string
	send   func(n int) Message
}

func invent(seed uint64) invented {
	random := rand.New(rand.NewPCG(seed, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	raw := sha256.Sum256(fmt.Append(nil, seed))
	key := raw[:]
	var secret string
	switch random.IntN(6) {
	case 0:
		secret = hex.EncodeToString(key)
	case 1:
		secret = pick("", "whsec_") + base64.StdEncoding.EncodeToString(key)
	case 2:
		secret = base64.RawURLEncoding.EncodeToString(key)
	default:
		secret = pick("", "acme_") + hex.EncodeToString(key[:16])
		key = []byte(secret)
	}
	newHash := []func() hash.Hash{sha1.New, sha256.New, sha512.New}[random.IntN(3)]
	encode := []func([]byte) string{
		hex.EncodeToString, func(b []byte) string { return strings.ToUpper(hex.EncodeToString(b)) },
		base64.StdEncoding.EncodeToString, base64.RawURLEncoding.EncodeToString, base64.URLEncoding.EncodeToString,
	}[random.IntN(5)]
	parts := []string{"<body>", pick("<ts>", "<ts>", ""), pick("<id>", "")}
	random.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
	joint, content := pick(joints...), ""
	for _, part := range parts {
		if part != "" && content != "" {
			content += pick(joint, joint, joint, pick(joints...))
		}
		content += part
	}
	content = pick("", "", "v1:", "v0:", "v2:") + content
	layout := pick("<sig>", "sha256=<sig>", "v1,<sig>", "HMAC <sig>", "hmac-<sig>", "t=<ts>,v1=<sig>", "t=<ts>, s=<sig>", "ts=<ts>;h1=<sig>",
		"<ts>.<sig>", "<ts>:<sig>", "v1,<ts>,<sig>", "sig=<sig>&time=<ts>", "t=<ts> v1=<sig>", "id=<id>,t=<ts>,sig=<sig>",
		`Sig keyId="main",ts="<ts>",signature="<sig>"`, "t=<ts>,v1=<old>,v1=<sig>", "v1,<sig> v1,<old>")
	name := pick("X-Acme-Signature", "Acme-Hmac", "X-Signature", "X-Webhook-Signature", "Authorization", "X-Check")
	idName, tsName := pick("X-Acme-Delivery", "X-Request-Id", "Acme-Ref"), pick("X-Acme-Timestamp", "X-Sent-At")
	milliseconds := pick("", "417")
	return invented{secret, func(n int) Message {
		id, ts := fmt.Sprintf("dlv_%x", sha256.Sum256(fmt.Append(nil, seed, n)))[:24], fmt.Sprint(1_800_000_000+n)+milliseconds
		body := fmt.Sprintf(`{"id":"evt_%d","type":"order.paid"}`, n)
		mac := hmac.New(newHash, key)
		mac.Write([]byte(strings.NewReplacer("<body>", body, "<ts>", ts, "<id>", id).Replace(content)))
		signature := encode(mac.Sum(nil))
		mac.Write([]byte("another"))
		header := wire.Header{{Name: "Host", Value: "hooks.example.test"}, {Name: "X-Acme-Event", Value: "order.paid"}, {Name: "X-Acme-Account-Id", Value: "acct_12345678"}}
		if !strings.Contains(layout, "<id>") {
			header = append(header, wire.Field{Name: idName, Value: id})
		}
		if !strings.Contains(layout, "<ts>") {
			header = append(header, wire.Field{Name: tsName, Value: ts})
		}
		value := strings.NewReplacer("<sig>", signature, "<old>", encode(mac.Sum(nil)), "<ts>", ts, "<id>", id).Replace(layout)
		return Message{must(wire.NewRequest("POST", "/in", append(header, wire.Field{Name: name, Value: value}), []byte(body))), testURL}
	}}
}

func TestDiscoveryFindsInventedSchemes(t *testing.T) {
	for seed := range uint64(400) {
		sender, stranger := invent(seed), invent(seed+1000)
		first := sender.send(0)
		s, which, ok := Discover(t.Context(), first, []string{"", stranger.secret, sender.secret})
		if !ok || which != 2 {
			t.Errorf("seed %d: found %v, with secret %d:\n%s", seed, ok, which, first.Request.Head())
			continue
		}
		registry := Builtin().With(must(Parse("kept.toml", []byte(s.TOML()))))
		for n := 1; n < 6; n++ {
			later := sender.send(n)
			if accepts(registry, later, testTime, sender.secret) == nil || accepts(registry, later, testTime, stranger.secret) != nil {
				t.Fatalf("seed %d misjudges a later request:\n%s\n%s", seed, s.TOML(), later.Request.Head())
			}
		}
		if again := sign(s, first.Request, sender.secret, testTime); accepts(registry, again, testTime, sender.secret) == nil {
			t.Errorf("seed %d cannot sign:\n%s", seed, s.TOML())
		}
	}
}

func TestDiscoveryNeverPassesAWrongKey(t *testing.T) {
	for seed := range uint64(40) {
		sender := invent(seed)
		if s, _, ok := Discover(t.Context(), sender.send(0), []string{"", "!" + sender.secret, invent(seed + 1).secret}); ok {
			t.Errorf("seed %d passes a wrong key:\n%s", seed, s.TOML())
		}
	}
}

func TestDiscoveryStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	sender := invent(1)
	if _, _, ok := Discover(ctx, sender.send(0), []string{sender.secret}); ok {
		t.Error("it searched on")
	}
}

func BenchmarkDiscoveryExhausted10KB(b *testing.B) {
	for _, size := range []int{sha1.Size, sha256.Size, sha512.Size} {
		m := Message{must(wire.NewRequest("POST", "/", wire.Header{
			{Name: "X-Acme-Event", Value: "order.paid"}, {Name: "X-Acme-Delivery", Value: "dlv_12345678"},
			{Name: "X-Acme-Signature", Value: "t=1800000000,v1=" + strings.Repeat("ab", size)},
		}, []byte(strings.Repeat("x", 10_000)))), testURL}
		b.Run(fmt.Sprint(size*8, "-bit"), func(b *testing.B) {
			for b.Loop() {
				Discover(b.Context(), m, []string{"0123456789abcdef0123456789abcdef"})
			}
		})
	}
}
