package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
)

var holdTests = map[string]func(*rig){
	"reserves are replaced by what was used, once": func(r *rig) {
		for _, window := range allWindows {
			c := reserving(100, charge(window.String(), per(1000, store.Day, window)))
			var held []result
			for range 10 {
				held = append(held, r.expect(store.Admitted, c))
			}
			equal(r, "spent while reserves are in flight", r.expect(store.Limited, c).usage().Spent, false)
			for _, x := range held {
				equal(r, "settled", r.settle(x, c, 40), true)
				equal(r, "settled again", r.settle(x, c, 40), false)
			}
			equal(r, "used", r.peek(c).usage().Used, 400)
			r.settle(r.expect(store.Admitted, c), c, 1200)
			usage := r.expect(store.Limited, c).usage()
			equal(r, "used", usage.Used, 1600)
			equal(r, "spent", usage.Spent, true)
		}
	},

	"a refund after the window has turned gives nothing": func(r *rig) {
		for _, window := range allWindows {
			c := charge(window.String(), per(10, time.Second, window))
			slow := r.expect(store.Admitted, reserving(10, c))
			r.wait(time.Second)
			r.admits(10, 10, c)
			r.settle(slow, c, 0)
			r.admits(0, 1, c)
		}
	},

	"a bucket that stayed in debt refunds in full": func(r *rig) {
		c := charge("a", per(100, 100*time.Second, store.Bucket))
		r.expect(store.Admitted, costing(50, c))
		slow := r.expect(store.Admitted, reserving(10, c))
		r.wait(20 * time.Second)
		r.expect(store.Admitted, c)
		r.settle(slow, c, 0)
		equal(r, "used", r.peek(c).usage().Used, 31)
	},

	"no reserve refuses only when nothing remains": func(r *rig) {
		c := reserving(0, charge("a", per(2, time.Hour, store.Sliding)))
		for _, cost := range []int64{0, 0, 0, 1, 0, 1} {
			r.settle(r.expect(store.Admitted, c), c, cost)
		}
		r.expect(store.Limited, c)
	},

	"a slot is freed by settling, or by its lease": func(r *rig) {
		c := reserving(0, charge("a"))
		c.Terms.Concurrent = 2
		first := r.expect(store.Admitted, c)
		r.wait(10 * time.Second)
		r.expect(store.Admitted, c)
		equal(r, "crowded", r.expect(store.Limited, c).Standings[0].NoFreeSlot, true)
		r.settle(first, c, 0)
		r.settle(first, c, 0)
		r.admits(1, 2, c)
		r.wait(c.Terms.Lease - time.Millisecond)
		r.admits(0, 1, c)
		r.wait(time.Millisecond)
		r.admits(2, 3, c)
	},

	"a call that outlasts its lease is still charged": func(r *rig) {
		c := reserving(1, charge("a", per(100, store.Day, store.Sliding)))
		slow, lost := r.expect(store.Admitted, c), r.expect(store.Admitted, c)
		r.wait(30 * time.Minute)
		equal(r, "settled", r.settle(slow, c, 50), true)
		r.wait(store.SettleWithin)
		equal(r, "settled too late", r.settle(lost, c, 0), false)
		equal(r, "used", r.peek(c).usage().Used, 51)
	},

	"a shadow concurrency limit only reports": func(r *rig) {
		c := reserving(0, charge("a"))
		c.Terms.Concurrent, c.Terms.ShadowConcurrent = 1, true
		equal(r, "crowded", r.expect(store.Admitted, c).Standings[0].NoFreeSlot, false)
		equal(r, "crowded", r.expect(store.Admitted, c).Standings[0].NoFreeSlot, true)
	},

	"a refused request holds nothing": func(r *rig) {
		slots := reserving(0, charge("a"))
		slots.Terms.Concurrent = 1
		r.admits(0, 3, slots, charge("b", per(0, time.Hour, store.Sliding)))
		r.admits(1, 2, slots)
	},
}
