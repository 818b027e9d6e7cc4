package storetest

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// booked is a count of a charge's first limit, with all of an amount charged now.
func (r *rig) booked(c store.Charge, amount, seen int64) store.Count {
	return store.Count{Limit: c.Terms.Limits[0], Slots: []store.Slot{{At: r.now(), Amount: amount}}, Seen: seen}
}

// repair sends a count, and checks the usage that it leaves.
func (r *rig) repair(c store.Charge, count store.Count, want int64) {
	r.Helper()
	r.amend(c, store.Amendment{Counts: []store.Count{count}})
	equal(r, "used", r.peek(c).usage().Used, want)
	read, err := ledger.ReadUsage(r.read(c.Record), &count.Limit, r.now())
	r.noError(err)
	equal(r, "usage in the record", read, want)
}

var repairTests = map[string]func(*rig){
	"a lost counter comes back as if its slots had been charged": func(r *rig) {
		for _, window := range allWindows {
			kept, lost := accountCharge("kept"+window.String(), per(1000, store.Day, window)), accountCharge("lost"+window.String(), per(1000, store.Day, window))
			count := store.Count{Limit: lost.Terms.Limits[0]}
			for range 5 {
				r.wait(7 * time.Hour)
				r.expect(store.Admitted, costing(200, kept))
				count.Slots = append(count.Slots, store.Slot{At: r.now(), Amount: 200})
			}
			used := r.peek(kept).usage().Used
			equal(r, "the usage of the slots", ledger.UsageOf(&count, r.now()), used)
			r.repair(lost, count, used)
			for range 5 {
				equal(r, "usage", r.peek(lost).usage(), r.peek(kept).usage())
				r.wait(6 * time.Hour)
			}
		}
	},

	"a counter is lowered only if it is as it was seen, with nothing in flight": func(r *rig) {
		c := accountCharge("a", per(100, store.Day, store.Calendar))
		r.expect(store.Admitted, costing(50, c))
		r.repair(c, r.booked(c, 20, 0), 50)
		r.repair(c, r.booked(c, 20, 49), 50)
		r.expect(store.Admitted, reserving(5, c))
		r.repair(c, r.booked(c, 20, 55), 55)
		r.wait(c.Terms.Lease)
		r.repair(c, r.booked(c, 20, 55), 20)
		r.repair(c, store.Count{Limit: c.Terms.Limits[0], Seen: 20}, 0)
	},

	"a counter that is raised keeps its reserves, which still settle": func(r *rig) {
		r.wait(time.Second) // A sliding window's slot has just ended.
		for _, window := range allWindows[:3] {
			c := accountCharge(window.String(), per(100, store.Day, window))
			x := r.expect(store.Admitted, reserving(10, c))
			r.wait(time.Second)
			r.repair(c, r.booked(c, 30, 0), 40)
			r.settle(x, c, 3)
			equal(r, "used", r.peek(c).usage().Used, 33)
		}
	},

	"a repair brings back the excess, draws nothing and reports nothing": func(r *rig) {
		c := notifying(goodwill(10), 100)
		r.deposit(c, 100)
		count := r.booked(c, 25, 0)
		count.Credit, count.Overage = 4, 11
		r.repair(c, count, 25)
		usage := r.peek(c).usage()
		equal(r, "beyond and prepaid", fmt.Sprint(usage.Beyond, usage.Prepaid), "15 4")
		r.repair(c, r.booked(c, 8, 25), 8)
		equal(r, "beyond", r.peek(c).usage().Beyond, 0)
		r.expectLeft(c, 100)
		r.expectEvents()
	},

	"a reserve on credit returns to it after a repair": func(r *rig) {
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, 100)
		r.expect(store.Admitted, costing(10, c))
		x := r.expect(store.Admitted, reserving(20, c))
		count := r.booked(c, 50, 0)
		count.Credit = 40
		r.repair(c, count, 70)
		r.fund(c, store.Funds{Added: 100, Used: 40})
		r.expectLeft(c, 40)
		r.settle(x, c, 1)
		r.expectLeft(c, 59)
	},

	"a balance is unknown until it is funded, and lacking it is no offence": func(r *rig) {
		c := notifying(punished(monthly("a", 1, store.BeyondCredit), threeStrikes, time.Minute))
		r.admits(1, 9, c)
		standing := r.expect(store.Limited, c).Standings[0]
		equal(r, "unknown, offence and backoff", fmt.Sprint(standing.BalanceUnknown, standing.Offence, standing.Backoff), "true false 0s")
		r.fund(c, store.Funds{})
		standing = r.expect(store.Limited, c).Standings[0]
		equal(r, "unknown and offence", fmt.Sprint(standing.BalanceUnknown, standing.Offence), "false true")
		r.expectEvents()
	},

	"a balance changes only from what was seen": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		for _, step := range []struct {
			funds store.Funds
			want  store.Balance
		}{
			{store.Funds{Added: 100, SeenAdded: 7, Used: 30}, store.Balance{Added: 100, Used: 30}},
			{store.Funds{Added: 90, SeenAdded: 7, Used: 20, SeenUsed: 29}, store.Balance{Added: 100, Used: 30}},
			{store.Funds{Added: -5, SeenAdded: 100, Used: 20, SeenUsed: 30}, store.Balance{Added: -5, Used: 20}},
			{store.Funds{Added: 50, SeenAdded: -5, Used: 25}, store.Balance{Added: 50, Used: 25}},
		} {
			r.fund(c, step.funds)
			equal(r, "balance", r.balance(c), step.want)
		}
		r.expect(store.Admitted, reserving(10, c))
		r.fund(c, store.Funds{Added: 50, Used: 25, SeenUsed: 35})
		r.expectLeft(c, 15)
	},
}
