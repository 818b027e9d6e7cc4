package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/plangate/plangate/store"
)

// This file keeps a decision from resting on what the store has lost.

// unknownBalance says that neither the store nor the books can tell a balance. Its owner must not hear that it is empty.
type unknownBalance struct{ error }

// decideOnce has the store decide. It asks again only if the store proves to need repair.
func (g *Gate) decideOnce(ctx context.Context, a *assessment, txn *store.Txn) (store.Outcome, error) {
	if !a.policy.keepsBooks || !g.keeper.CanRepair() {
		return g.store.Decide(ctx, *txn)
	}
	preparation := g.keeper.Prepare(ctx, txn.Charges)
	outcome, err := g.store.Decide(ctx, *txn)
	if err == nil && !g.keeper.Confirm(preparation) {
		if outcome.Verdict == store.Admitted && txn.Op == store.OpCharge {
			g.takeBack(context.WithoutCancel(ctx), txn, &receipt{Outcome: outcome})
			// If releasing has failed, it is sent again, and must not find the new holds.
			txn.Ticket = rand.Uint64()
		}
		g.keeper.Prepare(ctx, txn.Charges)
		outcome, err = g.store.Decide(ctx, *txn)
	}
	if err != nil || outcome.Verdict != store.Limited && txn.Op != store.OpPeek {
		return outcome, err
	}

	var missing []string
	for i, standing := range outcome.Standings {
		name := txn.Charges[i].Credit.Name
		if standing.BalanceUnknown && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}
	if missing == nil {
		return outcome, nil
	}
	err = g.keeper.MakeBalances(ctx, missing, txn.Charges)
	if err != nil {
		return store.Outcome{}, unknownBalance{fmt.Errorf("the store lacks a balance: %w", err)}
	}
	return g.store.Decide(ctx, *txn)
}
