package scheme

import (
	"strconv"
	"time"
)

// Unit is how a timestamp is written.
type Unit string

// The units, by the names that scheme files use.
const (
	Seconds      Unit = "seconds"
	Milliseconds Unit = "milliseconds"
	RFC3339      Unit = "rfc3339"
	rfc3339Milli Unit = "rfc3339-milli"
	zoneless     Unit = "iso8601" // with no zone, and read as UTC
	eitherUnix   Unit = "unix"    // seconds or milliseconds, told apart by size
)

const (
	zonelessLayout = "2006-01-02T15:04:05.999999999"
	// As seconds this is in the year 5138, and as milliseconds in 1973.
	leastMilliseconds = 1e11
)

var units = []Unit{Seconds, Milliseconds, RFC3339, rfc3339Milli, zoneless, eitherUnix}

// Format writes a timestamp.
func (u Unit) Format(at time.Time) string {
	switch u {
	case Milliseconds, eitherUnix:
		return strconv.FormatInt(at.UnixMilli(), 10)
	case RFC3339:
		return at.UTC().Format(time.RFC3339)
	case rfc3339Milli:
		return at.UTC().Format("2006-01-02T15:04:05.000Z")
	case zoneless:
		return at.UTC().Format("2006-01-02T15:04:05.000")
	}
	return strconv.FormatInt(at.Unix(), 10)
}

// Parse reads a timestamp.
func (u Unit) Parse(text string) (time.Time, bool) {
	if u == RFC3339 || u == rfc3339Milli || u == zoneless {
		at, err := time.Parse(time.RFC3339, text)
		if err != nil && u == zoneless {
			at, err = time.Parse(zonelessLayout, text)
		}
		return at, err == nil
	}
	count, err := strconv.ParseUint(text, 10, 62)
	if u == Milliseconds || u == eitherUnix && count >= leastMilliseconds {
		return time.UnixMilli(int64(count)), err == nil
	}
	return time.Unix(int64(count), 0), err == nil
}

// Other returns the unit that this one is mistaken for, if there is one.
func (u Unit) Other() (Unit, bool) {
	switch u {
	case Seconds:
		return Milliseconds, true
	case Milliseconds:
		return Seconds, true
	}
	return u, false
}

// Clock is how a scheme writes and judges its timestamp.
type Clock struct {
	Unit     Unit
	Window   time.Duration // 0 if the provider's verifier does not check the age
	PastOnly bool          // the verifier takes any time in the future
}

// Freshness is the clock's verdict on a signature.
type Freshness uint8

// The clock's verdicts.
const (
	Fresh Freshness = iota
	Stale
	Future
	FutureTolerated // far ahead, but this provider's verifier checks only the past
)

// OK reports whether the provider's verifier accepts such a time.
func (f Freshness) OK() bool { return f == Fresh || f == FutureTolerated }

// Freshness judges the claim's time at a moment. A tolerance of 0 is the scheme's own.
func (c *Claim) Freshness(at time.Time, tolerance time.Duration) Freshness {
	clock := c.rule.scheme.Clock
	if clock.Unit == Seconds {
		at = at.Truncate(time.Second)
	}
	// A token's own limits get a moment's grace, as two clocks never agree exactly.
	grace := max(tolerance, time.Second)
	if tolerance == 0 {
		tolerance = clock.Window
	}
	switch {
	case !c.expires.IsZero() && at.Sub(c.expires) > grace:
		return Stale
	case !c.notBefore.IsZero() && c.notBefore.Sub(at) > grace:
		return Future
	case c.Time.IsZero() || tolerance == 0:
		return Fresh
	case at.Sub(c.Time) > tolerance:
		return Stale
	case c.Time.Sub(at) <= tolerance:
		return Fresh
	case clock.PastOnly:
		return FutureTolerated
	}
	return Future
}
