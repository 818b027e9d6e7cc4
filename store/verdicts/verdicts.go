// Package verdicts keeps a flood off a remote store, by repeating a verdict of
// Limited or Banned that cannot have changed. It never admits anything.
package verdicts

import (
	"context"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/store"
)

// Lifetime is the longest that a verdict is repeated, and so how late a change
// that another replica has made can take effect.
const Lifetime = 250 * time.Millisecond

// Cache is a store.Store in front of another. Its memory is fixed: a verdict
// replaces whichever other one hashed to its place.
type Cache struct {
	store.Store
	store.Editor
	clock func() time.Time
	seed  maphash.Seed
	// edits counts the refunds and amendments made through this cache.
	edits  atomic.Uint64
	places [4096]atomic.Pointer[kept]
}

// kept is an outcome that may be repeated.
type kept struct {
	op      store.Op
	charges []store.Charge
	outcome store.Outcome
	// answered is when the store's reply came. The verdict is good until a time
	// counted from when it was asked, so never past its wait.
	answered, until time.Time
	version         version
}

// version changes with anything that may undo a verdict, and so ends those before it.
type version struct{ generation, edits uint64 }

// Wrap returns a Cache in front of inner. If that is no store.Editor, it cannot tell
// when it has lost data, and Wrap returns it as it is.
func Wrap(inner store.Store) store.Store {
	editor, ok := store.As[store.Editor](inner)
	if !ok {
		return inner
	}
	return &Cache{Store: inner, Editor: editor, clock: time.Now, seed: maphash.MakeSeed()}
}

// Decide implements store.Store. Only the same charges, on equal terms, get a
// repeated verdict, so a change of plan or policy works at once.
func (c *Cache) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	if txn.Op == store.OpPeek {
		return c.Store.Decide(ctx, txn)
	}
	place := c.placeOf(txn.Charges)
	asked := c.clock()
	current := version{generation: c.Generation(), edits: c.edits.Load()}
	known := place.Load()
	isCurrent := known != nil && asked.Before(known.until) && known.version == current
	if isCurrent && known.op == txn.Op && slices.EqualFunc(known.charges, txn.Charges, isSameCharge) {
		return aged(known.outcome, known.charges, max(asked.Sub(known.answered), 0)), nil
	}
	outcome, err := c.Store.Decide(ctx, txn)
	if err != nil || outcome.Verdict == store.Admitted {
		return outcome, err
	}
	lasts := min(certainFor(outcome, txn.Charges), Lifetime)
	if lasts > 0 {
		place.Store(&kept{
			op: txn.Op, charges: cloneCharges(txn.Charges), outcome: aged(outcome, txn.Charges, 0),
			answered: c.clock(), until: asked.Add(lasts), version: current,
		})
	}
	return outcome, nil
}

func (c *Cache) placeOf(charges []store.Charge) *atomic.Pointer[kept] {
	var hash uint64
	for i := range charges {
		hash ^= maphash.String(c.seed, charges[i].Record.Name)
	}
	return &c.places[hash%uint64(len(c.places))]
}

func isSameCharge(a, b store.Charge) bool {
	sameTerms := a.Terms.Equal(b.Terms)
	a.Terms, b.Terms = nil, nil
	return sameTerms && a == b
}

// cloneCharges copies the terms too, as the caller may change them after its call.
func cloneCharges(charges []store.Charge) []store.Charge {
	clones := slices.Clone(charges)
	for i := range clones {
		clones[i].Terms = clones[i].Terms.Clone()
	}
	return clones
}

// certainFor is how long the store would give the same verdict and change
// nothing. A slot or a reserve can be freed at any moment, and an unknown balance be made,
// so those are never certain, nor are alternatives; and the store must count each offence
// that leads to a ban.
func certainFor(outcome store.Outcome, charges []store.Charge) time.Duration {
	var ban, wait time.Duration
	for i, standing := range outcome.Standings {
		terms := charges[i].Terms
		if standing.Offence && terms.Ban.After > 0 || charges[i].Alternative || standing.BalanceUnknown {
			return 0
		}
		ban = max(ban, standing.Ban)
		wait = max(wait, standing.Backoff)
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
		standing.Ban = max(standing.Ban-age, 0)
		standing.Backoff = max(standing.Backoff-age, 0)
		standings[i] = standing
	}
	return store.Outcome{Verdict: outcome.Verdict, Now: outcome.Now.Add(age), Standings: standings}
}

// Refund implements store.Editor.
func (c *Cache) Refund(ctx context.Context, refund store.Refund) error {
	defer c.edits.Add(1)
	return c.Editor.Refund(ctx, refund)
}

// Amend implements store.Editor.
func (c *Cache) Amend(ctx context.Context, key store.Key, change store.Amendment) error {
	defer c.edits.Add(1)
	return c.Editor.Amend(ctx, key, change)
}

// Unwrap implements store.Wrapper.
func (c *Cache) Unwrap() store.Store { return c.Store }
