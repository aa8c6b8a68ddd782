// Package report writes deliveries for people who have no whyhook: as one HTML
// file, or as Markdown. The web inspector draws a delivery with the same parts.
package report

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"sync"
	"time"

	"whyhook/internal/capture"
	"whyhook/internal/present"
	"whyhook/internal/session"
	"whyhook/internal/text"
)

//go:embed templates
var templates embed.FS

// Stylesheet styles the parts.
//
//go:embed report.css
var Stylesheet string

// Parts returns a new set of the templates that draw a delivery, with times in a zone.
func Parts(zone *time.Location) *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"signature": present.Signature, "handler": present.Handler, "answer": present.Answer, "code": present.Code,
		"story": present.Story, "event": present.Event, "latency": present.Latency, "size": present.Size[int], "count": present.Count[int],
		"experimentLabel": present.ExperimentLabel, "diffRows": present.DiffRows,
		"line": func(s string) string { return text.Clip(s, maxLine) }, "prose": text.Block,
		"when":   func(t time.Time) string { return t.In(zone).Format(timeLayout) },
		"clock":  func(t time.Time) string { return t.In(zone).Format(time.TimeOnly) },
		"spans":  spansHTML,
		"pretty": prettyListing, "raw": rawListing, "hex": hexListing, "unified": unifiedListing,
		"timeline": timeline, "statusText": http.StatusText,
	}).ParseFS(templates, "templates/parts.html"))
}

const (
	timeLayout = "2 Jan 2006, 15:04:05 MST"
	maxLine    = 4 << 10
)

var page = sync.OnceValue(func() *template.Template {
	return template.Must(Parts(time.UTC).ParseFS(templates, "templates/page.html"))
})

// HTML writes one page that loads nothing and needs no script. capture.Read reads it back.
func HTML(w io.Writer, b *session.Bundle) error {
	embedded, err := capture.Embed(b.Items)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(Stylesheet))
	err = page().ExecuteTemplate(w, "page.html", struct {
		*session.Bundle
		Style          template.CSS
		StyleHash      string
		Replay, Advice string
	}{b, template.CSS(Stylesheet), base64.StdEncoding.EncodeToString(hash[:]), replayCommands("FILE.html"), replayAdvice})
	if err != nil {
		return err
	}
	_, err = fmt.Fprint(w, embedded, "\n</body>\n</html>\n") // A template would drop the comment.
	return err
}

func replayCommands(file string) string {
	return "whyhook import " + file + "\nwhyhook replay last --to 3000"
}

const replayAdvice = "Put your handler's port for 3000. It gets the same bytes, with asterisks for what was masked. " +
	"If the signature has gone stale or your secret is another, add --resign."
