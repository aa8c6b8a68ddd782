package hooktest

import (
	"bufio"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"whyhook/tunnel/wire"
)

// Secret is valid base64url, and so serves as any provider's.
const Secret = "dGVzdC1vbmx5LXNpZ25pbmcta2V5LTAwMDAwMDAx"

// Post writes a request with any further header lines.
func Post(target, body string, lines ...string) string {
	head := []string{"POST " + target + " HTTP/1.1", "Host: hooks.example.test", "Content-Type: application/json", fmt.Sprint("Content-Length: ", len(body))}
	return strings.Join(append(head, lines...), "\r\n") + "\r\n\r\n" + body
}

// The signatures below owe nothing to whyhook's schemes, so they can check them.

// Stripe writes a delivery as Stripe does.
func Stripe(target, body, secret string, at time.Time) string {
	return Post(target, body, "Stripe-Signature: "+timestamped([]byte(secret), body, at))
}

// Cogneris writes a delivery as the contract's sender does.
func Cogneris(target, id, body, secret string, at time.Time) string {
	key, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(secret, "="))
	return Post(target, body, "Cogneris-Webhook-Id: "+id, "Cogneris-Webhook-Signature: "+timestamped(key, body, at))
}

// GitHub writes a delivery as GitHub does.
func GitHub(target, id, body, secret string) string {
	return Post(target, body, "X-GitHub-Event: issues", "X-GitHub-Delivery: "+id, "X-Hub-Signature-256: sha256="+digest([]byte(secret), body))
}

func timestamped(key []byte, body string, at time.Time) string {
	return fmt.Sprintf("t=%d,v1=%s", at.Unix(), digest(key, fmt.Sprint(at.Unix(), ".", body)))
}

func digest(key []byte, content string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(content))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

// Try sends exact bytes on a connection of their own, and reads the answer.
func Try(addr, raw string) (*wire.Response, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(2 * time.Minute)); err != nil {
		return nil, err
	}
	if _, err := io.WriteString(conn, raw); err != nil {
		return nil, err
	}
	method, _, _ := strings.Cut(raw, " ")
	return wire.ReadResponse(bufio.NewReader(conn), method)
}

// Send is Try for an answer that must have this status.
func Send(t testing.TB, addr, raw string, status int) *wire.Response {
	t.Helper()
	answer, err := Try(addr, raw)
	if err != nil {
		t.Fatal(err)
	}
	if answer.Status != status {
		t.Fatalf("the answer is %q, want status %d", answer.Raw(), status)
	}
	return answer
}
