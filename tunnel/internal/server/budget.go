package server

import (
	"net/http"
	"sync/atomic"

	"whyhook/tunnel/wire"
)

var errBusy = &wire.Error{Status: http.StatusTooManyRequests, Cause: "too many bytes are in flight; try again shortly"}

// Budget bounds the bytes that requests in flight may hold.
type Budget struct {
	limit   int64
	assured int64 // this much may be held even when the parent is used up
	parent  *Budget
	used    atomic.Int64
	turns   *turns
}

// NewBudget returns a budget of limit bytes.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit, turns: newTurns()} }

// Share returns a smaller budget that also draws on b. Others that use b up cannot take its first assured bytes.
func (b *Budget) Share(limit, assured int64) *Budget {
	return &Budget{limit: limit, assured: assured, parent: b, turns: newTurns()}
}

// Used returns the bytes held now.
func (b *Budget) Used() int64 { return b.used.Load() }

func (b *Budget) fits(n int64) bool {
	after := b.used.Load() + n
	return after <= b.limit && (b.parent == nil || after <= b.assured || b.parent.fits(n))
}

func (b *Budget) take(n int64) bool {
	b.add(n)
	if !b.fits(0) {
		b.add(-n)
		return false
	}
	return true
}

func (b *Budget) add(n int64) {
	for ; b != nil; b = b.parent {
		b.used.Add(n)
	}
}
