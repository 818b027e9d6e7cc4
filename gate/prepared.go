package gate

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/store"
)

// decideOnce has the store decide. It asks again only if the store proves to need repair.
func (g *Gate) decideOnce(ctx context.Context, a *assessment, txn *store.Txn) (store.Outcome, error) {
	if !a.policy.keepsBooks || !g.keeper.CanRepair() {
		return g.askStore(ctx, a, txn)
	}
	outcome, err := g.decidePrepared(ctx, a, txn)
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
		return store.Outcome{}, err
	}
	return g.askStore(ctx, a, txn)
}

// askStore gives each try of a call a new placeholder, so that the deletion of an earlier one cannot hit it.
func (g *Gate) askStore(ctx context.Context, a *assessment, txn *store.Txn) (store.Outcome, error) {
	if txn.Op == store.OpCharge && a.policy.keepsBooksOf(a.caller.Account) && isCall(&a.bill) {
		txn.Item = g.placeholder(a)
	}
	return g.store.Decide(ctx, *txn)
}

// decidePrepared decides again if the store has restarted or failed over meanwhile, and may have lost data.
func (g *Gate) decidePrepared(ctx context.Context, a *assessment, txn *store.Txn) (store.Outcome, error) {
	const tries = 3
	for range tries {
		preparation, err := g.keeper.Prepare(ctx, txn.Charges)
		if err != nil {
			return store.Outcome{}, err
		}
		outcome, err := g.askStore(ctx, a, txn)
		if err != nil || g.keeper.WasPrepared(preparation) {
			return outcome, err
		}
		if outcome.Verdict == store.Admitted && txn.Op == store.OpCharge {
			g.takeBack(context.WithoutCancel(ctx), withoutCreditCosts(txn), &receipt{Outcome: outcome})
			g.keeper.Doubt(a.linesAt(outcome.Now))
			// If releasing has failed, it is sent again, and must not find the new holds.
			txn.Ticket = rand.Uint64()
		}
	}
	return store.Outcome{}, bookkeeper.ErrBalanceUnknown
}

// withoutCreditCosts leaves the final costs that credit may pay to be taken back by a repair. One may have
// replaced them already, and a refund would then let that credit be spent twice.
func withoutCreditCosts(txn *store.Txn) *store.Txn {
	charges := slices.Clone(txn.Charges)
	for i := range charges {
		if charges[i].NeedsCredit() {
			charges[i].Cost = charges[i].Reserve
		}
	}
	return &store.Txn{Ticket: txn.Ticket, Charges: charges, Item: txn.Item}
}

// checkLack fails if a request was refused only for a balance of which the store may be wrong.
func (g *Gate) checkLack(ctx context.Context, charges []store.Charge, outcome store.Outcome) error {
	outcome.Standings = outcome.Standings[:len(charges)]
	place, onlyCredit := lackOfCredit(charges, outcome)
	if !onlyCredit || !g.keeper.CanRepair() {
		return nil
	}
	return g.keeper.CheckLack(ctx, charges[place].Credit.Name)
}
