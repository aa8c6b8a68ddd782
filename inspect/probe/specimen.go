package probe

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/pretty"

	"whyhook/inspect/finding"
	"whyhook/inspect/internal/lab"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
	"whyhook/tunnel/wire"
)

// specimen is a kind of harmless request. Each one that is sent has a fresh id.
type specimen struct {
	name     string
	envelope func() []byte                // nil for the provider's smallest
	body     func(envelope []byte) []byte // nil for the envelope as it is
	patches  []wire.Patch
	signed   func(*wire.Request) (*wire.Request, error) // a last change, after signing
	real     bool                                       // the delivery itself, which only --real-event allows

	// If this is refused and plainer accepted, the fault is of the kind of code.
	plainer *specimen
	code    finding.Code

	signing  mistake.Signing // of one sample, to compare theories without sending
	tried    map[fingerprint]bool
	refusals []lab.Shape // the answers to its controls
}

// kit is the specimens for one delivery. Those that do not suit it are nil.
type kit struct {
	bare, envelope, garbled, canary, quoted, hollow *specimen
	ladder                                          []*specimen // the canary's traits, one at a time
}

// Text and numbers that tell serializers and character sets apart, and that every parser takes.
const (
	wideText     = "é € 😀"
	escapedText  = `"<a>&'=+/ \/ \u003c \u00e9 \u2028"`
	oddNumbers   = `[1.0,1.50,1e2,100000000000000000000.0]`
	oddStructure = `"z":{},"a":[],"1":null`
	oddFormText  = "a+b%20c%2bd%2A*~%7E%27%28%29%21%2F%3A%40"
)

// newKit builds each specimen on one envelope: nil for the provider's smallest.
func (p *probe) newKit(envelope func() []byte) (k kit, err error) {
	k.envelope = &specimen{name: "smallest event", envelope: envelope}
	if err := p.prepare(k.envelope); err != nil {
		return k, err
	}
	sample := k.envelope.signing
	switch {
	case !p.scheme.SignsBody():
	case sample.Request.Header.MediaType() == formType:
		k.addForms(sample.Content.Has(scheme.PartForm))
	case bytes.ContainsRune(sample.Body, '{'):
		k.addJSON(traitsOf(p.Delivery.Request.Readable()))
	}
	// Where signing writes into the body, only a whole envelope can be signed.
	if later, _ := (theory{mistake.ClockOff(time.Hour)}).apply(sample).Write(); later == nil || !bytes.Equal(later.Body(), sample.Request.Body()) && p.scheme.SignsTime() {
		k.bare, k.garbled, k.quoted, k.hollow = nil, nil, nil, nil
	}
	if text := slices.IndexFunc(k.ladder, func(s *specimen) bool { return s.code == finding.BodyCharset }); text >= 0 && isASCII(p.Delivery.Request.Readable()) {
		k.ladder[text], k.ladder[text+1] = k.ladder[text+1], k.ladder[text] // It cannot be what refused this delivery.
	}
	for _, rung := range k.ladder {
		rung.envelope, rung.plainer.envelope = envelope, envelope
	}
	if k.canary != nil {
		k.canary.envelope = envelope
	}
	for _, optional := range []**specimen{&k.bare, &k.garbled, &k.canary} {
		if *optional != nil && p.prepare(*optional) != nil {
			*optional = nil
		}
	}
	return k, nil
}

const (
	formType    = "application/x-www-form-urlencoded"
	probeHeader = "Whyhook-Probe"
)

func (k *kit) addJSON(realTraits string) {
	constant := func(body string) func([]byte) []byte { return func([]byte) []byte { return []byte(body) } }
	field := func(value string) func([]byte) []byte {
		return func(envelope []byte) []byte { return lab.WithField(envelope, value) }
	}
	plain := &specimen{name: "event with a plain field", body: field(`"a"`)}
	k.bare = &specimen{name: "{}", body: constant("{}")}
	k.hollow = &specimen{name: "{ }", body: constant("{ }")}
	k.garbled = &specimen{name: "invalid JSON", body: garble}
	// The one kind of text that Python's str() prints as valid JSON, and unlike any serializer.
	k.quoted = &specimen{name: "JSON with apostrophes", body: constant("{\"it's\":\"é's\u200b\"}")}
	k.canary = &specimen{name: "canary", body: func(envelope []byte) []byte {
		value := fmt.Sprintf(`{%s,"text":"%s","escapes":%s,"numbers":%s,"like":%s,"nonce":"%s"}`,
			oddStructure, wideText, escapedText, oddNumbers, realTraits, nonce())
		return lineEnds(pretty.Pretty(lab.WithField(envelope, value)))
	}}
	k.ladder = []*specimen{
		{name: "event with spaces", plainer: k.envelope, code: finding.BodyReserialized, body: func(envelope []byte) []byte {
			return bytes.Replace(envelope, []byte(`":`), []byte(`" :  `), 1)
		}},
		{name: "event with non-ASCII text", plainer: plain, code: finding.BodyCharset, body: field(`"` + wideText + `"`)},
		{name: "event with line ends", plainer: k.envelope, code: finding.BodyWhitespace, body: func(envelope []byte) []byte {
			return lineEnds(pretty.Pretty(envelope))
		}},
		{name: "event with escapes", plainer: plain, code: finding.BodyReserialized, body: field(escapedText)},
		{name: "event with odd numbers", plainer: plain, code: finding.BodyReserialized, body: field(`{` + oddStructure + `,"n":` + oddNumbers + `}`)},
		{name: "event with the delivery's characters", plainer: plain, code: finding.BodyAltered, body: field(realTraits)},
	}
}

