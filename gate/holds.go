package gate

import (
	"slices"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// holding keeps a charge in flight if the response decides its amount, or it takes a slot.
func holding(charge store.Charge, purpose item) store.Charge {
	charge.Hold = purpose.report != nil
	charge.Slot = !charge.Hold && charge.Terms.Concurrent > 0
	return charge
}

// follows reports whether the sender follows a request to its end when asked to.
func (p pricer) follows() bool { return p.request.Declared.Has(plans.FactFollows) }

// settles reports whether the sender tells of a request's end.
func (p pricer) settles() bool { return p.request.supplies(plans.FactSettles) }

// withFollowing has a request followed if it takes a slot, or its response must
// be read. All of its holds then go to the follower. For other charges Envoy's
// one call at the end is cheaper, and losing that call only keeps the reserve.
func (p pricer) withFollowing(b bill) bill {
	if !p.follows() {
		return b
	}
	for i := range b.charges {
		takesSlot := b.charges[i].Holds() && b.charges[i].Terms.Concurrent > 0
		b.followed = b.followed || takesSlot || readsResponseBody(b.items[i].report)
	}
	for i := range b.charges {
		b.charges[i].Followed = b.followed && b.charges[i].Holds()
	}
	if b.day != nil {
		b.day.Followed = b.followed && b.day.Hold
	}
	return b
}

func readsResponseBody(report *plans.Report) bool {
	return report != nil && slices.ContainsFunc(report.Sources, func(source plans.Fact) bool {
		_, isJSON := plans.ResponseJSON.Name(source)
		return isJSON
	})
}
