package inspect

import (
	"cmp"
	"fmt"
	"time"

	"whyhook/inspect/finding"
	"whyhook/inspect/scheme"
)

// clockFindings judges the timestamp at the time of arrival. authentic says that the digest is known to be right.
func (v *Verifier) clockFindings(in Input, s *suspect, authentic bool) []finding.Finding {
	claim := s.claimOf(in)
	if in.At.IsZero() || claim.Time.IsZero() {
		return nil
	}
	freshness := claim.Freshness(in.At, v.config.Tolerance)
	if freshness == scheme.Fresh {
		if in.ClockOffset == 0 || claim.Freshness(in.At.Add(in.ClockOffset), v.config.Tolerance).OK() {
			return nil
		}
		return []finding.Finding{localClockOff(in.ClockOffset, s.Scheme)}
	}
	severity := finding.Error
	if freshness.OK() {
		severity = finding.Warning
	}
	// A timestamp in the wrong unit is decades off as written, and close when read in the other.
	const nearby = 366 * 24 * time.Hour
	if unit, ok := s.Scheme.Clock.Unit.Other(); ok {
		reread := *claim
		if reread.Time, ok = unit.Parse(claim.Timestamp); ok && in.At.Sub(reread.Time).Abs() < nearby {
			findings := []finding.Finding{wrongUnit(s.Scheme, unit, severity, in.At.Sub(reread.Time))}
			if reread.Freshness(in.At, v.config.Tolerance) != scheme.Fresh {
				findings = append(findings, v.skew(in, s.Scheme, reread.Time, severity, authentic))
			}
			return findings
		}
	}
	return []finding.Finding{v.skew(in, s.Scheme, claim.Time, severity, authentic)}
}

func (v *Verifier) skew(in Input, s *scheme.Scheme, signedAt time.Time, severity finding.Severity, authentic bool) finding.Finding {
	age, window := in.At.Sub(signedAt), cmp.Or(v.config.Tolerance, s.Clock.Window)
	f := finding.Finding{
		Code: finding.ClockSkew, Side: finding.Wire, Certainty: finding.Proven, Severity: severity,
		Summary:  fmt.Sprintf("The timestamp was %s on arrival, and the window is %s.", describeAge(age), span(window)),
		Evidence: fmt.Sprintf("Signed at %s, arrived at %s.", signedAt.UTC().Format(time.RFC3339), in.At.UTC().Format(time.RFC3339)),
		Fix:      "Set the clocks of the sender and the receiver by NTP. A container's or a virtual machine's clock drifts while it sleeps.",
	}
	if authentic {
		f.Evidence += " The digest itself is right."
	}
	switch {
	case severity != finding.Error:
		f.Summary = fmt.Sprintf("The timestamp was %s on arrival. %s's own verifier allows that; a stricter one does not.", describeAge(age), s.Name)
	case age > 0 && in.FromFile:
		f.Fix = "A saved request goes stale: give the time that it arrived with --at, or sign it afresh with `whyhook replay --resign`. If it was already this old on arrival, check both clocks."
	case age > 0:
		f.Fix = "If the request was queued or sent again, it needs a fresh signature: `whyhook replay --resign`. Otherwise set the clocks of the sender and the receiver by NTP."
	}
	return f
}

func wrongUnit(s *scheme.Scheme, unit scheme.Unit, severity finding.Severity, age time.Duration) finding.Finding {
	sent, usual := "milliseconds", "seconds"
	if unit == scheme.Seconds {
		sent, usual = usual, sent
	}
	return finding.Finding{
		Code: finding.TimestampUnit, Side: finding.Wire, Certainty: finding.Proven, Severity: severity,
		Summary:  fmt.Sprintf("The timestamp is in %s, and %s's is in %s.", sent, s.Name, usual),
		Evidence: fmt.Sprintf("Read as %s it is decades from the time of arrival. Read as %s it was %s.", usual, sent, describeAge(age)),
		Fix:      fmt.Sprintf("Have the sender write and sign the timestamp in %s.", usual),
	}
}

func localClockOff(offset time.Duration, s *scheme.Scheme) finding.Finding {
	way := "ahead of"
	if offset < 0 {
		way = "behind"
	}
	return finding.Finding{
		Code: finding.ClockSkew, Side: finding.Handler, Certainty: finding.Likely, Severity: finding.Warning,
		Summary:  fmt.Sprintf("This machine's clock is %s %s the relay's, so a handler here sees the timestamp outside %s's window.", span(offset), way, s.Name),
		Evidence: "By the relay's clock the timestamp was fresh on arrival.",
		Fix:      "Set this machine's clock by NTP. Under WSL or Docker Desktop, restart the virtual machine after the computer has slept.",
	}
}

func describeAge(age time.Duration) string {
	if age < 0 {
		return span(age) + " in the future"
	}
	return span(age) + " old"
}

// span words a duration for people.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch d = d.Abs().Round(time.Second); {
	case d > 2*365*day:
		return fmt.Sprintf("over %d years", d/(365*day))
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d >= time.Hour:
		return fmt.Sprintf("%d h %d min", d/time.Hour, d%time.Hour/time.Minute)
	case d >= 10*time.Minute || d >= time.Minute && d%time.Minute == 0:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d s", d/time.Second)
}
