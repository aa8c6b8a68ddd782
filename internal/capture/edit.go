package capture

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"whyhook/tunnel/wire"
)

const editReason = "edited"

// ForEditing returns a request as text for an editor: the head with LF line
// ends, then the body without chunk framing or compression.
func ForEditing(req *wire.Request) []byte {
	return append(toLF(req.Head()), req.Readable()...)
}

// ReadEdited returns original with patches for what differs between edited and
// ForEditing(original), or original itself. The body's length is worked out anew.
// What an editor changes unasked (a BOM, line ends, a final newline) is no edit.
func ReadEdited(original *wire.Request, edited []byte) (*wire.Request, error) {
	edited, err := withoutBOM(edited)
	if err != nil {
		return nil, err
	}
	start := skipPreamble(edited, nil)
	if len(start) == 0 {
		return nil, errors.New("the file is empty")
	}
	req, err := applyEdit(original, start)
	return req, numbered(edited, at(start, err))
}

func applyEdit(original *wire.Request, edited []byte) (*wire.Request, error) {
	d := new(draft)
	body, err := d.readHead(edited)
	if err != nil {
		return nil, err
	}
	savedAsCRLF := allCRLF(edited[:len(edited)-len(body)])

	// The edited head over the old body, so that the two can be compared apart.
	d.proto = original.Proto
	if at := slices.IndexFunc(original.Header, isFramingField); at >= 0 {
		d.frame(original.Header[at].Name, original.Header[at].Value)
	} else {
		d.lines = slices.DeleteFunc(d.lines, isFraming)
	}
	wanted, err := d.finish(original.Raw()[len(original.Head()):])
	if err != nil {
		return nil, err
	}
	patches := headPatches(original, wanted.Request)

	before := original.Readable()
	if body = undoEditor(before, body, savedAsCRLF); !bytes.Equal(body, before) {
		if !bytes.Equal(before, original.Body()) {
			patches = append(patches, wire.RemoveHeader("Content-Encoding"))
		}
		patches = append(patches, wire.SetBody(body))
	}
	for i := range patches {
		patches[i] = patches[i].Because(editReason)
	}
	return original.With(patches...)
}

func isFramingField(field wire.Field) bool { return isFraming(field.Name) }

// headPatches changes single fields where that gives the wanted head, and otherwise the whole request.
func headPatches(original, wanted *wire.Request) []wire.Patch {
	var patches []wire.Patch
	if wanted.Target != original.Target {
		patches = append(patches, wire.SetTarget(wanted.Target))
	}
	seen := make(map[string]bool)
	for _, field := range slices.Concat(original.Header, wanted.Header) {
		name, values := strings.ToLower(field.Name), wanted.Header.Values(field.Name)
		switch {
		case seen[name] || slices.Equal(values, original.Header.Values(name)):
		case len(values) == 0:
			patches = append(patches, wire.RemoveHeader(field.Name))
		default:
			patches = append(patches, wire.SetHeader(field.Name, values[0]))
		}
		seen[name] = true
	}
	patched, err := original.With(patches...)
	if err == nil && patched.Method == wanted.Method && slices.Equal(patched.Header, wanted.Header) {
		return patches
	}
	return []wire.Patch{wire.SetRequest(wanted.Raw())}
}

// undoEditor gives an edited body the line ends and the ending that it had before.
func undoEditor(before, body []byte, savedAsCRLF bool) []byte {
	if !bytes.HasSuffix(before, []byte("\n")) {
		if trimmed, ok := bytes.CutSuffix(body, []byte("\n")); ok {
			if body = trimmed; savedAsCRLF {
				body = bytes.TrimSuffix(body, []byte("\r"))
			}
		}
	}
	switch {
	case bytes.Equal(toLF(body), toLF(before)):
		return before
	case allCRLF(before):
		return toCRLF(body)
	case savedAsCRLF:
		return toLF(body)
	}
	return body
}
