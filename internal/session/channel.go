package session

import (
	"context"
	"fmt"
	"slices"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// restoreBody finds the bytes that the sender signed, of a body that smee parsed and wrote again.
func (in *incoming) restoreBody(sentLength int) {
	input := inputOf(in.Delivery, in.Request)
	verifiers := []*inspect.Verifier{in.judge.verifier}
	for _, e := range in.judge.endpoints {
		verifiers = append(verifiers, e.verifier)
	}
	if slices.ContainsFunc(verifiers, func(v *inspect.Verifier) bool { return v.Verify(input).Secret != nil }) {
		return
	}
	for _, verifier := range verifiers {
		body, found := verifier.Restore(context.Background(), input, sentLength)
		if !found {
			continue
		}
		patched, err := in.Request.With(wire.SetBody(body))
		if err == nil { // These bytes are the delivery, not a patch to it.
			patched, err = wire.ParseRequest(patched.Raw())
		}
		if err != nil {
			continue
		}
		in.note(finding.Finding{
			Code: finding.BodyRestored, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Note,
			Summary:  "smee rewrote the body; whyhook found the bytes that the sender signed, and stores and forwards those.",
			Evidence: "The signature matches the restored body, and not the one that smee passed on.",
			Fix:      "Nothing to fix. A relay or a gosmee channel keeps bodies as they are.",
			Diff:     finding.NewDiff("from smee", in.Request.Body(), "signed", body),
		})
		in.Request = patched
		return
	}
	if size := len(in.Request.Body()); sentLength >= 0 && sentLength != size {
		in.note(finding.Finding{
			Code: finding.BodyReserialized, Side: finding.Wire, Certainty: finding.Likely, Severity: finding.Warning,
			Summary:  "smee rewrote the body, and whyhook could not find the bytes that the sender wrote.",
			Evidence: fmt.Sprintf("The sender announced %d bytes and smee passed on %d. Only a matching signature can tell which form was sent.", sentLength, size),
			Fix:      "Give whyhook the signing secret, or use a relay or a gosmee channel, which keep bodies as they are.",
		})
	}
}

func unansweredHandshake(by store.Party) finding.Finding {
	return finding.Finding{
		Code: finding.HandshakeUnanswered, Side: finding.Wire, Certainty: finding.Likely, Severity: finding.Warning,
		Summary:  "This is a handshake that needs your handler's answer, and the provider never got it.",
		Evidence: fmt.Sprintf("The %s answered the provider by itself, before your handler saw the request.", by),
		Fix:      "Have the provider try again while listen is connected through a relay or the door. A channel can never return an answer.",
	}
}
