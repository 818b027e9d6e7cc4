package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/bounded"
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
// A client is an address, unless that is a balancer's which the policy does not
// trust: one guesser must not lock out all who come through it. So an internal
// address has a budget for each client that it names in x-forwarded-for. Those
// names may be forged, so all of them also share one larger budget. An internal
// address that names nobody gets the larger budget once it has brought several accounts.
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

// mayBeBalancer reports whether an address cannot be a stranger's on the
// internet. That of a Unix socket's peer is not valid.
func mayBeBalancer(a netip.Addr) bool {
	return !a.IsValid() || a.IsPrivate() || a.IsLoopback() || a.IsLinkLocalUnicast() || carrierRange.Contains(a)
}

// client returns the request's address, or the client that a balancer at that address names.
func (b *lookupBudget) client() netip.Addr {
	if !mayBeBalancer(b.address) || b.policy.Identity.TrustsProxies() {
		return b.address
	}
	_, forwardedFor, known := b.request.Arrival(&b.policy.Identity).Received()
	_, named := clientaddr.CutLast(forwardedFor)
	if !known || !named.IsValid() {
		return b.address
	}
	return named
}

// charges returns what one lookup reserves.
func (b *lookupBudget) charges() []store.Charge {
	reserve := func(suffix string, terms *store.Terms) store.Charge {
		record := b.policy.names.Address(b.address, records.UnknownKeys+suffix)
		return store.Charge{Record: record, Terms: terms, Cost: 1, Need: 1, Hold: true}
	}
	shared := reserve(":shared", b.policy.keys.sharedBudget)
	client := b.client()
	switch {
	case b.gate.keys.crowds.has(client):
		return []store.Charge{shared}
	case client != b.address:
		name := ":" + clientaddr.Network(client, b.policy.Identity.IPv6Prefix)
		return []store.Charge{reserve(name, b.policy.Lookup.Budget), shared}
	}
	return []store.Charge{reserve("", b.policy.Lookup.Budget)}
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

func (b *lookupBudget) sawCustomer(account string) {
	if client := b.client(); mayBeBalancer(client) {
		b.gate.keys.crowds.add(client, account)
	}
}

// crowds knows the internal addresses from which several accounts have called.
type crowds struct {
	// accounts has each address's only account, or severalAccounts.
	accounts bounded.Cache[netip.Addr, string]
}

// severalAccounts is the name of none.
const severalAccounts = ""

func newCrowds() crowds {
	return crowds{bounded.NewCache[netip.Addr, string](10_000)}
}

func (c crowds) add(address netip.Addr, account string) {
	only, seen := c.accounts.GetIfPresent(address)
	switch {
	case !seen:
		c.accounts.Set(address, strings.Clone(account))
	case only != account && only != severalAccounts:
		c.accounts.Set(address, severalAccounts)
	}
}

func (c crowds) has(address netip.Addr) bool {
	only, seen := c.accounts.GetIfPresent(address)
	return seen && only == severalAccounts
}
