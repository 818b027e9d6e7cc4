package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// The counter of a limit with a Beyond counts all that it admits. Two more entries
// keep the excess, the part of that which went beyond the count: one what credit
// paid, and one the overage. Each has a pair for each recent period, with its end.
//
// A refund lowers the excess first, whichever request caused it. So the excess of
// a period is exact, in whatever order its reserves are settled.

// excess is that of the counter's present period.
func (r *record) excess(c counter) int64 {
	switch c.limit.Beyond {
	case store.BeyondCredit:
		return r.ofPeriod(format.IDCreditDrawn, c)
	case store.BeyondOverage:
		return min(r.ofPeriod(format.IDCreditDrawn, c)+r.ofPeriod(format.IDOverage, c), c.used)
	}
	return 0
}

// ofPeriod is what one entry of the excess has for the counter's present period.
func (r *record) ofPeriod(id uint32, c counter) int64 {
	e := r.find(id)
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
		credit := c.spendable()
		return c.record.allowance(counter) + credit, limit.Count + credit
	case limit.Cap > 0:
		return limit.Cap - counter.used, limit.Cap
	}
	return store.MaxCount, store.MaxCount
}

// spendable is the credit that the charge may draw.
func (c *openCharge) spendable() int64 {
	if c.credit == nil || c.funding != store.OwnCredit {
		return 0
	}
	return max(c.credit.balance().Left()-c.credit.claimed, 0)
}

// skips reports whether a limit leaves the charge out, as it would draw credit for what another account pays.
func (c *openCharge) skips(limit *store.Limit) bool {
	return c.funding == store.PaidElsewhere && limit.Beyond == store.BeyondCredit
}

// countsOnly reports whether a limit books no excess for the charge.
func (c *openCharge) countsOnly(limit *store.Limit) bool {
	return limit.Beyond == store.BeyondRefuse || limit.Beyond == store.BeyondCredit && c.funding != store.OwnCredit
}

// addWithExcess charges amount, and returns the part of it that credit pays.
func (c *openCharge) addWithExcess(counter counter, amount int64, refundable bool) int64 {
	r := c.record
	beyond := max(amount-r.allowance(counter), 0)
	startsPeriod := counter.used == 0
	overageBefore := r.ofPeriod(format.IDOverage, counter)
	counter.add(amount, refundable)
	if c.countsOnly(counter.limit) {
		beyond = 0
	}
	if counter.limit.Beyond == store.BeyondCredit {
		r.addToPeriod(format.IDCreditDrawn, counter, beyond, startsPeriod, refundable)
		return beyond
	}

	credit := min(beyond, c.spendable())
	r.addToPeriod(format.IDOverage, counter, beyond-credit, startsPeriod, refundable)
	r.addToPeriod(format.IDCreditDrawn, counter, credit, startsPeriod, refundable && c.credit.balance().Added > 0)
	drawn := r.find(format.IDCreditDrawn)
	if credit > 0 && drawn.used != overageBefore {
		// A deposit came after some overage. Refunds to later requests leave that overage alone.
		drawn.used = overageBefore
		drawn.mark = counter.now
	}
	return credit
}

// addToPeriod adds to one entry of the excess, after the counter was charged.
func (r *record) addToPeriod(id uint32, c counter, amount int64, startsPeriod, refundable bool) {
	// A reserve needs its period listed even with no excess, or its refund would take another's.
	if amount == 0 && !refundable && r.find(id) == nil {
		return
	}
	e := r.entry(id)
	periods := readPairs(e.tail)
	last := len(periods) - 1
	if last >= 0 && periods[last].time > c.now && startsPeriod {
		// A reset or a refund emptied the counter, which ended that period early.
		periods[last].time = c.now
	}
	if last >= 0 && periods[last].time > c.now {
		periods[last].amount = min(periods[last].amount+amount, format.MaxUsed)
	} else {
		periods = append(periods, pair{time: c.expires, amount: amount})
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
}

// refundExcess takes up to amount off the excess of the period that has chargedAt,
// and returns how much of that was credit. It undoes the latest first: the overage that came
// after the credit ran out, then the credit, and then any overage from before.
func (r *record) refundExcess(limit *store.Limit, amount, chargedAt int64) int64 {
	if limit.Beyond == store.BeyondCredit {
		return r.takeFromPeriod(format.IDCreditDrawn, amount, 0, chargedAt)
	}
	var earlierOverage int64
	drawn := r.find(format.IDCreditDrawn)
	if drawn != nil && chargedAt >= drawn.mark {
		earlierOverage = drawn.used
	}
	overage := r.takeFromPeriod(format.IDOverage, amount, earlierOverage, chargedAt)
	credit := r.takeFromPeriod(format.IDCreditDrawn, amount-overage, 0, chargedAt)
	r.takeFromPeriod(format.IDOverage, amount-overage-credit, 0, chargedAt)
	return credit
}

// takeFromPeriod lowers one entry of the excess by up to amount, but not below floor. It returns by how much.
func (r *record) takeFromPeriod(id uint32, amount, floor, chargedAt int64) int64 {
	e := r.find(id)
	if e == nil {
		return 0
	}
	periods := readPairs(e.tail)
	for i := range periods {
		if periods[i].time > chargedAt {
			amount = min(amount, max(periods[i].amount-floor, 0))
			periods[i].amount -= amount
			e.tail = writePairs(periods)
			return amount
		}
	}
	return 0
}
