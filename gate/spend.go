package gate

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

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
}

// uncounted admits a request that the store was not asked about, or could not count.
func uncounted(storeErr error) receipt {
	return receipt{Outcome: store.Outcome{Verdict: store.Admitted}, storeErr: storeErr}
}

// spend asks the store. With peek, that charges nothing.
func (g *Gate) spend(ctx context.Context, a *assessment, peek bool) (receipt, *refusal) {
	txn := store.Txn{Charges: chargesOf(&a.bill), Ticket: rand.Uint64(), Billed: isBilled(&a.bill)}
	if peek {
		txn.Op = store.OpPeek
	}
	if len(txn.Charges) == 0 {
		return uncounted(nil), nil
	}

	outcome, storeErr := g.decideFunded(ctx, a, &txn)
	switch {
	case storeErr == nil:
		if a.policy.KeepUsage > 0 {
			g.clockSkew.Store(int64(time.Until(outcome.Now)))
		}
	case ctx.Err() != nil:
		return receipt{}, storeFailed(storeErr)
	case len(a.bill.Charges) == 0:
		// Daily usage alone refuses nobody.
		return uncounted(storeErr), nil
	case errors.Is(storeErr, breaker.ErrOverloaded):
		// The store is up, so on_store_error must not let a flood pass uncounted.
		return receipt{}, unavailable("The rate limiter is overloaded.", storeErr)
	case onStoreError(a) == parsed.Allow:
		return uncounted(storeErr), nil
	case onStoreError(a) == parsed.Local:
		var err error
		outcome, err = g.decideLocally(ctx, txn)
		if err != nil {
			return receipt{}, storeFailed(errors.Join(storeErr, err))
		}
	default:
		return receipt{}, storeFailed(storeErr)
	}

	spent := receipt{Outcome: outcome, storeErr: storeErr}
	spent.Standings = outcome.Standings[:len(a.bill.Charges)]
	if outcome.Verdict != store.Admitted || peek {
		return spent, nil
	}
	spent.ticket = settle.NewTicket(txn.Ticket, &a.bill, outcome.Standings, storeErr != nil)
	if txn.Billed && ctx.Err() != nil {
		// The sender has gone, so the API is not called and nobody will settle.
		g.takeBack(context.WithoutCancel(ctx), txn, outcome, &spent)
		return receipt{}, unavailable("The request was cancelled.", ctx.Err())
	}
	return spent, nil
}

// chargesOf lists a bill's charges, and then those of its days.
func chargesOf(b *bill.Bill) []store.Charge {
	charges := b.Charges
	for i := range b.Days {
		charges = append(charges, b.Days[i].Charge)
	}
	return charges
}

// isBilled reports whether a request may cost money, or holds anything.
func isBilled(b *bill.Bill) bool {
	for i := range b.Charges {
		c := &b.Charges[i]
		if c.Holds() || c.Daily.Record.Name != "" {
			return true
		}
		for j := range c.Terms.Limits {
			if c.Terms.Limits[j].Money || c.Terms.Limits[j].Beyond != store.BeyondRefuse {
				return true
			}
		}
	}
	return len(b.Days) > 0
}

// takeBack undoes a decision that admitted its request.
func (g *Gate) takeBack(ctx context.Context, txn store.Txn, outcome store.Outcome, spent *receipt) {
	if spent.ticket != nil {
		g.settler.Release(ctx, spent.ticket)
	}
	refund := store.Refund{ChargedAt: outcome.Now}
	for i, charge := range txn.Charges {
		if charge.Cost > charge.Reserve {
			charge.Terms = &store.Terms{Limits: charge.Hold(outcome.Standings[i].Limits).Limits}
			refund.Charges = append(refund.Charges, charge)
		}
	}
	if len(refund.Charges) == 0 {
		return
	}
	counters := g.store
	if spent.storeErr != nil {
		counters = g.local
	}
	err := refund.Send(ctx, counters)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		g.options.Failed(err)
	}
}
