package ledger

import (
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/internal/format"
)

// hasHolds reports whether any request in flight may yet be refunded.
func (r *record) hasHolds() bool { return r.listLength() > 0 || r.totals().count > 0 }

// slotsInUse counts the holds within their lease.
func (r *record) slotsInUse(terms *store.Terms, now int64) int {
	listed := r.listLength() - r.listedUntil(now-terms.Lease.Milliseconds())
	return listed + int(r.totals().slots)
}

// refundable is the most that could come back to a counter from the reserves
// that are within their lease. That of a listed hold is given, in milliseconds.
func (r *record) refundable(c counter, lease int64) int64 {
	since := c.countsSince()
	var sum int64
	for i := r.listedUntil(max(since-1, c.now-lease)); i < r.listLength(); i++ {
		sum += r.listed(i).reserve
	}
	totals := r.totals()
	if totals.latestReserve >= since {
		sum += totals.reserves
	}
	return sum
}

// addHold keeps an admitted request in flight. With refundUnclaimed, its reserve
// comes back unless the hold is claimed.
func (b *book) addHold(c *openCharge, ticket uint64, refundUnclaimed bool) {
	r := c.record
	r.changed = true
	h := setHold{ticket: ticket, state: format.Leased, chargedAt: b.now}
	if c.Hold {
		h.reserve = c.Cost
	}
	fitsList := max(int(r.totals().count), r.listLength()) < format.ListLimit(c.Terms.Concurrent)
	if fitsList && !c.Followed || b.sets() == nil {
		r.addToList(c.Terms, ticket, h.reserve, b.now)
		return
	}
	if c.Followed {
		h.due = b.now + store.FollowedLease.Milliseconds()
		if refundUnclaimed && h.reserve > 0 {
			h.state = format.Unclaimed
			h.daily = c.Daily
		}
	} else {
		r.moveListToSet(c.Terms.Lease.Milliseconds(), b.now)
		h.due = b.now + max(c.Terms.Lease.Milliseconds(), 1)
	}
	r.addToSet(new(h), b.now)
}

// moveListToSet leaves each listed hold its lease, and the time that it has left to be settled.
func (r *record) moveListToSet(lease, now int64) {
	for i := range r.listLength() {
		listed := r.listed(i)
		h := &setHold{ticket: listed.ticket, chargedAt: listed.chargedAt, reserve: listed.reserve}
		h.due = listed.chargedAt + lease
		if h.due <= now {
			h.state = format.Lapsed
			h.due += store.SettleWithin.Milliseconds()
		}
		if h.due > now {
			r.addToSet(h, now)
		}
	}
	r.list.clear()
}

// freeSlots ends every lease of a record. With sets, the holds can still be settled.
func (b *book) freeSlots(r *record) {
	if b.sets() == nil {
		r.list.clear()
		return
	}
	r.moveListToSet(0, b.now)
	totals := r.totals()
	if totals.count > 0 {
		totals.generation++
		totals.slots = 0
		totals.reserves = 0
		r.setTotals(totals)
	}
}

// endLeases deals with the holds of the record's set that are due: it frees their
// slots, refunds those that nobody claimed, and forgets those too old to settle.
func (b *book) endLeases(c *openCharge) {
	r := c.record
	totals := r.totals()
	if totals.count == 0 || totals.nextDue > b.now || b.sets() == nil {
		return
	}
	if len(r.holds) > 0 {
		// Another charge of this call has done it, and the set does not show that yet.
		return
	}
	due := b.sets().Members(r.key, format.DueMember, duePrefix(b.now+1), format.MaxLapses)
	totals.nextDue = b.nextDue(r)
	if len(due) == format.MaxLapses {
		totals.nextDue = b.now
	}
	for _, member := range due {
		_, ticket := parseDueMember(member)
		h := b.findInSet(r, ticket)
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
	later := b.sets().Members(r.key, duePrefix(b.now+1), duePrefix(format.EndOfTime), 1)
	if len(later) == 0 {
		return format.EndOfTime
	}
	due, _ := parseDueMember(later[0])
	return due
}

func (b *book) endLease(c *openCharge, h *setHold, totals *holdTotals) {
	if h.state == format.Unclaimed {
		b.refundUnclaimed(c, h)
	}
	counted := totals.counts(h)
	if counted {
		totals.exclude(h)
	}
	forgetAt := h.due + store.SettleWithin.Milliseconds()
	if !counted || h.state > format.Unclaimed || forgetAt <= b.now {
		h.changed = true
		h.ended = true
		return
	}
	if h.state == format.Unclaimed {
		h.state = format.Refunded
	} else {
		h.state = format.Lapsed
	}
	h.due = forgetAt
	totals.include(h)
}

// refundUnclaimed gives a reserve back under the terms of the present charge, and
// to the day that the hold names.
func (b *book) refundUnclaimed(c *openCharge, h *setHold) {
	held := openCharge{Charge: &store.Charge{Terms: c.Terms, Daily: h.daily}, record: c.record, credit: c.credit}
	if h.daily.Record.Name != "" {
		day := b.open(h.daily.Record)
		if !day.unreadable {
			held.daily = day
		}
	}
	b.giveBack(&held, h.reserve, h.chargedAt)
}
