package tunnel

import (
	"strings"

	"whyhook/tunnel/wire"
)

// Route is how a delivery is changed on its way to a handler.
type Route struct {
	Target    Target
	Prefix    string // the relay's "/NAME", which is taken off
	Origin    string // the public scheme://host
	Host      string // replaces the Host header, if set
	Forwarded bool   // tell the handler the public URL in X-Forwarded-* headers
}

// Apply returns the request that the handler gets: the same one if nothing must change.
func (r Route) Apply(req *wire.Request) (*wire.Request, error) {
	var patches []wire.Patch
	if target, why := r.requestTarget(req); target != req.Target {
		patches = append(patches, wire.SetTarget(target).Because(why))
	}
	set := func(name, value, why string) {
		if value != "" && req.Header.Get(name) != value {
			patches = append(patches, wire.SetHeader(name, value).Because(why))
		}
	}
	set("Host", r.Host, "--host")
	if r.Forwarded {
		const why = "so that the handler can rebuild the public URL"
		origin := r.Origin
		if origin == "" {
			origin = StatedOrigin(req.Header, false)
		}
		scheme, host, _ := strings.Cut(origin, "://")
		set("X-Forwarded-Proto", scheme, why)
		if r.Host == "" {
			set("X-Forwarded-Host", host, why)
		}
		set("X-Forwarded-Prefix", r.Prefix, why)
	}
	return req.With(patches...)
}

func (r Route) requestTarget(req *wire.Request) (target, why string) {
	if r.Target.Path != "" {
		return withQuery(r.Target.Path, req.Target[len(req.Path()):]), "the target has a path"
	}
	const prefixOff = "the relay's prefix taken off"
	rest, ok := strings.CutPrefix(req.Target, r.Prefix)
	switch {
	case ok && strings.HasPrefix(rest, "/"):
		return rest, prefixOff
	case ok && (rest == "" || rest[0] == '?'):
		return "/" + rest, prefixOff
	}
	return req.Target, ""
}

// withQuery adds a delivery's "?query" to a target's path, which may have one of its own.
func withQuery(path, query string) string {
	bare, own, _ := strings.Cut(path, "?")
	switch {
	case own == "" || strings.HasPrefix(query+"&", "?"+own+"&"): // The request may have been made for this target.
		return bare + query
	case len(query) <= len("?"):
		return path
	}
	return path + "&" + query[1:]
}

// HandlerURL returns the URL that a handler rebuilds from the request that
// Apply gave, if it reads X-Forwarded-Proto and -Host but not -Prefix.
func (r Route) HandlerURL(sent *wire.Request) string {
	return StatedOrigin(sent.Header, r.Target.TLS) + sent.Target
}
