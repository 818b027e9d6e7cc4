package server

import (
	"context"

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
	observe door.Observer, refusals *operator.RefusalLog, c common,
) *gate.Gate {
	var g *gate.Gate
	advice := &followAdvice{log: c.log}
	options := gate.Options{
		Keys: keyOptions,
		Observe: func(ctx context.Context, r *gate.Request, d *gate.Decision) {
			if d.Ticket != "" {
				advice.check(g.Policy(), r, d)
			}
			observe(ctx, door.EventOf(g.Policy(), r, d))
			if refusals != nil {
				refusals.Observe(ctx, r, d)
			}
		},
		Settled: newSettlementCounter(c),
		Failed:  c.logStoreFailure,
	}
	g = gate.New(policy, counters, options)
	c.background.start(g.Watch)
	outbox, hasOutbox := store.As[store.Outbox](backend)
	if hasOutbox {
		c.background.start(newNotifier(g, outbox, c).Run)
	}
	return g
}
