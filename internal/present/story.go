package present

import (
	"whyhook/inspect/finding"
	"whyhook/internal/session"
	"whyhook/store"
)

// Story tells a delivery's two verdicts in one sentence.
func Story(d *session.Delivery) string {
	wire := map[finding.Verdict]string{
		finding.Pass: "Valid on the wire", finding.Fail: "Invalid on the wire", finding.Unchecked: "Signature not checked",
	}[d.Signature]
	handler := "not sent to a handler"
	switch outcome := d.Outcome(); {
	case d.State == store.Blocked:
		handler = "blocked by the guard"
	case d.Held:
		handler = "held until the handler is back"
	case outcome == nil && d.State == store.Pending && d.Source != session.SourceImport:
		handler = "waiting for the handler"
	case outcome == nil:
	case outcome.State == store.Delivered && d.Signature == finding.Fail:
		handler = "yet accepted by the handler"
	case outcome.State == store.Delivered:
		handler = "accepted by the handler"
	case outcome.Status() == 0:
		handler = "no answer from the handler"
	case outcome.Status() >= 500:
		handler = "failed in the handler"
	default:
		handler = "refused by the handler"
	}
	return wire + ", " + handler
}
