package server

import (
	"context"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// newGate returns a gate that decides on counters. Events are read straight
// from backend, which is the same store without its guards and metrics. refusals may be nil.
func newGate(
	policy *plans.Policy, counters, backend store.Store, keyOptions keys.Options,
	observe door.Observer, refusals *operator.RefusalLog, env process.Env,
) *gate.Gate {
	var g *gate.Gate
	options := gate.Options{
		Keys: keyOptions,
		Observe: func(ctx context.Context, r *gate.Request, d *gate.Decision) {
			observe(ctx, door.EventOf(g.Policy(), r, d))
			if refusals != nil {
				refusals.Observe(ctx, r, d)
			}
		},
		Settled: newSettlementCounter(env),
		Failed:  env.LogStoreFailure,
	}
	g = gate.New(policy, counters, options)
	env.Background.Start(g.Watch)
	outbox, hasOutbox := store.As[store.Outbox](backend)
	if hasOutbox {
		env.Background.Start(newNotifier(g, outbox, env).Run)
	}
	return g
}
