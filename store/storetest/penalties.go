package storetest

import (
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

func punished(c store.Charge, ban store.Ban, maxBackoff time.Duration) store.Charge {
	c.Terms.Ban, c.Terms.MaxBackoff, c.Offender, c.Own = ban, maxBackoff, c.Record, true
	return c
}

var threeStrikes = store.Ban{After: 3, Within: 10 * time.Minute, For: []time.Duration{2 * time.Minute, 10 * time.Minute}}

var penaltyTests = map[string]func(*rig){
	"offences that no limit saw earn a ban, and none counts during it": func(r *rig) {
		ban := store.Ban{After: 2, Within: time.Hour, For: []time.Duration{time.Minute}}
		address, account := charge("address").Record, charge("account").Record
		send := func(offences store.Offences) store.Verdict {
			outcome, err := offences.Send(r.Context(), r.store)
			r.noError(err)
			return outcome.Verdict
		}
		first, second := store.Offence{Offender: address, Ban: ban}, store.Offence{Offender: account, Ban: ban}
		equal(r, "verdict", send(store.Offences{first}), store.Limited)
		equal(r, "verdict", send(store.Offences{second, first}), store.Limited)
		equal(r, "verdict during the ban", send(store.Offences{second, first}), store.Banned)
		standings := r.peek(store.Offences{first, second}.Charges()...).Standings
		equal(r, "the address's ban", standings[0].Ban, time.Minute)
		equal(r, "the account's ban", standings[1].Ban, 0)
	},

	"bans grow, and are forgotten after a day": func(r *rig) {
		c := punished(charge("a", per(1, time.Second, store.Sliding)), threeStrikes, 0)
		offend := func(want time.Duration) {
			r.Helper()
			r.admits(1, 3, c)
			equal(r, "ban", r.expect(store.Limited, c).Standings[0].Ban, want)
			r.wait(want - time.Second)
			equal(r, "ban", r.expect(store.Banned, c).Standings[0].Ban, time.Second)
			r.wait(time.Second)
		}
		offend(2 * time.Minute)
		offend(10 * time.Minute)
		r.wait(store.BanMemory - time.Second)
		offend(10 * time.Minute)
		r.wait(store.BanMemory)
		offend(2 * time.Minute)
	},

	"an unsettled request keeps no ban from starting": func(r *rig) {
		c := punished(charge("a", per(2, time.Minute, store.Sliding)), threeStrikes, 0)
		c.Lease, c.Terms.Concurrent = store.LongLease, 10
		r.admits(2, 5, c)
		r.expect(store.Banned, c)
	},

	"a limit that admits nothing earns a ban, but no backoff": func(r *rig) {
		c := punished(charge("a", per(0, time.Second, store.Sliding)), threeStrikes, time.Hour)
		c.Cost = 0
		for range 3 {
			standing := r.expect(store.Limited, c).Standings[0]
			equal(r, "offence", standing.Offence, true)
			equal(r, "backoff", standing.Backoff, 0)
		}
		equal(r, "ban", r.expect(store.Banned, c).Standings[0].Ban, 2*time.Minute)
	},

	"a ban says which limit was broken, how often and when": func(r *rig) {
		daily := store.Limit{Name: "one a day, or so", Count: 1, Period: store.Day}
		c := punished(charge("a", per(9, time.Second, store.Sliding), daily), threeStrikes, 0)
		r.admits(1, 4, c)
		r.wait(2 * time.Minute)
		began := r.now()
		r.admits(0, 3, c)
		r.wait(time.Minute)
		got := r.summary(c.Offender)
		want := ledger.Summary{
			BannedSince: began, BannedUntil: began.Add(10 * time.Minute),
			BanLimit: daily.Name, BanOffences: 3, BanNumber: 2, Used: got.Used, Expires: got.Expires,
		}
		equal(r, "summary", got, want)
	},

	"a shorter ban replaces a longer one only with a pardon": func(r *rig) {
		c := punished(charge("a"), store.Ban{}, 0)
		began := r.now()
		r.amend(c, store.Amendment{BanFor: 2 * time.Hour})
		r.wait(time.Minute)
		r.amend(c, store.Amendment{BanFor: time.Minute})
		equal(r, "ban", r.expect(store.Banned, c).Standings[0].Ban, 119*time.Minute)
		equal(r, "since", r.summary(c.Offender).BannedSince, began)
		r.amend(c, store.Amendment{Pardon: true, BanFor: time.Minute})
		equal(r, "ban", r.expect(store.Banned, c).Standings[0].Ban, time.Minute)
	},

	"offences far apart bring no ban": func(r *rig) {
		c := punished(charge("a", per(1, time.Second, store.Sliding)), threeStrikes, 0)
		for range 10 {
			r.admits(1, 2, c)
			r.wait(6 * time.Minute)
		}
	},

	"a ban covers the offender's other buckets, and charges none": func(r *rig) {
		one := punished(charge("a", per(1, time.Hour, store.Sliding)), threeStrikes, 0)
		one.Record.Name += ":one"
		two := one
		two.Record.Name += ":two"
		r.admits(1, 4, one)
		equal(r, "used", r.expect(store.Banned, two).usage().Used, 0)
	},

	"only the caller's own spent limit is an offence": func(r *rig) {
		shared := punished(charge("shared", per(1, time.Hour, store.Sliding)), threeStrikes, time.Hour)
		shared.Own = false
		crowded := reserving(0, punished(charge("crowded"), threeStrikes, time.Hour))
		crowded.Terms.Concurrent = 1
		inFlight := reserving(1, punished(charge("in flight", per(1, time.Hour, store.Sliding)), threeStrikes, time.Hour))
		for _, c := range []store.Charge{shared, crowded, inFlight} {
			r.admits(1, 10, c)
			standing := r.expect(store.Limited, c).Standings[0]
			equal(r, c.Record.Name+" punished", standing.Offence || standing.Ban+standing.Backoff > 0, false)
		}
		bystander := punished(charge("bystander", per(5, time.Hour, store.Sliding)), threeStrikes, time.Hour)
		r.admits(0, 10, bystander, shared)
		r.expect(store.Admitted, bystander)
	},

	"backoff doubles once a wait, up to its most": func(r *rig) {
		c := punished(charge("a", per(1, 10*time.Second, store.Fixed)), store.Ban{}, time.Minute)
		r.expect(store.Admitted, c)
		for _, step := range []struct{ after, want time.Duration }{
			{0, 10 * time.Second},
			{500 * time.Millisecond, 9500 * time.Millisecond}, // The same burst.
			{1500 * time.Millisecond, 20 * time.Second},
			{3 * time.Second, 17 * time.Second}, // The first wait has doubled already.
			{5 * time.Second, 40 * time.Second},
			{12 * time.Second, time.Minute},
			{30 * time.Second, time.Minute},
		} {
			r.wait(step.after)
			equal(r, "backoff", r.expect(store.Limited, c).Standings[0].Backoff, step.want)
		}
		r.wait(time.Minute)
		r.expect(store.Admitted, c)
		equal(r, "backoff after a wait in silence", r.expect(store.Limited, c).Standings[0].Backoff, 10*time.Second)
	},
}
