package session

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/xhit/go-str2duration/v2"
)

// ParseDuration reads 90s, 2h, 1h30m, 7d or 2w.
func ParseDuration(typed string) (time.Duration, error) {
	d, err := str2duration.ParseDuration(strings.ReplaceAll(typed, " ", ""))
	if err != nil || d < 0 {
		return 0, refuse(ErrInvalid, "%q is not a length of time; write it like 90s, 2h or 7d", typed)
	}
	return d, nil
}

// ParseTime reads a time as people type it: how long ago (2h), a local date
// with or without a time, RFC 3339, or Unix seconds or milliseconds.
func ParseTime(typed string, now time.Time) (time.Time, error) {
	typed = strings.TrimSpace(typed)
	if number, err := strconv.ParseInt(typed, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return unixTime(typed, number)
	}
	if ago, err := ParseDuration(strings.TrimSuffix(typed, "ago")); err == nil {
		return now.Add(-ago), nil
	}
	// A + that went through a URL unescaped arrives as a space.
	spelled := strings.ToUpper(typed)
	if len(spelled) > len(time.DateOnly) && spelled[len(time.DateOnly)] == ' ' {
		spelled = strings.Replace(spelled, " ", "T", 1)
	}
	spelled = strings.Replace(strings.NewReplacer(" +", "+", " -", "-").Replace(spelled), " ", "+", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, spelled, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, refuse(ErrInvalid, "%q is not a time; write it like 2h, 2027-01-04, 2027-01-04T18:00:00Z or Unix seconds", typed)
}

func unixTime(typed string, number int64) (time.Time, error) {
	const earliest, latest = 100_000_000, 100_000_000_000 // 1973 and 5138, in seconds
	switch {
	case number == 0 || number >= earliest && number < latest:
		return time.Unix(number, 0), nil
	case number >= latest && number < latest*1000:
		return time.UnixMilli(number), nil
	}
	return time.Time{}, refuse(ErrInvalid, "%q is not a Unix time; for a time ago add its unit, as in 30m", typed)
}
