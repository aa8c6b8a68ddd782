// Package protocol is the language of the link between a relay and its client.
//
// The client opens a WebSocket with the headers below. The relay either refuses
// with a 4xx and one line of text, or upgrades and sends Welcome. Both answers
// carry HeaderVersion, which tells a relay from a proxy in front of it.
//
// From then on each direction is a stream of frames, cut into binary messages
// at any point: one byte of Kind, four of payload length, then the payload.
// Numbers are big-endian, and times are Unix nanoseconds.
package protocol

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"whyhook/tunnel"
	"whyhook/tunnel/wire"
)

// Version changes with any change to the frames. Both sides must have the same.
const Version = 1

// The opening handshake. The token travels as "Authorization: Bearer".
const (
	Path           = "/_whyhook/link" // for proxies' rules; the relay goes by HeaderVersion alone
	HeaderVersion  = "Whyhook-Protocol"
	HeaderName     = "Whyhook-Name"
	HeaderInstance = "Whyhook-Instance" // the same on every reconnect of one client
	HeaderOrigin   = "Whyhook-Origin"   // the scheme://host by which the client knows the relay
)

// Kind says what a frame's payload is.
type Kind byte

// The frames.
const (
	// KindWelcome, from the relay, comes first and once: Welcome as JSON.
	KindWelcome Kind = iota + 1
	// KindPing, from either side, keeps the link from falling silent: the sender's time.
	KindPing
	// KindPong answers a ping: its payload, then the answerer's time.
	KindPong
	// KindDeliver, from the relay, is a Delivery whose sender waits for KindAnswer.
	// If the link ends first, the relay queues it under the same id.
	KindDeliver
	// KindAnswer, from the client: the hand-over id, then the answer's bytes.
	KindAnswer
	// KindQueued, from the relay, is a Delivery from its queue, and part of a batch.
	KindQueued
	// KindBatchEnd, from the relay, asks the client to keep the batch. No payload.
	KindBatchEnd
	// KindKept, from the client, says that the batch is synced to its disk. Only
	// then does the relay delete it and send the next. No payload.
	KindKept
	// KindStalled, from the client, says that it cannot keep the batch yet and will try again. No payload.
	KindStalled
	// KindStatus, from the relay: Status as JSON.
	KindStatus
)

// A batch ends at whichever it reaches first.
const (
	MaxBatchCount = 512
	MaxBatchBytes = 2 << 20
)

const (
	idSize         = len(tunnel.HandoverID{})
	deliveryPrefix = idSize + 8 + 2
	// MaxOrigin is the longest origin that a Delivery carries.
	MaxOrigin = 300
)

// maxPayload is checked before anything is allocated. It is -1 for an unknown kind.
func (k Kind) maxPayload() int {
	switch k {
	case KindDeliver, KindQueued:
		return deliveryPrefix + MaxOrigin + wire.MaxRaw
	case KindAnswer:
		return idSize + wire.MaxRaw
	case KindWelcome, KindStatus:
		return 4 << 10
	case KindPing, KindPong:
		return 16
	case KindBatchEnd, KindKept, KindStalled:
		return 0
	}
	return -1
}

// Welcome tells a client where its tunnel is.
type Welcome struct {
	Origin string    `json:"origin"`
	Prefix string    `json:"prefix"`
	Time   time.Time `json:"time"`
	Status
}

// Status is how a tunnel's queue stands.
type Status struct {
	Waiting int    `json:"waiting"`
	Refused int    `json:"refused"` // answered 503 since the relay could not queue them, and not yet reported
	Cause   string `json:"cause"`   // of the last of those
}

// Delivery is laid out as its id, its time, two bytes of the origin's length, the origin, and the request.
type Delivery struct {
	ID     tunnel.HandoverID
	At     time.Time
	Origin string
	Raw    []byte
}

// Frame is a payload on its way out. Its bytes must not change afterwards.
type Frame struct {
	kind     Kind
	fixed    [deliveryPrefix]byte
	fixedLen int
	text     string
	data     []byte
}

// NewFrame returns a frame with this payload.
func NewFrame(kind Kind, payload []byte) Frame { return Frame{kind: kind, data: payload} }

// Frame returns the delivery as a KindDeliver or KindQueued frame.
func (d Delivery) Frame(kind Kind) Frame {
	frame := Frame{kind: kind, fixedLen: deliveryPrefix, text: d.Origin, data: d.Raw}
	copy(frame.fixed[:], d.ID[:])
	binary.BigEndian.PutUint64(frame.fixed[idSize:], uint64(d.At.UnixNano()))
	binary.BigEndian.PutUint16(frame.fixed[idSize+8:], uint16(len(d.Origin)))
	return frame
}

// AnswerFrame returns the frame that answers a delivery.
func AnswerFrame(id tunnel.HandoverID, raw []byte) Frame {
	frame := Frame{kind: KindAnswer, fixedLen: idSize, data: raw}
	copy(frame.fixed[:], id[:])
	return frame
}

func (f *Frame) size() int { return f.fixedLen + len(f.text) + len(f.data) }

// ParseDelivery reads a KindDeliver or KindQueued payload, which it keeps.
func ParseDelivery(payload []byte) (Delivery, error) {
	if len(payload) < deliveryPrefix {
		return Delivery{}, Violation("a delivery is cut short")
	}
	originLen := int(binary.BigEndian.Uint16(payload[idSize+8:]))
	rest := payload[deliveryPrefix:]
	if originLen > len(rest) {
		return Delivery{}, Violation("a delivery is cut short")
	}
	d := Delivery{tunnel.HandoverID(payload), timeAt(payload[idSize:]), string(rest[:originLen]), rest[originLen:]}
	if !ValidOrigin(d.Origin) {
		return Delivery{}, Violation("a delivery's origin is not scheme://host")
	}
	return d, nil
}

// ParseAnswer reads a KindAnswer payload, which it keeps.
func ParseAnswer(payload []byte) (tunnel.HandoverID, []byte, error) {
	if len(payload) <= idSize {
		return tunnel.HandoverID{}, nil, Violation("an answer is cut short")
	}
	return tunnel.HandoverID(payload), payload[idSize:], nil
}

func timeAt(data []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(data))) }

func appendTime(data []byte, t time.Time) []byte {
	return binary.BigEndian.AppendUint64(data, uint64(t.UnixNano()))
}

// Violation is the error for a peer that breaks the protocol.
func Violation(what string) error { return fmt.Errorf("the other side broke the protocol: %s", what) }

// reservedNames are the relay's own paths.
var reservedNames = []string{"healthz", "metrics"}

// CheckName says why a tunnel cannot have this name. A name must fit in both a path and a host.
func CheckName(name string) error {
	foreign := func(r rune) bool { return r != '-' && (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	switch {
	case name == "" || len(name) > 63 || strings.ContainsFunc(name, foreign) || strings.Trim(name, "-") != name:
		return fmt.Errorf("%.70q cannot name a tunnel: use 1 to 63 lower-case letters, digits and inner hyphens", name)
	case slices.Contains(reservedNames, name):
		return fmt.Errorf("the name %q is the relay's own: choose another", name)
	}
	return nil
}

// Mismatch says which side to upgrade when two versions differ.
func Mismatch(relay, client int) string {
	older := "the relay"
	if client < relay {
		older = "this client"
	}
	return fmt.Sprintf("the relay speaks link protocol %d and this client speaks %d: upgrade whyhook on %s", relay, client, older)
}
