package scheme

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf16"
)

// filters change one part before it is signed: "{body|sha256}".
var filters = map[string]func([]byte) []byte{
	"lower":  bytes.ToLower,
	"sha256": func(b []byte) []byte { sum := sha256.Sum256(b); return hex.AppendEncode(nil, sum[:]) },
	"crc32":  func(b []byte) []byte { return strconv.AppendUint(nil, uint64(crc32.ChecksumIEEE(b)), 10) },
	"ascii":  escapeNonASCII,

	"scheme":    ofURL(func(u address) string { return strings.ToLower(u.scheme) }),
	"authority": ofURL(address.authority),
	"path":      ofURL(address.rootedPath),
	"query":     ofURL(func(u address) string { return "?" + u.query }),
	"target":    ofURL(func(u address) string { return u.rootedPath() + tagged("?", u.query) }),
	"unescaped": ofURL(func(u address) string { return unescapePunctuation(u.String()) }),
	"sorted":    ofURL(withSortedQuery),
}

func ofURL(filter func(address) string) func([]byte) []byte {
	return func(text []byte) []byte { return []byte(filter(splitURL(string(text)))) }
}

// address is a URL cut into pieces with none of them tidied, as net/url would.
type address struct{ scheme, host, port, path, query string }

func splitURL(text string) address {
	var u address
	text, u.query, _ = strings.Cut(text, "?")
	var absolute bool
	if u.scheme, u.host, absolute = strings.Cut(text, "://"); !absolute { // A mistaken signer may use the path alone.
		u.scheme, u.host = "", text
	}
	if at := strings.IndexByte(u.host, '/'); at >= 0 {
		u.host, u.path = u.host[:at], u.host[at:]
	}
	if at := strings.LastIndexByte(u.host, ':'); at > strings.LastIndexAny(u.host, "]@") {
		u.host, u.port = u.host[:at], u.host[at+1:]
	}
	return u
}

func (u address) String() string {
	rest := u.host + tagged(":", u.port) + u.path + tagged("?", u.query)
	if u.scheme == "" {
		return rest
	}
	return u.scheme + "://" + rest
}

func (u address) usualPort() string {
	if strings.EqualFold(u.scheme, "http") {
		return "80"
	}
	return "443"
}

func (u address) authority() string {
	if u.port == u.usualPort() {
		u.port = ""
	}
	return strings.ToLower(u.host) + tagged(":", u.port)
}

func (u address) rootedPath() string { return "/" + strings.TrimPrefix(u.path, "/") }

// unescapePunctuation undoes the escapes that HubSpot undoes, and no others.
func unescapePunctuation(text string) string {
	if !strings.Contains(text, "%") {
		return text
	}
	var pairs []string
	for _, mark := range `:/?@!$'()*,;` {
		pairs = append(pairs, fmt.Sprintf("%%%02X", mark), string(mark))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// escapeExcept percent-encodes all but letters, digits, "-_.~" and keep, as JavaScript's functions do.
func escapeExcept(text, keep string) string {
	pairs := []string{"+", "%20"}
	for _, mark := range keep {
		pairs = append(pairs, url.QueryEscape(string(mark)), string(mark))
	}
	return strings.NewReplacer(pairs...).Replace(url.QueryEscape(text))
}

func escapeNonASCII(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, r := range string(text) {
		if r < 0x7f {
			escaped = append(escaped, byte(r))
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
