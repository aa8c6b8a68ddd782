package probe

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
	"whyhook/tunnel/wire"
)

// traitsOf returns a JSON list of how a body is spelt, with none of what it says:
// its distinct escapes and non-ASCII characters in order, and the shapes of its numbers.
func traitsOf(body []byte) string {
	const most, searched = 64, 1 << 20
	spelling := regexp.MustCompile(`\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\u[[:xdigit:]]{4}|\\["\\/bfnrt]|[^\x00-\x7f]|[:,\[]\s*-?\d+(\.\d+)?([eE][-+]?\d{1,2})?\s*[,}\]]`)
	var text, numbers []string
	for _, found := range spelling.FindAll(body[:min(len(body), searched)], -1) {
		switch {
		case strings.ContainsRune(":,[", rune(found[0])):
			numbers = append(numbers, numberShape(bytes.TrimSpace(found[1:len(found)-1])))
		case utf8.Valid(found):
			text = append(text, string(found))
		}
	}
	distinct := func(all []string) []string {
		slices.Sort(all)
		all = slices.Compact(all)
		return all[:min(len(all), most)]
	}
	return "[" + strings.Join(append(distinct(numbers), `"`+strings.Join(distinct(text), " ")+`"`), ",") + "]"
}

// numberShape keeps a number's length, sign, exponent and final zeros, and none of its digits.
func numberShape(number []byte) string {
	shape := slices.Clone(number)
	end := bytes.IndexAny(shape, "eE")
	if end < 0 {
		end = len(shape)
	}
	if bytes.ContainsRune(shape, '.') {
		end = len(bytes.TrimRight(shape[:end], "0"))
	}
	for i, c := range shape[:end] {
		if '0' <= c && c <= '9' {
			shape[i] = '1'
		}
	}
	return string(shape)
}

// tryTraits gives a harmless event the delivery's size, framing and age, one at a time.
func (p *probe) tryTraits(ctx context.Context) []finding.Finding {
	if p.home.real || p.home == p.kit.garbled {
		return nil
	}
	for _, try := range []func(context.Context) []finding.Finding{p.trySize, p.tryChunks, p.tryCompression, p.tryAge} {
		if found := try(ctx); found != nil && p.halt == "" {
			return found
		}
	}
	return nil
}

func (p *probe) trySize(ctx context.Context) []finding.Finding {
	const small = 1000 // about what the canary weighs
	body := p.Delivery.Request.Readable()
	padded := func(name, filler string) *specimen {
		return &specimen{name: name, body: func(envelope []byte) []byte {
			count := max(0, len(body)-len(envelope)) / len(filler)
			return lab.WithField(envelope, `"`+strings.Repeat(filler, count)+`"`)
		}}
	}
	large := padded("event of the delivery's size", "x")
	switch {
	case len(body) <= small:
	case p.refuses(ctx, large):
		return p.traitFinding(large, finding.BodyTooLarge, "Your handler accepts a small event, and refuses one of this delivery's size.",
			"Raise the route's body limit, and read the body to its end: one read or one data event gives only its start.")
	case p.kit.bare != nil && !isASCII(body):
		// Most places where a reader's buffer can end fall inside one of these characters.
		if wide := padded("event of the delivery's size in non-ASCII text", "€€€€€😀"); p.refuses(ctx, wide) {
			return p.traitFinding(wide, finding.BodyCharset, "Your handler garbles non-ASCII text in a large body, as when it decodes each piece on its own.",
				"Collect the pieces as bytes and join them before hashing: Buffer.concat(chunks), not body += chunk.")
		}
	}
	return nil
}

func isASCII(body []byte) bool {
	return !slices.ContainsFunc(body, func(c byte) bool { return c >= utf8.RuneSelf })
}

func (p *probe) tryChunks(ctx context.Context) []finding.Finding {
	chunked := &specimen{name: "event sent in chunks", signed: inChunks}
	if !p.Delivery.Request.Chunked() || !p.refuses(ctx, chunked) {
		return nil
	}
	return p.traitFinding(chunked, finding.BodyNotRaw, "Your handler does not get the body when it is sent in chunks, as this delivery was.",
		"Read the body to its end, not by Content-Length, or use a server that decodes chunks.")
}

