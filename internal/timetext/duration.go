// Package timetext reads and writes durations, dates and zones as people type them.
package timetext

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day = 24 * time.Hour
	// longest is the longest duration, and the longest period that a store counts.
	longest = 5 * 365 * day
)

// Unit is a unit of time.
type Unit struct {
	Length time.Duration
	// Word is its name in the singular.
	Word string
	// abbreviations start with the one that is printed.
	abbreviations []string
}

var units = []Unit{
	{365 * day, "year", []string{"y", "yr"}},
	{30 * day, "month", []string{"mo"}},
	{7 * day, "week", []string{"w", "wk"}},
	{day, "day", []string{"d"}},
	{time.Hour, "hour", []string{"h", "hr", "hrs"}},
	{time.Minute, "minute", []string{"min", "m", "mins"}},
	{time.Second, "second", []string{"s", "sec", "secs"}},
}

func (u Unit) isNamed(name string) bool {
	return name == u.Word || name == u.Word+"s" || slices.Contains(u.abbreviations, name)
}

// UnitOfLength returns the unit that is exactly this long, if there is one.
func UnitOfLength(length time.Duration) (Unit, bool) {
	i := slices.IndexFunc(units, func(u Unit) bool { return u.Length == length })
	if i < 0 {
		return Unit{}, false
	}
	return units[i], true
}

var periodPattern = regexp.MustCompile(`^([0-9_]*)\s*([A-Za-z]+)$`)

// ParseDuration reads a length of time from 1 second to 5 years, such as "15min" or "7d".
func ParseDuration(text string) (time.Duration, error) {
	length, _, err := ParsePeriod(text)
	return length, err
}

// ParsePeriod is ParseDuration that also returns the unit that was written.
func ParsePeriod(text string) (time.Duration, Unit, error) {
	// Fields also splits at the no-break spaces of text pasted from a page.
	parts := periodPattern.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return 0, Unit{}, errors.New("a period is a whole number and one unit, such as 30s, 15min, 12h or 7d")
	}
	number, name := parts[1], parts[2]
	if name == "M" {
		return 0, Unit{}, errors.New("a capital M could be a minute or a month; write min or month")
	}
	i := slices.IndexFunc(units, func(u Unit) bool { return u.isNamed(strings.ToLower(name)) })
	if i < 0 {
		return 0, Unit{}, errors.New("unknown unit of time; use s, min, h, day, week, month or year")
	}
	unit := units[i]
	if number == "" {
		return unit.Length, unit, nil
	}
	multiple, err := strconv.ParseInt(strings.ReplaceAll(number, "_", ""), 10, 64)
	if err != nil || multiple < 1 || multiple > int64(longest/unit.Length) {
		return 0, Unit{}, errors.New("a period must be from 1 second to 5 years")
	}
	return time.Duration(multiple) * unit.Length, unit, nil
}

// FormatDuration writes a length of time as a policy would: "90s", "15min", "30d".
func FormatDuration(length time.Duration) string {
	for _, unit := range units {
		if unit.Length <= day && length%unit.Length == 0 {
			return strconv.FormatInt(int64(length/unit.Length), 10) + unit.abbreviations[0]
		}
	}
	return length.String()
}
