package storetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
)

// grant deposits credit that lapses after some time.
func (r *rig) grant(c store.Charge, id string, amount int64, lasts time.Duration) {
	r.Helper()
	deposit := store.Deposit{ID: id, Amount: amount, Expires: r.now().Add(lasts)}
	_, _, err := part[store.Creditor](r).AddCredit(r.Context(), c.Credit, deposit)
	r.noError(err)
}

func (r *rig) expectLeft(c store.Charge, want int64) {
	r.Helper()
	equal(r, "credit left", r.balance(c).Left(), want)
}

// goodwill is a charge with overage and a balance.
func goodwill(count int64) store.Charge {
	c := metered("", monthly("a", count, store.BeyondOverage))
	c.Credit = beside(c, ":credit")
	return c
}

func funded(funding store.Funding, c store.Charge) store.Charge {
	c.Funding = funding
	return c
}

var walletTests = map[string]func(*rig){
	"charges that share a balance must fit it together": func(r *rig) {
		text := monthly("a", 0, store.BeyondCredit)
		audio := text
		audio.Record = beside(text, ":audio")
		r.deposit(text, "pay", 25)
		equal(r, "admitted", r.admitsInParallel(50, costing(4, text), costing(6, audio)), 2)
		r.expectLeft(text, 5)
		r.expect(store.Admitted, costing(5, audio))
	},

	"a balance that another rule has reserved is not spent": func(r *rig) {
		text := monthly("a", 0, store.BeyondCredit)
		audio := text
		audio.Record = beside(text, ":audio")
		r.deposit(text, "pay", 25)
		r.expect(store.Admitted, audio)
		r.expect(store.Admitted, reserving(24, text))
		equal(r, "spent", r.expect(store.Limited, audio).usage().Spent, false)
	},

	"a guess above the need passes a balance once": func(r *rig) {
		c := reserving(1000, monthly("a", 0, store.BeyondCredit))
		c.Need = 1
		r.deposit(c, "pay", 5)
		equal(r, "admitted", r.admitsInParallel(50, c), 1)
	},

	"what lapses first is spent first": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		r.expect(store.Admitted, costing(30, c))
		r.wait(time.Second)
		r.grant(c, "long", 10, store.Week)
		r.grant(c, "short", 10, store.Day)
		r.expect(store.Admitted, costing(7, c))
		r.wait(store.Day)
		r.expectLeft(c, 80)
		r.expect(store.Admitted, costing(4, c))
		r.wait(store.Week)
		r.expect(store.Limited, costing(71, c))
		r.wait(store.Year)
		r.expect(store.Admitted, costing(70, c))
		equal(r, "balance", r.balance(c), store.Balance{Added: 120, Used: 111, Lapsed: 9})
	},

	"a refund revives no lapsed credit, and loses no lasting credit": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		r.grant(c, "trial", 10, 10*time.Second)
		first, second := r.expect(store.Admitted, reserving(10, c)), r.expect(store.Admitted, reserving(50, c))
		third := r.expect(store.Admitted, reserving(1, c))
		r.wait(20 * time.Second)
		r.expect(store.Admitted, costing(5, c))
		r.settle(first, c, 1)
		r.settle(second, c, 2)
		r.settle(third, c, 4)
		equal(r, "balance", r.balance(c), store.Balance{Added: 110, Used: 12, Lapsed: 3})
	},

	"a reserve from before a trial goes back to lasting credit": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, "pay", 100)
		early := r.expect(store.Admitted, reserving(60, c))
		r.wait(time.Second)
		r.grant(c, "trial", 10, time.Hour)
		r.settle(early, c, 1)
		r.wait(time.Hour)
		r.expectLeft(c, 99)
	},

	"no debt comes back when credit lapses": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		r.deposit(c, "pay", 1)
		r.settle(r.expect(store.Admitted, reserving(1, c)), c, 4)
		r.wait(time.Second)
		r.grant(c, "trial", 10, time.Hour)
		r.deposit(c, "taken back", -5)
		r.expectLeft(c, 2)
		r.wait(time.Hour)
		r.expectLeft(c, 0)
	},

	"a balance takes a bounded number of deposits that lapse": func(r *rig) {
		c := monthly("a", 0, store.BeyondCredit)
		for i := range store.MaxLots {
			r.grant(c, fmt.Sprint(i), 1, time.Hour)
		}
		_, _, err := part[store.Creditor](r).AddCredit(r.Context(), c.Credit, store.Deposit{ID: "more", Amount: 1, Expires: r.now()})
		equal(r, "one more is an error", errors.Is(err, store.ErrTooManyLots), true)
		r.wait(2 * store.Month)
		r.grant(c, "more", 1, time.Hour)
		r.expectLeft(c, 1)
	},

	"credit pays for overage first": func(r *rig) {
		c := goodwill(10)
		r.deposit(c, "sorry", 5)
		r.admits(18, 18, c)
		usage := r.peek(c).usage()
		equal(r, "beyond and prepaid", fmt.Sprint(usage.Beyond, usage.Prepaid), "8 5")
		r.expectDay(c, "[{ 18 3 5}]")
		r.expectLeft(c, 0)
	},

	"refunds undo overage and credit in the order that they came": func(r *rig) {
		c := goodwill(0)
		r.expect(store.Admitted, costing(50, c))
		r.deposit(c, "sorry", 10)
		first, second := r.expect(store.Admitted, reserving(20, c)), r.expect(store.Admitted, reserving(20, c))
		r.settle(first, c, 1)
		r.settle(second, c, 2)
		r.expectDay(c, "[{ 53 50 3}]")
		r.expectLeft(c, 7)
	},

	"a charge that another account pays draws no credit": func(r *rig) {
		c := metered("", monthly("a", 2, store.BeyondCredit))
		r.deposit(c, "pay", 100)
		r.admits(2, 3, funded(store.CountOnly, c))
		r.settle(r.expect(store.Admitted, reserving(500, funded(store.PaidElsewhere, c))), c, 600)
		equal(r, "used", r.peek(c).usage().Used, 2)
		r.expectDay(c, "[{ 602 0 0}]")
		r.expectLeft(c, 100)
	},
}
