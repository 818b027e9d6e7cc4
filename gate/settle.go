package gate

import (
	"context"
	"slices"

	"github.com/plangate/plangate/store"
)

// Response is how an admitted request ended.
type Response struct {
	// Status is 0 if the request ended before it had one.
	Status int
	// Aborted says that the response was cut short, so its amounts may be too low.
	Aborted bool
	// Amounts are the response's headers and JSON fields that rules charge by.
	Amounts []Attribute
	// Amount, if set, stands for all of those.
	Amount *int64
}

// Settle frees a ticket's slots and makes its final charges. It reports whether
// that was still to do: any replica can settle a ticket, at most once. It runs to
// its end even if ctx is cancelled.
//
// If the store fails, Settle returns the error, and the gate keeps trying in the
// background until the settlement lands or the gate is closed.
func (g *Gate) Settle(ctx context.Context, ticket string, response Response) (bool, error) {
	t, txn, err := parseTicket(ticket)
	if err != nil {
		return false, err
	}
	// Only a follower sees what passed, so no estimate can replace a reserve here.
	return g.settle(ctx, t, txn, &outcome{Response: response, abandoned: true})
}

// release settles at no cost a ticket whose request never reached the API.
func (g *Gate) release(ctx context.Context, ticket string) {
	t, txn, err := parseTicket(ticket)
	if err == nil {
		_, err = g.send(ctx, t, txn)
	}
	if err != nil {
		g.options.Failed(err)
	}
}

func (g *Gate) settle(ctx context.Context, t *ticket, holds store.Txn, o *outcome) (bool, error) {
	// A renewal may still be reading the holds.
	txn := store.Txn{Ticket: holds.Ticket, Charges: slices.Clone(holds.Charges)}
	bases := make([]Basis, len(t.Held))
	for i := range t.Held {
		var cost int64
		cost, bases[i] = o.cost(&t.Held[i])
		txn.Charges[i].Cost = min(cost, store.MaxCount)
	}
	found, err := g.send(ctx, t, txn)
	if g.options.Settled == nil || !found && err == nil {
		return found, err
	}
	for i, basis := range bases {
		// A ticket may name any rule, but an observer's memory must stay bounded.
		rule := g.Policy().Rule(t.Held[i].Rule)
		if rule != nil && basis != "" {
			g.options.Settled(rule.Name, basis)
		}
	}
	return found, err
}

// send gives a settlement to the store, and queues it if that fails.
func (g *Gate) send(ctx context.Context, t *ticket, txn store.Txn) (bool, error) {
	counters := g.storeOf(t)
	found, err := counters.Settle(context.WithoutCancel(ctx), txn)
	if err != nil {
		g.retries.add(counters, txn, g.options.Failed)
	}
	return found, err
}

func (g *Gate) storeOf(t *ticket) store.Store {
	if t.Local {
		return g.local
	}
	return g.store
}

// Unsettled counts the settlements that have failed and wait to be sent again.
func (g *Gate) Unsettled() int { return g.retries.length() }
