package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
)

// renewing is a monthly count of 10 with a billing day, or with none for 0. The tests start on 10 January.
func renewing(day int, beyond store.Beyond) store.Charge {
	c := notifying(monthly("a", 10, beyond), 100)
	c.Terms.Limits[0].Renews.Day = day
	return c
}

func (r *rig) expectRenewal(x result, date string) {
	r.Helper()
	equal(r, "renewal", x.Now.Add(x.usage().Reset).UTC().Format(time.DateTime), date+" 00:00:00")
}

var renewalTests = map[string]func(*rig){
	"a billing day that has just passed starts a period at once": func(r *rig) {
		r.admits(10, 11, renewing(0, store.BeyondRefuse))
		r.at("2028-01-15T09:00:00Z")
		moved := renewing(15, store.BeyondRefuse)
		equal(r, "used", r.peek(moved).usage().Used, 0)
		r.admits(10, 11, moved)
		r.expectRenewal(r.expect(store.Limited, moved), "2028-02-15")
		r.expectEvents("share 100 10", "share 100 10")
	},

	"a billing day that is yet to come ends the period early": func(r *rig) {
		r.admits(10, 10, renewing(0, store.BeyondRefuse))
		moved := renewing(15, store.BeyondRefuse)
		r.expectRenewal(r.expect(store.Limited, moved), "2028-01-15")
		r.at("2028-01-15T00:00:00Z")
		r.admits(10, 11, moved)
	},

	"a longer period keeps its usage and its overage past the old end": func(r *rig) {
		r.admits(12, 12, renewing(0, store.BeyondOverage))
		moved := renewing(5, store.BeyondOverage)
		r.expectRenewal(r.peek(moved), "2028-02-05")
		r.at("2028-02-03T00:00:00Z")
		r.admits(7, 7, moved)
		equal(r, "overage", r.peek(moved).usage().Beyond, 9)
		r.expectEvents("share 100 10")
	},

	"a billing day that is cleared gives the calendar's month again": func(r *rig) {
		r.admits(10, 10, renewing(5, store.BeyondRefuse))
		r.at("2028-02-01T00:00:00Z")
		r.admits(10, 11, renewing(0, store.BeyondRefuse))
	},

	"a look under another billing day ends no period": func(r *rig) {
		own := renewing(5, store.BeyondRefuse)
		r.admits(10, 10, own)
		r.at("2028-02-02T00:00:00Z")
		r.peek(renewing(0, store.BeyondRefuse))
		r.expect(store.Limited, own)
	},
}
