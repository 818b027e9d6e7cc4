package descriptors

import (
	"time"

	"github.com/plangate/plangate/store"
)

// Calendar says where the format's weeks, months and years start, in UTC. With
// the zero value they are spans of 7, 30 and 365 days, counted from 1970.
type Calendar struct {
	// WeekStart is the day on which a week starts. Nil means Thursday, as 1970 did.
	WeekStart *time.Weekday
	// RealMonths starts a month on the 1st.
	RealMonths bool
	// YearStart, unless it is 0, starts a year on the 1st of that month.
	YearStart time.Month
}

// The names of days and months in settings, each at its number in package time, less 1 for a month.
var (
	DayNames   = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
	MonthNames = []string{
		"january", "february", "march", "april", "may", "june",
		"july", "august", "september", "october", "november", "december",
	}
)

// weekZones has, for each day, a zone in which Monday starts when that day does in
// UTC. A store's weeks start on Monday. The zones' names are part of the stored format.
var weekZones = func() (zones [7]*time.Location) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		daysAhead := int(time.Monday - day)
		zones[day] = time.FixedZone("UTC from "+day.String(), daysAhead*int(store.Day/time.Second))
	}
	return zones
}()

// alignedLimit is a count in each whole period since 1970.
func alignedLimit(count int64, period time.Duration) store.Limit {
	return store.Limit{Count: count, Period: period, Window: store.Calendar, Aligned: true}
}

// limit is a count in one of the format's units, given by its length.
func (c Calendar) limit(count int64, unit time.Duration) store.Limit {
	limit := alignedLimit(count, unit)
	switch {
	case unit == store.Week && c.WeekStart != nil && *c.WeekStart != time.Thursday:
		limit.Aligned = false
		limit.Zone = weekZones[*c.WeekStart]
	case unit == store.Month && c.RealMonths:
		limit.Aligned = false
	case unit == store.Year && c.YearStart != 0:
		limit.Aligned = false
		limit.Renews = store.Anniversary{Month: c.YearStart, Day: 1}
	}
	return limit
}

// Units has the length of each of the format's units, by its name in Envoy's API.
var Units = map[string]time.Duration{
	"SECOND": time.Second,
	"MINUTE": time.Minute,
	"HOUR":   time.Hour,
	"DAY":    store.Day,
	"WEEK":   store.Week,
	"MONTH":  store.Month,
	"YEAR":   store.Year,
}
