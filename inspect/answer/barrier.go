package answer

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"

	"whyhook/inspect/finding"
	"whyhook/internal/text"
)

// Barrier reports whether a code means that the request never reached the verifier.
func Barrier(code finding.Code) bool {
	return slices.Contains([]finding.Code{
		finding.HandlerUnreachable, finding.RouteNotFound, finding.Redirect, finding.CSRF, finding.AuthRequired,
		finding.HostRefused, finding.BodyTooLarge, finding.ContentTypeRefused,
	}, code)
}

// barrier finds what stopped the request before the verifier, if anything did.
func (x Exchange) barrier(clue Clue) []finding.Finding {
	if x.Response.Status/100 == 3 {
		return x.redirect()
	}
	code, evidence := x.barrierByStatus(), "It answered "+x.status()+"."
	if clue.Words != "" {
		code, evidence = "", x.quote(clue)
		if clue.named() {
			code = clue.Codes[0]
		}
	}
	if !Barrier(code) {
		return nil
	}
	f := x.Blocked(code)
	f.Evidence = evidence
	return []finding.Finding{f}
}

// Blocked words the finding for a code that is a Barrier, with no evidence yet.
func (x Exchange) Blocked(code finding.Code) finding.Finding {
	f := likely(code, "", "", "")
	switch code {
	case finding.RouteNotFound:
		f.Summary = "Your app has no route for " + x.route() + "."
		f.Fix = "Give the provider, or the target, the handler's exact path, and make the route take " + text.Line(x.Request.Method) + "."
	case finding.Redirect:
		f.Summary = "The route ends in a slash and this delivery's path does not."
		f.Fix = "Add the final slash to the URL at the provider, or drop it from the route."
	case finding.CSRF:
		f.Summary = "A CSRF check refused the delivery before your handler ran."
		f.Fix = "Exempt the webhook route from CSRF protection: a provider has no token, and the signature does that job."
	case finding.AuthRequired:
		f.Summary = "A login check refused the delivery before your handler ran."
		f.Fix = "Make the webhook route public: a provider cannot log in, and the signature is its credential."
	case finding.HostRefused:
		f.Summary = "Your app refuses requests for the host " + x.host() + "."
		f.Fix = x.allowHost(ReadClue(x.Response))
	case finding.BodyTooLarge:
		f.Summary = "Your app refuses a body of this size, " + humanize.Bytes(uint64(max(x.BodySize, len(x.Request.Body())))) + "."
		f.Fix = "Raise the body limit on the webhook route, and in any proxy before it."
	case finding.ContentTypeRefused:
		f.Summary = fmt.Sprintf("Your app refuses the content type “%s”.", text.Clip(x.Request.Header.Get("Content-Type"), 80))
		f.Fix = "Let the route take this type as raw bytes, or choose another type in the provider's settings."
	case finding.HandlerUnreachable:
		f.Summary = "A proxy answered in place of your handler, which it could not reach."
		f.Fix = "Start the app behind the proxy, or forward to the app's own port."
	}
	return f
}

func (x Exchange) barrierByStatus() finding.Code {
	const laravelPageExpired = 419
	switch x.Response.Status {
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return finding.RouteNotFound
	case http.StatusRequestEntityTooLarge:
		return finding.BodyTooLarge
	case http.StatusUnsupportedMediaType:
		return finding.ContentTypeRefused
	case laravelPageExpired:
		return finding.CSRF
	case http.StatusMisdirectedRequest:
		return finding.HostRefused
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return finding.HandlerUnreachable
	case http.StatusUnauthorized:
		// Where the provider sends Authorization, the challenge may be the verifier's own.
		if x.Response.Header.Has("WWW-Authenticate") && !x.Request.Header.Has("Authorization") {
			return finding.AuthRequired
		}
	}
	return ""
}

func (x Exchange) redirect() []finding.Finding {
	to, err := url.Parse(x.Response.Header.Get("Location"))
	if err != nil {
		to = new(url.URL)
	}
	// The query and any user name are left out: they may hold credentials.
	shown := text.Clip((&url.URL{Scheme: to.Scheme, Host: to.Host, Path: to.Path}).String(), 200)
	evidence := "It answered " + x.status() + "."
	if shown != "" {
		evidence = fmt.Sprintf("%s was answered %s, to %s.", x.route(), x.status(), shown)
	}
	f := likely(finding.Redirect, "Your app redirects the delivery, and providers do not follow redirects.", evidence,
		"Give the provider the final URL, or keep the webhook route out of the middleware that redirects.")
	switch from, dest := x.Request.Path(), to.EscapedPath(); {
	case dest == from+"/":
		f.Fix = "Add the final slash to the URL at the provider, or drop it from the route."
	case dest+"/" == from:
		f.Fix = "Drop the final slash from the URL at the provider."
	case dest == from && to.Scheme == "https":
		f.Fix = "The app forces HTTPS. Turn that off in development, or make it trust X-Forwarded-Proto and run whyhook listen with --forwarded on."
	case loginPage(to) && !strings.HasSuffix(dest, from):
		login := x.Blocked(finding.AuthRequired)
		login.Evidence = evidence
		return []finding.Finding{login, warning(f)}
	}
	return []finding.Finding{f}
}

func loginPage(u *url.URL) bool {
	place := strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(u.Host + u.Path))
	return containsAny(place, "login", "signin", "/auth", "oauth", "/sso", "session/new", "sessions/new")
}

func (x Exchange) allowHost(clue Clue) string {
	const rewrite = "have whyhook rewrite it: whyhook listen --host localhost"
	host := x.host()
	// The line is meant to be pasted into code, and a stranger chose the host.
	if !strings.Contains(clue.phrase.Fix, "{host}") || strings.ContainsAny(host, `'$&;()*`) || !httpguts.ValidHostHeader(host) {
		return "Add the host to the app's allowed hosts, or " + rewrite
	}
	return strings.ReplaceAll(clue.phrase.Fix, "{host}", host) + "\nOr " + rewrite
}

func (x Exchange) host() string {
	return text.Clip((&url.URL{Host: x.Request.Header.Get("Host")}).Hostname(), 253)
}

func (x Exchange) route() string {
	return text.Clip(x.Request.Method+" "+x.Request.Path(), 200)
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}
