package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// accountCharge is like charge, in a record of an account.
func accountCharge(account string, limits ...store.Limit) store.Charge {
	c := charge(store.AccountOwner+account, limits...)
	c.Record.Class = store.Pinned
	return c
}

// beside names another record of a charge's account.
func beside(c store.Charge, suffix string) store.Key {
	return store.Key{Name: c.Record.Name + suffix, Class: store.Pinned}
}

// monthly is a charge on a monthly count that an account may go beyond.
func monthly(account string, count int64, beyond store.Beyond) store.Charge {
	c := accountCharge(account, store.Limit{Name: "monthly", Count: count, Period: store.Month, Window: store.Calendar, Beyond: beyond})
	if beyond == store.BeyondCredit {
		c.Credit = beside(c, ":credit")
	}
	return c
}

// deposit adds to a charge's balance, as the books would.
func (r *rig) deposit(c store.Charge, amount int64) {
	r.Helper()
	seen := r.balance(c)
	r.fund(c, store.Funds{Added: seen.Added + amount, SeenAdded: seen.Added, Used: seen.Used})
}

func (r *rig) fund(c store.Charge, funds store.Funds) {
	r.Helper()
	r.noError(part[store.Editor](r).Amend(r.Context(), c.Credit, store.Amendment{Funds: &funds}))
}

func (r *rig) balance(c store.Charge) store.Balance {
	r.Helper()
	balance, _, err := ledger.ReadBalance(r.read(c.Credit))
	r.noError(err)
	return balance
}

var creditTests = map[string]func(*rig){
	"parallel requests get exactly the count and the credit": func(r *rig) {
		c := monthly("a", 5, store.BeyondCredit)
		r.deposit(c, 20)
		equal(r, "admitted", r.admitsInParallel(200, c), 25)
		equal(r, "balance", r.balance(c), store.Balance{Added: 20, Used: 20})
		r.deposit(c, 2)
		r.admits(2, 3, c)
		r.wait(store.Month)
		r.admits(5, 6, c)
	},

	"credit never expires": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, 2)
		r.wait(20 * store.Year)
		r.admits(2, 3, c)
	},

	"a charge that straddles the count and the credit is split": func(r *rig) {
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, 100)
		r.expect(store.Admitted, costing(7, c))
		x := r.expect(store.Admitted, costing(8, c))
		equal(r, "beyond", x.usage().Beyond, 5)
		equal(r, "credit", x.Standings[0].Credit, 95)
		r.expect(store.Limited, costing(96, c))
	},

	"a reserve is held against credit, and returned to it": func(r *rig) {
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, 100)
		first, second := r.expect(store.Admitted, reserving(60, c)), r.expect(store.Admitted, reserving(50, c))
		equal(r, "spent while reserves are in flight", r.expect(store.Limited, c).usage().Spent, false)
		r.settle(first, c, 4)
		r.settle(second, c, 9)
		equal(r, "balance", r.balance(c), store.Balance{Added: 100, Used: 3})
	},

	"a reserve returns to credit after its month has ended": func(r *rig) {
		r.at("2028-01-31T23:59:50Z")
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, 100)
		slow := r.expect(store.Admitted, reserving(60, c))
		r.wait(20 * time.Second)
		r.expect(store.Admitted, costing(12, c))
		r.settle(slow, c, 15)
		equal(r, "credit used", r.balance(c).Used, 5+2)
	},

	"a parent without room costs no credit": func(r *rig) {
		team, parent := monthly("team", 0, store.BeyondCredit), accountCharge("parent", per(30, store.Month, store.Calendar))
		r.deposit(team, 100)
		r.admits(30, 40, team, parent)
		equal(r, "credit used", r.balance(team).Used, 30)
	},

	"overage is counted up to its cap": func(r *rig) {
		c := monthly("a", 10, store.BeyondOverage)
		c.Terms.Limits[0].Cap = 25
		equal(r, "admitted", r.admitsInParallel(100, c), 25)
		equal(r, "overage", r.peek(c).usage().Beyond, 15)
	},

	"a raise leaves the overage as it was billed": func(r *rig) {
		r.admits(15, 15, monthly("a", 10, store.BeyondOverage))
		raised := monthly("a", 12, store.BeyondOverage)
		r.admits(3, 3, raised)
		equal(r, "overage", r.peek(raised).usage().Beyond, 5+1)
	},
}
