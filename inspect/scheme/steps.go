package scheme

import (
	"bytes"
	"io"
	"strings"

	"whyhook/tunnel/wire"
)

// Steps is all that goes into one signature. Copy it and change a field to see
// what someone who got that step wrong would compute.
type Steps struct {
	Request   *wire.Request // gives the method and any signed headers
	Key       Key
	Body      []byte // as it is signed, which need not be as it is sent
	URL       string
	Timestamp string
	ID        string
	Content   Content
	Algorithm Algorithm
	Encoding  Encoding
	Prefix    string // what stands before the digest: "sha256=", "v1,"

	rule *rule
}

// Signed returns the bytes that go into the algorithm.
func (st Steps) Signed() []byte {
	var signed bytes.Buffer
	st.writeContent(&signed)
	return signed.Bytes()
}

// Shown is Signed with a placeholder where the content holds the secret.
func (st Steps) Shown() []byte {
	st.Key = Key{Bytes: []byte("{secret}"), Account: "{account}"}
	return st.Signed()
}

// Digest returns the signature as text, without its prefix.
func (st Steps) Digest() (string, error) {
	sum, err := st.Sum()
	if err != nil {
		return "", err
	}
	return st.Encoding.Encode(sum), nil
}

// writeContent gathers the small parts into one write, and never copies the body.
func (st *Steps) writeContent(to io.Writer) {
	var pending []byte
	for i := range st.Content {
		part := &st.Content[i]
		if part.Kind == PartBody && part.filter == "" {
			_, _ = to.Write(pending) // Hashes and buffers do not fail.
			_, _ = to.Write(st.Body)
			pending = pending[:0]
			continue
		}
		if pending == nil {
			pending = make([]byte, 0, 64)
		}
		pending = st.appendPart(pending, part)
	}
	_, _ = to.Write(pending)
}

func (st *Steps) appendPart(to []byte, part *Part) []byte {
	text, present := part.Text, true
	var value []byte
	switch part.Kind {
	case PartBody:
		value = st.Body
	case PartForm:
		value = joinedForm(st.Body)
	case PartSecret:
		value = st.Key.Bytes
	case PartTimestamp:
		text = st.Timestamp
	case PartID:
		text = st.ID
	case PartURL:
		text = st.URL
	case PartMethod:
		text = st.Request.Method
	case partAccount:
		text = st.Key.Account
	case partPlace:
		text, present = part.place.read(st.Request, st.Body)
	}
	if part.around != "" && !present {
		return to
	}
	if part.filter != "" {
		if value == nil {
			value = []byte(text)
		}
		text, value = "", filters[part.filter](value)
	}
	before, after, _ := strings.Cut(part.around, "%")
	return append(append(append(append(to, before...), text...), value...), after...)
}
