package timetext

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on an image that has none.
)

// layouts are ISO 8601 and what databases and spreadsheets make of it. None can
// mistake a day for a month.
var layouts = []string{
	"2006-1-2T15:04:05Z07:00", "2006-1-2T15:04:05Z0700", "2006-1-2T15:04:05Z07",
	"2006-1-2T15:04:05", "2006-1-2T15:04", "2006-1-2",
}

var toISO = strings.NewReplacer("/", "-", " ", "T")

// ParseTime reads a date, a date and time (in UTC unless it says), or Unix seconds.
func ParseTime(text string) (time.Time, error) {
	text = toISO.Replace(strings.ToUpper(strings.TrimSpace(text)))
	for _, layout := range layouts {
		t, err := time.Parse(layout, text)
		if err == nil {
			return t, nil
		}
		if strings.HasSuffix(err.Error(), "day out of range") {
			return time.Time{}, errors.New("that month has no such day")
		}
	}
	// Ten digits are the years from 2001 to 2286, and no date or count of milliseconds.
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err == nil && len(text) == 10 {
		return time.Unix(seconds, 0).UTC(), nil
	}
	return time.Time{}, errors.New("write a date as 2028-01-31, or a time as 2028-01-31T12:00:00Z")
}

// zones caches by name, as time.LoadLocation reads a file each time.
var zones sync.Map

// LoadZone returns the time zone with an IANA name.
func LoadZone(name string) (*time.Location, error) {
	// These are one zone, and so must name one counter.
	if slices.Contains([]string{"utc", "etc/utc", "gmt", "etc/gmt"}, strings.ToLower(name)) {
		return time.UTC, nil
	}
	if zone, cached := zones.Load(name); cached {
		return zone.(*time.Location), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, errors.New("unknown zone; write an IANA name with its capitals, such as Europe/Berlin")
	}
	zones.Store(name, zone)
	return zone, nil
}
