package report

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/hooktest"
	"whyhook/internal/report/reporttest"
	"whyhook/internal/session"
	"whyhook/tunnel/wire"
)

var must = reporttest.Must

// shareAll returns the deliveries in every form, by file name.
func shareAll(t *testing.T, p *reporttest.Project, options session.ShareOptions, ids ...int64) map[string][]byte {
	t.Helper()
	bundle, err := p.Share(t.Context(), ids, options)
	must(t, err)
	var page, ticket bytes.Buffer
	must(t, HTML(&page, bundle))
	must(t, Markdown(&ticket, bundle))
	files := map[string][]byte{"x.html": page.Bytes(), "x.md": ticket.Bytes()}
	for _, format := range []capture.Format{capture.HTTP, capture.HAR, capture.Curl} {
		var file bytes.Buffer
		must(t, capture.Write(&file, format, bundle.Items))
		files["x."+string(format)] = file.Bytes()
	}
	return files
}

// decoded returns a file, and all that can be unpacked from it.
func decoded(t *testing.T, name string, file []byte) string {
	t.Helper()
	items, err := capture.Read(name, file)
	must(t, err)
	all := [][]byte{[]byte(html.UnescapeString(string(file)))}
	for _, item := range items {
		all = append(all, []byte(item.URL), item.Request.Raw(), item.Request.Readable(), item.Record)
		if item.Response != nil {
			all = append(all, item.Response.Raw(), item.Response.Readable())
		}
		var record struct {
			Delivery session.Delivery
			Answers  [][]byte
		}
		if item.Record != nil {
			must(t, json.Unmarshal(item.Record, &record))
		}
		for _, raw := range record.Answers {
			answer, err := wire.ParseResponse(raw, http.MethodPost)
			must(t, err)
			all = append(all, raw, answer.Readable())
		}
		for _, f := range record.Delivery.Findings {
			if f.Diff != nil {
				all = append(all, f.Diff.Left, f.Diff.Right)
			}
		}
	}
	return string(bytes.Join(all, nil))
}

func TestNoSecretOrCredentialIsShared(t *testing.T) {
	const password, bearer, cookie, key = "db-password-unknown-to-whyhook", "bearer-0123456789", "cookie-0123456789", "query-0123456789"
	secret := reporttest.Secret
	inJSON, _ := json.Marshal(secret)
	spellings := []string{secret, url.QueryEscape(secret), html.EscapeString(secret), string(inJSON[1 : len(inJSON)-1]),
		base64.StdEncoding.EncodeToString([]byte(secret)), fmt.Sprintf("%x", secret)}
	p := reporttest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		body := "Error: no match with " + strings.Join(spellings, " ") + " for " + r.Header.Get("Authorization") + " at " + r.URL.String()
		w.Header().Set("X-Debug", secret)
		w.Header().Set("Set-Cookie", "session="+cookie)
		if strings.Contains(r.URL.Path, "page") {
			body = "<html><title>Oops</title><h1>" + body + "</h1>" + strings.Repeat("<p>trace</p>", 200) + "<table><tr><td>" + password + "</table></html>"
		}
		var out io.Writer = w
		if w.Header().Set("Content-Type", http.DetectContentType([]byte(body))); strings.Contains(r.URL.Path, "gzip") {
			w.Header().Set("Content-Encoding", "gzip")
			zipper := gzip.NewWriter(w)
			defer zipper.Close()
			out = zipper
		}
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(out, body)
	})
	for _, path := range []string{"/text", "/page", "/text-gzip", "/page-gzip"} {
		p.Deliver(reporttest.GitHub("push", path+"?api_key="+key, `{"a": 1}`, "Authorization: Bearer "+bearer, "Cookie: id="+cookie))
	}
	// A replay adds a comparison of answers, and a probe adds experiments that quote them.
	_, err := p.Replay(t.Context(), session.Subject{ID: 1}, session.ReplayOptions{Headers: []string{"Authorization: none"}})
	must(t, err)
	probing, err := p.Probe(t.Context(), 1, session.ProbeOptions{})
	must(t, err)
	_, err = probing.Run(t.Context(), nil)
	must(t, err)

	for _, options := range []session.ShareOptions{{}, {NoBody: true}} {
		for name, file := range shareAll(t, p, options, 1, 2, 3, 4) {
			all := decoded(t, name, file)
			if !strings.Contains(all, "/page-gzip?api_key=***") {
				t.Errorf("%s lacks the masked request", name)
			}
			for _, private := range append(spellings, password, bearer, cookie, key) {
				if at := strings.Index(all, private); at >= 0 {
					t.Errorf("%s with %+v holds %q after %q", name, options, private, all[max(0, at-80):at])
				}
			}
		}
	}
	files, err := filepath.Glob(filepath.Join(p.Home, "*.db*"))
	must(t, err)
	var stored []byte
	for _, name := range files {
		content, err := os.ReadFile(name)
		must(t, err)
		stored = append(stored, content...)
	}
	if !bytes.Contains(stored, []byte("no match with ***")) {
		t.Errorf("the answers are not in %v", files)
	}
	for id := range int64(4) { // A search of the files cannot see into a compressed answer.
		detail, err := p.Detail(t.Context(), id+1, true)
		must(t, err)
		stored = append(stored, detail.Exchanges[0].Answer.Readable()...)
	}
	for _, spelling := range spellings {
		if bytes.Contains(stored, []byte(spelling)) {
			t.Errorf("the database holds %q", spelling)
		}
	}
}

