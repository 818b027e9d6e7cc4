package plans

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plangate/plangate/store"
)

type unit struct {
	length time.Duration
	// spellings start with the short form that we print, then the word.
	spellings []string
}

var units = []unit{
	{store.Year, []string{"year", "year", "years", "y", "yr"}},
	{store.Month, []string{"month", "month", "months", "mo"}},
	{store.Week, []string{"week", "week", "weeks", "w", "wk"}},
	{store.Day, []string{"d", "day", "days"}},
	{time.Hour, []string{"h", "hour", "hours", "hr", "hrs"}},
	{time.Minute, []string{"min", "minute", "minutes", "m", "mins"}},
	{time.Second, []string{"s", "second", "seconds", "sec", "secs"}},
}

var (
	ratePattern   = regexp.MustCompile(`^(?i)(.*?)\s*(?:/|\sper\s)\s*(.*)$`)
	periodPattern = regexp.MustCompile(`^([0-9_]*)\s*([A-Za-z]+)$`)
)

// ParseRate reads COUNT/PERIOD, such as "5/s", "20/15min" or "1000 per day". The
// window is a calendar one for a month or a year, and sliding otherwise.
func ParseRate(text string) (store.Limit, error) {
	limit, _, err := parseRate(text)
	if err != nil {
		return limit, err
	}
	return limit, limit.Validate()
}

// parseRate also reports whether the period names one unit of a calendar: "30d"
// is as long as "month", but does not.
func parseRate(text string) (limit store.Limit, calendarUnit bool, err error) {
	// Fields also splits at the no-break spaces of text pasted from a page.
	parts := ratePattern.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return limit, false, errors.New("a rate is COUNT/PERIOD, such as 5/s or 20_000/day, with no commas")
	}
	limit.Count, err = strconv.ParseInt(strings.ReplaceAll(parts[1], "_", ""), 10, 64)
	if limit.Count < 0 {
		return limit, false, errors.New("the count is negative")
	}
	if err != nil {
		return limit, false, fmt.Errorf("the count must be a whole number from 0 to %d, in digits and _", int64(store.MaxCount))
	}
	length, unit, err := parsePeriod(parts[2])
	if limit.Period = length; unit >= store.Month {
		limit.Window = store.Calendar
	}
	return limit, length == unit || length < store.Month, err
}

// ParseDuration reads a length of time as a policy has them, such as "15min" or "7d".
func ParseDuration(text string) (time.Duration, error) {
	length, _, err := parsePeriod(text)
	return length, err
}

// parsePeriod reads an optional number and a unit, such as "15min" or "day".
func parsePeriod(text string) (length, unitLength time.Duration, err error) {
	parts := periodPattern.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return 0, 0, errors.New("a period is a whole number and one unit, such as 30s, 15min, 12h or 7d")
	}
	if parts[2] == "M" {
		return 0, 0, errors.New("a capital M could be a minute or a month; write min or month")
	}
	i := slices.IndexFunc(units, func(u unit) bool { return slices.Contains(u.spellings, strings.ToLower(parts[2])) })
	if i < 0 {
		return 0, 0, errors.New("unknown unit of time; use s, min, h, day, week, month or year")
	}
	multiple := int64(1)
	if parts[1] != "" {
		multiple, err = strconv.ParseInt(strings.ReplaceAll(parts[1], "_", ""), 10, 64)
	}
	if err != nil || multiple < 1 || multiple > int64(store.MaxPeriod/units[i].length) {
		return 0, 0, errors.New("a period must be from 1 second to 5 years")
	}
	return time.Duration(multiple) * units[i].length, units[i].length, nil
}

// FormatPeriod writes a length of time as a policy would: "90s", "15min", "30d".
func FormatPeriod(period time.Duration) string {
	for _, u := range units {
		if u.length <= store.Day && period%u.length == 0 {
			return strconv.FormatInt(int64(period/u.length), 10) + u.spellings[0]
		}
	}
	return period.String()
}

// periodName is "second", "month" or "15min".
func periodName(limit *store.Limit) string {
	for _, u := range units {
		if limit.Period == u.length && (u.length < store.Month || limit.Window == store.Calendar) {
			return u.spellings[1]
		}
	}
	return FormatPeriod(limit.Period)
}

// FormatRate writes a limit's rate for people, in a form that ParseRate reads.
func FormatRate(limit *store.Limit) string {
	return strconv.FormatInt(limit.Count, 10) + " per " + periodName(limit)
}
