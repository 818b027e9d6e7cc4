// Package refusals keeps a flood of refused requests off a remote store, by
// repeating a refusal that cannot have changed. It never admits anything.
package refusals

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

// Lifetime is the longest that a refusal is repeated, and so how late a counter
// reset or a lifted ban can take effect.
const Lifetime = 250 * time.Millisecond

// Cache is a store.Store in front of another. Its memory is fixed: a refusal
// replaces whichever other one hashed to its place.
type Cache struct {
	store.Store
	clock func() time.Time
	seed  maphash.Seed
	// refunds counts those made through this cache; each ends the refusals before it.
	refunds atomic.Uint64
	places  [4096]atomic.Pointer[refusal]
}

type refusal struct {
	charges []store.Charge
	outcome store.Outcome
	// answered is when the store's reply came. The refusal is good until a time
	// counted from when it was asked, so never past its wait.
	answered, until time.Time
	refunds         uint64
}

// Wrap returns a cache in front of inner.
func Wrap(inner store.Store) *Cache {
	return &Cache{Store: inner, clock: time.Now, seed: maphash.MakeSeed()}
}

// Decide implements store.Store. Only the very same charges, on the same terms,
// get a repeated refusal, so a change of plan or policy works at once.
func (c *Cache) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	if txn.Peek {
		return c.Store.Decide(ctx, txn)
	}
	var hash uint64
	for i := range txn.Charges {
		hash ^= maphash.String(c.seed, txn.Charges[i].Record.Name)
	}
	place, asked, refunds := &c.places[hash%uint64(len(c.places))], c.clock(), c.refunds.Load()
	if r := place.Load(); r != nil && asked.Before(r.until) && r.refunds == refunds && slices.Equal(r.charges, txn.Charges) {
		return aged(r.outcome, r.charges, max(asked.Sub(r.answered), 0)), nil
	}
	outcome, err := c.Store.Decide(ctx, txn)
	if err != nil || outcome.Verdict == store.Admitted {
		return outcome, err
	}
	if lasts := certainFor(outcome, txn.Charges); lasts > 0 {
		place.Store(&refusal{slices.Clone(txn.Charges), aged(outcome, txn.Charges, 0), c.clock(), asked.Add(min(lasts, Lifetime)), refunds})
	}
	return outcome, nil
}

// certainFor is how long the store would give the same refusal and change
// nothing. A slot or a reserve can be freed at any moment, so those are never
// certain, nor are alternatives; and the store must count each offence that leads to a ban.
func certainFor(outcome store.Outcome, charges []store.Charge) time.Duration {
	var ban, wait time.Duration
	for i, standing := range outcome.Standings {
		terms := charges[i].Terms
		if standing.Offence && terms.Ban.After > 0 || charges[i].Alternative {
			return 0
		}
		ban, wait = max(ban, standing.Ban), max(wait, standing.Backoff)
		for j, usage := range standing.Limits {
			if !terms.Limits[j].Shadow && (usage.Spent || usage.Wait == store.Never) {
				wait = max(wait, usage.Wait)
			}
		}
	}
	if outcome.Verdict == store.Banned {
		return ban
	}
	return wait
}

// aged is a copy of an outcome, as it reads some time later.
func aged(outcome store.Outcome, charges []store.Charge, age time.Duration) store.Outcome {
	standings := store.NewStandings(charges)
	for i, standing := range outcome.Standings {
		for j, usage := range standing.Limits {
			usage.Reset = max(usage.Reset-age, 0)
			if usage.Wait != store.Never {
				usage.Wait = max(usage.Wait-age, 0)
			}
			standings[i].Limits[j] = usage
		}
		standing.Limits = standings[i].Limits
		standing.Ban, standing.Backoff = max(standing.Ban-age, 0), max(standing.Backoff-age, 0)
		standings[i] = standing
	}
	return store.Outcome{Verdict: outcome.Verdict, Now: outcome.Now.Add(age), Standings: standings}
}

// Settle implements store.Store. A refund can undo any refusal of its records.
func (c *Cache) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	if txn.Refund {
		defer c.refunds.Add(1)
	}
	return c.Store.Settle(ctx, txn)
}

// Refund implements store.Refunder. A refund can undo any refusal of its records.
func (c *Cache) Refund(ctx context.Context, refund store.Refund) error {
	defer c.refunds.Add(1)
	return refund.Send(ctx, c.Store)
}

// Unwrap implements store.Wrapper.
func (c *Cache) Unwrap() store.Store { return c.Store }
