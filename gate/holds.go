package gate

import (
	"slices"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// markHold keeps a charge in flight if the response decides its amount, or it takes a slot.
func markHold(charge *store.Charge, purpose item) {
	charge.Hold = purpose.report != nil
	charge.Slot = !charge.Hold && charge.Terms.Concurrent > 0
}

// follows reports whether the sender follows a request to its end when asked to.
func (p *pricer) follows() bool { return p.request.Declared.Has(parsed.FactFollows) }

// settles reports whether the sender tells of a request's end.
func (p *pricer) settles() bool { return p.request.supplies(parsed.FactSettles) }

// chooseFollowing has a request followed if it takes a slot, or its response must
// be read. All of its holds then go to the follower. For other charges Envoy's
// one call at the end is cheaper, and losing that call only keeps the reserve.
func (p *pricer) chooseFollowing(b *bill) {
	if !p.follows() {
		return
	}
	for i := range b.charges {
		takesSlot := b.charges[i].Holds() && b.charges[i].Terms.Concurrent > 0
		b.followed = b.followed || takesSlot || readsResponseBody(b.items[i].report)
	}
	for _, day := range b.days {
		b.followed = b.followed || readsResponseBody(day.item.report)
	}
	for i := range b.charges {
		markFollowed(&b.charges[i], b.items[i].report, b.followed)
	}
	for i := range b.days {
		markFollowed(&b.days[i].charge, b.days[i].item.report, b.followed)
	}
}

// markFollowed also has the store refund a default reserve that no follower takes
// up, as it may be far above what the request would have cost.
func markFollowed(charge *store.Charge, report *parsed.Report, followed bool) {
	charge.Followed = followed && charge.Holds()
	charge.RefundUnclaimed = charge.Followed && report != nil && report.LLM != "" && !report.ReserveWritten
}

// readsResponseBody reports whether a charge's amount is in the response's body.
func readsResponseBody(report *parsed.Report) bool {
	return report != nil && (report.LLM != "" || len(namesOf(parsed.ResponseJSON, report.Sources)) > 0)
}

// held is what an admitted request must settle when its response has ended.
type held struct {
	// ticket is "" if the request holds nothing.
	ticket string
	// readsBody says that settling needs the response's body.
	readsBody bool
}

func newHeld(a *assessment, id uint64, spent *receipt) held {
	var charges []heldCharge
	for i := range a.bill.charges {
		charge := &a.bill.charges[i]
		if charge.Holds() {
			charges = append(charges, newHeldCharge(charge, a.bill.items[i], spent.Standings[i].Limits))
		}
	}
	for i := range a.bill.days {
		day := &a.bill.days[i]
		if day.charge.Hold {
			charges = append(charges, newHeldCharge(&day.charge, day.item, nil))
		}
	}
	if len(charges) == 0 {
		return held{}
	}
	t := ticket{ID: id, Local: spent.storeErr != nil, Followed: a.bill.followed, Held: charges}
	if a.bill.call != nil {
		t.addCall(a.bill.call, a.policy.Policy)
	}
	readsBody := slices.ContainsFunc(t.Held, func(h heldCharge) bool { return readsResponseBody(h.Report) })
	return held{ticket: t.encode(), readsBody: readsBody}
}
