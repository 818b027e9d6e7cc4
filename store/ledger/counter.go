package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// counter is a limit's entry at one instant.
//
//	Window    used                   mark                      tail
//	sliding   sum of all slots       newest slot's amount      older slots
//	fixed     amount                 time of the first charge  none
//	calendar  amount                 time of the first charge  none
//	bucket    debt: tokens × period  time of the last refill   low points
type counter struct {
	*entry
	limit       *store.Limit
	period, now int64
}

// counter returns a limit's entry, less what has come back by now.
func (r *record) counter(limit *store.Limit, now int64) counter {
	return newCounter(r.entry(limit.ID()), limit, now)
}

func newCounter(e *entry, limit *store.Limit, now int64) counter {
	c := counter{entry: e, limit: limit, period: limit.Period.Milliseconds(), now: now}
	if limit.Window == store.Sliding {
		c.dropExpiredSlots()
	}
	if limit.Window == store.Bucket {
		c.refill()
	}
	return c
}

// inUse is how much of the limit's capacity is taken.
func (c counter) inUse() int64 {
	if c.limit.Window == store.Bucket {
		return format.CeilDiv(c.used, c.period)
	}
	return c.used
}

// timeToFree is how long until amount comes back, where 0 < amount <= inUse.
func (c counter) timeToFree(amount int64) int64 {
	switch c.limit.Window {
	case store.Bucket:
		target := (c.inUse() - amount) * c.period
		return min(c.mark-c.now+format.CeilDiv(c.used-target, c.limit.Count), format.MaxWait)
	case store.Sliding:
		return c.slotsFreeAt(amount) - c.now
	}
	return c.expires - c.now
}

// countsSince is the earliest time of a charge that may still count.
func (c counter) countsSince() int64 {
	switch {
	case c.limit.Window == store.Bucket:
		return 0
	case c.limit.Window == store.Sliding:
		return c.now - c.period - format.SlotWidth(c.period)
	case c.used > 0:
		return c.mark
	}
	return format.EndOfTime
}

// add charges amount, whether or not it fits. With refundable, a bucket keeps
// what a later refund needs.
func (c counter) add(amount int64, refundable bool) {
	if c.limit.Window == store.Bucket {
		c.addDebt(amount, refundable)
		return
	}
	amount = min(amount, format.MaxUsed-c.used)
	if c.limit.Window == store.Sliding {
		c.addToSlot(amount)
	} else if c.used == 0 {
		c.startPeriod()
	}
	c.used += amount
}

func (c counter) startPeriod() {
	c.mark = c.now
	if c.limit.Window == store.Fixed {
		c.expires = c.now + c.period
		return
	}
	_, end := c.limit.CalendarSpan(time.UnixMilli(c.now))
	c.expires = end.UnixMilli()
}

// refund takes back up to amount of a charge made at chargedAt, but only what
// still counts: capacity that has returned by itself is not given twice. With
// format.EndOfTime it takes back whatever is used.
func (c counter) refund(amount, chargedAt int64) {
	switch {
	case c.limit.Window == store.Bucket:
		c.refundDebt(amount, chargedAt)
	case c.limit.Window == store.Sliding && chargedAt == format.EndOfTime:
		c.refundOldestSlots(amount)
	case c.limit.Window == store.Sliding:
		c.refundSlot(amount, chargedAt)
	case c.mark <= chargedAt:
		c.used -= min(amount, c.used)
	}
	if c.used <= 0 {
		c.clear()
	}
}
