package bookkeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/store"
)

// This file keeps a decision from resting on what the store has lost.

// ErrBalanceUnknown says that the store has lost a balance, or its latest state, and that the books have not yet put it back.
var ErrBalanceUnknown = errors.New("the store's balance is not yet restored from the books")

var errBooksDown = errors.New("the books do not answer")

// Preparation says how far a decision can trust the store.
type Preparation struct {
	generation *generation
	// wasSkipped says that the store seemed to be down.
	wasSkipped bool
}

// Prepare comes before a decision. While the store is being rebuilt, it repairs the charges' records first, which
// takes about a second at most. At any other time it costs nothing.
//
// If the repair fails, limits go on as the store has them. But after a loss, charges
// that may draw on credit get ErrBalanceUnknown, as that could be spent twice.
func (k *Keeper) Prepare(ctx context.Context, charges []store.Charge) (Preparation, error) {
	g := k.currentGeneration()
	if g.isRebuilt.Load() {
		return Preparation{generation: g}, nil
	}
	if k.storeIsDown.Load() {
		return Preparation{generation: g, wasSkipped: true}, nil
	}
	err := k.repairFirst(ctx, g, charges)
	if err != nil && !g.lostAt.IsZero() && slices.ContainsFunc(charges, store.Charge.NeedsCredit) {
		return Preparation{}, fmt.Errorf("%w: %w", ErrBalanceUnknown, err)
	}
	return Preparation{generation: g}, nil
}

// repairFirst repairs the records of some charges ahead of the rebuild, unless that has been done.
func (k *Keeper) repairFirst(ctx context.Context, g *generation, charges []store.Charge) error {
	if k.Healthy() {
		select {
		case <-g.begun:
		case <-ctx.Done():
		}
	}
	names := slices.DeleteFunc(keptRecords(charges), func(name string) bool {
		_, isRepaired := g.repaired.Load(name)
		return isRepaired
	})
	if len(names) == 0 {
		return nil
	}
	if !k.Healthy() {
		return errBooksDown
	}

	wasSynced := g.isSynced.Load()
	ctx, cancel := context.WithTimeout(ctx, waitForRepair)
	defer cancel()
	err := k.repairAll(ctx, names)
	if err != nil {
		return err
	}
	if !wasSynced {
		return ErrBehind
	}
	for _, name := range names {
		g.repaired.Store(name, true)
	}
	return nil
}

// keptRecords names the records of some charges that the books can rebuild.
func keptRecords(charges []store.Charge) []string {
	var names []string
	for i := range charges {
		c := &charges[i]
		if slices.ContainsFunc(c.Terms.Limits, func(limit store.Limit) bool { return records.IsCountedInBooks(c, &limit) }) {
			names = append(names, c.Record.Name)
		}
		if c.Credit.Name != "" && !slices.Contains(names, c.Credit.Name) {
			names = append(names, c.Credit.Name)
		}
	}
	return names
}

// WasPrepared reports whether a decision that the store has just made was prepared for. If not,
// the store may have lost data, and the decision must be taken back and made again.
func (k *Keeper) WasPrepared(p Preparation) bool {
	wasPrepared := !p.wasSkipped && p.generation.number == k.editor.Generation()
	if !wasPrepared {
		// The store has just answered, so the next Prepare must not skip the repair.
		k.storeIsDown.Store(false)
	}
	return wasPrepared
}

// MakeBalances gives the store the missing balances of some charges. They are new, or else
// lost, and the charges' counters with them. Its only error is ErrBalanceUnknown.
func (k *Keeper) MakeBalances(ctx context.Context, missing []string, charges []store.Charge) error {
	err := k.makeBalances(ctx, missing, charges)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBalanceUnknown, err)
	}
	return nil
}

func (k *Keeper) makeBalances(ctx context.Context, missing []string, charges []store.Charge) error {
	if !k.Healthy() {
		return errBooksDown
	}
	ctx, cancel := context.WithTimeout(ctx, waitForReplicas+waitForRepair)
	defer cancel()
	pairs, err := k.read(ctx, missing)
	if err != nil {
		return err
	}
	wasLost := slices.ContainsFunc(pairs, func(p pair) bool { return p.isMissing && p.balance.Added != 0 })
	if wasLost {
		err = k.Sync(ctx)
		if err != nil {
			return err
		}
	}
	return k.repairAll(ctx, keptRecords(charges))
}

// CheckLack is for a refusal for lack of credit. Just after a loss, the store may have drawn more of the
// balance than the books, for decisions that were taken back. It then returns ErrBalanceUnknown.
func (k *Keeper) CheckLack(ctx context.Context, balance string) error {
	if !k.isJustAfterLoss() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, waitForRepair)
	defer cancel()
	pairs, err := k.read(ctx, []string{balance})
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBalanceUnknown, err)
	}
	if !pairs[0].agrees() {
		return ErrBalanceUnknown
	}
	return nil
}
