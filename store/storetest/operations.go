package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
)

func (r *rig) refund(c store.Charge, chargedAt time.Time) {
	r.Helper()
	refund := store.Refund{Charges: []store.Charge{c}, ChargedAt: chargedAt}
	r.noError(part[store.Editor](r).Refund(r.Context(), refund))
}

func (r *rig) amend(c store.Charge, change store.Amendment) {
	r.Helper()
	r.noError(part[store.Editor](r).Amend(r.Context(), c.Record, change))
}

var operationTests = map[string]func(*rig){
	"a refund gives back what is used, and no more": func(r *rig) {
		for _, window := range allWindows {
			c := charge(window.String(), per(10, store.Day, window))
			for range 3 {
				r.admits(1, 1, costing(3, c))
				r.wait(30 * time.Minute)
			}
			r.refund(costing(5, c), time.Time{})
			equal(r, "used", r.peek(c).usage().Used, 4)
			r.refund(costing(50, c), time.Time{})
			r.admits(10, 11, c)
		}
	},

	"a dated refund gives nothing in a later window": func(r *rig) {
		for _, window := range allWindows[:3] {
			c := charge(window.String(), per(2, time.Second, window))
			old := r.expect(store.Admitted, c).Now
			r.wait(time.Second)
			r.admits(2, 2, c)
			r.refund(c, old)
			r.admits(0, 1, c)
			r.refund(c, r.now())
			r.admits(1, 2, c)
		}
	},

	"salted limits in one record take their own costs": func(r *rig) {
		for _, window := range allWindows {
			salted := per(10, store.Day, window)
			salted.Salt = 1 << 31
			one, three := charge(window.String(), per(10, store.Day, window)), costing(3, charge(window.String(), salted))
			r.admits(3, 4, one, three)
			equal(r, "used", r.peek(one).usage().Used, 3)
			equal(r, "used of the salted", r.peek(three).usage().Used, 9)
		}
	},

	"alternatives refuse only when none has room": func(r *rig) {
		small, large := charge("a", per(1, time.Hour, store.Fixed), per(9, store.Day, store.Fixed)), charge("a", per(3, time.Hour, store.Fixed))
		small.Alternative, large.Alternative, large.Record.Name = true, true, large.Record.Name+":large"
		r.admits(3, 5, small, large)
		equal(r, "used of the day", r.peek(small).Standings[0].Limits[1].Used, 1)
	},

	"a group of alternatives is charged whole or not at all": func(r *rig) {
		alternative := func(name string, group uint16, count int64) store.Charge {
			c := charge("a", per(count, time.Hour, store.Fixed))
			c.Record.Name += name
			c.Alternative, c.Group = true, group
			return c
		}
		small, large, other := alternative(":small", 1, 1), alternative(":large", 1, 9), alternative(":other", 2, 3)
		r.admits(3, 5, small, large, other)
		equal(r, "used of the large", r.peek(large).usage().Used, 1)
	},

	"an aligned window counts whole periods from 1970": func(r *rig) {
		c := charge("a", store.Limit{Count: 1, Period: store.Week, Window: store.Calendar, Aligned: true})
		equal(r, "end", r.now().Add(r.expect(store.Admitted, c).usage().Reset).UTC().Format(time.DateTime), "2028-01-13 00:00:00")
		r.admits(1, 2, charge("a", per(1, store.Week, store.Calendar)))
	},

	"a quota renews on its billing day, or the last of a shorter month": func(r *rig) {
		r.at("2027-01-31T00:00:00Z")
		renews := store.Anniversary{Month: time.January, Day: 31}
		monthly := charge("a", store.Limit{Count: 1, Period: store.Month, Window: store.Calendar, Renews: renews})
		for _, want := range []string{"2027-02-28", "2027-03-31", "2027-04-30"} {
			r.admits(1, 1, monthly)
			r.wait(r.expect(store.Limited, monthly).usage().Wait)
			equal(r, "renewal", r.now().UTC().Format(time.DateTime), want+" 00:00:00")
		}
		yearly := charge("b", store.Limit{Count: 1, Period: store.Year, Window: store.Calendar, Renews: store.Anniversary{Month: time.February, Day: 29}})
		for _, want := range []string{"2028-02-29", "2029-02-28"} {
			r.wait(r.expect(store.Admitted, yearly).usage().Reset)
			equal(r, "renewal", r.now().UTC().Format(time.DateTime), want+" 00:00:00")
		}
	},

	"an operator bans, pardons and resets": func(r *rig) {
		c, unlimited := charge("a", per(2, store.Day, store.Sliding)), charge("a")
		c.Offender, unlimited.Offender = c.Record, c.Record
		r.admits(1, 1, unlimited)
		r.admits(1, 1, c)
		r.amend(c, store.Amendment{BanFor: time.Hour})
		equal(r, "ban", r.expect(store.Banned, c).Standings[0].Ban, time.Hour)
		r.expect(store.Banned, unlimited)
		r.amend(c, store.Amendment{Reset: true})
		r.expect(store.Banned, c)
		r.amend(c, store.Amendment{Pardon: true})
		r.admits(2, 3, c)
		r.amend(c, store.Amendment{Pardon: true})
		r.admits(0, 1, c)
	},

	"records are scanned by their names, and loaded again": func(r *rig) {
		lister := part[store.Lister](r)
		for _, owner := range []string{"a*%_", "ab", "b"} {
			r.admits(2, 2, charge(owner, per(9, time.Hour, store.Fixed)))
		}
		for prefix, want := range map[string]int{"test:{": 3, "test:{a": 2, "test:{a*": 1, "test:{a_": 0, "Test:{": 0} {
			names := map[string]bool{}
			for record, err := range store.Scan(r.Context(), lister, prefix) {
				r.noError(err)
				names[record.Name] = true
			}
			equal(r, "records under "+prefix, len(names), want)
		}
		copied := charge("copy", per(9, time.Hour, store.Fixed))
		r.noError(lister.LoadRecords(r.Context(), []store.Record{{Name: copied.Record.Name, Data: r.read(charge("b").Record)}}))
		r.admits(7, 8, copied)
	},
}
