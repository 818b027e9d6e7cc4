package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Every amount that is charged goes through take, and every one that comes back
// through giveBack. So the counters, the credit and the day always agree.

// take charges amount, whether or not it fits. It leaves out the limits for
// which assessed has a Wait; assessed may be nil.
func (b *book) take(c *openCharge, amount int64, assessed []store.Usage) {
	r := c.record
	refundable := r.hasHolds()
	row := DailyRow{Amount: amount}
	for i := range c.Terms.Limits {
		if assessed != nil && assessed[i].Wait > 0 {
			continue
		}
		r.changed = true
		limit := &c.Terms.Limits[i]
		counter := r.counter(limit, b.now)
		if limit.Beyond == store.BeyondRefuse {
			counter.add(amount, refundable)
			continue
		}
		c.bill(limit, r.addWithExcess(counter, amount, refundable), &row)
	}
	b.addToDay(c, row)
}

// giveBack returns up to amount of a charge that was made at chargedAt, or at any
// time for format.EndOfTime.
func (b *book) giveBack(c *openCharge, amount, chargedAt int64) {
	r := c.record
	r.changed = true
	row := DailyRow{Amount: -amount}
	for i := range c.Terms.Limits {
		limit := &c.Terms.Limits[i]
		r.counter(limit, b.now).refund(amount, chargedAt)
		if limit.Beyond == store.BeyondRefuse {
			continue
		}
		at := chargedAt
		if at == format.EndOfTime {
			at = b.now
		}
		c.bill(limit, -r.refundExcess(limit, amount, at), &row)
	}
	b.addToDay(c, row)
}

// bill books a change of a limit's excess as credit or as overage.
func (c *openCharge) bill(limit *store.Limit, change int64, row *DailyRow) {
	if limit.Beyond == store.BeyondOverage {
		row.Overage += change
		return
	}
	row.Credit += change
	if c.credit != nil && change != 0 {
		c.credit.addToSum(format.IDCreditUsed, change)
	}
}
