// Command go serves the handlers that are written with net/http.
package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

var secrets = map[string]string{}

// bug marks a bug: the wrong value, or the right one when FIXED is set.
func bug[T any](wrong, right T) T {
	if os.Getenv("FIXED") != "" {
		return right
	}
	return wrong
}

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

func sameHex(digest []byte, given string) bool {
	decoded, err := hex.DecodeString(given)
	return err == nil && hmac.Equal(digest, decoded)
}

func recent(stamp string, unit time.Duration) bool {
	count, err := strconv.ParseInt(stamp, 10, 64)
	return err == nil && time.Since(time.UnixMilli(count*unit.Milliseconds())).Abs() <= 5*time.Minute
}

// timedSigned is Stripe's and Cogneris's scheme.
func timedSigned(header, key, separator, body string) bool {
	claim, _ := url.ParseQuery(strings.ReplaceAll(header, ",", "&"))
	return recent(claim.Get("t"), time.Second) && sameHex(mac(key, claim.Get("t")+separator+body), claim.Get("v1"))
}

func stripeSigned(r *http.Request, body string) bool {
	return timedSigned(r.Header.Get("Stripe-Signature"), secrets["STRIPE_WEBHOOK_SECRET"], ".", body)
}

func slackSigned(r *http.Request, body string) bool {
	stamp := r.Header.Get("X-Slack-Request-Timestamp")
	return recent(stamp, time.Second) &&
		sameHex(mac(secrets["SLACK_SIGNING_SECRET"], "v0:"+stamp+":"+body), strings.TrimPrefix(r.Header.Get("X-Slack-Signature"), "v0="))
}

// act does the business work, if this is an event that the application acts on.
func act(r *http.Request, body []byte) error {
	type event struct{ Type, Event, SubscriptionType string }
	events := make([]event, 1)
	var err error
	switch {
	case strings.HasPrefix(r.URL.Path, "/slack"):
		form, _ := url.ParseQuery(string(body))
		events[0].Type = form.Get("command")
	case strings.HasPrefix(r.URL.Path, "/hubspot"):
		err = json.Unmarshal(body, &events)
	default:
		err = json.Unmarshal(body, &events[0])
	}
	handled := []string{"invoice.paid", "issues", "/deploy", "contact.creation", "payment.captured", "com.cogneris.document.processed.v1"}
	for _, e := range events {
		if err == nil && slices.Contains(handled, r.Header.Get("X-GitHub-Event")+e.Type+e.Event+e.SubscriptionType) {
			fmt.Fprintln(os.Stderr, "effect", r.URL.Path)
		}
	}
	return err
}

type hook struct {
	signed  func(r *http.Request, body string) bool
	refusal int
	limit   int64
}

func (h hook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, h.limit))
	r.Body = io.NopCloser(bytes.NewReader(body))
	switch {
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !h.signed(r, string(body)):
		w.WriteHeader(h.refusal)
	case act(r, body) != nil:
		http.Error(w, "cannot parse the event", http.StatusBadRequest)
	}
}

func route(path string, refusal int, signed func(r *http.Request, body string) bool) {
	http.Handle("POST "+path, hook{signed, refusal, 25 << 20})
}

func main() {
	file, err := os.ReadFile("sample.env")
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.FieldsSeq(string(file)) {
		name, value, _ := strings.Cut(line, "=")
		secrets[name] = value
	}

	route("/stripe/ok", http.StatusBadRequest, stripeSigned)
	http.Handle("POST /stripe/max-bytes", hook{stripeSigned, http.StatusBadRequest, bug[int64](64<<10, 25<<20)})
	route("/stripe/decoded-secret", http.StatusBadRequest, func(r *http.Request, body string) bool {
		secret := secrets["STRIPE_WEBHOOK_SECRET"]
		decoded, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
		return timedSigned(r.Header.Get("Stripe-Signature"), bug(string(decoded), secret), ".", body)
	})
	route("/slack/ok", http.StatusUnauthorized, slackSigned)
	route("/slack/form-encode", http.StatusUnauthorized, func(r *http.Request, body string) bool {
		return r.ParseForm() == nil && slackSigned(r, bug(r.PostForm.Encode(), body))
	})
	route("/slack/parse-form-first", http.StatusUnauthorized, func(r *http.Request, body string) bool {
		_ = r.ParseForm()
		left, _ := io.ReadAll(r.Body)
		return slackSigned(r, bug(string(left), body))
	})
	route("/github/map-encoder", http.StatusForbidden, func(r *http.Request, body string) bool {
		var payload map[string]any
		var again strings.Builder
		if json.Unmarshal([]byte(body), &payload) != nil || json.NewEncoder(&again).Encode(payload) != nil {
			return false
		}
		digest := mac(secrets["GITHUB_WEBHOOK_SECRET"], bug(again.String(), body))
		return sameHex(digest, strings.TrimPrefix(r.Header.Get("X-Hub-Signature-256"), "sha256="))
	})
	route("/razorpay/plain-hash", http.StatusUnauthorized, func(r *http.Request, body string) bool {
		secret := secrets["RAZORPAY_WEBHOOK_SECRET"]
		plain := sha256.Sum256([]byte(secret + body))
		return sameHex(bug(plain[:], mac(secret, body)), r.Header.Get("X-Razorpay-Signature"))
	})
	route("/cogneris/quiet-no-dot", http.StatusOK, func(r *http.Request, body string) bool {
		key, _ := base64.RawURLEncoding.DecodeString(secrets["COGNERIS_SIGNING_SECRET"])
		return timedSigned(r.Header.Get("Cogneris-Webhook-Signature"), string(key), bug("", "."), body)
	})
	route("/hubspot/ok", http.StatusUnauthorized, func(r *http.Request, body string) bool {
		stamp := r.Header.Get("X-HubSpot-Request-Timestamp")
		given, _ := base64.StdEncoding.DecodeString(r.Header.Get("X-HubSpot-Signature-v3"))
		return recent(stamp, time.Millisecond) &&
			hmac.Equal(mac(secrets["HUBSPOT_CLIENT_SECRET"], "POSThttps://hooks.example.test"+r.RequestURI+body+stamp), given)
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}
