package probe

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"whyhook/inspect/answer"
	"whyhook/inspect/finding"
	"whyhook/tunnel/wire"
)

// gate is a check that may refuse a request without saying why, and headers
// that such a check would treat differently. A verifier ignores them.
type gate struct {
	change  string // completes "event with"
	patches func(signed *wire.Request) []wire.Patch
	finding finding.Finding
}

func setting(fields ...wire.Field) func(*wire.Request) []wire.Patch {
	return func(*wire.Request) (patches []wire.Patch) {
		for _, field := range fields {
			patches = append(patches, wire.SetHeader(field.Name, field.Value).Because("probe"))
		}
		return patches
	}
}

func (p *probe) gates(first trial) (all []gate) {
	sent := first.Request
	x := answer.Exchange{Request: sent, Response: first.Response}
	add := func(code finding.Code, change string, fields ...wire.Field) {
		all = append(all, gate{change, setting(fields...), x.Blocked(code)})
	}
	if !speaksOfSignatures(first) {
		host := sent.Header.Get("Host")
		if !sent.Header.Has("Authorization") {
			add(finding.AuthRequired, "a made-up Authorization header", wire.Field{Name: "Authorization", Value: "Bearer whyhook-probe"})
		}
		add(finding.CSRF, "a browser's Origin header", wire.Field{Name: "Origin", Value: "http://" + host}, wire.Field{Name: "Sec-Fetch-Site", Value: "same-origin"})
		// Where the URL is signed, another Host may make the handler's URL right by chance.
		if target, err := url.Parse(p.local); err == nil && target.Host != "" && target.Host != host && !p.scheme.SignsURL() {
			add(finding.HostRefused, "the target's own Host", wire.Field{Name: "Host", Value: target.Host})
		}
	}
	if bare := sent.Header.MediaType(); bare != "" && bare != sent.Header.Get("Content-Type") {
		add(finding.ContentTypeRefused, "no charset in its Content-Type", wire.Field{Name: "Content-Type", Value: bare})
	}
	if name, inHeader := strings.CutPrefix(p.claim().Where, "header "); inHeader && !p.byToken() {
		all = append(all, gate{"its signature under other header names", aliases(name), fault(finding.SignatureMissing, finding.Likely,
			"Your handler looks for the signature in another header than "+name+".", "", "Read the header "+name+".")})
	}
	return all
}

// aliases copies the signature to the names that handlers read by mistake.
func aliases(name string) func(*wire.Request) []wire.Patch {
	return func(signed *wire.Request) []wire.Patch {
		var fields []wire.Field
		lower := strings.ToLower(name)
		short := strings.TrimPrefix(lower, "x-")
		for _, alias := range []string{short, "x-" + short, strings.TrimSuffix(lower, "-256"), "x-signature", "x-webhook-signature", "signature"} {
			if alias != lower {
				fields = append(fields, wire.Field{Name: alias, Value: signed.Header.Get(name)})
			}
		}
		for _, field := range signed.Header { // Svix has two names for each of its headers.
			for from, to := range map[string]string{"svix-": "webhook-", "webhook-": "svix-"} {
				if rest, ok := strings.CutPrefix(strings.ToLower(field.Name), from); ok {
					fields = append(fields, wire.Field{Name: to + rest, Value: field.Value})
				}
			}
		}
		return setting(fields...)(signed)
	}
}

func (p *probe) through(name string, gates ...gate) *specimen {
	return &specimen{name: "event with " + name, envelope: p.home.envelope, signed: func(req *wire.Request) (*wire.Request, error) {
		var patches []wire.Patch
		for _, g := range gates {
			patches = append(patches, g.patches(req)...)
		}
		return req.With(patches...)
	}}
}

// tryGates changes all those headers in one request. Only if that is answered
// differently does it try them one by one.
func (p *probe) tryGates(ctx context.Context, first trial) []finding.Finding {
	if p.home.real || first.Response == nil {
		return nil
	}
	gates := p.gates(first)
	differs := func(s *specimen) (trial, bool) {
		s.body = p.home.body
		t, sent := p.send(ctx, s, nil, false)
		return t, sent && !t.Disturbed() && !covered(p.home.refusals, t.Shape)
	}
	if len(gates) == 0 {
		return nil
	}
	if _, ok := differs(p.through("the headers that middleware looks at", gates...)); !ok {
		return nil
	}
	for _, g := range gates {
		changed, ok := differs(p.through(g.change, g))
		if !ok {
			continue
		}
		plain, sent := p.send(ctx, p.home, nil, false)
		if !sent || !covered(p.home.refusals, plain.Shape) {
			return nil
		}
		// Only a verifier that reads one of those headers proves that it reads the wrong one.
		if g.finding.Code == finding.SignatureMissing {
			if refusal, _, ok := p.control(ctx, changed.specimen, nil, changed); !ok || refusal.Covers(changed.Shape) && !answer.ReadClue(changed.Response).Mismatch {
				return nil
			}
		}
		f := g.finding
		return []finding.Finding{fault(f.Code, finding.Likely, f.Summary, "The answer changes with "+g.change+", and not with the signature.",
			f.Fix+p.confirmWith(), results(plain, changed)...)}
	}
	return nil
}

func speaksOfSignatures(t trial) bool {
	said := strings.ToLower(answer.Message(t.Response))
	return answer.ReadClue(t.Response).Words != "" || slices.ContainsFunc([]string{"signature", "hmac", "verif"},
		func(word string) bool { return strings.Contains(said, word) })
}

// tryGet is for a bare 401 or 403. A webhook route takes no GET, so the same refusal comes from something before it.
func (p *probe) tryGet(ctx context.Context, first trial) []finding.Finding {
	if status := first.Shape.Status; status != http.StatusUnauthorized && status != http.StatusForbidden || speaksOfSignatures(first) {
		return nil
	}
	get, err := wire.NewRequest(http.MethodGet, first.Request.Target, wire.Header{
		{Name: "Host", Value: first.Request.Header.Get("Host")}, {Name: probeHeader, Value: p.idOr("file")},
	}, nil)
	if err == nil {
		get, err = p.Delivery.Request.With(wire.SetRequest(get.Raw()).Because("probe: a GET"))
	}
	if err != nil {
		return nil
	}
	got, ok := p.do(ctx, get, "a GET with no signature", false)
	code, evidence := finding.AuthRequired, "Even a GET gets the same refusal, which says nothing of a signature."
	switch {
	case ok && covered(p.home.refusals, got.Shape):
	case ok && first.Shape.Status == http.StatusForbidden:
		code, evidence = finding.CSRF, "Every POST gets a 403 that says nothing of a signature, and a GET does not."
	default:
		return nil
	}
	f := answer.Exchange{Request: first.Request, Response: first.Response}.Blocked(code)
	summary := strings.Replace(f.Summary, " refused ", " may have refused ", 1)
	return []finding.Finding{fault(code, finding.Narrowed, summary, evidence, f.Fix, append(p.withControl(first), got)...)}
}
