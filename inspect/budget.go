package inspect

import (
	"bytes"
	"context"
	"crypto"
	"slices"

	"whyhook/inspect/finding"
	"whyhook/inspect/mistake"
	"whyhook/inspect/scheme"
)

// Work is counted in bytes hashed with SHA-256, so that a search finds the same on any machine, however busy.
const (
	baseBudget    = 184 << 20
	budgetPerByte = 1024
	maxBudget     = 1200 << 20
	dearTry       = 64 << 10 // above this, the budget cannot reach the end of the catalogue
	tryCost       = 2 << 10
	publicKeyCost = 96 << 10
	maxKeptBodies = 20 << 20
	cheapTry      = 3 << 10 // below this, there is room for less likely pairs
)

// budget is shared by the searches for one request.
type budget struct {
	ctx      context.Context
	left     int64
	tries    int
	cutShort bool
	codes    []finding.Code // those that were tried
}

func newBudget(ctx context.Context, bodySize int) *budget {
	return &budget{ctx: ctx, left: min(baseBudget+budgetPerByte*int64(bodySize), maxBudget)}
}

// spend reports whether the search may go on.
func (b *budget) spend(work int) bool {
	if b.left -= int64(work); b.left < 0 || b.ctx.Err() != nil {
		b.cutShort, b.left = true, 0
		return false
	}
	return true
}

// costOfWriting counts commas too, since dense JSON costs by its values more than by its bytes.
func costOfWriting(body []byte) int { return 2*len(body) + 128*bytes.Count(body, []byte(",")) }

func costOf(s mistake.Signing) int {
	perByte := 1
	switch {
	case !s.Content.Has(scheme.PartBody):
		perByte = 16 // The body is parsed for its fields.
	case s.Algorithm.Hash != crypto.SHA256 && s.Algorithm.Hash != crypto.SHA1:
		perByte = 3
	}
	if s.Algorithm.Asymmetric() {
		return publicKeyCost + perByte*len(s.Body)
	}
	return tryCost + perByte*len(s.Body)
}

func (b *budget) record(signing mistake.Signing) {
	b.tries++
	for _, m := range signing.Mistakes {
		if !slices.Contains(b.codes, m.Code) {
			b.codes = append(b.codes, m.Code)
		}
	}
}
