package store

import (
	"math"
	"strings"
	"time"

	"whyhook/inspect/finding"
)

// Filter selects deliveries. A zero field selects all.
type Filter struct {
	State      State
	Verdict    finding.Verdict
	Provider   string
	EventType  string // * stands for any text, and a bare "issues" takes in "issues.opened"
	EndpointID int64
	Troubled   bool      // the signature failed, or the handler refused it, or the guard did
	Since      time.Time // inclusive
	Until      time.Time // inclusive
	Search     string    // in the head or the decoded body, ignoring letter case

	BeforeID, AfterID int64 // exclusive
	OldestFirst       bool
}

// condition is part of a WHERE clause.
type condition struct {
	sql  string
	args []any
}

func (c *condition) and(clause string, args ...any) {
	c.sql += " AND " + clause
	c.args = append(c.args, args...)
}

const troubled = "(signature = 'fail' OR state IN ('failed', 'blocked') OR state = 'pending' AND status != 0)"

// traits is the part of the filter that applies to deliveries and tallies alike.
func (f Filter) traits() (c condition) {
	for _, equal := range [][2]string{{"state", string(f.State)}, {"signature", string(f.Verdict)}, {"provider", f.Provider}} {
		if equal[1] != "" {
			c.and(equal[0]+" = ?", equal[1])
		}
	}
	if pattern := strings.NewReplacer("[", "[[]", "?", "[?]").Replace(f.EventType); strings.ContainsAny(pattern, ".*") {
		c.and("event_type GLOB ?", pattern)
	} else if pattern != "" {
		c.and("(event_type = ? OR event_type GLOB ?)", f.EventType, pattern+".*")
	}
	if f.EndpointID != 0 {
		c.and("endpoint_id = ?", f.EndpointID)
	}
	if f.Troubled {
		c.and(troubled)
	}
	return c
}

func (f Filter) period() (since, until int64) {
	since, until = math.MinInt64, math.MaxInt64
	if !f.Since.IsZero() {
		since = f.Since.UnixMicro()
	}
	if !f.Until.IsZero() {
		until = f.Until.UnixMicro()
	}
	return since, until
}

// inBlock selects the deliveries, d, of one block that match all but Search.
func (f Filter) inBlock(block int64) condition {
	low, high := blockRange(block)
	if f.BeforeID != 0 {
		high = min(high, f.BeforeID-1)
	}
	c := f.traits()
	c.and("d.id BETWEEN ? AND ?", max(low, f.AfterID+1), high)
	since, until := f.period()
	c.and("received_at BETWEEN ? AND ?", since, until)
	return c
}
