package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
)

// receipt is the result of the spend stage.
type receipt struct {
	// Outcome has a standing for each of the bill's charges, or none if nothing was counted.
	store.Outcome
	// storeErr is why the store did not answer, where the request went on all the same.
	storeErr error
	// ticket is what must be settled when the response has ended, or nil.
	ticket *settle.Ticket
	// callID is set if the request gets a record in the books.
	callID string
}

// uncounted admits a request that the store was not asked about, or could not count.
func uncounted(storeErr error) receipt {
	return receipt{Outcome: store.Outcome{Verdict: store.Admitted}, storeErr: storeErr}
}

// spend asks the store. With peek, that charges nothing.
func (g *Gate) spend(ctx context.Context, a *assessment, peek bool) (receipt, *refusal) {
	txn := store.Txn{Charges: chargesOf(&a.bill), Ticket: rand.Uint64()}
	if peek {
		txn.Op = store.OpPeek
	}
	if !peek && a.policy.keepsBooks && g.keeper.IsFull() && mustBeRecorded(&a.bill) {
		return receipt{}, unavailable("Usage cannot be recorded at the moment.", errBooksFull)
	}
	spent, refused := g.count(ctx, a, &txn)
	if refused != nil || spent.Verdict != store.Admitted || peek {
		spent.Standings = spent.Standings[:min(len(spent.Standings), len(a.bill.Charges))]
		return spent, refused
	}

	isKept := a.policy.keepsBooksOf(a.caller.Account)
	if ctx.Err() != nil && (isKept || slices.ContainsFunc(txn.Charges, holdsOrBills)) {
		// The sender has gone, so the API is not called and nobody would settle.
		g.takeBack(context.WithoutCancel(ctx), &txn, &spent)
		return receipt{}, unavailable("The request was cancelled.", ctx.Err())
	}
	spent.ticket = settle.NewTicket(txn.Ticket, &a.bill, spent.Standings, spent.storeErr != nil)
	if isKept {
		g.enter(a, txn.Item, &spent)
	}
	if spent.ticket != nil && spent.ticket.Uncounted && spent.ticket.Entry == nil {
		// Nobody wants to hear how the request ends.
		spent.ticket = nil
	}
	spent.Standings = spent.Standings[:min(len(spent.Standings), len(a.bill.Charges))]
	return spent, nil
}

var errBooksFull = errors.New("too much usage is waiting for the books")

// count has the store decide or, if that fails, on_store_error. The outcome also has the standings of the bill's extras.
func (g *Gate) count(ctx context.Context, a *assessment, txn *store.Txn) (receipt, *refusal) {
	if len(txn.Charges) == 0 {
		return uncounted(nil), nil
	}
	outcome, storeErr := g.decideFunded(ctx, a, txn)
	if storeErr == nil && outcome.Verdict == store.Limited {
		storeErr = g.checkLack(ctx, a.bill.Charges, outcome)
	}
	if storeErr == nil {
		return receipt{Outcome: outcome}, nil
	}
	txn.Item = nil
	if a.policy.keepsBooksOf(a.caller.Account) && txn.Op == store.OpCharge {
		// The store may have made the charges all the same.
		g.keeper.Doubt(a.linesAt(g.storeNow()))
	}

	switch {
	case ctx.Err() != nil:
		return receipt{}, storeFailed(storeErr)
	case errors.Is(storeErr, bookkeeper.ErrBalanceUnknown):
		// The store is up, and has counted nothing.
		return receipt{}, unavailable("The balance cannot be read at the moment.", storeErr)
	case len(a.bill.Charges) == 0:
		// Usage alone refuses nobody.
		return uncounted(storeErr), nil
	case errors.Is(storeErr, breaker.ErrOverloaded):
		// The store is up, so on_store_error must not let a flood pass uncounted.
		return receipt{}, unavailable("The rate limiter is overloaded.", storeErr)
	case a.hasSeveralPayers():
		// Only the store can tell whose credit pays.
	case onStoreError(a) == parsed.Allow:
		return uncounted(storeErr), nil
	case onStoreError(a) == parsed.Local:
		outcome, err := g.decideLocally(ctx, *txn)
		if err != nil {
			return receipt{}, storeFailed(errors.Join(storeErr, err))
		}
		return receipt{Outcome: outcome, storeErr: storeErr}, nil
	}
	return receipt{}, storeFailed(storeErr)
}

// chargesOf lists a bill's charges, and then its extras.
func chargesOf(b *bill.Bill) []store.Charge {
	charges := b.Charges
	for i := range b.Extras {
		charges = append(charges, b.Extras[i].Charge)
	}
	return charges
}

func holdsOrBills(c store.Charge) bool {
	isMoney := slices.ContainsFunc(c.Terms.Limits, func(limit store.Limit) bool { return limit.Money })
	return c.Holds() || isMoney || c.Terms.Beyond() != store.BeyondRefuse
}

// takeBack undoes a decision that admitted its request.
func (g *Gate) takeBack(ctx context.Context, txn *store.Txn, spent *receipt) {
	counters := g.store
	if spent.storeErr != nil {
		counters = g.local
	}
	if txn.Item != nil {
		g.keeper.Drop(txn.Item.ID)
	}
	release := store.Settlement{Ticket: txn.Ticket}
	refund := store.Refund{ChargedAt: spent.Now}
	for i, standing := range spent.Standings {
		charge := txn.Charges[i]
		hold := charge.Hold(standing.Limits)
		if charge.Holds() {
			release.Holds = append(release.Holds, hold)
		}
		if charge.Cost > charge.Reserve {
			charge.Terms = &store.Terms{Limits: hold.Limits}
			refund.Charges = append(refund.Charges, charge)
		}
	}
	if len(release.Holds) > 0 {
		g.settler.Release(ctx, counters, release)
	}
	if len(refund.Charges) == 0 {
		return
	}
	err := refund.Send(ctx, counters)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		g.options.Failed(err)
	}
}
