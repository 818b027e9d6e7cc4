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

// Renew implements store.Renewer's Renew.
func Renew(records SetRecords, now time.Time, txn store.Txn) (bool, error) {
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
	h, found := b.endHold(c.record, ticket)
	if !found {
		return false
	}
	if c.Cost > h.reserve {
		b.take(c, c.Cost-h.reserve, nil)
	}
	if c.Cost < h.reserve {
		b.giveBack(c, h.reserve-c.Cost, h.chargedAt)
	}
	if c.Notify != nil {
		b.noteUsage(c)
	}
	return true
}

// endHold removes a ticket's hold, and returns it with the reserve that is still charged.
func (b *book) endHold(r *record, ticket uint64) (listedHold, bool) {
	if i := r.findListed(ticket); i >= 0 {
		listed := r.listed(i)
		r.removeListed(i)
		r.changed = true
		return listed, true
	}
	totals := r.totals()
	h := b.findCounted(r, &totals, ticket)
	if h == nil {
		return listedHold{}, false
	}
	totals.exclude(h)
	r.setTotals(totals)
	h.ended = true
	if h.state == format.Refunded {
		return listedHold{chargedAt: h.chargedAt}, true
	}
	return listedHold{chargedAt: h.chargedAt, reserve: h.reserve}, true
}

// findCounted returns a ticket's hold from the set, or nil if the totals know none.
func (b *book) findCounted(r *record, totals *holdTotals, ticket uint64) *setHold {
	if totals.count == 0 || b.sets() == nil {
		return nil
	}
	h := b.findInSet(r, ticket)
	if h == nil || !totals.counts(h) {
		return nil
	}
	return h
}

func (b *book) renew(c *openCharge, ticket uint64) (found bool) {
	r := c.record
	totals := r.totals()
	h := b.findCounted(r, &totals, ticket)
	if h == nil {
		// A listed hold is not followed, and keeps the lease of its terms.
		return r.findListed(ticket) >= 0
	}
	wasRefunded := h.state == format.Refunded
	totals.exclude(h)
	h.state = format.Leased
	h.due = b.now + store.FollowedLease.Milliseconds()
	if wasRefunded {
		h.chargedAt = b.now
	}
	totals.include(h)
	r.setTotals(totals)
	if wasRefunded {
		b.take(c, h.reserve, nil)
	}
	return true
}

// Refund implements store.Refunder's Refund.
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
