package storetest

import (
	"fmt"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

func (r *rig) read(key store.Key) []byte {
	r.Helper()
	records, err := part[store.Lister](r).Read(r.Context(), []string{key.Name})
	r.noError(err)
	return records[0]
}

func (r *rig) summary(key store.Key) ledger.Summary {
	r.Helper()
	summary, err := ledger.Summarize(r.read(key), r.now())
	r.noError(err)
	return summary
}

func (r *rig) expectBanned(after string, limit int, want string) {
	r.Helper()
	names, err := part[store.Lister](r).Banned(r.Context(), "test:{", after, limit)
	r.noError(err)
	equal(r, "banned", fmt.Sprint(names), want)
}

var listTests = map[string]func(*rig){
	"accounts and their records are listed by the page": func(r *rig) {
		lister := part[store.Lister](r)
		for _, account := range []string{"b", "a", "ab", "c"} {
			plan := accountCharge(account, per(9, time.Hour, store.Fixed))
			rule := plan
			rule.Record = beside(plan, ":rule")
			r.expect(store.Admitted, plan, rule)
		}
		r.expect(store.Admitted, charge("ip:192.0.2.1", per(9, time.Hour, store.Fixed)))
		for after, want := range map[string]string{"": "[ab a b]", "a": "[b c]", "c": "[]"} {
			accounts, err := store.Accounts(r.Context(), lister, "test", after, 3)
			r.noError(err)
			equal(r, "accounts after "+after, fmt.Sprint(accounts), want)
		}
		var names []string
		for record, err := range store.Records(r.Context(), lister, "test:{a:a}", func(string) bool { return true }) {
			r.noError(err)
			names = append(names, record.Name)
		}
		equal(r, "records", fmt.Sprint(names), "[test:{a:a} test:{a:a}:rule]")
	},

	"bans are listed while they are in force": func(r *rig) {
		earner := punished(charge("ip:1", per(1, time.Second, store.Sliding)), threeStrikes, 0)
		r.admits(1, 4, earner)
		r.amend(accountCharge("a"), store.Amendment{BanFor: time.Hour})
		r.amend(charge("ip:2"), store.Amendment{BanFor: time.Hour})
		r.expectBanned("", 2, "[test:{a:a} test:{ip:1}]")
		r.expectBanned("test:{ip:1}", 2, "[test:{ip:2}]")
		r.amend(accountCharge("a"), store.Amendment{Pardon: true})
		r.wait(2 * time.Minute)
		r.expectBanned("", 1, "[test:{ip:2}]")
	},

	"a record keeps its label for as long as it counts": func(r *rig) {
		c := accountCharge("a", per(9, time.Hour, store.Fixed))
		c.Label = "large"
		r.expect(store.Admitted, c)
		equal(r, "label", r.summary(c.Record).Label, "large")
		r.wait(time.Hour)
		equal(r, "summary", r.summary(c.Record), ledger.Summary{})
	},
}
