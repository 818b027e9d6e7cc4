package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
)

const (
	// slotsPerPeriod bounds both a sliding window's state and its lateness.
	slotsPerPeriod = 60
	// Counters saturate at these, which the format and Lua's doubles hold exactly.
	maxUsed = 1 << 47
	maxDebt = 8_000_000_000_000_000
	// anyTime dates a refund after every charge.
	anyTime = 1<<48 - 1
	maxWait = int64(100 * store.Year / time.Millisecond)
)

// counter is a limit's entry at one instant. Times are Unix milliseconds.
//
//	Window    used                   mark                  tail
//	sliding   sum of all slots       newest slot's amount  older slots: (expiry, amount)
//	fixed     amount                 first charge's time   none
//	calendar  amount                 first charge's time   none
//	bucket    debt, tokens × period  when debt was right   low points: (time, debt)
type counter struct {
	*entry
	limit       *store.Limit
	period, now int64
}

// counter returns the entry with this ID, less what has come back by now.
func (r *record) counter(id uint32, limit *store.Limit, now int64) counter {
	c := counter{r.entry(id), limit, limit.Period.Milliseconds(), now}
	switch {
	case limit.Window == store.Sliding:
		c.dropExpiredSlots()
	case limit.Window == store.Bucket && now > c.mark:
		c.used = max(c.used-min(now-c.mark, ceilDiv(c.used, limit.Count))*limit.Count, 0)
		c.mark = now
	}
	return c
}

// inUse is how much of the limit's capacity is taken.
func (c counter) inUse() int64 {
	if c.limit.Window == store.Bucket {
		return ceilDiv(c.used, c.period)
	}
	return c.used
}

// timeToFree is how long until amount comes back, where 0 < amount <= inUse.
func (c counter) timeToFree(amount int64) int64 {
	switch c.limit.Window {
	case store.Bucket:
		target := (c.inUse() - amount) * c.period
		return min(c.mark-c.now+ceilDiv(c.used-target, c.limit.Count), maxWait)
	case store.Sliding:
		return c.slotsFreeAt(amount) - c.now
	}
	return c.expires - c.now
}

// add charges amount, whether or not it fits. With refundable, a bucket keeps
// what a later refund needs.
func (c counter) add(amount int64, refundable bool) {
	if c.limit.Window == store.Bucket {
		c.noteLowPoint(refundable)
		c.used = min(c.used+min(amount, ceilDiv(maxDebt, c.period))*c.period, maxDebt)
		c.expireWhenFull()
		return
	}
	amount = min(amount, maxUsed-c.used)
	switch {
	case c.limit.Window == store.Sliding:
		c.addToSlot(amount)
	case c.used > 0:
	case c.limit.Window == store.Fixed:
		c.expires, c.mark = c.now+c.period, c.now
	default:
		_, end := c.limit.CalendarSpan(time.UnixMilli(c.now))
		c.expires, c.mark = end.UnixMilli(), c.now
	}
	c.used += amount
}

// refund takes back up to amount of a charge made at the time at, but only what
// still counts: capacity that has returned by itself is not given twice.
func (c counter) refund(amount, at int64) {
	switch {
	case c.limit.Window == store.Bucket:
		c.refundBucket(amount, at)
	case c.limit.Window == store.Sliding && at == anyTime:
		c.refundOldest(amount)
	case c.limit.Window == store.Sliding:
		c.refundSlot(amount, at)
	case c.mark <= at:
		c.used -= min(amount, c.used)
	}
	if c.used <= 0 {
		c.clear()
	}
}

// noteLowPoint records the debt before a charge. Had a refunded reserve never
// been charged, the debt would be lower only by the least that it has been since.
func (c counter) noteLowPoint(refundable bool) {
	if !refundable {
		c.tail = nil
		return
	}
	n := len(c.tail)
	for ; n > 0; n -= slotSize {
		if _, debt := slot(c.tail, n-slotSize); debt < c.used {
			break
		}
	}
	c.tail = appendSlot(c.tail[:n:n], c.mark, c.used)
	if len(c.tail) > slotsPerPeriod*slotSize {
		// Merging the two oldest can only make a refund smaller.
		_, first := slot(c.tail, 0)
		at, second := slot(c.tail, slotSize)
		c.tail = append(appendSlot(nil, at, min(first, second)), c.tail[2*slotSize:]...)
	}
}

func (c counter) refundBucket(amount, at int64) {
	credit := min(min(amount, c.inUse())*c.period, c.used)
	for i := 0; i < len(c.tail); i += slotSize {
		if when, debt := slot(c.tail, i); when > at {
			credit = min(credit, debt)
		}
	}
	var lowered []byte
	for i := 0; i < len(c.tail); i += slotSize {
		when, debt := slot(c.tail, i)
		if when > at {
			debt -= credit
		}
		lowered = appendSlot(lowered, when, debt)
	}
	c.used, c.tail = c.used-credit, lowered
	c.expireWhenFull()
}

func (c counter) expireWhenFull() {
	c.expires = c.mark + min(ceilDiv(c.used, c.limit.Count), maxWait)
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }
