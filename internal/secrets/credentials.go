package secrets

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"whyhook/tunnel/wire"
)

// stars stands for a credential of any length.
const stars = "********"

// credential is something that grants access, known by its place in a message.
type credential struct {
	place  string
	values []string // each form in which it could be repeated elsewhere
}

// For returns a masker that also knows the credentials which req carries, for
// text that may repeat them: an answer, a finding, a log line. req may be nil.
func (m *Masker) For(req *wire.Request) *Masker {
	if req == nil {
		return m
	}
	_, all := maskURL(req.Target)
	for _, field := range req.Header {
		_, found := m.maskField(field)
		all = append(all, found...)
	}
	if len(all) == 0 {
		return m
	}
	set := new(needles)
	for _, found := range all {
		for _, value := range slices.DeleteFunc(found.values, isStockPassword) {
			set.add(value, "the value of "+found.place)
		}
	}
	return m.knowing(set)
}

// maskField returns a header's value without its credentials.
func (m *Masker) maskField(field wire.Field) (string, []credential) {
	place, value := "header "+field.Name, field.Value
	lower := strings.ToLower(field.Name)
	switch {
	case isMasked(value):
		return value, nil
	case strings.HasSuffix(lower, "authorization"):
		return maskAuthorization(place, value)
	case strings.HasSuffix(lower, "cookie"):
		return stars, []credential{{place, cookieValues(value)}}
	case slices.ContainsFunc(m.credentialHeaders, field.Is), isSessionName(field.Name),
		kindOf(field.Name) == secretName && !strings.Contains(lower, "signature") && !strings.Contains(lower, "hmac") && !signsBody(value):
		return stars, []credential{{place, []string{value}}}
	case strings.HasPrefix(value, "/") || strings.HasPrefix(value, "http://") || strings.HasPrefix(value, "https://"):
		value, found := maskURL(value)
		for i := range found {
			found[i].place += " in " + place
		}
		return value, found
	}
	return value, nil
}

func isMasked(value string) bool { return value == "" || value == stars }

func maskAuthorization(place, value string) (string, []credential) {
	scheme, token, _ := strings.Cut(value, " ")
	token = strings.TrimSpace(token)
	switch strings.ToLower(scheme) {
	case "hmac", "hmac-sha256", "signature":
		return value, nil
	case "basic", "bearer", "token", "digest", "apikey", "bot":
		scheme += " "
	default: // The first word may be part of the secret.
		scheme, token = "", value
	}
	if isMasked(token) || signsBody(token) {
		return value, nil
	}
	values := []string{token, token[strings.LastIndexByte(token, ' ')+1:]}
	if pair, err := base64.StdEncoding.DecodeString(token); err == nil && strings.EqualFold(scheme, "basic ") {
		user, password, _ := strings.Cut(string(pair), ":")
		values = append(values, cmp.Or(password, user))
	}
	return scheme + stars, []credential{{place, values}}
}

// signsBody reports a JWT that holds a digest of the body: it is good for no other request.
func signsBody(token string) bool {
	parts := strings.SplitN(token, ".", 4)
	if len(parts) != 3 || !strings.HasPrefix(token, "eyJ") {
		return false
	}
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	return err == nil && slices.ContainsFunc([]string{"sha256", "payload_hash", "request_body_sha256", "body"}, func(name string) bool {
		return gjson.GetBytes(claims, name).Str != ""
	})
}

// cookieValues keeps a short value with its name: alone, it may be a setting such as a language.
func cookieValues(header string) []string {
	var values []string
	for cookie := range strings.SplitSeq(header, ";") {
		if _, value, _ := strings.Cut(cookie, "="); len(value) >= minCandidate {
			values = append(values, value)
		} else {
			values = append(values, strings.TrimSpace(cookie))
		}
	}
	return values
}

// maskURL returns a URL or a request's target without its userinfo and credential-like
// query values. It edits the text, since a parser would respell what a signature covers.
func maskURL(address string) (string, []credential) {
	var found []credential
	note := func(place, value string) {
		plain, _ := url.PathUnescape(value)
		found = append(found, credential{place, []string{value, plain}})
	}
	base, query, hasQuery := strings.Cut(address, "?")
	if scheme, rest, ok := strings.Cut(base, "://"); ok && !strings.Contains(scheme, "/") {
		authority, _, _ := strings.Cut(rest, "/")
		if at := strings.LastIndexByte(authority, '@'); at >= 0 && !isMasked(rest[:at]) {
			user, password, _ := strings.Cut(rest[:at], ":")
			note("the user and password in the URL", cmp.Or(password, user))
			base = scheme + "://" + stars + rest[at:]
		}
	}
	if !hasQuery {
		return base, found
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if plain, _ := url.QueryUnescape(name); !isMasked(value) && isCredentialParameter(cmp.Or(plain, name)) {
			if len(value) < minMasked { // Alone, it is too short to look for.
				value = pair
			}
			note("query parameter "+name, value)
			pairs[i] = name + "=" + stars
		}
	}
	return base + "?" + strings.Join(pairs, "&"), found
}

func isCredentialParameter(name string) bool {
	switch strings.ToLower(name) {
	case "code", "sig", "pwd": // The first two are Azure's function keys and shared access signatures.
		return true
	}
	return kindOf(name) == secretName || isSessionName(name)
}

func isSessionName(name string) bool {
	name = strings.TrimPrefix(strings.Join(wordsOf(name), ""), "x")
	return name == "session" || name == "sessionid"
}

// namedValue matches a JSON member whose value is a string, or a form's field.
var namedValue = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`"([\w.-]{2,64})"\s*:\s*"((?:[^"\\]|\\.)+)|(?:^|[?&])([\w.-]{2,64})=([^&\s"'<>”]+)`)
})

// namedCredentials finds the values in JSON or a form whose names say that they grant access.
func namedCredentials(text []byte) (found []span) {
	if !bytes.Contains(text, []byte(`":`)) && !bytes.Contains(text, []byte("=")) {
		return nil
	}
	for _, match := range namedValue().FindAllSubmatchIndex(text, -1) {
		at := match[2:6]
		if at[0] < 0 {
			at = match[6:]
		}
		name, value := string(text[at[0]:at[1]]), string(text[at[2]:at[3]])
		grants := kindOf(name) == secretName && !strings.EqualFold(name, "key") // Alone, it mostly names a record.
		if grants && strings.Trim(value, "*") != "" && !isStockPassword(value) && !harmlessValue().MatchString(value) {
			found = append(found, span{at[2], at[3], "the field " + name})
		}
	}
	return found
}

// CredentialFields names the fields near the start of a JSON or form body that seem to grant access.
func CredentialFields(body []byte) (names []string) {
	const searched = 256 << 10
	var found tally
	for _, field := range namedCredentials(body[:min(len(body), searched)]) {
		if len(found) < 5 {
			found.add(field.label)
		}
	}
	return found
}
