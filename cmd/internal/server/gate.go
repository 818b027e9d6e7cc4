package server

import (
	"context"

	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/keys/sqlsource"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// newGate returns a gate that decides on counters, which is the store behind its guards and metrics.
// refusals may be nil.
func newGate(
	policy *plans.Policy, counters store.Store, storage *storage, observe door.Observer, refusals *operator.RefusalLog, env process.Env,
) *gate.Gate {
	var g *gate.Gate
	options := gate.Options{
		Books:       storage.books,
		Bookkeeping: newBookkeepingHooks(storage.noteStoreLost, env),
		Keys:        keys.Options{OpenSQL: sqlsource.Open, Observe: newLookupObserver(env)},
		Observe: func(ctx context.Context, r *gate.Request, d *gate.Decision) {
			observe(ctx, door.EventOf(g.Policy(), r, d))
			if refusals != nil {
				refusals.Observe(ctx, r, d)
			}
		},
		Settled: newSettlementCounter(env),
		Failed:  func(err error) { env.Sampled.Error("the store or the books failed outside a decision", zap.Error(err)) },
	}
	g = gate.New(policy, counters, options)
	measureKeeper(g.Keeper(), env)
	env.Background.Start(g.Watch)
	env.Background.Start(storage.keepStoreMarked)
	env.Background.Start(newNotifier(g, storage.store.Backend.(store.Board), env).Run)
	return g
}
