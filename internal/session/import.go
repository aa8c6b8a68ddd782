package session

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/internal/text"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// Import records the requests of a file, all or none, and sends nothing. One
// that was imported before is returned as it stands; added counts the others.
func (s *Session) Import(ctx context.Context, items []capture.Item) (deliveries []Delivery, added int, err error) {
	const maxSearched = 20
	j := s.current()
	additions := make([]*store.Addition, len(items))
	for i := range items {
		item := &items[i]
		d, err := deliveryOfFile(item)
		if err != nil {
			return nil, 0, err
		}
		hash := sha256.New()
		fmt.Fprintln(hash, item.At.UnixMilli())
		hash.Write(item.Request.Raw())
		d.Handover = hash.Sum(nil)

		search := i < maxSearched
		result := j.verifier.Verify(inputOf(d, item.Request))
		if search {
			result = j.verifier.Explain(ctx, inputOf(d, item.Request))
		}
		if d.ArrivalVerdict == "" {
			setJudgement(d, result, search, store.OnArrival)
		} else if result.Verdict != finding.Unchecked {
			setJudgement(d, result, search, store.Later)
		}
		for n := range d.Attempts {
			if response := answerOf(item.Request, &d.Attempts[n]); response != nil {
				d.Attempts[n].Answer = j.masker.Answer(item.Request, response).Raw()
				d.Attempts[n].Error = j.masker.Text(d.Attempts[n].Error)
			}
		}
		additions[i] = &store.Addition{Delivery: d, Request: item.Request}
	}
	if err := s.record.Add(store.Synced, additions...).Wait(); err != nil {
		return nil, 0, err
	}
	for _, a := range additions {
		one, err := s.Describe(ctx, []int64{a.Delivery.ID})
		if !a.Existed {
			added, err = added+1, errors.Join(err, s.record.Announce(a.Delivery.ID))
		}
		if err != nil {
			return nil, 0, err
		}
		deliveries = append(deliveries, one...)
	}
	return deliveries, added, nil
}

// deliveryOfFile is a file's request as a delivery. It has no target: a file never says where whyhook sends.
func deliveryOfFile(item *capture.Item) (*store.Delivery, error) {
	d := &store.Delivery{
		ReceivedAt: stamp(cmp.Or(item.At, time.Now())), Source: SourceImport, Head: item.Request.Head(), BodySize: len(item.Request.Body()),
		Detail: store.Detail{Masked: item.Masked, FromFile: item.Hand, Undated: item.At.IsZero()},
		State:  store.Pending,
	}
	if origin, err := originOf(item.URL); err == nil {
		if d.Origin = origin; item.URL != origin+item.Request.Target {
			d.Detail.URL = item.URL
		}
	}
	if item.Record != nil {
		if err := readRecord(d, item); err != nil {
			return nil, refuse(ErrInvalid, "the shared page is damaged: %w", err)
		}
	} else if response := item.Response; response != nil {
		a := store.Attempt{Number: 1, Kind: store.Forward, QueuedAt: d.ReceivedAt, Status: response.Status, Answer: response.Raw()}
		if !response.OK() {
			a.Error = answer.Gist(response)
		}
		d.Attempts, d.Progress = []store.Attempt{a}, decided(d.Progress, &a)
	}
	return d, nil
}

// readRecord takes the verdict, findings and attempts from a shared page. They are its author's word.
func readRecord(d *store.Delivery, item *capture.Item) error {
	var record sharedRecord
	if err := json.Unmarshal(item.Record, &record); err != nil {
		return err
	}
	shared := record.Delivery
	verdict, err := oneOf("signature", string(shared.Signature), finding.Pass, finding.Fail, finding.Unchecked)
	switch {
	case err != nil:
		return err
	case verdict == "" || len(record.Answers) != len(shared.Attempts) || !strings.HasPrefix(item.Request.Target, record.Prefix):
		return errors.New("its parts do not agree")
	case checkHost(record.Host) != nil:
		return errors.New("its host is not valid")
	}
	d.Prefix, d.Detail.Host, d.Detail.Forwarded, d.ArrivalVerdict = record.Prefix, record.Host, record.Forwarded, verdict
	d.Judgement = store.Judgement{
		Provider: text.Clip(shared.Provider, 64), EventType: bounded(shared.EventType), EventID: bounded(shared.EventID), Verdict: verdict, Searched: true,
	}
	for _, f := range shared.Findings {
		f.Code, f.Side = finding.Code(text.Clip(string(f.Code), 64)), finding.Side(text.Clip(string(f.Side), 16))
		f.Certainty, f.Severity = finding.Certainty(text.Clip(string(f.Certainty), 16)), finding.Severity(text.Clip(string(f.Severity), 16))
		f.Evidence = strings.TrimSuffix(f.Evidence, fromSharedPage) + fromSharedPage
		switch {
		case f.Code == finding.Duplicate || f.Code == finding.IDConflict: // They speak of another record's ids.
		case f.Side == finding.Wire:
			d.Findings[store.OnArrival] = append(d.Findings[store.OnArrival], f)
		case len(f.Experiments) > 0: // The others are read from the answers again.
			d.Findings[store.Probed] = append(d.Findings[store.Probed], f)
		}
	}
	for i, view := range shared.Attempts {
		a, err := importedAttempt(view, record.Answers[i], item.Request.Method)
		if err != nil {
			return err
		}
		a.Number = i + 1
		if d.Attempts = append(d.Attempts, a); view.Number == shared.DecidingAttempt {
			d.Progress = decided(d.Progress, &a)
			d.Target = ""
		}
	}
	return nil
}

const fromSharedPage = "\nThis is as the shared page states it; it was not checked here."

func importedAttempt(view Attempt, raw []byte, method string) (store.Attempt, error) {
	kind, err := oneOf("kind of attempt", string(view.Kind), store.Forward, store.Retry, store.Replay, store.Probe)
	a := store.Attempt{
		Kind: kind, QueuedAt: view.QueuedAt, Latency: time.Duration(view.LatencyMs) * time.Millisecond, Target: text.Line(view.Target), Answer: raw,
		ErrorCode: text.Line(valueOf(view.ErrorCode)), Error: text.Line(valueOf(view.SafeErrorDetail)),
		Label: text.Line(view.Label), By: text.Line(view.By), Reason: text.Line(view.Reason), ImportedPatches: view.Patches,
	}
	if err != nil || raw == nil {
		return a, err
	}
	response, err := wire.ParseResponse(raw, method)
	if err != nil { // An answer that whyhook trimmed has a body even after a HEAD.
		response, err = wire.ParseResponse(raw, "")
	}
	if err == nil {
		a.Status = response.Status
	}
	return a, err
}
