package session

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
)

func judgementOf(result inspect.Result, searched bool) store.Judgement {
	return store.Judgement{
		Provider: result.Provider, EventType: bounded(result.EventType), EventID: bounded(result.EventID), Verdict: result.Verdict,
		Stale:    result.Verdict == finding.Fail && result.Secret != nil,
		Searched: searched || !result.NeedsSearch,
	}
}

// verifyAgain is Verify for a delivery that another process may have judged. If it
// may pass, the verifier searches for its scheme or secret, and then remembers them.
func verifyAgain(verifier *inspect.Verifier, input inspect.Input, mayPass bool) inspect.Result {
	result := verifier.Verify(input)
	if mayPass && result.Secret == nil && result.NeedsSearch {
		return verifier.Explain(context.Background(), input)
	}
	return result
}

// bounded keeps a sender's name for something short, and still apart from others.
func bounded(name string) string {
	const limit = 200
	if len(name) <= limit {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s…%x", name[:limit], sum[:8])
}

// setJudgement gives a delivery in memory a result, as its verdict on arrival or as a later one.
func setJudgement(d *store.Delivery, result inspect.Result, searched bool, set store.FindingSet) {
	d.Judgement = judgementOf(result, searched)
	d.Findings[set] = []finding.Finding{}
	if d.Searched {
		d.Findings[set] = append(d.Findings[set], result.Findings...)
	}
	if set == store.OnArrival {
		d.ArrivalVerdict = d.Verdict
	}
}

// saveJudgement is setJudgement for a recorded delivery.
func (s *Session) saveJudgement(j *judge, d *store.Delivery, result inspect.Result, searched bool, set store.FindingSet) error {
	maskFindings(j.masker, result.Findings)
	setJudgement(d, result, searched, set)
	judgement := d.Judgement
	return s.record.Update(store.Soon, d.ID, d.Progress, store.Update{
		Judgement: &judgement, OnArrival: set == store.OnArrival, Findings: map[store.FindingSet][]finding.Finding{set: d.Findings[set]},
	})
}

// rejudge verifies recorded deliveries with the secrets now at hand. The verdict
// on arrival stays. Only the newest are searched at once; the rest when they are opened.
func (s *Session) rejudge(ctx context.Context, f Filter, limit int) error {
	searches := 30
	for ids, err := range s.pages(ctx, f, limit) {
		if err != nil {
			return err
		}
		page, err := s.record.Load(ctx, ids)
		if err != nil {
			return err
		}
		for _, d := range page {
			request, err := s.record.Request(ctx, d.ID)
			if errors.Is(err, store.ErrNotFound) {
				continue
			} else if err != nil {
				return err
			}
			j := s.current()
			verifier, input := j.verifierFor(d), inputOf(d, request)
			result := verifier.Verify(input)
			search := result.NeedsSearch && searches > 0
			if search {
				searches--
				result = verifier.Explain(ctx, input)
			}
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if !worthSaving(d, result, search) {
				continue
			}
			if err := s.saveJudgement(j, d, result, search, store.Later); err != nil {
				return err
			}
		}
	}
	return nil
}

// worthSaving keeps a verdict from being lost to the mere absence of a secret.
func worthSaving(d *store.Delivery, result inspect.Result, searched bool) bool {
	switch {
	case result.Verdict == finding.Unchecked:
		return false
	case result.Verdict != d.Verdict:
		return true
	}
	return searched || len(result.Findings) > 0 && !result.NeedsSearch || d.Searched && len(wireFindings(d)) > 0
}
