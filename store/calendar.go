package store

import (
	"errors"
	"time"
)

// ErrNotCalendarUnit rejects a Calendar window whose period no clock shows.
var ErrNotCalendarUnit = errors.New("a calendar window is one second, minute, hour, day, week, month or year; use window: sliding or fixed for other periods")

func isCalendarUnit(period time.Duration) bool {
	switch period {
	case time.Second, time.Minute, time.Hour, Day, Week, Month, Year:
		return true
	}
	return false
}

// CalendarSpan returns the Calendar window that holds now: start <= now < end.
func (l *Limit) CalendarSpan(now time.Time) (start, end time.Time) {
	if l.Aligned {
		start = time.UnixMilli(now.UnixMilli() - now.UnixMilli()%l.Period.Milliseconds())
		return start, start.Add(l.Period)
	}
	zone := l.Zone
	if zone == nil {
		zone = time.UTC
	}
	now = now.In(zone)
	year, month, day := now.Date()
	switch l.Period {
	case Day:
		return dayStart(year, month, day, zone), dayStart(year, month, day+1, zone)
	case Week:
		monday := day - int(now.Weekday()+6)%7
		return dayStart(year, month, monday, zone), dayStart(year, month, monday+7, zone)
	case Month:
		return l.Renews.span(now, month, 1)
	case Year:
		return l.Renews.span(now, max(l.Renews.Month, time.January), 12)
	}
	_, seconds := now.Zone()
	offset := time.Duration(seconds) * time.Second
	start = now.Add(offset).Truncate(l.Period).Add(-offset)
	return start, start.Add(l.Period)
}

// Anniversary is a day of the year. The zero value is the first of January.
type Anniversary struct {
	Month time.Month `json:"month"`
	Day   int        `json:"day"`
}

// span is the stretch of some months that holds now, and starts or ends in this
// month of now's year. A month that lacks the day renews on its last.
func (a Anniversary) span(now time.Time, month, months time.Month) (start, end time.Time) {
	renewal := func(month time.Month) time.Time {
		last := time.Date(now.Year(), month+1, 0, 0, 0, 0, 0, time.UTC).Day()
		return dayStart(now.Year(), month, min(max(a.Day, 1), last), now.Location())
	}
	start = renewal(month)
	if start.After(now) {
		return renewal(month - months), start
	}
	return start, renewal(month + months)
}

// dayStart is the first instant of a date. Where the clocks change at midnight,
// 00:00 comes twice or not at all, and time.Date may pick either side.
func dayStart(year int, month time.Month, day int, zone *time.Location) time.Time {
	t := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if t.Hour() > 12 {
		_, change := t.ZoneBounds()
		return change
	}
	if before := t.Add(-time.Second); before.Day() == t.Day() {
		hour, minute, second := before.Clock()
		return before.Add(-time.Duration(hour*3600+minute*60+second) * time.Second)
	}
	return t
}
