package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// passage is the right to send one event. Its copies wait until it is left.
type passage struct {
	claim *store.Claim // to record once the handler has answered 2xx; may be nil
	leave func()
}

// enter waits for the copies ahead of a recorded delivery. If it must not be
// forwarded after all, it is set aside with in.refusal, and there is no passage.
func (l *Listener) enter(in *incoming) (*passage, error) {
	if in.result.Verdict != finding.Pass || in.result.Handshake {
		return &passage{leave: func() {}}, nil
	}
	if err := l.claimSignature(in); err != nil || in.refusal != nil {
		return nil, err
	}
	d := in.Delivery
	claim := eventClaim(d, in.result, in.Request)
	if claim == nil {
		return &passage{leave: func() {}}, nil
	}
	leave := l.gate.enter(claim.Key)
	done, err := l.record.Claimed(context.Background(), claim.Key)
	if err == nil && done.DeliveryID == 0 {
		return &passage{claim, leave}, nil
	}
	if leave(); err != nil {
		return nil, err
	}
	conflict := done.Value != claim.Value
	why := repeatFinding(done.DeliveryID, conflict)
	why.Fix = "Nothing to fix: the guard answered 2xx and kept it from your handler."
	in.refusal = wire.NewTextResponse(http.StatusOK, "this event has been handled already")
	if conflict {
		d.Conflict = true
		why.Fix = fmt.Sprintf("The guard set it aside. Compare the two, and to pass this one on: whyhook replay %d --resign", d.ID)
		in.refusal = wire.NewTextResponse(http.StatusAccepted, "this id is known with another body; the delivery is set aside for a person")
	}
	in.note(why)
	return nil, l.setAside(d, store.Blocked, store.ByWhyhook)
}

// eventClaim names the event that a delivery carries: by its id or, lacking
// one, by a signature that its timestamp makes unique. It is nil if neither can.
func eventClaim(d *store.Delivery, result inspect.Result, request *wire.Request) *store.Claim {
	name := "id " + result.EventID
	if result.EventID == "" {
		if !result.Scheme.SignsTime() {
			return nil
		}
		name = signedName(result, request)
	}
	return &store.Claim{Key: claimKey(d, result, name), Value: fmt.Sprintf("%x", sha256.Sum256(request.Body())), DeliveryID: d.ID}
}

// signedName stands for a signature by what it covers. Its text would not do:
// during a rotation, one delivery has two, and a replayer could drop either.
func signedName(result inspect.Result, request *wire.Request) string {
	if !result.Scheme.SignsBody() {
		return "signature " + result.Signature
	}
	return fmt.Sprintf("signed %d %x", result.SignedAt.UnixNano(), sha256.Sum256(request.Body()))
}

func claimKey(d *store.Delivery, result inspect.Result, name string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %s %s", d.EndpointID, result.Provider, name)))[:32]
}

// claimSignature stops a captured delivery from being sent again under a new id, where the id is not signed.
func (l *Listener) claimSignature(in *incoming) error {
	d, result := in.Delivery, in.result
	if result.Scheme.SignsID() || !result.Scheme.SignsTime() {
		return nil
	}
	claim := store.Claim{Key: claimKey(d, result, "use of "+signedName(result, in.Request)), Value: d.EventID, DeliveryID: d.ID}
	defer l.gate.enter(claim.Key)()
	first, err := l.record.Claimed(context.Background(), claim.Key)
	switch {
	case err != nil:
		return err
	case first.DeliveryID == 0:
		return l.record.Update(store.Committed, d.ID, d.Progress, store.Update{Claim: &claim})
	case first.Value == claim.Value:
		return nil
	}
	in.note(finding.Finding{
		Code: finding.Duplicate, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Warning,
		Summary:  fmt.Sprintf("The guard blocked this delivery: delivery %d had the same signature under another id.", first.DeliveryID),
		Evidence: result.Scheme.Name + " does not sign the id, so anyone who saw that delivery could have sent this one.",
		Fix:      fmt.Sprintf("If it is an event of its own: whyhook replay %d --resign", d.ID),
	})
	in.refusal = wire.NewTextResponse(http.StatusConflict, "this signature has been used with another id")
	return l.setAside(d, store.Blocked, "")
}

// gate lets one goroutine at a time hold a key.
type gate struct {
	holders sync.Map // key → chan struct{}, closed on leaving
}

func (g *gate) enter(key string) (leave func()) {
	own := make(chan struct{})
	for {
		other, taken := g.holders.LoadOrStore(key, own)
		if !taken {
			return func() {
				g.holders.Delete(key)
				close(own)
			}
		}
		<-other.(chan struct{})
	}
}
