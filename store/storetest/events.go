package storetest

import (
	"fmt"
	"slices"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

func notifying(c store.Charge, shares ...int) store.Charge {
	c.Notify = &store.Notify{At: shares}
	return c
}

// takeEvents leases the events that are due for a minute.
func (r *rig) takeEvents() []store.Event {
	r.Helper()
	r.wait(time.Second)
	items, err := part[store.Board](r).Take(r.Context(), "test", store.EventQueue, 100, time.Minute)
	r.noError(err)
	events := make([]store.Event, len(items))
	for i, item := range items {
		events[i], err = ledger.DecodeEvent([]byte(item.Text))
		r.noError(err)
		equal(r, "the item's id", item.ID, events[i].ID)
	}
	return events
}

// expectEvents delivers the events that are due. Each is given as its kind, share and amount.
func (r *rig) expectEvents(want ...string) {
	r.Helper()
	kinds := map[store.EventKind]string{store.ShareReached: "share", store.CreditExhausted: "credit", store.BanStarted: "ban"}
	var got []string
	for _, event := range r.takeEvents() {
		got = append(got, fmt.Sprint(kinds[event.Kind], " ", event.Share, " ", event.Amount))
		r.noError(part[store.Board](r).Delete(r.Context(), "test", store.EventQueue, []string{event.ID}))
	}
	slices.Sort(got)
	equal(r, "events", fmt.Sprintf("%q", got), fmt.Sprintf("%q", want))
}

var eventTests = map[string]func(*rig){
	"each share is reported once a period": func(r *rig) {
		c := notifying(accountCharge("a", per(1000, time.Second, store.Fixed), per(100, store.Day, store.Calendar)), 80, 100)
		for range 2 {
			r.expect(store.Admitted, costing(79, c))
			r.expectEvents()
			equal(r, "admitted", r.admitsInParallel(50, c), 21)
			r.expectEvents("share 100 100", "share 80 80")
			r.wait(store.Day)
		}
	},

	"a reserve in flight reaches no share": func(r *rig) {
		c := notifying(reserving(90, accountCharge("a", per(100, store.Day, store.Fixed))), 80)
		r.settle(r.expect(store.Admitted, c), c, 5)
		x := r.expect(store.Admitted, c)
		r.expectEvents()
		r.settle(x, c, 77)
		r.expectEvents("share 80 82")
	},

	"the end of credit is reported once for each deposit": func(r *rig) {
		c := notifying(monthly("a", 0, store.BeyondCredit))
		r.deposit(c, 2)
		r.admits(2, 5, c)
		r.expectEvents("credit 0 0")
		r.deposit(c, 7)
		r.admits(1, 3, costing(4, c))
		r.expectEvents("credit 0 3")
	},

	"a request that is too large does not hide the real end of the credit": func(r *rig) {
		c := notifying(monthly("a", 0, store.BeyondCredit))
		r.deposit(c, 1000)
		inFlight := r.expect(store.Admitted, reserving(900, c))
		r.admits(0, 1, reserving(5000, c))
		r.admits(0, 1, costing(5000, c))
		r.expectEvents()
		r.settle(inFlight, c, 600)
		r.admits(0, 3, reserving(5000, c))
		r.expectEvents("credit 0 400")
		r.admits(13, 20, costing(30, c))
		r.expectEvents("credit 0 10")
	},

	"earned and given bans are reported": func(r *rig) {
		c := notifying(punished(accountCharge("a", per(1, time.Minute, store.Sliding)), threeStrikes, 0))
		r.admits(1, 9, c)
		r.expectEvents("ban 0 0")
		r.amend(c, store.Amendment{BanFor: time.Hour, Notify: true})
		r.expectEvents("ban 0 0")
	},

	"an event comes again with its id until it is deleted": func(r *rig) {
		c := notifying(monthly("a", 1, store.BeyondOverage), 100)
		c.Label = "model"
		x := r.expect(store.Admitted, c)
		first := r.takeEvents()
		equal(r, "events", len(first), 1)
		want := store.Event{
			ID: first[0].ID, Kind: store.ShareReached, At: x.Now, Record: c.Record.Name, Label: "model", Limit: "monthly",
			Share: 100, Capacity: 1, Amount: 1, Until: x.Now.Add(x.usage().Reset),
		}
		equal(r, "event", first[0], want)
		equal(r, "events within the lease", len(r.takeEvents()), 0)
		r.wait(time.Minute)
		equal(r, "events", fmt.Sprint(r.takeEvents()), fmt.Sprint([]store.Event{want}))
	},
}
