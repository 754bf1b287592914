package ledger

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// ParsePeriod reads a length of time above zero, as Go writes one or in days.
func ParsePeriod(text string) (time.Duration, error) {
	period, err := time.ParseDuration(text)
	if number, ok := strings.CutSuffix(text, "d"); ok {
		const day = 24 * time.Hour
		if days, bad := strconv.ParseFloat(number, 64); bad == nil && days < float64(math.MaxInt64/day) {
			period, err = time.Duration(days*float64(day)), nil
		}
	}
	if err != nil || period <= 0 {
		return 0, fmt.Errorf("%q is not a length of time above zero; write it with a unit, as in 90m, 12h or 30d", text)
	}
	return period, nil
}

// ParseTime reads a moment: a period before now, RFC 3339, or a local date with
// or without its time.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if period, err := ParsePeriod(text); err == nil {
		return now.Add(-period), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if moment, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), now.Location()); err == nil {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write how long ago, as in 90m or 7d, or a date, as in 2026-01-31 or 2026-01-31T14:00", text)
}
