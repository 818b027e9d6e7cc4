package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// overBudgetError says that a client has had too many unknown keys looked up.
type overBudgetError struct {
	limit string
	wait  time.Duration
}

func (overBudgetError) Error() string { return "too many unknown keys" }

// lookupBudget bounds the unknown keys that one client may have looked up.
//
// A client is an address or, where that is private and so may be a balancer's,
// whoever x-forwarded-for names last. As names can be forged, all that come from
// one address also share 50 budgets.
type lookupBudget struct {
	gate    *Gate
	policy  *snapshot
	request *Request
	address netip.Addr
}

// budgetFunc returns the budget that pays for an address's lookups, or nil if they are free.
type budgetFunc func(p *snapshot, r *Request, address netip.Addr) keys.Budget

func (g *Gate) budgetOf(p *snapshot, r *Request, address netip.Addr) keys.Budget {
	if !p.keys.hasLookup || p.NeverLimit.HasAddress(address) {
		return nil
	}
	return &lookupBudget{gate: g, policy: p, request: r, address: address}
}

func noBudget(*snapshot, *Request, netip.Addr) keys.Budget { return nil }

// budgetsPerBalancer is how many clients' budgets the shared one is worth.
const budgetsPerBalancer = 50

func sharedBudgetOf(own *store.Terms) *store.Terms {
	if own == nil {
		return nil
	}
	shared := *own
	shared.Limits = slices.Clone(own.Limits)
	for i, limit := range shared.Limits {
		limit.Count *= budgetsPerBalancer
		limit.Burst *= budgetsPerBalancer
		// A limit that cannot grow so far is large enough as it is.
		if limit.Validate() == nil {
			shared.Limits[i] = limit
		}
	}
	return &shared
}

// carrierRange is RFC 6598's, which clouds and clusters use as a private one.
var carrierRange = netip.MustParsePrefix("100.64.0.0/10")

// isPrivate reports whether an address cannot be a stranger's on the
// internet. That of a Unix socket's peer is not valid.
func isPrivate(a netip.Addr) bool {
	return !a.IsValid() || a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || carrierRange.Contains(a)
}

// namedClient is the client that a balancer at the request's address names. It is not valid if there is none.
func (b *lookupBudget) namedClient() netip.Addr {
	_, forwardedFor, known := b.request.Arrival(&b.policy.Identity).Received()
	if !known || !isPrivate(b.address) {
		return netip.Addr{}
	}
	_, named := clientaddr.CutLast(forwardedFor)
	return named
}

// charges returns what one lookup reserves.
func (b *lookupBudget) charges() []store.Charge {
	reserve := func(suffix string, terms *store.Terms) store.Charge {
		record := b.policy.names.Address(b.address, records.UnknownKeys+suffix)
		return store.Charge{Record: record, Terms: terms, Cost: 1, Need: 1, Lease: store.LongLease, Reserve: 1}
	}
	named := b.namedClient()
	if !named.IsValid() {
		return []store.Charge{reserve("", b.policy.Lookup.Budget)}
	}
	name := ":" + clientaddr.Network(named, b.policy.Identity.IPv6Prefix)
	return []store.Charge{reserve(name, b.policy.Lookup.Budget), reserve(":shared", b.policy.keys.sharedBudget)}
}

// Reserve implements keys.Budget.
func (b *lookupBudget) Reserve(ctx context.Context) (func(unknown bool), error) {
	counters := b.gate.store
	txn := store.Txn{Ticket: rand.Uint64(), Charges: b.charges()}
	for {
		outcome, err := counters.Decide(ctx, txn)
		if err != nil && b.policy.OnStoreError != parsed.Deny && counters != b.gate.local {
			counters = b.gate.local
			continue
		}
		if err != nil {
			return nil, err
		}
		if outcome.Verdict == store.Admitted {
			return func(unknown bool) { settleLookup(ctx, counters, txn, unknown) }, nil
		}
		err = spentBudget(txn.Charges, outcome)
		if err != nil {
			return nil, err
		}
		// The lookups in flight may all be of good keys, which spend nothing.
		select {
		case <-ctx.Done():
			return nil, errors.New("key lookup: the source is too slow for the new keys of one address")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// settleLookup gives the reserve back, unless the key was unknown.
func settleLookup(ctx context.Context, counters store.Store, txn store.Txn, unknown bool) {
	if !unknown {
		txn.Charges = slices.Clone(txn.Charges)
		for i := range txn.Charges {
			txn.Charges[i].Cost = 0
		}
	}
	// If this fails, the client has one guess fewer.
	_, _ = counters.Settle(context.WithoutCancel(ctx), txn)
}

// spentBudget returns an overBudgetError, unless only reserves in flight fill the budgets.
func spentBudget(charges []store.Charge, outcome store.Outcome) error {
	for i, standing := range outcome.Standings {
		for j, usage := range standing.Limits {
			if usage.Spent || usage.Wait == store.Never {
				limit := charges[i].Terms.Limits[j]
				return overBudgetError{limit: limit.Name, wait: min(usage.Wait, limit.Period)}
			}
		}
	}
	return nil
}
