// Package gate decides requests: it finds who is calling and which limits
// apply, and charges all of them, or none, in one call to a store.
//
// A request passes five stages, each in the file of its name: identify, match,
// price, spend and answer. decide.go calls them in order.
//
// The gate's other jobs are packages below it: answer writes headers and bodies,
// settle follows and settles, bookkeeper writes to the books, wait keeps lines,
// usage reports, and middleware serves net/http.
package gate

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/gate/bookkeeper"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/memstore"
)

// Options are the optional parts of a Gate.
type Options struct {
	// Books keep managed keys, accounts, credit and usage. They must be of the
	// policy's namespace, and stay the caller's to close.
	Books *books.Books
	// Bookkeeping hears of losses and repairs.
	Bookkeeping bookkeeper.Hooks
	// Keys says where keys are found besides the policy. Keys.Source is a lookup
	// of the program's own.
	Keys keys.Options
	// Bucket names the counters that a request uses under a rule, or under its
	// plan where rule is "". Returning "" keeps the policy's choice.
	Bucket func(ctx context.Context, r *Request, caller Caller, rule string) string
	// Limits replaces a request's limits under a rule, or under its plan where
	// rule is "". Returning nil keeps the policy's.
	Limits func(ctx context.Context, r *Request, caller Caller, rule string) []store.Limit
	// Observe sees every decision before it is returned. It must be quick, and
	// must copy whatever it keeps of its arguments, their text included.
	Observe func(context.Context, *Request, *Decision)
	// Failed hears of failures that belong to no decision. The default logs them with log/slog.
	Failed func(error)
	// Settled hears where a rule's amount came from, each time that a request is
	// settled by a header, a JSON field or an LLM's usage. It must be quick.
	Settled func(rule string, basis Basis)
	// Clock, if set, is the time by which requests wait. It is for a simulation: see ServeWaiters.
	Clock func() time.Time
}

// Gate applies a policy. It is safe for concurrent use.
type Gate struct {
	store store.Store
	// local counts while store fails, if the policy says on_store_error: local.
	local   store.Store
	keys    keyring
	options Options
	settler settle.Settler
	current atomic.Pointer[snapshot]
	waiting waiting
	// keeper is nil without books.
	keeper *bookkeeper.Keeper
}

// snapshot is a policy with what is derived from it. A request uses one
// snapshot throughout, so it never sees half of a reload.
type snapshot struct {
	*plans.Policy
	names records.Names
	rules ruleIndex
	keys  policyKeys
	// headers are those that the policy reads, or that the allow of any key may.
	headers []string
	// keepsBooks is false without books, and for books in memory that no history is asked of.
	keepsBooks bool
}

// keepsBooksOf reports whether the books get what a caller uses. The account is "" for a caller without one.
func (s *snapshot) keepsBooksOf(account string) bool { return s.keepsBooks && account != "" }

// New returns a gate that counts in counters, which stays the caller's to close.
func New(policy *plans.Policy, counters store.Store, options Options) *Gate {
	if options.Failed == nil {
		options.Failed = func(err error) { slog.Error("plangate failed", "error", err) }
	}
	board, hasBoard := store.As[store.Board](counters)
	options.Keys.Books = options.Books
	options.Keys.Board = board
	local := memstore.New(memstore.Options{})
	g := &Gate{
		store:   counters,
		local:   local,
		keys:    newKeyring(options.Keys),
		options: options,
	}
	if !hasBoard {
		board = local
	}
	if options.Books != nil {
		g.keeper = bookkeeper.Start(bookkeeper.Options{
			Books: options.Books, Store: counters, Board: board, Hooks: options.Bookkeeping, Failed: options.Failed,
			BooksFollow: g.booksFollow,
		})
	}
	g.settler = settle.Settler{
		Shared: g.store, Local: g.local, Replica: rand.Uint64(), Keeper: g.keeper,
		Failed: options.Failed, Settled: g.settled, Ended: g.ended,
	}
	g.setUpWaiting()
	g.SetPolicy(policy)
	return g
}

// SetPolicy replaces the policy at once, and resets no counter.
func (g *Gate) SetPolicy(policy *plans.Policy) {
	g.current.Store(&snapshot{
		Policy:     policy,
		names:      records.For(policy),
		rules:      indexRules(policy),
		keys:       g.keys.under(policy),
		headers:    slices.Concat(policy.ProtectedHeaders(), parsed.MethodOverrideHeaders),
		keepsBooks: g.keeper != nil && (g.options.Books.Lasts() || policy.KeepUsage > 0),
	})
	if policy.Waits {
		// A replica with no waiters of its own must still know of the others'.
		g.waiting.start()
		g.waiting.hall.Wake()
	}
}

// Policy returns the policy in force.
func (g *Gate) Policy() *plans.Policy { return g.current.Load().Policy }

// Close ends the gate's own connections and background work. It leaves the store
// and the books open, and gives what has yet to land in them a short time to do so.
func (g *Gate) Close() error {
	g.waiting.close()
	g.settler.Close()
	err := g.keys.close()
	if g.keeper != nil {
		err = errors.Join(err, g.keeper.Close())
	}
	return err
}
