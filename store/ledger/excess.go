package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// The counter of a limit with a Beyond counts all that it admits. Another entry
// keeps the excess: the part of that which went beyond the count. Its tail has a
// pair for each recent period, with the period's end and its excess.
//
// A refund lowers the excess first, whichever request caused it. So the excess of
// a period is exact, in whatever order its reserves are settled.

func excessID(limit *store.Limit) uint32 {
	if limit.Beyond == store.BeyondCredit {
		return format.IDCreditDrawn
	}
	return format.IDOverage
}

// excess is that of the counter's present period.
func (r *record) excess(c counter) int64 {
	if c.limit.Beyond == store.BeyondRefuse {
		return 0
	}
	e := r.find(excessID(c.limit))
	if e == nil || len(e.tail) == 0 {
		return 0
	}
	latest := readPairs(e.tail[len(e.tail)-format.PairSize:])[0]
	if latest.time <= c.now {
		return 0
	}
	return min(latest.amount, c.used)
}

// allowance is what is left of the limit's own count.
func (r *record) allowance(c counter) int64 {
	return max(c.limit.Count-(c.used-r.excess(c)), 0)
}

// room returns how much a limit admits now, and how much it would if it were
// unused. The room is negative where more than that is used.
func (c *openCharge) room(counter counter) (room, most int64) {
	limit := counter.limit
	switch {
	case limit.Beyond == store.BeyondRefuse:
		return limit.Capacity() - counter.inUse(), limit.Capacity()
	case limit.Beyond == store.BeyondCredit:
		credit := max(c.credit.balance().Left(), 0)
		return c.record.allowance(counter) + credit, limit.Count + credit
	case limit.Cap > 0:
		return limit.Cap - counter.used, limit.Cap
	}
	return store.MaxCount, store.MaxCount
}

// addWithExcess charges amount, and returns the part of it that is beyond the count.
func (r *record) addWithExcess(c counter, amount int64, refundable bool) (excess int64) {
	excess = max(amount-r.allowance(c), 0)
	startsPeriod := c.used == 0
	c.add(amount, refundable)
	// A reserve needs its period listed even with no excess, or its refund would take another's.
	if excess == 0 && !refundable && r.find(excessID(c.limit)) == nil {
		return 0
	}
	e := r.entry(excessID(c.limit))
	periods := readPairs(e.tail)
	last := len(periods) - 1
	if last >= 0 && periods[last].time > c.now && startsPeriod {
		// A reset or a refund emptied the counter, which ended that period early.
		periods[last].time = c.now
	}
	if last >= 0 && periods[last].time > c.now {
		periods[last].amount = min(periods[last].amount+excess, format.MaxUsed)
	} else {
		periods = append(periods, pair{time: c.expires, amount: excess})
	}
	for len(periods) > 1 && periods[0].time+format.ExcessMemory <= c.now {
		periods = periods[1:]
	}
	if len(periods) > format.MaxPairs {
		periods[1].amount = min(periods[0].amount+periods[1].amount, format.MaxUsed)
		periods = periods[1:]
	}
	e.tail = writePairs(periods)
	e.expires = max(e.expires, c.expires+format.ExcessMemory)
	return excess
}

// refundExcess takes up to amount off the excess of the period that has chargedAt,
// and returns how much it took.
func (r *record) refundExcess(limit *store.Limit, amount, chargedAt int64) int64 {
	e := r.find(excessID(limit))
	if e == nil {
		return 0
	}
	periods := readPairs(e.tail)
	for i := range periods {
		if periods[i].time > chargedAt {
			amount = min(amount, periods[i].amount)
			periods[i].amount -= amount
			e.tail = writePairs(periods)
			return amount
		}
	}
	return 0
}
