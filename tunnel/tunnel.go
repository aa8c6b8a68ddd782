// Package tunnel moves bytes. It holds what every source of deliveries shares,
// the local door, and the forwarder that takes a request to its handler.
package tunnel

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"sync/atomic"
	"time"

	"whyhook/tunnel/wire"
)

// Source is the way that a delivery came.
type Source string

// The sources of deliveries.
const (
	SourceDoor   Source = "door"
	SourceRelay  Source = "relay"
	SourceSmee   Source = "smee"
	SourceGosmee Source = "gosmee"
)

// Arrival is one request as it reached this machine.
type Arrival struct {
	Request     *wire.Request // as the sender wrote it, with any relay prefix
	At          time.Time     // when the relay, channel or door got it, by that one's clock
	Source      Source
	Origin      string // the scheme://host that the sender posted to; "" if it can only be guessed
	Prefix      string // "/NAME" on a relay that routes by path
	Handover    HandoverID
	ClockOffset time.Duration // this machine's clock minus the relay's
	Rewritten   bool          // a channel rebuilt the body
	SentLength  int           // if Rewritten: the sender's Content-Length, or -1
}

// URL returns the whole public URL.
func (a Arrival) URL() string {
	if a.Origin != "" {
		return a.Origin + a.Request.Target
	}
	return StatedOrigin(a.Request.Header, false) + a.Request.Target
}

// StatedOrigin returns the scheme://host that a request says it was posted to.
// What a proxy noted in X-Forwarded-Proto and -Host comes before Host and overTLS.
func StatedOrigin(header wire.Header, overTLS bool) string {
	switch strings.ToLower(firstOfList(header.Get("X-Forwarded-Proto"))) {
	case "https", "wss":
		overTLS = true
	}
	return originOf(overTLS, cmp.Or(firstOfList(header.Get("X-Forwarded-Host")), header.Get("Host"), "localhost"))
}

func originOf(overTLS bool, host string) string {
	if overTLS {
		return "https://" + host
	}
	return "http://" + host
}

func firstOfList(list string) string {
	first, _, _ := strings.Cut(list, ",")
	return strings.TrimSpace(first)
}

// Receiver takes the deliveries of a door, link or channel.
type Receiver interface {
	// Receive answers a sender that is waiting. It is called concurrently, may
	// block as long as the handler does, and never returns nil. It returns only
	// once the record is committed.
	Receive(Arrival) *wire.Response
	// Keep stores deliveries that someone else has answered with 2xx. It is
	// called in order, one call at a time, and returns nil once they are synced.
	Keep([]Arrival) error
}

// LinkState is how the connection to a relay or channel stands.
type LinkState string

// The states of a link.
const (
	LinkConnecting LinkState = "connecting"
	LinkUp         LinkState = "up"
	LinkDown       LinkState = "down"
)

// LinkStatus is what the user is shown about a relay or channel.
type LinkStatus struct {
	State   LinkState
	URL     string // where a provider posts
	Waiting int    // deliveries in the relay's queue
	Err     error  // why it is down, or why deliveries cannot be kept while it is up
	Note    string // what a channel cannot keep, a gap, or that the relay turned senders away
}

// HandoverID names a delivery across every hand-over of it. It is 8 big-endian
// bytes that only rise, then 8 that tell its issuers apart. Zero is none.
type HandoverID [16]byte

// IsZero reports that there is no id.
func (id HandoverID) IsZero() bool { return id == HandoverID{} }

func (id HandoverID) String() string { return hex.EncodeToString(id[:]) }

// HandoverIDs issues ids in rising order. It is safe for concurrent use.
type HandoverIDs struct {
	last   atomic.Uint64
	issuer [8]byte
}

// NewHandoverIDs returns an issuer whose ids all follow after, even if the clock was set back.
func NewHandoverIDs(after HandoverID) *HandoverIDs {
	ids := new(HandoverIDs)
	ids.last.Store(binary.BigEndian.Uint64(after[:]))
	rand.Read(ids.issuer[:])
	return ids
}

// Next returns a new id for a delivery that arrived at this time.
func (ids *HandoverIDs) Next(at time.Time) HandoverID {
	for {
		last := ids.last.Load()
		next := max(last+1, uint64(at.UnixNano()))
		if ids.last.CompareAndSwap(last, next) {
			var id HandoverID
			binary.BigEndian.PutUint64(id[:], next)
			copy(id[8:], ids.issuer[:])
			return id
		}
	}
}
