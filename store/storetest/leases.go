package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
)

// followed makes a charge take one of some slots with a short lease. It skips the
// test if the store gives none.
func (r *rig) followed(slots int, c store.Charge) store.Charge {
	part[store.Editor](r)
	c.Lease, c.Terms.Concurrent = store.ShortLease, slots
	return c
}

func (r *rig) renew(x result, c store.Charge) bool {
	r.Helper()
	found, err := store.Renewal{Ticket: x.ticket, Holds: []store.Hold{c.Hold(nil)}}.Send(r.Context(), part[store.Editor](r))
	r.noError(err)
	return found
}

func (r *rig) slotsInUse(c store.Charge) int { return r.peek(c).Standings[0].SlotsInUse }

var leaseTests = map[string]func(*rig){
	"a followed slot that nobody renews comes back in seconds": func(r *rig) {
		c := r.followed(1, charge("a", per(10, time.Hour, store.Sliding)))
		r.admits(1, 2, c)
		r.wait(store.FollowedLease - time.Millisecond)
		r.expect(store.Limited, c)
		r.wait(time.Millisecond)
		equal(r, "used", r.expect(store.Admitted, c).usage().Used, 2)
	},

	"a renewed slot outlasts the lease of its terms": func(r *rig) {
		c := r.followed(1, charge("a"))
		long := r.expect(store.Admitted, c)
		for range 2 * c.Terms.Lease / (2 * time.Second) {
			r.wait(2 * time.Second)
			equal(r, "renewed", r.renew(long, c), true)
		}
		r.expect(store.Limited, c)
		equal(r, "settled", r.settle(long, c, 0), true)
		equal(r, "renewed after its end", r.renew(long, c), false)
		r.admits(1, 2, c)
	},

	"a late renewal takes its slot again": func(r *rig) {
		c := r.followed(1, charge("a"))
		late := r.expect(store.Admitted, c)
		r.wait(time.Minute)
		r.expect(store.Admitted, c)
		equal(r, "renewed", r.renew(late, c), true)
		equal(r, "slots", r.slotsInUse(c), 2)
	},

	"a refunding lease gives its reserve back whenever it lapses": func(r *rig) {
		c := r.followed(0, reserving(100, accountCharge("a", per(1000, time.Hour, store.Fixed))))
		c.Lease = store.RefundingLease
		renewed, late, lost := r.expect(store.Admitted, c), r.expect(store.Admitted, c), r.expect(store.Admitted, c)
		r.wait(2 * time.Second)
		r.renew(renewed, c)
		r.wait(2 * time.Second)
		equal(r, "used", r.peek(c).usage().Used, 100)
		r.renew(late, c)
		equal(r, "used after a late renewal", r.peek(c).usage().Used, 200)
		r.settle(lost, c, 7)
		equal(r, "used after a late settlement", r.peek(c).usage().Used, 207)
		r.wait(time.Minute)
		equal(r, "used after the renewals have stopped", r.peek(c).usage().Used, 7)
	},

	"a lapsed reserve goes back to its credit, though the next call is days later": func(r *rig) {
		c := r.followed(0, reserving(60, monthly("a", 0, store.BeyondCredit)))
		c.Lease = store.RefundingLease
		r.deposit(c, 100)
		r.expect(store.Admitted, c)
		r.wait(2 * store.Day)
		next := costing(100, monthly("a", 0, store.BeyondCredit))
		r.expect(store.Admitted, next)
	},

	"a reset frees the slots, and their requests still settle": func(r *rig) {
		for name, lease := range map[string]store.Lease{"short": store.ShortLease, "long": store.LongLease} {
			c := r.followed(2, reserving(0, charge(name, per(100, time.Hour, store.Fixed))))
			c.Lease = lease
			first, second := r.expect(store.Admitted, c), r.expect(store.Admitted, c)
			equal(r, "slots", r.slotsInUse(c), 2)
			r.amend(c, store.Amendment{Reset: true})
			equal(r, "slots after a reset", r.slotsInUse(c), 0)
			r.admits(2, 3, c)
			equal(r, "settled", r.settle(first, c, 5), true)
			equal(r, "slots", r.slotsInUse(c), 2)
			equal(r, "used", r.peek(c).usage().Used, 5)
			r.renew(second, c)
			equal(r, "slots once a request that still runs is renewed", r.slotsInUse(c), 3)
		}
	},

	"many holds leave their record small, and each settles once": func(r *rig) {
		part[store.Editor](r)
		c := reserving(10, charge("a", per(10_000, time.Hour, store.Fixed)))
		var held []result
		for range 150 {
			held = append(held, r.expect(store.Admitted, c))
		}
		equal(r, "slots", r.slotsInUse(c), 150)
		equal(r, "the record is small", len(r.read(c.Record)) < 100, true)
		for _, x := range held {
			equal(r, "settled", r.settle(x, c, 3), true)
		}
		equal(r, "settled again", r.settle(held[0], c, 3), false)
		equal(r, "slots", r.slotsInUse(c), 0)
		equal(r, "used", r.peek(c).usage().Used, 450)
	},
}
