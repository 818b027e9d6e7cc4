package storetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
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

func (r *rig) deposit(c store.Charge, id string, amount int64) (added bool) {
	r.Helper()
	_, added, err := part[store.Creditor](r).AddCredit(r.Context(), c.Credit, store.Deposit{ID: id, Amount: amount})
	r.noError(err)
	return added
}

func (r *rig) balance(c store.Charge) store.Balance {
	r.Helper()
	balance, err := part[store.Creditor](r).Balance(r.Context(), c.Credit)
	r.noError(err)
	return balance
}

var creditTests = map[string]func(*rig){
	"parallel requests get exactly the count and the credit": func(r *rig) {
		c := monthly("a", 5, store.BeyondCredit)
		r.deposit(c, "first", 20)
		equal(r, "admitted", r.admitsInParallel(200, c), 25)
		equal(r, "balance", r.balance(c), store.Balance{Added: 20, Used: 20})
		r.deposit(c, "second", 2)
		r.admits(2, 3, c)
		r.wait(store.Month)
		r.admits(5, 6, c)
	},

	"a deposit counts once, and a negative one corrects": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		creditor := part[store.Creditor](r)
		equal(r, "added", r.deposit(c, "pay", 10), true)
		equal(r, "added again", r.deposit(c, "pay", 10), false)
		equal(r, "added with a longer id", r.deposit(c, "payback", -3), true)
		_, _, err := creditor.AddCredit(r.Context(), c.Credit, store.Deposit{ID: "pay", Amount: 11})
		equal(r, "another amount is an error", errors.Is(err, store.ErrDepositDiffers), true)
		r.admits(7, 9, c)
		deposits, err := creditor.Deposits(r.Context(), c.Credit, "pay", 5)
		r.noError(err)
		equal(r, "deposits after the first", fmt.Sprint(deposits), fmt.Sprint([]store.Deposit{{ID: "payback", Amount: -3, At: r.now()}}))
	},

	"credit never expires": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, "pay", 2)
		r.wait(20 * store.Year)
		equal(r, "added again", r.deposit(c, "pay", 2), false)
		r.admits(2, 3, c)
	},

	"a charge that straddles the count and the credit is split": func(r *rig) {
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		r.expect(store.Admitted, costing(7, c))
		x := r.expect(store.Admitted, costing(8, c))
		equal(r, "beyond", x.usage().Beyond, 5)
		equal(r, "credit", x.Standings[0].Credit, 95)
		r.expect(store.Limited, costing(96, c))
	},

	"a reserve is held against credit, and returned to it": func(r *rig) {
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		first, second := r.expect(store.Admitted, reserving(60, c)), r.expect(store.Admitted, reserving(50, c))
		equal(r, "spent while reserves are in flight", r.expect(store.Limited, c).usage().Spent, false)
		r.settle(first, c, 4)
		r.settle(second, c, 9)
		equal(r, "balance", r.balance(c), store.Balance{Added: 100, Used: 3})
	},

	"a reserve returns to credit after its month has ended": func(r *rig) {
		r.at("2028-01-31T23:59:50Z")
		c := monthly("a", 10, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		slow := r.expect(store.Admitted, reserving(60, c))
		r.wait(20 * time.Second)
		r.expect(store.Admitted, costing(12, c))
		r.settle(slow, c, 15)
		equal(r, "credit used", r.balance(c).Used, 5+2)
	},

	"a parent without room costs no credit": func(r *rig) {
		team, parent := monthly("team", 0, store.BeyondCredit), accountCharge("parent", per(30, store.Month, store.Calendar))
		r.deposit(team, "pay", 100)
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
