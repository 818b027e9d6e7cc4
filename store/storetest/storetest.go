// Package storetest is the conformance suite for a store.Store.
package storetest

import (
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
)

// Open returns an empty store that reads its time from clock.
type Open func(t *testing.T, clock func() time.Time) store.Store

// Run checks the stores that open returns. It never sleeps. A store may delete a
// record as soon as the clock has reached its expiry: no test needs it after that.
func Run(t *testing.T, open Open) {
	for _, group := range []map[string]func(*rig){
		windowTests, atomicityTests, holdTests, leaseTests, penaltyTests, operationTests, renewalTests,
		creditTests, walletTests, repairTests, eventTests, listTests, boardTests, modelTests,
	} {
		for name, test := range group {
			t.Run(name, func(t *testing.T) {
				r := &rig{T: t}
				r.at("2028-01-10T12:00:00Z")
				r.store = open(t, r.now)
				test(r)
			})
		}
	}
}

// rig is one test's store and clock.
type rig struct {
	*testing.T
	store   store.Store
	clock   atomic.Int64
	tickets atomic.Uint64
}

func (r *rig) now() time.Time { return time.UnixMilli(r.clock.Load()) }

func (r *rig) at(text string) {
	now, err := time.Parse(time.RFC3339, text)
	if err != nil {
		r.Fatal(err)
	}
	r.clock.Store(now.UnixMilli())
}

func (r *rig) wait(d time.Duration) { r.clock.Add(d.Milliseconds()) }

func (r *rig) zone(name string) *time.Location {
	zone, err := time.LoadLocation(name)
	if err != nil {
		r.Fatal(err)
	}
	return zone
}

// result is an outcome with the ticket that settles it.
type result struct {
	store.Outcome
	ticket uint64
}

func (x result) usage() store.Usage { return x.Standings[0].Limits[0] }

func (r *rig) send(txn store.Txn) result {
	r.Helper()
	txn.Ticket = r.tickets.Add(1) * 0x9E3779B97F4A7C15
	outcome, err := r.store.Decide(r.Context(), txn)
	if err != nil {
		r.Fatal(err)
	}
	return result{outcome, txn.Ticket}
}

func (r *rig) decide(charges ...store.Charge) result {
	r.Helper()
	return r.send(store.Txn{Charges: charges})
}

func (r *rig) peek(charges ...store.Charge) result {
	r.Helper()
	return r.send(store.Txn{Charges: charges, Op: store.OpPeek})
}

func (r *rig) expect(verdict store.Verdict, charges ...store.Charge) result {
	r.Helper()
	x := r.decide(charges...)
	if x.Verdict != verdict {
		r.Fatalf("at %v: verdict %d, want %d: %+v", r.now().UTC(), x.Verdict, verdict, x.Standings)
	}
	return x
}

// admits sends some requests at one instant, and checks how many pass.
func (r *rig) admits(want, of int, charges ...store.Charge) {
	r.Helper()
	got := 0
	for range of {
		if r.decide(charges...).Verdict == store.Admitted {
			got++
		}
	}
	if got != want {
		r.Fatalf("at %v: admitted %d of %d, want %d: %+v", r.now().UTC(), got, of, want, r.peek(charges...).Standings)
	}
}

func (r *rig) settle(x result, charge store.Charge, cost int64) bool {
	r.Helper()
	settlement := store.Settlement{Ticket: x.ticket, Holds: []store.Hold{charge.Hold(nil)}, Costs: []int64{cost}}
	settled, err := settlement.Send(r.Context(), r.store)
	if err != nil {
		r.Fatal(err)
	}
	return settled
}

func (r *rig) noError(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// part returns an optional part of the store, or skips the test if it lacks that.
func part[T any](r *rig) T {
	found, ok := store.As[T](r.store)
	if !ok {
		r.Skipf("the store is no %v", reflect.TypeFor[T]())
	}
	return found
}

func equal[T comparable](r *rig, what string, got, want T) {
	r.Helper()
	if got != want {
		r.Fatalf("at %v: %s = %v, want %v", r.now().UTC(), what, got, want)
	}
}

// charge costs 1 of some limits, in a record with an owner of its own.
func charge(owner string, limits ...store.Limit) store.Charge {
	return store.Charge{
		Record: store.Key{Name: "test:{" + owner + "}"}, Cost: 1, Need: 1,
		Terms: &store.Terms{Limits: limits, Lease: time.Minute},
	}
}

func costing(cost int64, c store.Charge) store.Charge {
	c.Cost, c.Need = cost, cost
	return c
}

func reserving(reserve int64, c store.Charge) store.Charge {
	c.Cost, c.Need = reserve, max(reserve, 1)
	c.Lease, c.Reserve = store.LongLease, reserve
	return c
}

func per(count int64, period time.Duration, window store.Window) store.Limit {
	return store.Limit{Count: count, Period: period, Window: window}
}

var allWindows = []store.Window{store.Sliding, store.Fixed, store.Calendar, store.Bucket}
