package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// overBudgetError says that an address has had too many unknown keys looked up.
type overBudgetError struct {
	limit string
	wait  time.Duration
}

func (overBudgetError) Error() string { return "too many unknown keys" }

// lookupBudget bounds the unknown keys that one address may have looked up.
// Callers whose address is unknown share one budget.
type lookupBudget struct {
	gate    *Gate
	policy  *snapshot
	request *Request
	address netip.Addr
}

// budgetFunc returns the budget that pays for an address's lookups, or nil if they are free.
type budgetFunc func(p *snapshot, r *Request, address netip.Addr) keys.Budget

func (g *Gate) budgetOf(p *snapshot, r *Request, address netip.Addr) keys.Budget {
	if p.NeverLimit.HasAddress(address) {
		return nil
	}
	return &lookupBudget{gate: g, policy: p, request: r, address: address}
}

func noBudget(*snapshot, *Request, netip.Addr) keys.Budget { return nil }

// Reserve implements keys.Budget.
func (b *lookupBudget) Reserve(ctx context.Context) (func(unknown bool), error) {
	counters := b.gate.store
	terms := b.policy.Lookup.Budget
	charge := store.Charge{Record: b.policy.names.Address(b.address, records.UnknownKeys), Terms: terms, Cost: 1, Need: 1, Hold: true}
	txn := store.Txn{Ticket: rand.Uint64(), Charges: []store.Charge{charge}}
	for {
		outcome, err := counters.Decide(ctx, txn)
		if err != nil && b.policy.OnStoreError != plans.Deny && counters != b.gate.local {
			counters = b.gate.local
			continue
		}
		if err != nil {
			return nil, err
		}
		if outcome.Verdict == store.Admitted {
			return func(unknown bool) {
				if !unknown {
					charge.Cost = 0
				}
				// If this fails, the address has one guess fewer.
				_, _ = counters.Settle(context.WithoutCancel(ctx), store.Txn{Ticket: txn.Ticket, Charges: []store.Charge{charge}})
			}, nil
		}
		for i, usage := range outcome.Standings[0].Limits {
			if usage.Spent || usage.Wait == store.Never {
				return nil, overBudgetError{terms.Limits[i].Name, min(usage.Wait, terms.Limits[i].Period)}
			}
		}
		// The lookups in flight may all be of good keys, which spend nothing.
		select {
		case <-ctx.Done():
			return nil, errors.New("key lookup: the source is too slow for the new keys of one address")
		case <-time.After(20 * time.Millisecond):
		}
	}
}
