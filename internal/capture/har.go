package capture

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"whyhook/tunnel/wire"
)

// harEntry is the part of HAR 1.2 that whyhook reads.
type harEntry struct {
	Started  string      `json:"startedDateTime"`
	Request  harRequest  `json:"request"`
	Response harResponse `json:"response"`
	Masked   []string    `json:"_masked,omitempty"`
}

type harRequest struct {
	Method   string    `json:"method"`
	URL      string    `json:"url"`
	Version  string    `json:"httpVersion"`
	Headers  []harPair `json:"headers"`
	PostData *harBody  `json:"postData,omitempty"`
}

type harResponse struct {
	Status  int       `json:"status"`
	Headers []harPair `json:"headers"`
	Content harBody   `json:"content"`
}

type harPair struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type harBody struct {
	MimeType string    `json:"mimeType"`
	Text     string    `json:"text"`
	Encoding string    `json:"encoding,omitempty"`
	Params   []harPair `json:"params,omitempty"`
}

// readHAR reads the JSON that starts at start, which is the end of file.
func readHAR(file, start []byte) ([]Item, error) {
	if !json.Valid(start) {
		err := json.Unmarshal(start, new(struct{}))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = at(start[max(syntax.Offset-1, 0):], fmt.Errorf("the HAR is damaged or cut short: %w", err))
		}
		return nil, numbered(file, err)
	}
	entries := gjson.Get(string(start), "log.entries")
	if !entries.IsArray() {
		return nil, errors.New("this is JSON but not a HAR; a body alone cannot be checked, so put the request's first line and headers above it")
	}
	var items []Item
	for _, entry := range entries.ForEach {
		item, err := readHAREntry(entry.Raw)
		switch {
		case err != nil:
			return nil, numbered(file, at(start[entry.Index:], err))
		case item.Request == nil:
		case len(items) == maxItems:
			return nil, errTooMany
		default:
			items = append(items, item)
		}
	}
	return items, nil
}

// readHAREntry returns no request for what a browser records besides HTTP, such as data: URLs.
func readHAREntry(raw string) (Item, error) {
	var entry harEntry
	if err := json.Unmarshal([]byte(raw), &entry); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			err = fmt.Errorf("the entry's %s cannot be a JSON %s", cmp.Or(wrong.Field, "content"), wrong.Value)
		}
		return Item{}, err
	}
	from := entry.Request
	d := &draft{method: from.Method, proto: strings.ToUpper(from.Version), target: from.URL}
	switch {
	case from.Method == "" || from.URL == "":
		return Item{}, errors.New("the entry has no request with a method and a url")
	case from.Method == http.MethodConnect:
		return Item{}, nil
	case isWebURL(from.URL):
		d.setURL(from.URL)
	case from.URL[0] != '/':
		return Item{}, nil
	}
	d.At, _ = time.Parse(time.RFC3339Nano, entry.Started) // The time is optional.
	d.Masked, d.Response = entry.Masked, entry.Response.read()
	if err := d.addPairs(from.Headers); err != nil {
		return Item{}, err
	}
	body, err := d.postData(from.PostData)
	if err != nil {
		return Item{}, err
	}
	if len(body) == 0 && d.statedLength() > 0 { // Browsers leave out uploads, which must not lose the other entries.
		d.note("The HAR does not hold this request's body of %d bytes.", d.statedLength())
		return d.withBody(nil)
	}
	return d.withSavedBody(body)
}

func (d *draft) addPairs(headers []harPair) error {
	for _, header := range headers {
		for value := range strings.SplitSeq(header.Value, "\n") { // Some browsers join a repeated header so.
			if err := d.addLine(header.Name + ": " + value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *draft) postData(data *harBody) ([]byte, error) {
	if data == nil {
		return nil, nil
	}
	body, err := data.bytes()
	if len(body) == 0 && len(data.Params) > 0 && !strings.HasPrefix(data.MimeType, "multipart/") {
		var pairs []string
		for _, param := range data.Params {
			pairs = append(pairs, url.QueryEscape(param.Name)+"="+url.QueryEscape(param.Value))
		}
		body = []byte(strings.Join(pairs, "&"))
		d.note("The HAR holds the form's fields but not its bytes. They were encoded again, perhaps not as the sender did.")
	}
	if err == nil && len(body) > 0 && data.MimeType != "" && !d.has("Content-Type") {
		err = d.addLine("Content-Type: " + data.MimeType)
	}
	return body, err
}

func (b harBody) bytes() ([]byte, error) {
	if b.Encoding != "base64" {
		return []byte(b.Text), nil
	}
	body, err := base64.StdEncoding.DecodeString(b.Text)
	if err != nil {
		return nil, fmt.Errorf("the body is damaged: %w", err)
	}
	return body, nil
}

// read returns nil for an answer that is absent or unreadable: the request is what matters.
func (r harResponse) read() *wire.Response {
	var d draft
	body, err := r.Content.bytes()
	if err != nil || r.Status < 100 || r.Status > 999 || len(body) > wire.MaxBody || d.addPairs(r.Headers) != nil {
		return nil
	}
	d.remove("Content-Encoding") // A HAR holds the decoded content.
	return wire.NewResponse(r.Status, d.header(), body)
}

func (d *draft) header() wire.Header {
	var header wire.Header
	for _, line := range d.lines {
		name, value, _ := strings.Cut(line, ":")
		header = append(header, wire.Field{Name: name, Value: strings.Trim(value, " \t")})
	}
	return header
}