func inChunks(req *wire.Request) (*wire.Request, error) {
	head := regexp.MustCompile(`(?im)^content-length:.*\r$`).ReplaceAllLiteral(req.Head(), []byte("Transfer-Encoding: chunked\r"))
	return req.With(wire.SetRequest(fmt.Appendf(head, "%x\r\n%s\r\n0\r\n\r\n", len(req.Body()), req.Body())).Because("probe: in chunks"))
}

func (p *probe) tryCompression(ctx context.Context) []finding.Finding {
	packed := &specimen{name: "gzipped event", patches: []wire.Patch{wire.SetHeader("Content-Encoding", "gzip")}, body: gzipped}
	if !p.Delivery.Request.Compressed() || !p.refuses(ctx, packed) {
		return nil
	}
	if len(p.theory) == 0 && p.tryForms(ctx, packed, 1) {
		return p.prove(ctx)
	}
	return p.traitFinding(packed, finding.BodyCompressed, "Your handler refuses a compressed event, as this delivery was.",
		"Verify the form of the body that was signed, and inflate it before parsing.")
}

func gzipped(body []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(body) // A buffer does not fail.
	_ = writer.Close()
	return packed.Bytes()
}

// tryAge repeats how old the timestamp was when the handler refused it.
func (p *probe) tryAge(ctx context.Context) []finding.Finding {
	if !p.timed || len(p.theory) > 0 || !p.recordedRefusal() {
		return nil
	}
	answered, ok := dateOf(p.Recorded.Response)
	if !ok {
		answered = p.Delivery.At
	}
	signed := p.scheme.Read(p.recordedMessage()).Time
	offset := signed.Sub(answered).Round(time.Second)
	if signed.IsZero() || answered.IsZero() || offset.Abs() < 5*time.Second || p.accepts(ctx, p.home, theory{mistake.ClockOff(offset)}) {
		return nil
	}
	f := finding.Finding{
		Code: finding.ClockSkew, Side: finding.Handler, Certainty: finding.Likely, Severity: finding.Error,
		Summary:     "Your handler refuses a timestamp from " + lab.Offset(offset) + ", as this delivery's was when it got it.",
		Evidence:    "A fresh timestamp is accepted.",
		Fix:         "Allow 5 minutes, in the unit that the comparison uses." + p.confirmWith(),
		Experiments: lab.Experiments(results(p.proof.probe, p.log[len(p.log)-1])...),
	}
	if window := p.scheme.Clock.Window; window > 0 && offset.Abs() > window {
		f.Severity, f.Fix = finding.Warning, "The handler is right to: the delivery needs a fresh signature."+p.confirmWith()
		return []finding.Finding{f, p.verifiesNote()}
	}
	return []finding.Finding{f}
}

// refuses reports whether a validly signed specimen fails where a plain one did not, twice over.
func (p *probe) refuses(ctx context.Context, s *specimen) bool {
	if p.prepare(s) != nil || p.accepts(ctx, s, p.theory) {
		return false
	}
	_, plainAccepted := p.try(ctx, p.home, p.theory)
	again, accepted := p.try(ctx, s, p.theory)
	return plainAccepted && !accepted && again.Request != nil
}

// traitFinding is proven only if the answer itself names the barrier that the trait meets.
func (p *probe) traitFinding(s *specimen, code finding.Code, summary, fix string) []finding.Finding {
	refused := p.firstAnswer(s)
	f := finding.Finding{Code: code, Side: finding.Handler, Certainty: finding.Narrowed, Severity: finding.Error, Summary: summary, Fix: fix}
	if read := p.read(refused); len(read) > 0 && answer.Barrier(read[0].Code) {
		if f = read[0]; f.Code == code {
			f.Certainty = finding.Proven
		}
	}
	f.Evidence = "Both events were validly signed, and only the plain one was accepted."
	f.Fix += p.confirmWith()
	f.Experiments = lab.Experiments(results(p.proof.probe, refused, p.proof.control)...)
	return []finding.Finding{f}
}
