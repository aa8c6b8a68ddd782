package secrets

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"whyhook/inspect"
)

// nameKind is what a variable's, header's or parameter's name says of its value.
type nameKind int

const (
	neutralName nameKind = iota
	secretName
	harmlessName
)

func kindOf(name string) nameKind {
	words := wordsOf(name)
	if len(words) == 0 {
		return neutralName
	}
	last, joined := words[len(words)-1], strings.Join(words, "")
	has := func(wanted ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
	}
	holds := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(joined, part) })
	}
	isSecret := holds("secret", "password", "passwd", "passphrase", "credential", "privatekey")
	switch last {
	case "id", "url", "uri", "path", "file", "dir", "name": // Where a secret is, or what it is called.
		if !has("session") {
			return harmlessName
		}
	case "ids", "sid", "host", "hosts", "hostname", "domain", "origin", "origins", "port",
		"sock", "user", "username", "email", "from", "region", "bucket", "database", "db",
		"version", "type", "algo", "algorithm", "digest", "method", "mode", "env", "module", "header", "prefix",
		"issuer", "audience", "timestamp", "expires", "timezone", "tz", "locale", "model", "title":
		if !isSecret {
			return harmlessName
		}
	}
	switch {
	case isSecret:
		return secretName
	case has("public", "publishable", "idempotency") || strings.EqualFold(name, "PWD"),
		last == "key" && has("event", "routing", "partition", "cache", "dedup", "websocket", "pusher", "issue", "project") && !has("api"):
		return harmlessName
	case holds("token", "apikey", "accesskey", "authkey", "cookie"),
		has("key", "keys", "pass", "pwd", "pw", "auth", "authorization", "authentication", "jwt", "salt", "pepper", "bypass"):
		return secretName
	}
	return neutralName
}

// wordsOf splits API_KEY, x-api-key and apiKey alike, into lower case.
func wordsOf(name string) []string {
	var spaced strings.Builder
	previous := ' '
	for _, r := range name {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

var (
	// Prose, a path, a number, an email address, or a list of hosts or dotted names.
	harmlessValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[\pL\d,.'!<>@-]+(?: [\pL\d,.'!<>@-]+)+|[.~]*(?:/[a-z\d_.-]+)+/?|\+?[\d.,:-]+` +
			`|[\w.+-]+@[\w.-]+\.[a-z]+|(?:[a-z\d_*-]*(?:\.[a-z\d_-]+)+(?::\d+)?,?)+)$`)
	})
	// The password of a connection string such as "Server=db;Password=...;".
	connectionPassword = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)[; ](?:password|pwd|accountkey|sharedaccesskey)=([^; ]+)`)
	})
)

// secretParts returns what must be hidden of a value: all of it, the password inside it, or nothing.
// A long value under a name that says nothing is hidden unless its shape is plainly harmless.
func secretParts(secret inspect.Secret) []string {
	value, kind := secret.Value, kindOf(secret.Name)
	var parts []string
	isURL := strings.Contains(value, "://")
	if isURL {
		_, credentials := maskURL(value)
		for _, found := range credentials {
			parts = append(parts, found.values...)
		}
		parts = append(parts, chatHookToken(value))
	}
	if strings.Contains(value, "=") {
		for _, match := range connectionPassword().FindAllStringSubmatch(value, -1) {
			parts = append(parts, match[1])
		}
	}
	if kind == secretName || kind == neutralName && !isURL && len(value) >= minCandidate && !harmlessValue().MatchString(value) {
		parts = append(parts, value)
	}
	parts = slices.DeleteFunc(parts, isStockPassword)
	if secret.Configured || secret.Name == "" || strings.Contains(value, "whsec_") {
		parts = append(parts, value)
	}
	return parts
}

// chatHookToken returns the end of a chat service's incoming-webhook URL, which is all that it takes to post there.
func chatHookToken(value string) string {
	address, err := url.Parse(value)
	if err == nil && (address.Host == "hooks.slack.com" || strings.HasPrefix(address.Host, "discord") && strings.HasPrefix(address.Path, "/api/webhooks/")) {
		return address.Path[strings.LastIndexByte(address.Path, '/')+1:]
	}
	return ""
}

// isStockPassword knows the defaults that protect nothing and are ordinary words in a payload.
func isStockPassword(value string) bool {
	switch strings.ToLower(value) {
	case "password", "postgres", "changeme", "undefined", "development", "localhost", "disabled":
		return true
	}
	return false
}
