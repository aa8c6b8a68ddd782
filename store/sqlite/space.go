package sqlite

import (
	"errors"
	"sync/atomic"
	"time"
)

// MinFree is the disk space below which nothing new is acknowledged.
const MinFree = 1 << 30

// ErrLowDisk reports that less than MinFree is left.
var ErrLowDisk = errors.New("under 1 GiB of disk is free")

// Space watches the disk that holds Dir, cheaply enough to ask for each delivery.
type Space struct {
	Dir string
	// Free measures the disk; nil means FreeSpace.
	Free func(dir string) (uint64, error)

	goodUntil atomic.Int64
}

// Check returns ErrLowDisk when the disk is nearly full. A disk that cannot be
// measured passes: a write that fails is still refused.
func (s *Space) Check() error {
	const trustFor = 100 * time.Millisecond
	now := time.Now().UnixNano()
	if now < s.goodUntil.Load() {
		return nil
	}
	measure := s.Free
	if measure == nil {
		measure = FreeSpace
	}
	if free, err := measure(s.Dir); err == nil && free < MinFree {
		return ErrLowDisk
	}
	s.goodUntil.Store(now + int64(trustFor))
	return nil
}
