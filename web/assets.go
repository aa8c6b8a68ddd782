package web

import (
	"bytes"
	"cmp"
	"embed"
	"html/template"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"whyhook/internal/present"
	"whyhook/internal/report"
)

//go:embed static templates openapi.json
var files embed.FS

var templates = sync.OnceValue(func() *template.Template {
	funcs := template.FuncMap{"count64": present.Count[int64], "chart": newChart, "brief": briefTime}
	return template.Must(report.Parts(time.Local).Funcs(funcs).ParseFS(files, "templates/*.html"))
})

// briefTime is the time of day for today, and otherwise the date.
func briefTime(t time.Time) string {
	if t = t.Local(); t.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return t.Format(time.TimeOnly)
	}
	return t.Format("2 Jan 15:04")
}

func render[T any](w http.ResponseWriter, status int, name string, data T) error {
	var page bytes.Buffer
	if err := templates().ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	write(w, status, "text/html; charset=utf-8", page.Bytes())
	return nil
}

// openRoutes are the same for every user and hold no data, so a browser may load them without the token.
func (s *Server) openRoutes() routes {
	return routes{
		"/{$}":                    {"GET": s.shell},
		"/static/{name}":          {"GET": serveStatic},
		apiRoot + "/openapi.json": {"GET": func(w http.ResponseWriter, _ *http.Request) error { return serveFile(w, "openapi.json") }},
	}
}

// shell is the page before its script fills it. A cookie would also be sent to
// every other port on this host, so the script keeps the token in its origin's
// storage. A reload thus comes without it, and gets the shell as the body of its 401.
func (s *Server) shell(w http.ResponseWriter, r *http.Request) error {
	err := s.checkToken(cmp.Or(bearer(r), r.URL.Query().Get("token")))
	view := struct{ SignedIn bool }{err == nil}
	switch {
	case view.SignedIn:
		return render(w, http.StatusOK, "shell.html", view)
	case strings.Contains(r.Header.Get("Accept"), "text/html"):
		w.Header().Set("WWW-Authenticate", "Bearer")
		return render(w, http.StatusUnauthorized, "shell.html", view)
	}
	return err
}

func serveStatic(w http.ResponseWriter, r *http.Request) error {
	if name := r.PathValue("name"); name != "report.css" {
		return serveFile(w, "static/"+name)
	}
	write(w, http.StatusOK, mediaTypes[".css"], []byte(report.Stylesheet))
	return nil
}

// mediaTypes does not ask the system, whose table is often wrong on Windows.
var mediaTypes = map[string]string{
	".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml", ".json": "application/json",
}

func serveFile(w http.ResponseWriter, name string) error {
	content, err := files.ReadFile(name)
	if err != nil {
		return refuse(http.StatusNotFound, "there is no such file")
	}
	write(w, http.StatusOK, mediaTypes[path.Ext(name)], content)
	return nil
}
