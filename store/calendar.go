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
		return dayStart(year, month, 1, zone), dayStart(year, month+1, 1, zone)
	case Year:
		return dayStart(year, 1, 1, zone), dayStart(year+1, 1, 1, zone)
	}
	_, seconds := now.Zone()
	offset := time.Duration(seconds) * time.Second
	start = now.Add(offset).Truncate(l.Period).Add(-offset)
	return start, start.Add(l.Period)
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
