package demo

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// The sample handlers use nothing of whyhook's: they stand for the user's code.

// shop takes Stripe's events, and has the commonest bug until it is fixed.
type shop struct {
	secret string
	fixed  atomic.Bool
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	if !s.fixed.Load() {
		// The bug: middleware has parsed the JSON, and the handler writes it out again to verify it.
		var rewritten bytes.Buffer
		if json.Compact(&rewritten, body) != nil {
			http.Error(w, "invalid JSON", http.StatusBadRequest)
			return
		}
		body = rewritten.Bytes()
	}
	if !freshlySigned(r.Header.Get("Stripe-Signature"), body, []byte(s.secret)) {
		http.Error(w, "invalid signature", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"received":true}`)
}

// builds takes GitHub's events. Its code is right; its secret may not be.
type builds struct{ secret string }

func (b builds) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, ok := readBody(w, r)
	if !ok {
		return
	}
	if !hmac.Equal([]byte(r.Header.Get("X-Hub-Signature-256")), append([]byte("sha256="), digest([]byte(b.secret), body)...)) {
		http.Error(w, "invalid signature", http.StatusUnauthorized)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		http.Error(w, "too large", http.StatusRequestEntityTooLarge)
	}
	return body, err == nil
}

func digest(key, content []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(content)
	return hex.AppendEncode(nil, mac.Sum(nil))
}

// freshlySigned checks a t=…,v1=… header. Any of its signatures may match any key.
func freshlySigned(header string, body []byte, keys ...[]byte) bool {
	fields := map[string][]string{}
	for field := range strings.SplitSeq(header, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(field), "=")
		fields[name] = append(fields[name], value)
	}
	timestamp := strings.Join(fields["t"], ",")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if age := time.Since(time.Unix(seconds, 0)); err != nil || age > 5*time.Minute || age < -time.Minute {
		return false
	}
	return slices.ContainsFunc(keys, func(key []byte) bool {
		expected := digest(key, append([]byte(timestamp+"."), body...))
		return slices.ContainsFunc(fields["v1"], func(given string) bool { return hmac.Equal([]byte(given), expected) })
	})
}
