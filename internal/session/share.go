package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"whyhook/inspect/answer"
	"whyhook/internal/capture"
	"whyhook/store"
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
		d, request, err := s.open(ctx, Subject{ID: id})
		if err != nil {
			return nil, err
		}
		detail, err := s.Detail(ctx, id, false)
		if err != nil {
			return nil, err
		}
		var masked []string // in the request alone
		if options.KeepCredentials {
			detail.Request, detail.URL = request, inputOf(d, request).URL
		} else {
			_, masked = s.current().masker.Request(request)
		}
		if options.NoBody {
			if err := detail.dropBodies(); err != nil {
				return nil, err
			}
			masked = append(masked, "the body")
		}
		detail.trimAnswers()
		masked = union(d.Detail.Masked, masked)
		detail.Masked = union(masked, s.maskedInAnswers(d, request))
		item, err := detail.item(d, masked)
		if err != nil {
			return nil, err
		}
		bundle.Details, bundle.Items = append(bundle.Details, detail), append(bundle.Items, item)
		bundle.Masked = union(bundle.Masked, detail.Masked)
		if signing, err := s.schemes.Find(d.Provider); err == nil && !signing.SignsTime() && signing.SignsBody() && !options.NoBody {
			bundle.Warnings = union(bundle.Warnings, []string{fmt.Sprintf(
				"%s signs no timestamp, so whoever has this file can send its deliveries to your handler for as long as the secret stays the same.", signing.Name)})
		}
	}
	return bundle, nil
}

func (s *Session) maskedInAnswers(d *store.Delivery, request *wire.Request) (masked []string) {
	for i := range d.Attempts {
		if response := answerOf(request, &d.Attempts[i]); response != nil {
			if debugPage(response) && answer.Page(response) {
				masked = union(masked, []string{"an error page, but for its title and error line"})
			}
			_, more := s.current().masker.SharedAnswer(request, response)
			masked = union(masked, more)
		}
	}
	return masked
}

// trimAnswers cuts each debug page to its title and error line.
func (d *Detail) trimAnswers() {
	for i := range d.Exchanges {
		if exchange := &d.Exchanges[i]; exchange.Answer != nil && debugPage(exchange.Answer) {
			exchange.Answer = wire.NewTextResponse(exchange.Answer.Status, valueOf(exchange.SafeErrorDetail))
		}
	}
}

func (d *Detail) dropBodies() (err error) {
	d.SignedContent = nil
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

func (d *Detail) item(stored *store.Delivery, masked []string) (item capture.Item, err error) {
	record := sharedRecord{Delivery: d.Delivery, Prefix: stored.Prefix, Host: stored.Detail.Host, Forwarded: stored.Detail.Forwarded}
	for _, exchange := range d.Exchanges {
		var raw []byte
		if exchange.Answer != nil {
			raw = exchange.Answer.Raw()
		}
		record.Answers = append(record.Answers, raw)
	}
	item = capture.Item{Request: d.Request, URL: d.URL, At: d.ReceivedAt, Masked: masked}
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
