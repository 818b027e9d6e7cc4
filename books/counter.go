package books

import (
	"time"

	"github.com/plangate/plangate/store"
)

// slotsPerPeriod is how finely the books date the usage of a sliding window or a bucket.
const slotsPerPeriod = 60

// Counter is a limit that the books count too, and the period in which a line falls.
type Counter struct {
	Limit store.Limit `json:"limit"`
	// Ends is when the line stops counting, in Unix milliseconds. It is never later than in the
	// store. It is 0 for a fixed window whose end the store has not told, and the books then find the window.
	Ends int64 `json:"ends"`
}

// IsCounted reports whether the books count a limit of an account: it is too long to start afresh, or says what is included.
func IsCounted(limit store.Limit) bool {
	return !limit.Shadow && (limit.Period >= store.Day || limit.Beyond != store.BeyondRefuse)
}

// NewCounter places usage that was admitted at some time. Reset is the limit's
// store.Usage.Reset after that decision, or 0 if that is not known.
func NewCounter(limit store.Limit, at time.Time, reset time.Duration) Counter {
	limit.Name = ""
	c := Counter{Limit: limit}
	switch {
	case limit.Window == store.Calendar:
		_, end := limit.CalendarSpan(at)
		c.Ends = end.UnixMilli()
	case limit.Window == store.Fixed && reset > 0:
		c.Ends = at.Add(reset).UnixMilli()
	case limit.Window != store.Fixed:
		c.Ends = at.UnixMilli() - at.UnixMilli()%c.slotWidth() + c.lifetime()
	}
	return c
}

func (c *Counter) slotWidth() int64 { return c.Limit.Period.Milliseconds() / slotsPerPeriod }

// lifetime is the longest that usage counts, in milliseconds. A large bucket takes several periods to refill.
func (c *Counter) lifetime() int64 {
	periods := max(c.Limit.Burst-1, 0)/max(c.Limit.Count, 1) + 1
	return periods * c.Limit.Period.Milliseconds()
}

// began is the time as of which usage counts that was admitted at some time.
func (c *Counter) began(at int64) int64 {
	if c.Limit.Window == store.Calendar {
		return at
	}
	return c.Ends - c.lifetime()
}

// keepUntil leaves time for a call that ends late. A calendar period is kept
// for the next too, as a new billing day can make its usage count on.
func (c *Counter) keepUntil() int64 {
	late := store.Day.Milliseconds()
	if c.Limit.Window == store.Calendar {
		return c.Ends + c.lifetime() + late
	}
	return c.Ends + min(c.lifetime()/2, late) + store.SettleWithin.Milliseconds()
}
