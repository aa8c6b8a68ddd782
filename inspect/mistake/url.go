package mistake

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake/rewrite"
)

// address is a URL cut into its parts as written; net/url would respell them.
type address struct{ scheme, user, host, path, query string }

func parseAddress(text string) (a address) {
	if scheme, rest, found := strings.Cut(text, "://"); found {
		a.scheme, text = scheme+"://", rest
	}
	if at := strings.IndexByte(text, '?'); at >= 0 {
		text, a.query = text[:at], text[at:]
	}
	if at := strings.IndexByte(text, '/'); at >= 0 {
		text, a.path = text[:at], text[at:]
	}
	at := strings.LastIndexByte(text, '@') + 1
	a.user, a.host = text[:at], text[at:]
	return a
}

func (a address) String() string { return a.scheme + a.user + a.host + a.path + a.query }

func (a address) hostname() string {
	if _, port, err := net.SplitHostPort(a.host); err == nil {
		return strings.TrimSuffix(a.host, ":"+port)
	}
	return a.host
}

// editURL's how completes both "Your handler signs the URL …" and "… signed the URL …".
func editURL(odds Odds, how string, edit func(a *address, s *Signing)) *Mistake {
	return &Mistake{
		Code: finding.URLMismatch, Step: URL, Odds: odds, Name: "URL " + how,
		does: "checks the signature against the URL " + how + ", not the one that {provider} signed",
		wire: "{provider} signed the URL " + how + ", not the one that it is checked against.",
		change: func(s *Signing) bool {
			if !s.Scheme.SignsURL() {
				return false
			}
			before, edited := s.URL, parseAddress(s.URL)
			edit(&edited, s)
			s.URL = edited.String()
			return s.URL != before
		},
	}
}

func urlMistakes() []*Mistake {
	header := func(name string) func(a *address, s *Signing) {
		return func(a *address, s *Signing) { a.host = cmp.Or(s.Request.Header.Get(name), a.host) }
	}
	local := func(name string) func(a *address, s *Signing) {
		return func(a *address, s *Signing) {
			if own := parseAddress(s.Local); own.host != "" {
				a.scheme, a.user, a.host = own.scheme, "", name+strings.TrimPrefix(own.host, own.hostname())
			}
		}
	}
	all := []*Mistake{
		editURL(Common, "with http for https", func(a *address, _ *Signing) { a.scheme = "http://" }),
		editURL(Common, "with https for http", func(a *address, _ *Signing) { a.scheme = "https://" }),
		editURL(Common, "with localhost for the public host", local("localhost")).handlerOnly(),
		editURL(Common, "with 127.0.0.1 for the public host", local("127.0.0.1")).handlerOnly(),
		editURL(Common, "without its query", func(a *address, _ *Signing) { a.query = "" }),
		editURL(Common, "without its trailing slash", func(a *address, _ *Signing) { a.path = strings.TrimSuffix(a.path, "/") }),
		editURL(Common, "with a trailing slash", func(a *address, _ *Signing) { a.path += "/" }),
		editURL(Common, "without its port", func(a *address, _ *Signing) { a.host = a.hostname() }),
		editURL(Common, "with the host of the Host header", header("Host")),
		editURL(Common, "with the host of X-Forwarded-Host", header("X-Forwarded-Host")),
		editURL(Common, "with the request's own query", func(a *address, s *Signing) { a.query = parseAddress(s.Request.Target).query }),
		editURL(Common, "with the request's own path", func(a *address, s *Signing) { a.path = s.Request.Path() }),
		editURL(Common, "without the first part of its path", func(a *address, _ *Signing) {
			if _, rest, found := strings.Cut(strings.TrimPrefix(a.path, "/"), "/"); found {
				a.path = "/" + rest
			}
		}),
		editURL(Uncommon, "with the prefix of X-Forwarded-Prefix", func(a *address, s *Signing) { a.path = s.Request.Header.Get("X-Forwarded-Prefix") + a.path }),
		editURL(Uncommon, "with the host of X-Original-Host", header("X-Original-Host")),
		editURL(Uncommon, "with the Host header and http", func(a *address, s *Signing) { a.scheme = "http://"; header("Host")(a, s) }),
		editURL(Uncommon, "as a path alone", func(a *address, _ *Signing) { a.scheme, a.user, a.host = "", "", "" }),
		editURL(Uncommon, "without its scheme", func(a *address, _ *Signing) { a.scheme = "" }),
		editURL(Uncommon, "without its path", func(a *address, _ *Signing) { a.path, a.query = "", "" }),
		editURL(Uncommon, "without its credentials", func(a *address, _ *Signing) { a.user = "" }),
		editURL(Uncommon, "with www.", func(a *address, _ *Signing) { a.host = "www." + a.host }),
		editURL(Uncommon, "without www.", func(a *address, _ *Signing) { a.host = strings.TrimPrefix(a.host, "www.") }),
		editURL(Uncommon, "with its host in lower case", func(a *address, _ *Signing) { a.host = strings.ToLower(a.host) }),
		editURL(Uncommon, "with its escapes decoded", func(a *address, _ *Signing) {
			if plain, err := url.PathUnescape(a.path + a.query); err == nil {
				a.path, a.query = plain, ""
			}
		}),
		editURL(Rare, "with its query in reverse order", func(a *address, _ *Signing) {
			if pairs := strings.Split(strings.TrimPrefix(a.query, "?"), "&"); len(pairs) > 1 {
				slices.Reverse(pairs)
				a.query = "?" + strings.Join(pairs, "&")
			}
		}),
		editURL(Rare, "with &amp; for &", func(a *address, _ *Signing) { a.query = strings.ReplaceAll(a.query, "&", "&amp;") }),
		editURL(Rare, "without its last query parameter", func(a *address, _ *Signing) { a.query = a.query[:max(0, strings.LastIndexByte(a.query, '&'))] }),
	}
	for i, port := range []string{"443", "80", "8443", "8080", "3000", "8000", "5000", "4000"} {
		all = append(all, editURL(oddsByRank(i, 1, 5), "with port "+port, func(a *address, _ *Signing) { a.host = a.hostname() + ":" + port }))
	}
	for _, stage := range []string{"/api", "/prod", "/dev", "/v1", "/default"} {
		all = append(all, editURL(Rare, "with "+stage+" before its path", func(a *address, _ *Signing) { a.path = stage + a.path }))
	}
	for _, origin := range []string{"http://localhost", "http://127.0.0.1", "https://localhost"} {
		for _, port := range []string{":3000", ":8000", ":8080", ":5000", ":4000", ":3001", ":5001", ":8888", ""} {
			all = append(all, editURL(Rare, "with "+origin+port+" for its origin", func(a *address, s *Signing) {
				if s.Local == "" {
					a.scheme, a.user, a.host = origin+port, "", ""
				}
			}))
		}
	}
	for _, encoder := range rewrite.FormEncoders()[:6] {
		all = append(all, editURL(Uncommon, "with its query rewritten by "+encoder.Name, func(a *address, _ *Signing) {
			if query := rewrite.ParseForm([]byte(strings.TrimPrefix(a.query, "?"))); query != nil {
				a.query = "?" + string(query.Encode(encoder))
			}
		}))
	}
	return all
}
