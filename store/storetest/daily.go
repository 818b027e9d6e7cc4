package storetest

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// metered also counts a charge in its account's day.
func metered(model string, c store.Charge) store.Charge {
	c.Daily = store.Daily{Record: beside(c, ":day"), Keep: store.Week, Model: model}
	return c
}

func (r *rig) day(c store.Charge) []ledger.DailyRow {
	r.Helper()
	rows, err := ledger.ReadDaily(r.read(c.Daily.Record), r.now())
	r.noError(err)
	return rows
}

// expectDay takes the rows as text: each is a model, its amount, overage and credit.
func (r *rig) expectDay(c store.Charge, want string) {
	r.Helper()
	equal(r, "the day", fmt.Sprint(r.day(c)), want)
}

var dailyTests = map[string]func(*rig){
	"a day has what was admitted and settled, by model": func(r *rig) {
		c := accountCharge("a", per(100, time.Hour, store.Sliding))
		large, small := metered("large", c), metered("small", c)
		r.settle(r.expect(store.Admitted, reserving(50, large)), large, 20)
		r.settle(r.expect(store.Admitted, reserving(5, small)), small, 70)
		r.admits(10, 12, metered("", c))
		r.expectDay(large, "[{ 10 0 0} {large 20 0 0} {small 70 0 0}]")
		r.wait(store.Week)
		r.expectDay(large, "[]")
	},

	"a day tells overage and credit apart": func(r *rig) {
		over, prepaid := metered("", monthly("over", 10, store.BeyondOverage)), metered("m", monthly("prepaid", 10, store.BeyondCredit))
		r.deposit(prepaid, "pay", 4)
		r.admits(25, 25, over)
		r.admits(14, 25, prepaid)
		r.expectDay(over, "[{ 25 15 0}]")
		r.expectDay(prepaid, "[{m 14 0 4}]")
	},

	"a day alone refuses nothing": func(r *rig) {
		for _, model := range []string{"", "m"} {
			c := metered(model, accountCharge("a"+model))
			r.admits(3, 3, c.Daily.Charge(store.MaxCount))
			r.expectDay(c, fmt.Sprintf("[{%s 3000000000000 0 0}]", model))
		}
	},

	"invented models share one row": func(r *rig) {
		c := accountCharge("a", per(1000, time.Hour, store.Sliding))
		for i := range store.MaxModels + 30 {
			r.expect(store.Admitted, metered(fmt.Sprint("model", i), c))
		}
		rows := r.day(metered("", c))
		equal(r, "rows", len(rows), store.MaxModels+1)
		equal(r, "the row with no model", rows[0], ledger.DailyRow{Amount: 30})
	},
}
