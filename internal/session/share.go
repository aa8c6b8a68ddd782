package session

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"whyhook/internal/capture"
	"whyhook/internal/secrets"
	"whyhook/tunnel/wire"
)

// ShareOptions say what leaves this machine.
type ShareOptions struct {
	KeepCredentials bool
	NoBody          bool // leave out the payload, and whatever quotes it
}

// Bundle is deliveries made fit for others to see: for a report, and as items for a file.
type Bundle struct {
	Details  []*Detail
	Items    []capture.Item
	Masked   []string
	Warnings []string
	NoBody   bool
}

// sharedRecord is what a shared page holds of a delivery beside its request.
type sharedRecord struct {
	Delivery Delivery `json:"delivery"`
	Answers  [][]byte `json:"answers"` // one for each attempt
	Prefix   string   `json:"prefix,omitempty"`
	// With these, a teammate's replay changes the same bytes.
	Host      string `json:"host,omitempty"`
	Forwarded bool   `json:"forwarded,omitempty"`
}

// Share gathers deliveries for share and export. No secret that whyhook can see
// is in the result, except in a request that KeepCredentials leaves as it is.
func (s *Session) Share(ctx context.Context, ids []int64, options ShareOptions) (*Bundle, error) {
	bundle := &Bundle{NoBody: options.NoBody}
	for _, id := range ids {
		detail, err := s.Detail(ctx, id, false)
		if err != nil {
			return nil, err
		}
		if err := detail.prepare(options); err != nil {
			return nil, err
		}
		item, err := detail.item()
		if err != nil {
			return nil, err
		}
		bundle.Details, bundle.Items = append(bundle.Details, detail), append(bundle.Items, item)
		bundle.Masked = union(bundle.Masked, detail.Masked)
		if !options.NoBody {
			bundle.Warnings = union(bundle.Warnings, s.shareWarnings(detail))
		}
	}
	return bundle, nil
}

// shareWarnings are the risks of a payload, which is kept as it is because its signature covers it.
func (s *Session) shareWarnings(d *Detail) (warnings []string) {
	if signing, err := s.schemes.Find(d.Provider); err == nil && !signing.SignsTime() && signing.SignsBody() {
		warnings = append(warnings, signing.Name+
			" signs no timestamp, so whoever has this file can send its deliveries to your handler for as long as the secret stays the same.")
	}
	if fields := secrets.CredentialFields(d.Request.Readable()); len(fields) > 0 {
		warnings = append(warnings, "The payload is kept as it was signed, with "+strings.Join(fields, ", ")+
			". If that is private, use whyhook share --no-body.")
	}
	return warnings
}

// prepare takes out what is safe on the user's own screen, but not on another's.
func (d *Detail) prepare(options ShareOptions) error {
	if options.KeepCredentials {
		d.Request, d.URL, d.maskedRequest = d.unmasked, inputOf(d.stored, d.unmasked).URL, nil
	}
	d.maskedRequest = union(d.stored.Detail.Masked, d.maskedRequest)
	if options.NoBody {
		if err := d.dropBodies(); err != nil {
			return err
		}
		d.maskedRequest = union(d.maskedRequest, []string{"the body"})
	}
	for i := range d.Exchanges {
		d.maskedAnswers = union(d.maskedAnswers, d.Exchanges[i].trimAnswer())
	}
	d.Masked = union(d.maskedRequest, d.maskedAnswers)
	return nil
}

// trimAnswer leaves out a body that may hold a secret that whyhook cannot find, and says so.
func (e *Exchange) trimAnswer() (masked []string) {
	switch {
	case e.Answer == nil || len(e.Answer.Body()) == 0:
	case debugPage(e.Answer):
		e.Answer = wire.NewTextResponse(e.Answer.Status, valueOf(e.SafeErrorDetail))
		return []string{"an error page, but for its title and error line"}
	case isBinary(e.Answer):
		e.Answer = withBody(e.Answer, nil)
		return []string{"an answer that is not text"}
	}
	return nil
}

func isBinary(response *wire.Response) bool { return bytes.IndexByte(response.Readable(), 0) >= 0 }

func (d *Detail) dropBodies() (err error) {
	d.signedContent = func() []byte { return nil }
	for i := range d.Findings {
		d.Findings[i].Diff = nil
		for n := range d.Findings[i].Experiments {
			d.Findings[i].Experiments[n].Answer = ""
		}
	}
	for i := range d.Exchanges { // A handler may echo what it was sent.
		exchange := &d.Exchanges[i]
		if exchange.Answer != nil {
			exchange.Answer = withBody(exchange.Answer, nil)
			exchange.SafeErrorDetail, d.Attempts[i].SafeErrorDetail = nil, nil
		}
		exchange.Change.Diff = ""
	}
	d.Request, err = d.Request.With(wire.SetBody(nil))
	return err
}

func (d *Detail) item() (item capture.Item, err error) {
	stored := d.stored
	record := sharedRecord{Delivery: d.Delivery, Prefix: stored.Prefix, Host: stored.Detail.Host, Forwarded: stored.Detail.Forwarded}
	for _, exchange := range d.Exchanges {
		var raw []byte
		if exchange.Answer != nil {
			raw = exchange.Answer.Raw()
		}
		record.Answers = append(record.Answers, raw)
	}
	item = capture.Item{Request: d.Request, URL: d.URL, At: d.ReceivedAt, Masked: d.maskedRequest}
	if answered := d.Answered(); answered != nil {
		item.Response = answered.Answer
	}
	item.Record, err = json.Marshal(record)
	return item, err
}

func union(list, more []string) []string {
	list = slices.Clone(list)
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
