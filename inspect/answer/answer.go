// Package answer reads findings from what a handler answered, with no extra
// request. A status or an error text is a clue, so none of them is ever proven.
package answer

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// Exchange is one attempt: what was sent, what came back, and whyhook's own verdict.
type Exchange struct {
	Request    *wire.Request // as sent; may be its head alone
	BodySize   int
	Response   *wire.Response // nil if none came
	ErrorCode  string         // why none came: a tunnel.Failure code
	Target     string
	Verdict    finding.Verdict
	Provider   string
	DeliveryID int64 // 0 for a file
	Handshake  bool
}

// Reply is what came of sending one request.
type Reply struct {
	Response *wire.Response
	Err      error
	Latency  time.Duration
	Attempt  int
}

// Send makes one attempt and records it. It must be safe for concurrent use.
type Send func(ctx context.Context, req *wire.Request, label string) Reply

// Experiment describes the reply for a finding's evidence.
func (r Reply) Experiment(label string, control bool) finding.Experiment {
	experiment := finding.Experiment{Label: label, Control: control, Attempt: r.Attempt, Answer: "no answer"}
	if r.Response != nil {
		experiment.Status, experiment.Answer = r.Response.Status, Gist(r.Response)
	}
	return experiment
}

// Read returns what the answer shows about the handler, with fixes for its framework.
func Read(x Exchange) []finding.Finding {
	var found []finding.Finding
	switch {
	case x.Response == nil:
		found = x.unanswered()
	case x.Provider == "" && x.browsing():
	case x.Response.OK():
		found = x.falseGreen()
	default:
		found = x.refusal()
	}
	return Tailor(found, x.Response)
}

// browsing reports a request such as a browser's, for which a page or a 404 is no fault.
func (x Exchange) browsing() bool {
	return x.Request.Method == http.MethodGet || x.Request.Method == http.MethodHead
}

func (x Exchange) unanswered() []finding.Finding {
	unreachable := func(summary, evidence, fix string) []finding.Finding {
		return []finding.Finding{likely(finding.HandlerUnreachable, summary, evidence, fix)}
	}
	at := "the target"
	if x.Target != "" {
		at = x.Target
	}
	switch x.ErrorCode {
	case "":
		return nil
	case "connection_refused":
		return unreachable("Nothing accepts connections at "+at+".", "The connection failed before any byte was sent.",
			"Start your handler, or give whyhook the port that it listens on. In a container, publish the port and listen on 0.0.0.0.")
	case "tls":
		return unreachable("No TLS connection could be made to "+at+".", "The handshake failed before the request was sent.",
			"Use http:// if the handler speaks plain HTTP. If it speaks TLS, make this machine trust its certificate.")
	case "bad_answer":
		return unreachable("What listens at "+at+" does not answer in HTTP/1.1.", "Its answer could not be read.",
			"Check the port, and use https:// if the handler speaks TLS.")
	case "timeout":
		return unreachable("Your handler took the request and did not answer in time.", "The connection stayed open with no answer.",
			"Make every path through the handler send an answer. A handler also hangs if it waits for a body that a parser has already read.")
	}
	return unreachable("Your handler closed the connection without answering.", "The request was sent, and no status came back.",
		"Look in its log for a crash or a restart. Behind Docker's port proxy, this also means that nothing listens inside the container.")
}

// falseGreen finds a 2xx that does not mean what the provider will take it to mean.
func (x Exchange) falseGreen() []finding.Finding {
	if Page(x.Response) && !x.browsing() {
		return []finding.Finding{warning(likely(finding.RouteNotFound,
			"The answer is a web page, so a page route took this delivery and your handler probably never ran.",
			fmt.Sprintf("%s was answered %s with an HTML document. The provider counts that as delivered.", x.route(), x.status()),
			"Give the provider, or the target, the handler's whole path, such as /api/webhooks."))}
	}
	if crashedPHP(x.Response) {
		return []finding.Finding{warning(likely(finding.HandlerRefused,
			"Your handler died of a fatal error, and still answered "+x.status()+".",
			"The answer holds PHP's error report. The provider counts a 2xx as delivered and will not retry.",
			"Fix the error that the answer names, and turn display_errors off so that a crash is answered with 500."))}
	}
	if x.Verdict == finding.Fail && !x.Handshake {
		return []finding.Finding{warning(likely(finding.AcceptsForged,
			"Your handler answered "+x.status()+" to a delivery that failed whyhook's signature check.",
			"Either the handler does not verify, or it holds the right secret and whyhook does not.",
			"Check that whyhook has the secret that the provider signs with. If it has, test the handler with: whyhook audit TARGET"))}
	}
	return nil
}

func (x Exchange) refusal() []finding.Finding {
	clue := ReadClue(x.Response)
	if found := x.barrier(clue); found != nil {
		return found
	}
	switch {
	case clue.named() && (x.Verdict != finding.Fail || !clue.phrase.OrSender):
		return []finding.Finding{x.fromPhrase(clue)}
	case x.Verdict == finding.Fail: // The handler is right to refuse it, and the wire finding says why.
		return nil
	}
	return []finding.Finding{x.unreadable(clue)}
}

func (x Exchange) fromPhrase(clue Clue) finding.Finding {
	return likely(clue.Codes[0], clue.phrase.Summary, x.quote(clue), clue.phrase.Fix)
}

// unreadable says no more than is known of a refusal that names no cause.
func (x Exchange) unreadable(clue Clue) finding.Finding {
	f := likely(finding.HandlerRefused, "The signature is valid, and your handler refused the delivery.",
		"It answered "+x.status()+", and the answer does not say why.", "Find the cause by experiment: "+x.probeCommand())
	f.Certainty = finding.Unknown
	switch {
	case clue.Mismatch:
		f.Certainty = finding.Narrowed
		f.Evidence = x.quote(clue) + " So its verifier ran, and computed another signature than the one sent."
	case x.Response.Status == http.StatusTooManyRequests:
		f.Evidence = "It answered " + x.status() + ", as a rate limiter does."
		f.Fix = "Exempt the webhook route from the rate limit: providers send in bursts."
	case x.Response.Status >= http.StatusInternalServerError:
		f.Summary = "The signature is valid, and your handler failed on the delivery."
		f.Evidence = "It answered " + x.status() + ", and the answer does not say whether it failed before or after verifying."
	}
	if x.Verdict != finding.Pass {
		f.Summary = "Your handler refused the delivery, and whyhook could not check its signature."
		f.Fix = "Read the handler's log. If the delivery is signed, give whyhook the secret (--secret-env NAME) to learn which side is at fault."
	}
	return f
}

func (x Exchange) probeCommand() string {
	if x.DeliveryID == 0 {
		return "import the file, then whyhook probe ID --to TARGET"
	}
	return fmt.Sprintf("whyhook probe %d", x.DeliveryID)
}

// quote repeats the known phrase and never the answer, which may echo the payload.
func (x Exchange) quote(clue Clue) string {
	return fmt.Sprintf("It answered %s, with the words “%s”.", x.status(), clue.Words)
}

func (x Exchange) status() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", x.Response.Status, http.StatusText(x.Response.Status)))
}

func likely(code finding.Code, summary, evidence, fix string) finding.Finding {
	return finding.Finding{
		Code: code, Side: finding.Handler, Certainty: finding.Likely, Severity: finding.Error,
		Summary: summary, Evidence: evidence, Fix: fix,
	}
}

func warning(f finding.Finding) finding.Finding {
	f.Severity = finding.Warning
	return f
}
