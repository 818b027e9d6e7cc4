package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

// Window is how a limit's capacity comes back.
type Window uint8

// The kinds of window. Their numbers are part of the stored format.
const (
	// Sliding admits at most the count in any span of the period. Capacity
	// returns less than 1/60 of the period late.
	Sliding Window = iota
	// Fixed starts its period with the first request.
	Fixed
	// Calendar follows the clock's minute, hour, day, week, month or year.
	Calendar
	// Bucket holds Burst tokens, and refills at the count per period.
	Bucket
)

// WindowNames has the name of each Window at its number.
var WindowNames = []string{"sliding", "fixed", "calendar", "bucket"}

func (w Window) String() string { return WindowNames[w] }

// Beyond is what a limit does once its count is used.
type Beyond uint8

// The ways to go beyond a limit.
const (
	// BeyondRefuse refuses the request.
	BeyondRefuse Beyond = iota
	// BeyondCredit draws the excess from the charge's Credit, while that lasts.
	BeyondCredit
	// BeyondOverage admits the request and counts the excess, up to the limit's Cap.
	// The charge's Credit pays for it first.
	BeyondOverage
)

// Periods beyond those of package time. In a Calendar window they stand for the
// real day, week, month and year, whatever their lengths.
const (
	Day   = 24 * time.Hour
	Week  = 7 * Day
	Month = 30 * Day
	Year  = 365 * Day
)

// These bounds keep all arithmetic exact in Lua, whose numbers are doubles.
const (
	// MaxCount is the largest count, burst or cost.
	MaxCount = 1_000_000_000_000
	// MaxPeriod is the longest period, lease or penalty.
	MaxPeriod = 5 * Year
	// maxBucket is the largest burst times period, in token-seconds.
	maxBucket = 4_000_000_000_000
)

// Limit is a count per period.
type Limit struct {
	// Name labels the limit in what the gate answers. Stores only copy it into events and bans.
	Name string `json:"name,omitempty"`
	// Money says that the amounts are millionths, and Hidden that no header shows
	// the limit. Stores ignore both.
	Money  bool `json:"money,omitempty"`
	Hidden bool `json:"-"`

	Count  int64         `json:"count"`
	Period time.Duration `json:"-"`
	Window Window        `json:"window,omitempty"`
	// Burst is what a Bucket holds; 0 means Count.
	Burst int64 `json:"burst,omitempty"`
	// Zone places a Calendar window; nil means UTC.
	Zone *time.Location `json:"-"`
	// Renews moves the start of a Calendar month or year to a billing day.
	Renews Anniversary `json:"renews,omitzero"`
	// Aligned makes a Calendar window count whole periods from 1970, of any
	// length: a Month is then 30 days, and a Week starts on Thursday.
	Aligned bool `json:"aligned,omitempty"`
	// Shadow counts and reports, but refuses nothing.
	Shadow bool `json:"shadow,omitempty"`
	// Salt gives limits that are otherwise alike their own counters in one record.
	Salt uint32 `json:"salt,omitempty"`
	// Beyond needs a Calendar or Fixed window, as the excess belongs to one period.
	Beyond Beyond `json:"beyond,omitempty"`
	// Cap is the most that a period admits with BeyondOverage, the Count included;
	// 0 means no cap.
	Cap int64 `json:"cap,omitempty"`
}

// Capacity is the most that the limit admits at once.
func (l *Limit) Capacity() int64 {
	if l.Burst > 0 {
		return l.Burst
	}
	return l.Count
}

// ID names the limit's counter within a record. It leaves out the count, so
// that usage outlives a change of plan. It is part of the stored format: bit 31
// is set, bit 30 is Shadow, two bits are the Window, and 28 are the period in
// seconds, mixed with a checksum of the zone's name unless that is UTC, and
// with the Salt's high bits, and inverted if Aligned.
func (l *Limit) ID() uint32 {
	id := uint32(l.Period/time.Second) ^ l.Salt>>4
	if l.Zone != nil && l.Zone != time.UTC {
		id ^= crc32.ChecksumIEEE([]byte(l.Zone.String())) >> 4
	}
	if l.Aligned {
		id ^= 1<<28 - 1
	}
	if l.Shadow {
		id |= 1 << 30
	}
	return 1<<31 | uint32(l.Window)<<28 | id
}

// Validate says why a store could not count the limit exactly. Stores assume
// that it passed.
func (l *Limit) Validate() error {
	switch {
	case l.Count < 0 || l.Count > MaxCount || l.Burst < 0 || l.Burst > MaxCount:
		return fmt.Errorf("a count must be from 0 to %d", int64(MaxCount))
	case l.Period < time.Second || l.Period > MaxPeriod || l.Period%time.Second != 0:
		return errors.New("a period must be whole seconds, from 1 second to 5 years")
	case l.Window > Bucket:
		return errors.New("unknown kind of window")
	case l.Burst > 0 && l.Window != Bucket:
		return errors.New("burst needs window: bucket")
	case l.Zone != nil && l.Window != Calendar:
		return errors.New("zone needs window: calendar")
	case l.Aligned && (l.Window != Calendar || l.Zone != nil):
		return errors.New("only a calendar window with no zone can be aligned")
	case l.Renews.Day < 0 || l.Renews.Day > 31 || l.Renews.Month < 0 || l.Renews.Month > time.December:
		return errors.New("renews is no day of the year")
	case l.Window == Calendar && !l.Aligned && !isCalendarUnit(l.Period):
		return ErrNotCalendarUnit
	case l.Window == Bucket && l.Count == 0:
		return errors.New("a bucket with a count of 0 never refills")
	case l.Window == Bucket && l.Capacity() > maxBucket/int64(l.Period/time.Second):
		return fmt.Errorf("a bucket with this period holds at most %d; lower burst, or use another window",
			maxBucket/int64(l.Period/time.Second))
	}
	return l.validateBeyond()
}

func (l *Limit) validateBeyond() error {
	switch {
	case l.Beyond > BeyondOverage:
		return errors.New("beyond is credit or overage")
	case l.Beyond != BeyondRefuse && l.Window != Calendar && l.Window != Fixed:
		return errors.New("beyond needs window: calendar or fixed")
	case l.Beyond != BeyondRefuse && l.Shadow:
		return errors.New("a shadow limit bills nothing, so it has no beyond")
	case l.Cap != 0 && l.Beyond != BeyondOverage:
		return errors.New("cap needs beyond: overage")
	case l.Cap != 0 && (l.Cap < l.Count || l.Cap > MaxCount):
		return errors.New("cap is the period's total, so it must be from the limit's count to the largest count")
	}
	return nil
}
