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
// or without its time, also as mcpgate prints it.
func ParseTime(text string, now time.Time) (time.Time, error) {
	if period, err := ParsePeriod(text); err == nil {
		return now.Add(-period), nil
	}
	words := strings.Fields(strings.ToUpper(text))
	if moment, ok := parseDate(words, now); ok {
		return moment, nil
	}
	// A zone's abbreviation is ambiguous, unless it is UTC or the local one.
	if last := len(words) - 1; last > 0 {
		if words[last] == "UTC" {
			now = now.UTC()
		}
		if moment, ok := parseDate(words[:last], now); ok && strings.ToUpper(moment.Format("MST")) == words[last] {
			return moment, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write how long ago, as in 90m or 7d, or a date, as in 2026-01-31 or 2026-01-31T14:00", text)
}

func parseDate(words []string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if moment, err := time.ParseInLocation(layout, strings.Join(words, "T"), now.Location()); err == nil {
			return moment, true
		}
	}
	// The table of `mcpgate calls` has no year, so the latest such day is meant.
	for _, year := range []int{now.Year(), now.Year() - 1} {
		moment, err := time.ParseInLocation("2006 Jan 2 15:04:05", strconv.Itoa(year)+" "+strings.Join(words, " "), now.Location())
		if err == nil && moment.Before(now.AddDate(0, 0, 1)) {
			return moment, true
		}
	}
	return time.Time{}, false
}
