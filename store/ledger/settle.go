package ledger

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// Settle implements store.Store's Settle.
func Settle(records Records, now time.Time, txn store.Txn) (bool, error) {
	return forEachHold(records, now, txn, (*book).settle)
}

// Renew implements store.Editor's Renew.
func Renew(records Records, now time.Time, txn store.Txn) (bool, error) {
	return forEachHold(records, now, txn, (*book).renew)
}

// forEachHold reports whether change found the ticket's hold in any charge's record.
func forEachHold(records Records, now time.Time, txn store.Txn, change func(*book, *openCharge, uint64) bool) (bool, error) {
	b := newBook(records, now)
	defer b.release()
	err := b.openCharges(txn.Charges)
	if err != nil {
		return false, err
	}
	foundAny := false
	for i := range b.charges {
		found := change(b, &b.charges[i], txn.Ticket)
		foundAny = foundAny || found
	}
	b.save()
	return foundAny, nil
}

func (b *book) settle(c *openCharge, ticket uint64) (found bool) {
	r := c.record
	h := b.findHold(r, ticket)
	if h == nil {
		return false
	}
	c.funding = h.funding
	c.credit.countReserve(h, -1)
	totals := r.totals()
	totals.exclude(h)
	r.setTotals(totals)
	h.ended = true
	if c.Cost > h.charged() {
		b.take(c, c.Cost-h.charged(), nil)
	}
	if c.Cost < h.charged() {
		b.giveBack(c, h.charged()-c.Cost, h.chargedAt)
	}
	if c.Notify != nil {
		b.noteUsage(c)
	}
	return true
}

func (b *book) renew(c *openCharge, ticket uint64) (found bool) {
	r := c.record
	h := b.findHold(r, ticket)
	if h == nil {
		return false
	}
	c.funding = h.funding
	c.credit.countReserve(h, -1)
	refunded := h.reserve - h.charged()
	totals := r.totals()
	totals.exclude(h)
	h.lapsed = false
	h.due = b.now + store.FollowedLease.Milliseconds()
	if refunded > 0 {
		h.chargedAt = b.now
	}
	totals.include(h)
	c.credit.countReserve(h, 1)
	r.setTotals(totals)
	if refunded > 0 {
		b.take(c, refunded, nil)
	}
	return true
}

// Refund implements store.Editor's Refund.
func Refund(records Records, now time.Time, refund store.Refund) error {
	b := newBook(records, now)
	defer b.release()
	err := b.openCharges(refund.Charges)
	if err != nil {
		return err
	}
	for i := range b.charges {
		b.giveBack(&b.charges[i], b.charges[i].Cost, format.RefundTime(refund.ChargedAt))
	}
	b.save()
	return nil
}