// addForms takes decoded to mean that the scheme signs the fields, so that their spelling cannot matter.
func (k *kit) addForms(decoded bool) {
	field := func(text string) func([]byte) []byte {
		return func(envelope []byte) []byte { return fmt.Appendf(nil, "%s&whyhook=%s", envelope, text) }
	}
	odd := oddFormText + "&blank="
	if decoded {
		odd = "+a%2Bb%0D%0Ac+&blank="
	}
	plain, wide := &specimen{name: "form with a plain field", body: field("a")}, url.QueryEscape(wideText)
	k.canary = &specimen{name: "canary", body: func(envelope []byte) []byte {
		return field(odd + "&Text=" + wide + "&nonce=" + nonce())(envelope)
	}}
	k.ladder = []*specimen{
		{name: "form with a space", plainer: plain, code: finding.BodyFormReencoded, body: field("a+b%20c")},
		{name: "form with non-ASCII text", plainer: plain, code: finding.BodyCharset, body: field(strings.ReplaceAll(wide, "+", ""))},
		{name: "form with a blank field", plainer: plain, code: finding.BodyFormReencoded, body: field("")},
		{name: "form with escapes", plainer: plain, code: finding.BodyFormReencoded, body: field(odd)},
	}
}

// lineEnds gives pretty JSON both kinds of line end. It already ends in one.
func lineEnds(body []byte) []byte { return bytes.Replace(body, []byte("\n"), []byte("\r\n"), 1) }

// garble makes JSON that no parser takes, by leaving out its last bracket.
func garble(body []byte) []byte {
	at := bytes.LastIndexAny(body, "}]")
	return append(bytes.Clone(body[:at]), body[at+1:]...)
}

// nonce keeps a handler that remembers signatures from taking a repeat for a replay.
func nonce() string { return "n" + strings.ToLower(rand.Text()[:8]) }

// prepare readies a specimen for use. It fails if the scheme cannot sign such a body.
func (p *probe) prepare(s *specimen) (err error) {
	if s.tried != nil {
		return nil
	}
	if s.signing, err = p.draft(s, time.Now()); err == nil {
		_, err = s.signing.Write()
	}
	if err == nil {
		s.tried = map[fingerprint]bool{}
	}
	return err
}

// draft makes a new request of the specimen's kind, and the right steps to sign it.
func (p *probe) draft(s *specimen, at time.Time) (mistake.Signing, error) {
	req, err := p.Delivery.Request, error(nil)
	if !s.real {
		req, err = p.scheme.Harmless(req)
	}
	if err == nil && s.envelope != nil {
		req, err = req.With(wire.SetBody(s.envelope()).Because("probe: blank fields"))
	}
	if err == nil && s.body != nil {
		req, err = req.With(wire.SetBody(s.body(req.Body())).Because("probe: " + s.name))
	}
	if err == nil {
		req, err = req.With(append(s.patches, wire.SetHeader(probeHeader, p.idOr("file")).Because("probe"))...)
	}
	if err != nil {
		return mistake.Signing{}, err
	}
	signing, err := p.Signer.Draft(req, p.Delivery.URL, at)
	if signing.Local = p.local; !p.timed {
		signing.Timestamp = "" // So that no mistake signs a time which the handler never sees.
	}
	return signing, err
}

func (p *probe) idOr(none string) string {
	if p.DeliveryID == 0 {
		return none
	}
	return fmt.Sprint(p.DeliveryID)
}

// fingerprint is the same for two theories that sign a specimen alike.
type fingerprint [sha256.Size]byte

func (s *specimen) fingerprint(t theory) fingerprint {
	st := t.apply(s.signing)
	hashed := st.Body // where only a hash of it is in the signed content
	if st.Content.Has(scheme.PartBody) || st.Content.Has(scheme.PartForm) && st.Request.Header.MediaType() == formType ||
		!st.Scheme.SignsBody() || t.at(mistake.Content) != nil {
		hashed = nil
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %v %v %q %q %q ", st.Key.Bytes, st.HasKey(), st.Algorithm, st.Encoding, st.Prefix, st.Timestamp)
	sum.Write(st.Signed())
	sum.Write(hashed)
	return fingerprint(sum.Sum(nil))
}
