package inspect

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"whyhook/tunnel/wire"
)

// These senders are written from the providers' rules, and share no code with the engine or the catalogue.

var arrival = time.Unix(1_800_000_000, 0)

const publicURL = "https://hooks.example.test/in/orders?tenant=7&kind=a%20b"

type sender struct {
	slug     string
	secret   func(random []byte) string
	key      func(secret string) []byte // nil: the secret's text
	content  string                     // with TS, ID, URL, BODY and FIELDS
	hash     func() hash.Hash           // nil: Ed25519
	encode   func([]byte) string
	headers  string // lines, with TS, ID and SIG
	form     bool
	window   bool // refuses what is stale
	pastOnly bool
	millis   bool
}

var (
	b64    = base64.StdEncoding.EncodeToString
	b64url = base64.RawURLEncoding.EncodeToString
)

func prefixed(prefix string, encode func([]byte) string) func([]byte) string {
	return func(random []byte) string { return prefix + encode(random) }
}

func decoded(prefix string, decode func(string) ([]byte, error)) func(string) []byte {
	return func(secret string) []byte {
		key, _ := decode(strings.TrimPrefix(secret, prefix))
		return key
	}
}

var senders = []sender{
	{slug: "stripe", secret: prefixed("whsec_", b64url), content: "TS.BODY", hash: sha256.New, encode: hex.EncodeToString, window: true, pastOnly: true,
		headers: "User-Agent: Stripe/1.0\nStripe-Signature: t=TS,v1=SIG"},
	{slug: "github", secret: b64, content: "BODY", hash: sha256.New, encode: hex.EncodeToString,
		headers: "X-GitHub-Event: push\nX-GitHub-Delivery: ID\nX-Hub-Signature-256: sha256=SIG"},
	{slug: "slack", secret: hex.EncodeToString, content: "v0:TS:BODY", hash: sha256.New, encode: hex.EncodeToString, form: true, window: true,
		headers: "X-Slack-Request-Timestamp: TS\nX-Slack-Signature: v0=SIG"},
	{slug: "shopify", secret: hex.EncodeToString, content: "BODY", hash: sha256.New, encode: b64,
		headers: "X-Shopify-Shop-Domain: a.myshopify.com\nX-Shopify-Hmac-Sha256: SIG"},
	{slug: "svix", secret: prefixed("whsec_", b64), key: decoded("whsec_", base64.StdEncoding.DecodeString), content: "ID.TS.BODY", hash: sha256.New, encode: b64, window: true,
		headers: "svix-id: ID\nsvix-timestamp: TS\nsvix-signature: v1,SIG"},
	{slug: "standard-webhooks", secret: prefixed("whsec_", b64), key: decoded("whsec_", base64.StdEncoding.DecodeString), content: "ID.TS.BODY", hash: sha256.New, encode: b64, window: true,
		headers: "webhook-id: ID\nwebhook-timestamp: TS\nwebhook-signature: v1,SIG"},
	{slug: "cogneris", secret: b64url, key: decoded("", base64.RawURLEncoding.DecodeString), content: "TS.BODY", hash: sha256.New, encode: hex.EncodeToString, window: true,
		headers: "Cogneris-Webhook-Id: ID\nCogneris-Webhook-Signature: t=TS,v1=SIG"},
	{slug: "twilio", secret: hex.EncodeToString, content: "URLFIELDS", hash: sha1.New, encode: b64, form: true, headers: "X-Twilio-Signature: SIG"},
	{slug: "square", secret: b64url, content: "URLBODY", hash: sha256.New, encode: b64, headers: "X-Square-HmacSha256-Signature: SIG"},
	{slug: "paystack", secret: hex.EncodeToString, content: "BODY", hash: sha512.New, encode: hex.EncodeToString, headers: "x-paystack-signature: SIG"},
	{slug: "revolut", secret: prefixed("wsk_", b64url), content: "v1.TS.BODY", hash: sha256.New, encode: hex.EncodeToString, window: true, millis: true,
		headers: "Revolut-Request-Timestamp: TS\nRevolut-Signature: v1=SIG"},
	{slug: "teams", secret: b64, key: decoded("", base64.StdEncoding.DecodeString), content: "BODY", hash: sha256.New, encode: b64, headers: "Authorization: HMAC SIG"},
	{slug: "telnyx", secret: func(seed []byte) string { return b64(ed25519.NewKeyFromSeed(seed)[32:]) }, content: "TS|BODY", encode: b64, window: true,
		headers: "Telnyx-Timestamp: TS\nTelnyx-Signature-Ed25519: SIG"},
}

func senderOf(slug string) sender {
	return senders[slices.IndexFunc(senders, func(s sender) bool { return s.slug == slug })]
}

// delivery is every choice in signing one request, for a fault to change.
type delivery struct {
	sender
	secret, url, timestamp string
	key                    []byte
	body, signedBody       string
	signedURL              string
}

func (s sender) delivery(random []byte, body string) delivery {
	d := delivery{sender: s, secret: s.secret(random), url: publicURL, signedURL: publicURL, body: body, signedBody: body}
	d.setTime(arrival, s.millis)
	if d.key = d.keyOf(d.secret); s.hash == nil {
		d.key = random
	}
	return d
}

func (d *delivery) keyOf(secret string) []byte {
	if d.sender.key == nil {
		return []byte(secret)
	}
	return d.sender.key(secret)
}

func (d *delivery) setTime(at time.Time, millis bool) {
	if d.timestamp = strconv.FormatInt(at.Unix(), 10); millis {
		d.timestamp += "000"
	}
}

const deliveryID = "msg_2a5f1ae9"

func (d *delivery) digest() string {
	var fields strings.Builder
	values, _ := url.ParseQuery(d.signedBody)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields.WriteString(name + values.Get(name))
	}
	content := strings.NewReplacer("TS", d.timestamp, "ID", deliveryID, "URL", d.signedURL, "BODY", d.signedBody, "FIELDS", fields.String()).Replace(d.content)
	if d.hash == nil {
		return d.encode(ed25519.Sign(ed25519.NewKeyFromSeed(d.key), []byte(content)))
	}
	mac := hmac.New(d.hash, d.key)
	mac.Write([]byte(content))
	return d.encode(mac.Sum(nil))
}

func (d *delivery) input(t testing.TB) Input {
	t.Helper()
	header := wire.Header{{Name: "Host", Value: "hooks.example.test"}, {Name: "Content-Type", Value: "application/json"}}
	if d.form {
		header[1].Value = "application/x-www-form-urlencoded"
	}
	for line := range strings.Lines(strings.NewReplacer("TS", d.timestamp, "ID", deliveryID, "SIG", d.digest()).Replace(d.headers)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		header = append(header, wire.Field{Name: name, Value: value})
	}
	request, err := wire.NewRequest("POST", strings.TrimPrefix(publicURL, "https://hooks.example.test"), header, []byte(d.body))
	if err != nil {
		t.Fatal(err)
	}
	return Input{Request: request, URL: d.url, At: arrival}
}
