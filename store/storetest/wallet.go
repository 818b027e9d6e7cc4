package storetest

import (
	"fmt"

	"github.com/plangate/plangate/store"
)

func (r *rig) expectLeft(c store.Charge, want int64) {
	r.Helper()
	equal(r, "credit left", r.balance(c).Left(), want)
}

// goodwill is a charge with overage and a balance.
func goodwill(count int64) store.Charge {
	c := monthly("a", count, store.BeyondOverage)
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
		r.deposit(text, 25)
		equal(r, "admitted", r.admitsInParallel(50, costing(4, text), costing(6, audio)), 2)
		r.expectLeft(text, 5)
		r.expect(store.Admitted, costing(5, audio))
	},

	"a balance that another rule has reserved is not spent": func(r *rig) {
		text := monthly("a", 0, store.BeyondCredit)
		audio := text
		audio.Record = beside(text, ":audio")
		r.deposit(text, 25)
		r.expect(store.Admitted, audio)
		r.expect(store.Admitted, reserving(24, text))
		equal(r, "spent", r.expect(store.Limited, audio).usage().Spent, false)
	},

	"a guess above the need passes a balance once": func(r *rig) {
		c := reserving(1000, monthly("a", 0, store.BeyondCredit))
		c.Need = 1
		r.deposit(c, 5)
		equal(r, "admitted", r.admitsInParallel(50, c), 1)
	},

	"credit pays for overage first": func(r *rig) {
		c := goodwill(10)
		r.deposit(c, 5)
		r.admits(18, 18, c)
		usage := r.peek(c).usage()
		equal(r, "beyond and prepaid", fmt.Sprint(usage.Beyond, usage.Prepaid), "8 5")
		r.expectLeft(c, 0)
	},

	"refunds undo overage and credit in the order that they came": func(r *rig) {
		c := goodwill(0)
		r.expect(store.Admitted, costing(50, c))
		r.deposit(c, 10)
		first, second := r.expect(store.Admitted, reserving(20, c)), r.expect(store.Admitted, reserving(20, c))
		r.settle(first, c, 1)
		r.settle(second, c, 2)
		usage := r.peek(c).usage()
		equal(r, "beyond and prepaid", fmt.Sprint(usage.Beyond, usage.Prepaid), "53 3")
		r.expectLeft(c, 7)
	},

	"a charge that another account pays draws no credit": func(r *rig) {
		c := monthly("a", 2, store.BeyondCredit)
		r.deposit(c, 100)
		r.admits(2, 3, funded(store.CountOnly, c))
		r.settle(r.expect(store.Admitted, reserving(500, funded(store.PaidElsewhere, c))), c, 600)
		equal(r, "used", r.peek(c).usage().Used, 2)
		r.expectLeft(c, 100)
	},
}
