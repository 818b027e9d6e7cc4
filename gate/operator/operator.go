// Package operator lists and changes what a gate has stored about its callers:
// their counters, bans, credit, calls and daily usage. It also puts together all
// that is known of an account.
package operator

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/internal/invalid"
	"github.com/plangate/plangate/internal/panics"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/store"
)

// Store is what an operator needs of a gate's store. Each of plangate's own stores is one.
type Store interface {
	store.Editor
	store.Lister
	store.Board
}

// Operator acts on a gate's store and books, under the policy in force. It is safe for concurrent use.
type Operator struct {
	gate  *gate.Gate
	store Store
}

// New returns the operator of a gate that counts in a store.
func New(g *gate.Gate, s Store) *Operator { return &Operator{gate: g, store: s} }

func (o *Operator) names() records.Names { return records.For(o.gate.Policy()) }

func (o *Operator) manager() *keys.Manager { return o.gate.Keys().Manager() }

// books returns nil if the gate has none.
func (o *Operator) books() *books.Books { return o.gate.Books() }

// flush has the books take this replica's usage so far. Without books it does nothing.
func (o *Operator) flush(ctx context.Context) error {
	if o.books() == nil {
		return nil
	}
	return o.gate.Keeper().Flush(ctx)
}

// sync is like flush, for the usage of all replicas. It fails if one is behind.
func (o *Operator) sync(ctx context.Context) error {
	if o.books() == nil {
		return nil
	}
	return o.gate.Keeper().Sync(ctx)
}

// syncIfAble is like sync, but goes on without the usage of a replica that is behind.
func (o *Operator) syncIfAble(ctx context.Context) error {
	err := o.sync(ctx)
	if errors.Is(err, bookkeeper.ErrBehind) {
		return nil
	}
	return err
}

// planRecord names the record that has a subject's counters under the plan, and bans on every path.
func (o *Operator) planRecord(s gate.Subject) (store.Key, error) {
	caller, err := s.Caller(o.gate.Policy())
	return o.names().Caller(caller.Account, caller.Address, records.Plan), err
}

// Page is part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"Where the next page starts. Absent on the last."`
	Total *int   `json:"total,omitempty" doc:"The items on all pages, in a list that knows it."`
}

// Paging picks a Page.
type Paging struct {
	// After is the Next of the page before, or "" for the first.
	After string
	Limit int
}

// namesPerRead is how many records are listed or read in one call to the store.
const namesPerRead = 1000

// parallelCalls is how many calls to the store one operation has in flight.
const parallelCalls = 16

// inParallel calls do for each index below count, and returns the first error.
func inParallel(ctx context.Context, count int, do func(ctx context.Context, i int) error) error {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallelCalls)
	for i := range count {
		calls.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return panics.Catch(func() error { return do(ctx, i) })
		})
	}
	return calls.Wait()
}

// checkAccount refuses what cannot be an account's name.
func (o *Operator) checkAccount(account string) error {
	if account == "" {
		return invalid.Errorf("name an account")
	}
	_, err := gate.Subject{Account: account}.Caller(o.gate.Policy())
	return err
}
