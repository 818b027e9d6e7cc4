// Package settle ends what an admitted request holds: it frees the slots, and
// replaces each reserve by the real amount. A Follower learns that amount from the response.
package settle

import (
	"context"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/gate/wait"
	"github.com/plangate/plangate/store"
)

// Settler settles tickets. It is safe for concurrent use.
type Settler struct {
	// Shared has the holds of most tickets, and Local those that were taken while it failed.
	Shared, Local store.Store
	// Replica is a random number that tells this Local from those of other replicas.
	Replica uint64
	// Keeper gets the entries of tickets. It is nil without books.
	Keeper *bookkeeper.Keeper
	// Failed hears of settlements that were given up.
	Failed func(error)
	// Settled hears where a rule's amount came from. A ticket may name any rule.
	Settled func(rule string, basis Basis)

	// Ended hears of each hold that has been settled, and what it came to. The turn may be nil.
	Ended func(record string, turn *wait.Turn, amount int64)

	retries retryQueue
}

// Close gives settlements that have failed a short time to land.
func (s *Settler) Close() { s.retries.close() }

// Response is how an admitted request ended.
type Response struct {
	// Status is 0 if the request ended before it had one.
	Status int
	// Aborted says that the response was cut short, so its amounts may be too low.
	Aborted bool
	// Amounts are the response's headers and JSON fields that rules charge by.
	Amounts []message.Attribute
	// Amount, if set, stands for all of those.
	Amount *int64
	// ByRule has the amounts of single rules, by name. Each counts in place of Amount.
	ByRule map[string]int64
}

// statedAmount returns the amount that the sender gives for a rule, if there is one.
func (r *Response) statedAmount(rule string) (amount int64, isStated bool) {
	amount, isStated = r.ByRule[rule]
	if !isStated && r.Amount != nil {
		return *r.Amount, true
	}
	return amount, isStated
}

// Settle makes a ticket's final charges from what a sender says of the response.
// It reports whether that was still to do. After an error it keeps trying.
func (s *Settler) Settle(ctx context.Context, ticket string, response Response) (bool, error) {
	t, err := s.Receive(ticket)
	if err != nil {
		return false, err
	}
	return s.settle(ctx, t, &outcome{Response: response})
}

// Release sends a settlement for a request that never reached the API.
func (s *Settler) Release(ctx context.Context, counters store.Store, settlement store.Settlement) {
	_, err := settlement.Send(ctx, counters)
	if err != nil {
		s.retries.add(retry{store: counters, settlement: settlement}, s.Failed)
		s.Failed(err)
	}
}

func (s *Settler) settle(ctx context.Context, t *Ticket, o *outcome) (bool, error) {
	costs, bases := o.costs(t)
	hasEntry := t.Entry != nil && s.Keeper != nil
	var entry books.Entry
	if hasEntry {
		entry = o.entry(t, costs, bases)
	}
	countsOnce := hasEntry && s.countsOnce(t, o)
	if countsOnce {
		// This goes first, so that the store gets it in one trip with the settlement.
		s.Keeper.End(&entry)
	}
	found, err := s.send(ctx, t, costs)
	isEntered := countsOnce || hasEntry && found
	if isEntered {
		s.Keeper.Add(entry, found && !t.Local && !t.Uncounted)
	}
	if err != nil {
		again := retry{store: s.storeOf(t), settlement: store.Settlement{Ticket: t.ID, Holds: t.holds(), Costs: costs}}
		if isEntered {
			again.settlement.Costs = s.costsForRetry(t, costs)
		} else if hasEntry {
			again.whenFound = func() { s.Keeper.Add(entry, true) }
		}
		s.retries.add(again, s.Failed)
	}
	if !found && err == nil {
		return false, nil
	}
	for i, basis := range bases {
		if basis != "" {
			s.Settled(t.Held[i].Rule, basis)
		}
	}
	return found, err
}

// costs has what each of a ticket's held charges comes to.
func (o *outcome) costs(t *Ticket) ([]int64, []Basis) {
	costs := make([]int64, len(t.Held))
	bases := make([]Basis, len(t.Held))
	for i := range t.Held {
		costs[i], bases[i] = o.cost(&t.Held[i])
		costs[i] = min(max(costs[i], 0), store.MaxCount)
	}
	return costs, bases
}

// send gives a settlement to the store.
func (s *Settler) send(ctx context.Context, t *Ticket, costs []int64) (bool, error) {
	if t.Uncounted {
		return true, nil
	}
	settlement := store.Settlement{Ticket: t.ID, Holds: t.holds(), Costs: costs}
	found, err := settlement.Send(context.WithoutCancel(ctx), s.storeOf(t))
	for i := 0; found && i < len(t.Held); i++ {
		s.Ended(t.Held[i].Record, t.Held[i].Turn, costs[i])
	}
	return found, err
}

func (s *Settler) storeOf(t *Ticket) store.Store {
	if t.Local {
		return s.Local
	}
	return s.Shared
}

// Unsettled counts the settlements that have failed and wait to be sent again.
func (s *Settler) Unsettled() int { return s.retries.length() }
