package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Every amount that is charged goes through take, and every one that comes back
// through giveBack. So the counters and the credit always agree.

// take charges amount, whether or not it fits. It leaves out the limits for which
// assessed has a Wait; assessed may be nil.
func (b *book) take(c *openCharge, amount int64, assessed []store.Usage) {
	r := c.record
	refundable := r.hasHolds()
	for i := range c.Terms.Limits {
		limit := &c.Terms.Limits[i]
		if assessed != nil && assessed[i].Wait > 0 || c.skips(limit) {
			continue
		}
		r.changed = true
		counter := r.counter(limit, b.now)
		if limit.Beyond == store.BeyondRefuse {
			counter.add(amount, refundable)
		} else {
			c.credit.draw(c.addWithExcess(counter, amount, refundable))
		}
	}
}

// giveBack returns up to amount of a charge that was made at chargedAt, or at any
// time for format.EndOfTime.
func (b *book) giveBack(c *openCharge, amount, chargedAt int64) {
	r := c.record
	r.changed = true
	at := chargedAt
	if at == format.EndOfTime {
		at = b.now
	}
	for i := range c.Terms.Limits {
		limit := &c.Terms.Limits[i]
		if c.skips(limit) {
			continue
		}
		r.counter(limit, b.now).refund(amount, chargedAt)
		if !c.countsOnly(limit) {
			c.credit.draw(-r.refundExcess(limit, amount, at))
		}
	}
}
