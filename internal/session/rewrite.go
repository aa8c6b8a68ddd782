package session

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"whyhook/inspect"
	"whyhook/inspect/finding"
	"whyhook/internal/capture"
	"whyhook/store"
	"whyhook/tunnel/wire"
)

// compose returns what will be sent, and notes what a verifier would say against it.
func (r *replay) compose() (*wire.Request, error) {
	request, err := r.edit()
	if err != nil {
		return nil, err
	}
	broken := false
	if request != r.original && r.result.Secret != nil {
		broken = r.judge.verifierFor(r.delivery).Verify(inputOf(r.delivery, request)).Secret == nil
	}
	signer, err := r.signer(broken)
	if err != nil {
		return nil, err
	}
	if signer == nil {
		r.cautionAboutSignature(broken)
	}
	if len(r.delivery.Detail.Masked) > 0 {
		r.warn("these were masked before the import and are sent as asterisks: %s", strings.Join(r.delivery.Detail.Masked, ", "))
	}
	sent, err := prepare(r.delivery, request, r.target, signer)
	if err == nil && r.delivery.ID == 0 {
		r.judgeFile(request, signer)
	}
	return sent, invalid(err)
}

// judgeFile gives a file the verdict of what is sent, since it has none from an arrival.
func (r *replay) judgeFile(request *wire.Request, signer *inspect.Signer) {
	d := r.delivery
	if signer != nil {
		if signed, err := signer.Sign(request, inputOf(d, request).URL, time.Now()); err == nil {
			request = signed
		}
	}
	d.ReceivedAt, d.Detail.Undated, d.Findings = time.Now(), false, store.Findings{}
	setJudgement(d, r.judge.verifier.Explain(context.Background(), inputOf(d, request)), true, store.OnArrival)
	r.cautions = slices.DeleteFunc(r.cautions, func(f finding.Finding) bool { return hasCode(d.Findings[store.OnArrival], f.Code) })
}

func (r *replay) edit() (request *wire.Request, err error) {
	request = r.original
	if r.options.Edited != nil {
		if request, err = capture.ReadEdited(request, r.options.Edited); err != nil {
			return nil, refusal{ErrBadEdit, err}
		}
	}
	patches, err := headerPatches(r.options.Headers)
	if err != nil {
		return nil, err
	}
	if r.options.Body != nil {
		if request.Compressed() {
			patches = slices.Insert(patches, 0, wire.RemoveHeader("Content-Encoding").Because("--body"))
		}
		patches = append(patches, wire.SetBody(r.options.Body).Because("--body"))
	}
	if request, err = request.With(patches...); err != nil {
		return nil, invalid(err)
	}
	if r.edited = !bytes.Equal(request.Raw(), r.original.Raw()); !r.options.NewID {
		return request, nil
	}
	if r.result.Scheme == nil {
		return nil, refuse(ErrInvalid, "cannot give it a new id: its provider is not recognised; name it with --provider")
	}
	renamed, err := r.result.Scheme.WithNewID(request)
	if err != nil {
		return nil, invalid(err)
	}
	if renamed == request {
		r.warn("%s deliveries carry no id that whyhook knows of, so --new-id changes nothing", r.result.Scheme.Name)
	}
	return because(request, renamed, "new id")
}

func headerPatches(lines []string) (patches []wire.Patch, err error) {
	for _, line := range lines {
		name, value, ok := strings.Cut(line, ":")
		patch := wire.SetHeader(strings.TrimSpace(name), strings.TrimSpace(value))
		if !ok {
			return nil, refuse(ErrInvalid, `header %q has no colon; write "Name: value", or "Name:" to remove it`, line)
		} else if len(patch.Value) == 0 {
			patch = wire.RemoveHeader(patch.Name)
		}
		patches = append(patches, patch.Because("-H"))
	}
	return patches, nil
}

// signer returns who signs the replay, or nil if it keeps its signature.
func (r *replay) signer(broken bool) (*inspect.Signer, error) {
	d, mode := r.delivery, r.options.Resign
	if mode == Exact && r.options.NewID && !r.edited && broken {
		mode = ResignWhenNeeded // A new id that no verifier accepts is of no use.
	}
	// whyhook is the sender of an endpoint's test, and gives each attempt its own id and the newest secret.
	needed := d.Source == SourceTest || r.result.Secret != nil && (broken || r.goneStale(r.result) || d.Detail.Resign)
	if mode == Exact || mode == ResignWhenNeeded && !needed {
		return nil, nil
	}
	if r.options.ByFilter && !mayResign(d, r.result) {
		r.warn("not re-signed: it did not pass on arrival with a secret at hand; name it by its id to sign it anyway")
		return nil, nil
	}
	signer, err := r.judge.verifierFor(d).Signer(inputOf(d, r.original))
	if err != nil && mode == Resign {
		return nil, refuse(ErrInvalid, "cannot sign afresh: %w", err)
	} else if err != nil {
		return nil, nil
	}
	if r.result.Secret == nil && r.result.Verdict == finding.Fail || d.ID != 0 && d.Verdict == finding.Fail {
		r.warn("signed afresh with %s, though its own signature fails: the provider's would still fail", signer.Secret.Label())
	}
	return &signer, nil
}

func (r *replay) cautionAboutSignature(broken bool) {
	fix := "Sign it afresh: whyhook replay " + cmp.Or(strings.TrimPrefix(fmt.Sprint(r.delivery.ID), "0"), "FILE") + " --resign"
	add := func(code finding.Code, summary, evidence string) {
		r.cautions = append(r.cautions, finding.Finding{
			Code: code, Side: finding.Wire, Certainty: finding.Proven, Severity: finding.Error, Summary: summary, Evidence: evidence, Fix: fix,
		})
		r.warn("%s Use --resign.", summary)
	}
	if window, age := r.window(r.result), time.Since(r.result.SignedAt); window > 0 && age > window {
		add(finding.ClockSkew, fmt.Sprintf("The replay's timestamp is %s old, so a correct verifier refuses it.", age.Round(time.Second)),
			fmt.Sprintf("An exact replay keeps its timestamp, and %s allows %s.", r.result.Scheme.Name, window))
	}
	if broken {
		add(finding.BodyAltered, "Your edit changed what was signed, so a correct verifier refuses it.",
			"The signature matches the recorded delivery, and not the edited one.")
	}
}
