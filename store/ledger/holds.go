package ledger

import (
	"math"
	"slices"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// hasHolds reports whether any request in flight may yet be refunded.
func (r *record) hasHolds() bool { return r.totals().count > 0 || len(r.list.tail) > 0 }

// slotsInUse counts the holds that have not lapsed.
func (r *record) slotsInUse() int { return int(r.totals().slots) }

// refundable is the most that could come back to a counter from the holds that have not lapsed.
func (r *record) refundable(c counter) int64 {
	totals := r.totals()
	if totals.latestReserve < c.countsSince() {
		return 0
	}
	return totals.reserves
}

// refundableCredit is the most that could come back to the charge's balance, from any rule.
func (c *openCharge) refundableCredit(counter counter) int64 {
	own := c.record.refundable(counter)
	if c.credit == nil {
		return own
	}
	return max(own, c.credit.sum(format.IDReserved))
}

// startHold keeps an admitted request in flight.
func (b *book) startHold(c *openCharge, standing *store.Standing, ticket uint64) {
	lease := store.FollowedLease.Milliseconds()
	if c.Lease == store.LongLease {
		lease = max(c.Terms.Lease.Milliseconds(), 1)
	}
	// A shadow limit without room is not charged, so it must not be refunded.
	allCharged := !slices.ContainsFunc(standing.Limits, func(u store.Usage) bool { return u.Wait > 0 })
	h := &hold{ticket: ticket, chargedAt: b.now, reserve: c.Reserve, due: b.now + lease}
	h.refunds = c.Lease == store.RefundingLease && c.Reserve > 0 && allCharged
	h.funding = c.funding
	c.record.addHold(h, b.now)
	c.credit.countReserve(h, 1)
}

// findHold returns a ticket's hold, or nil if the record's totals count none.
func (b *book) findHold(r *record, ticket uint64) *hold {
	r.moveListToSet(0, b.now)
	totals := r.totals()
	if totals.count == 0 {
		return nil
	}
	var h *hold
	opened := slices.IndexFunc(r.holds, func(other *hold) bool { return other.ticket == ticket })
	if opened >= 0 {
		h = r.holds[opened]
	} else {
		h = b.readHold(r, ticket)
	}
	if h == nil || h.ended || !totals.counts(h) {
		return nil
	}
	return h
}

// freeSlots lets the leases of a record lapse now. It leaves those that refund,
// as that takes the terms. They are short, and lapse by themselves.
func (b *book) freeSlots(r *record) {
	if r.totals().slots > 0 {
		for _, member := range b.members(r, format.HoldMember, format.AfterHoldMembers, math.MaxInt32) {
			r.openHold(member)
		}
	}
	r.moveListToSet(0, b.now)
	totals := r.totals()
	for _, h := range r.holds {
		if totals.counts(h) && !h.lapsed && !h.refunds {
			totals.exclude(h)
			h.lapsed = true
			h.due = b.now + store.SettleWithin.Milliseconds()
			totals.include(h)
		}
	}
	r.setTotals(totals)
}

// endLeases deals with the holds of the charge's record that are due.
func (b *book) endLeases(c *openCharge) {
	r := c.record
	totals := r.totals()
	if totals.count == 0 || totals.nextDue > b.now {
		return
	}
	if len(r.holds) > 0 {
		// Another charge of this call has done it, and the set does not show that yet.
		return
	}
	due := b.members(r, format.DueMember, duePrefix(b.now+1), format.MaxLapses)
	totals.nextDue = b.nextDue(r)
	if len(due) == format.MaxLapses {
		totals.nextDue = b.now
	}
	for _, member := range due {
		_, ticket := parseDueMember(member)
		h := b.readHold(r, ticket)
		if h != nil {
			b.endLease(c, h, &totals)
		}
	}
	if totals.nextDue == format.EndOfTime {
		// No hold is left. The count says otherwise only if the set was evicted.
		totals.count = 0
	}
	r.setTotals(totals)
}

// nextDue is when the first of the holds that are not due yet will be.
func (b *book) nextDue(r *record) int64 {
	later := b.members(r, duePrefix(b.now+1), duePrefix(format.EndOfTime), 1)
	if len(later) == 0 {
		return format.EndOfTime
	}
	due, _ := parseDueMember(later[0])
	return due
}

// endLease lets a hold lapse, or forgets one that is too old to settle.
func (b *book) endLease(c *openCharge, h *hold, totals *holdTotals) {
	if h.refunds && !h.lapsed {
		b.refundLapsed(c, h)
	}
	counted := totals.counts(h)
	if counted {
		c.credit.countReserve(h, -1)
		totals.exclude(h)
	}
	forgetAt := h.due + store.SettleWithin.Milliseconds()
	if !counted || h.lapsed || forgetAt <= b.now {
		h.ended = true
		return
	}
	h.lapsed = true
	h.due = forgetAt
	totals.include(h)
}

// refundLapsed gives a reserve back under the terms of the present charge.
func (b *book) refundLapsed(c *openCharge, h *hold) {
	held := openCharge{Charge: c.Charge, record: c.record, credit: c.credit, funding: h.funding}
	b.giveBack(&held, h.reserve, h.chargedAt)
}
