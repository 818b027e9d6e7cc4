package gate

import (
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/store"
)

// giveLease keeps a charge in flight if the response decides its amount, or it takes a slot.
func giveLease(charge *store.Charge, purpose bill.Item) {
	if purpose.Report != nil || charge.Terms.Concurrent > 0 {
		charge.Lease = store.LongLease
	}
}

// reserve makes the cost of a charge a reserve, if the response decides its amount.
func reserve(charge *store.Charge, purpose bill.Item) {
	if purpose.Report != nil {
		charge.Reserve = charge.Cost
	}
}

// holdFixedPrices keeps an account's fixed prices in flight too, if the response decides another of its
// charges. The books get them only with the rest of the call, and take a record with no hold for settled.
func (p *pricer) holdFixedPrices(b *bill.Bill) {
	if !p.policy.keepsBooksOf(p.caller.Account) || !isMetered(b) {
		return
	}
	for i := range b.Charges {
		charge, purpose := b.At(i)
		isMoney := purpose.Parts != nil || purpose.Rule != nil && purpose.Rule.Money
		if isMoney && purpose.Report == nil && charge.Cost > 0 {
			charge.Lease = store.LongLease
			charge.Reserve = charge.Cost
		}
	}
}

// chooseFollowing decides whether a request is followed. Its leases are then short,
// if the store can renew them.
func (p *pricer) chooseFollowing(b *bill.Bill) {
	b.Followed = p.follows() && needsFollower(b)
	if !b.Followed {
		return
	}
	_, canRenew := store.As[store.Editor](p.gate.store)
	if !canRenew {
		return
	}
	for place := range b.Size() {
		shortenLease(b.At(place))
	}
}

// needsFollower reports whether a request takes a slot, or its response must be read.
// All of its holds then go to the follower. For other charges Envoy's one call at
// the end is cheaper, and losing that call only keeps the reserve.
func needsFollower(b *bill.Bill) bool {
	for place := range b.Size() {
		charge, purpose := b.At(place)
		if charge.Holds() && charge.Terms.Concurrent > 0 || settle.ReadsResponseBody(purpose.Report) {
			return true
		}
	}
	return false
}

func shortenLease(charge *store.Charge, purpose *bill.Item) {
	if !charge.Holds() {
		return
	}
	charge.Lease = store.ShortLease
	if settle.HasDefaultReserve(purpose.Report) {
		charge.Lease = store.RefundingLease
	}
	if charge.Lease == store.RefundingLease && purpose.Bounded {
		purpose.Held = min(purpose.Headroom, max(store.MaxCount-charge.Cost, 0))
		charge.Cost += purpose.Held
		charge.Reserve += purpose.Held
	}
}

// handOver gives what an admitted request holds to its sender: as a follower if the
// sender follows it in this process, and otherwise as text.
func (g *Gate) handOver(d *Decision, ticket *settle.Ticket, request *Request) {
	switch {
	case ticket == nil:
	case request.Inline:
		d.Follower = g.settler.Follow(ticket)
	default:
		d.Ticket = g.settler.Text(ticket)
	}
}