func TestNoCredentialIsSharedThroughAnAnswer(t *testing.T) {
	// Each private value has this in it, so that a part of one is found too.
	const private = "q7Zx"
	say := func(contentType string, body func(r *http.Request) string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", contentType)
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, body(r))
		}
	}
	echo := func(r *http.Request) string { return fmt.Sprint(r.URL, r.Header) }
	for name, handler := range map[string]http.HandlerFunc{
		"short values":      say("text/plain", echo),
		"cut off in a gist": say("text/plain", func(r *http.Request) string { return strings.Repeat("x", 180) + r.Header.Get("Authorization") }),
		"JSON":              say("application/json", func(*http.Request) string { return `{"error":"no","access_token": "` + private + `-1"}` }),
		"a form":            say("application/x-www-form-urlencoded", func(*http.Request) string { return "error=no&password=" + private }),
		"UTF-16":            say("text/plain", func(r *http.Request) string { return strings.Join(strings.Split(echo(r), ""), "\x00") }),
	} {
		p := reporttest.Start(t, handler)
		p.Deliver(reporttest.GitHub("push", "/?token="+private+"&pwd="+private+"-2", "{}",
			"Authorization: Bearer "+private+"-0123456789-0123456789", "Cookie: sid="+private+"-3", "X-Session-Id: "+private+"-456789"))
		_, err := p.Replay(t.Context(), session.Subject{ID: 1}, session.ReplayOptions{Headers: []string{"Authorization: Bearer " + private + "-given-for-this-replay"}})
		must(t, err)
		for file, content := range shareAll(t, p, session.ShareOptions{}, 1) {
			all := strings.NewReplacer("\x00", "", `\x00`, "").Replace(decoded(t, file, content))
			if at := strings.Index(all, private); at >= 0 {
				t.Errorf("%s: %s holds %q", name, file, all[max(0, at-80):at+len(private)])
			}
		}
	}
}

func TestSharingWarnsOfACredentialInThePayload(t *testing.T) {
	p := reporttest.Start(t, reporttest.Reserializing)
	p.Deliver(reporttest.GitHub("push", "/", `{"client_secret":"pi_1_secret_2","token":"is invalid","name":"x"}`))
	bundle, err := p.Share(t.Context(), []int64{1}, session.ShareOptions{})
	must(t, err)
	if warnings := strings.Join(bundle.Warnings, "\n"); !strings.Contains(warnings, "with the field client_secret. If") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestATeammateReplaysTheSameBytes(t *testing.T) {
	imitation, err := capture.Embed(nil)
	must(t, err)
	sent := reporttest.GitHub("push", "/hooks?a=%2f", imitation+"\r\n\x00\xff"+strings.Repeat("é", maxListed)+"the end", "x-odd:\tspacing ")
	author := reporttest.Start(t, reporttest.Reserializing)
	author.Deliver(sent)
	files := shareAll(t, author, session.ShareOptions{}, 1)
	for _, name := range []string{"x.html", "x.md"} {
		if page := string(files[name]); !strings.Contains(page, "Only the first") || strings.Contains(page, "the end") {
			t.Errorf("%s does not show a big body clipped", name)
		}
		items, err := capture.Read(name, files[name])
		must(t, err)
		teammate := reporttest.Open(t)
		imported, _, err := teammate.Import(t.Context(), items)
		must(t, err)
		if d := imported[0]; d.Signature != finding.Pass || d.Attempts[0].Status() != http.StatusUnauthorized {
			t.Errorf("%s came back as %+v", name, d)
		}
		handler := hooktest.NewHandler(t)
		_, err = teammate.Replay(t.Context(), session.Subject{ID: imported[0].ID}, session.ReplayOptions{To: handler.Addr})
		must(t, err)
		if got := handler.Await(1)[0].Raw(); string(got) != sent {
			t.Errorf("from %s, the handler got other bytes: %.300q", name, got)
		}
	}
}

func TestNoBodyLeavesOutThePayload(t *testing.T) {
	const customer = "customer@example.test"
	p := reporttest.Start(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.Copy(w, r.Body)
	})
	// The body is changed on the way, so that its finding has a diff.
	p.Deliver(strings.Replace(reporttest.GitHub("push", "/", `{"email":"`+customer+`"}`+"\n"), "}\n", "} ", 1))
	for _, noBody := range []bool{false, true} {
		for name, file := range shareAll(t, p, session.ShareOptions{NoBody: noBody}, 1) {
			if held := strings.Contains(decoded(t, name, file), customer); held == noBody {
				t.Errorf("%s with NoBody %v: holds the payload: %v", name, noBody, held)
			}
		}
	}
}
