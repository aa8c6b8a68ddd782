package capture

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"whyhook/tunnel/wire"
)

// The fields that HAR requires of a writer, and that whyhook does not read.
type (
	harSizes struct {
		Cookies     [0]harPair `json:"cookies"`
		HeadersSize int        `json:"headersSize"`
		BodySize    int        `json:"bodySize"`
	}
	fullRequest struct {
		harRequest
		harSizes
		Query []harPair `json:"queryString"`
	}
	fullContent struct {
		harBody
		Size int `json:"size"`
	}
	fullResponse struct {
		harResponse
		harSizes
		Content     fullContent `json:"content"`
		StatusText  string      `json:"statusText"`
		Version     string      `json:"httpVersion"`
		RedirectURL string      `json:"redirectURL"`
	}
	fullEntry struct {
		harEntry
		Request  fullRequest    `json:"request"`
		Response fullResponse   `json:"response"`
		Comment  string         `json:"comment,omitempty"`
		Time     int            `json:"time"`
		Cache    struct{}       `json:"cache"`
		Timings  map[string]int `json:"timings"`
	}
)

func writeHAR(w io.Writer, items []Item) error {
	var har struct {
		Log struct {
			Version string `json:"version"`
			Creator struct {
				Name    string `json:"name"`
				Version string `json:"version"`
			} `json:"creator"`
			Entries []fullEntry `json:"entries"`
		} `json:"log"`
	}
	har.Log.Version, har.Log.Creator.Name, har.Log.Entries = "1.2", "whyhook", []fullEntry{}
	for _, item := range items {
		har.Log.Entries = append(har.Log.Entries, newHAREntry(item))
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(har)
}

func newHAREntry(item Item) fullEntry {
	req := item.Request
	entry := fullEntry{
		Started: item.At.UTC().Format(time.RFC3339Nano), Masked: item.Masked,
		Timings: map[string]int{"send": 0, "wait": 0, "receive": 0},
		Request: fullRequest{
			harRequest: harRequest{Method: req.Method, URL: item.origin() + req.Target, Version: req.Proto, Headers: harPairs(req.Header)},
			harSizes:   harSizes{HeadersSize: len(req.Head()), BodySize: len(req.Body())},
			Query:      []harPair{},
		},
	}
	if len(item.Masked) > 0 {
		entry.Comment = "whyhook masked: " + strings.Join(item.Masked, "; ")
	}
	for pair := range strings.FieldsFuncSeq(req.Query(), func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(pair, "=")
		entry.Request.Query = append(entry.Request.Query, harPair{name, value})
	}
	if len(req.Body()) > 0 {
		entry.Request.PostData = new(newHARBody(req.Header, req.Body()))
	}
	entry.Response.Headers = []harPair{} // Status 0 is HAR's way to say that no answer came.
	if resp := item.Response; resp != nil {
		content := resp.Readable()
		entry.Response = fullResponse{
			Status: resp.Status, Headers: harPairs(resp.Header),
			HeadersSize: len(resp.Head()), BodySize: len(resp.Body()),
			Content:    fullContent{newHARBody(resp.Header, content), len(content)},
			StatusText: http.StatusText(resp.Status), Version: resp.Proto, RedirectURL: resp.Header.Get("Location"),
		}
	}
	return entry
}

func harPairs(header wire.Header) []harPair {
	pairs := []harPair{}
	for _, field := range header {
		pairs = append(pairs, harPair(field))
	}
	return pairs
}

func newHARBody(header wire.Header, body []byte) harBody {
	if isText(body) {
		return harBody{MimeType: header.Get("Content-Type"), Text: string(body)}
	}
	return harBody{MimeType: header.Get("Content-Type"), Text: base64.StdEncoding.EncodeToString(body), Encoding: "base64"}
}
