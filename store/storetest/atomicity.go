package storetest

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

var atomicityTests = map[string]func(*rig){
	"parallel requests get exactly the limit": func(r *rig) {
		for _, window := range allWindows {
			equal(r, "admitted", r.admitsInParallel(500, charge(window.String(), per(100, time.Hour, window))), 100)
		}
	},

	"a lack of room in one window uses none of the other": func(r *rig) {
		c := charge("a", per(10, time.Second, store.Sliding), per(25, store.Day, store.Sliding))
		for _, want := range []int{10, 10, 5} {
			r.admits(want, 30, c)
			r.wait(time.Second)
		}
		equal(r, "used this second", r.expect(store.Limited, c).usage().Used, 0)
	},

	"a lack of room in one record uses none of another": func(r *rig) {
		shared := charge("all", per(10, time.Minute, store.Sliding))
		r.admits(3, 50, shared, charge("greedy", per(3, time.Minute, store.Sliding)))
		other := charge("other", per(100, time.Minute, store.Sliding))
		r.admits(7, 20, other, shared)
		equal(r, "used", r.peek(other).usage().Used, 7)
	},

	"parallel requests over shared records are charged to all or none": func(r *rig) {
		shared, own := charge("all", per(40, time.Hour, store.Fixed)), charge("a", per(1000, time.Hour, store.Fixed))
		admitted := r.admitsInParallel(200, own, shared)
		equal(r, "admitted", admitted, 40)
		equal(r, "used", r.peek(own).usage().Used, admitted)
	},

	"a peek changes nothing": func(r *rig) {
		c := punished(charge("a", per(1, time.Hour, store.Sliding)), store.Ban{After: 1, Within: time.Hour, For: []time.Duration{time.Hour}}, 0)
		equal(r, "verdict", r.peek(c).Verdict, store.Admitted)
		r.expect(store.Admitted, c)
		equal(r, "verdict", r.peek(c).Verdict, store.Limited)
		r.expect(store.Limited, c)
	},

	"a cost fits whole or not at all": func(r *rig) {
		for _, window := range allWindows {
			c := charge(window.String(), per(10, time.Hour, window))
			equal(r, "usage", r.expect(store.Limited, costing(11, c)).usage(), store.Usage{Wait: store.Never})
			r.admits(2, 3, costing(4, c))
			r.admits(2, 3, c)
			r.expect(store.Admitted, costing(0, c))
		}
	},

	"a shadow limit counts as if it refused, and refuses nothing": func(r *rig) {
		c := charge("a", store.Limit{Count: 2, Period: time.Hour, Shadow: true}, per(4, time.Hour, store.Sliding))
		r.admits(2, 2, c)
		equal(r, "usage", r.expect(store.Admitted, c).usage(), store.Usage{Used: 2, Reset: time.Hour, Wait: time.Hour, Spent: true})
		r.admits(1, 3, c)
	},

	"a request may have the most charges and limits": func(r *rig) {
		var limits []store.Limit
		for i := range store.MaxLimits {
			limits = append(limits, per(1, time.Duration(i+1)*time.Hour, store.Sliding))
		}
		charges := []store.Charge{charge("a", limits...)}
		for i := 1; i < store.MaxCharges; i++ {
			charges = append(charges, charge("a", limits[0]))
			charges[i].Record.Name += fmt.Sprint(":", i)
		}
		r.admits(1, 2, charges...)
	},
}

func (r *rig) admitsInParallel(of int, charges ...store.Charge) int64 {
	var admitted atomic.Int64
	var all sync.WaitGroup
	for range 50 {
		all.Go(func() {
			for range of / 50 {
				outcome, err := r.store.Decide(r.Context(), store.Txn{Charges: charges, Ticket: r.tickets.Add(1)})
				if err != nil {
					r.Error(err)
				} else if outcome.Verdict == store.Admitted {
					admitted.Add(1)
				}
			}
		})
	}
	all.Wait()
	return admitted.Load()
}
