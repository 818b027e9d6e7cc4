package gate

import (
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// markHold keeps a charge in flight if the response decides its amount, or it takes a slot.
func markHold(charge *store.Charge, purpose bill.Item) {
	charge.Hold = purpose.Report != nil
	charge.Slot = !charge.Hold && charge.Terms.Concurrent > 0
}

// chooseFollowing has a request followed if it takes a slot, or its response must
// be read. All of its holds then go to the follower. For other charges Envoy's
// one call at the end is cheaper, and losing that call only keeps the reserve.
func (p *pricer) chooseFollowing(b *bill.Bill) {
	if !p.follows() {
		return
	}
	for i := range b.Charges {
		takesSlot := b.Charges[i].Holds() && b.Charges[i].Terms.Concurrent > 0
		b.Followed = b.Followed || takesSlot || settle.ReadsResponseBody(b.Items[i].Report)
	}
	for _, day := range b.Days {
		b.Followed = b.Followed || settle.ReadsResponseBody(day.Item.Report)
	}
	for i := range b.Charges {
		markFollowed(&b.Charges[i], b.Items[i].Report, b.Followed)
	}
	for i := range b.Days {
		markFollowed(&b.Days[i].Charge, b.Days[i].Item.Report, b.Followed)
	}
}

// markFollowed also has the store refund a default reserve that no follower takes
// up, as it may be far above what the request would have cost.
func markFollowed(charge *store.Charge, report *parsed.Report, followed bool) {
	charge.Followed = followed && charge.Holds()
	charge.RefundUnclaimed = charge.Followed && report != nil && report.LLM != "" && !report.ReserveWritten
}
