package plans

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on an image that has none.
)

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
