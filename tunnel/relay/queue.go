package relay

import (
	"crypto/sha256"
	"errors"

	"whyhook/tunnel"
	"whyhook/tunnel/internal/protocol"
)

// Owner is the SHA-256 of a token, which is all of it that is stored.
type Owner [sha256.Size]byte

// Delivery is one request in the queue.
type Delivery = protocol.Delivery

// Claim is a tunnel's name, and what waits under it.
type Claim struct {
	Name    string
	Owner   Owner
	Waiting int
	Bytes   int64
	Newest  tunnel.HandoverID // zero if nothing waits
}

// ErrDiskFull is what a Queue's Push returns, or wraps, when too little disk is free.
var ErrDiskFull = errors.New("the relay's disk is nearly full")

// Queue is the relay's durable memory. It must be safe for concurrent use.
type Queue interface {
	// Claims lists every name.
	Claims() ([]Claim, error)
	// Claim gives a new name to its owner, and returns once that is synced.
	Claim(name string, owner Owner) error
	// Push returns nil only once the delivery is synced.
	Push(name string, delivery Delivery) error
	// Oldest returns deliveries in order of id, stopping once it has maxCount of them or maxBytes.
	Oldest(name string, maxCount, maxBytes int) ([]Delivery, error)
	// Remove deletes deliveries that the client has kept.
	Remove(name string, ids []tunnel.HandoverID) error
}
