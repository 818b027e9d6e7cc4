package server

import (
	"context"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// newGate returns a gate that decides on counters. Administration goes
// straight to backend, which is the same store without its guards and metrics.
func newGate(policy *plans.Policy, counters, backend store.Store, keyOptions keys.Options, observe door.Observer, c common) *gate.Gate {
	var g *gate.Gate
	advice := &followAdvice{log: c.log}
	options := gate.Options{
		Keys: keyOptions,
		Observe: func(ctx context.Context, r *gate.Request, d *gate.Decision) {
			if d.Ticket != "" {
				advice.check(g.Policy(), r, d)
			}
			observe(ctx, door.EventOf(g.Policy(), r, d))
		},
		Settled: newSettlementCounter(c),
		Failed:  c.logStoreFailure,
	}
	options.Inspector, _ = backend.(store.Inspector)
	g = gate.New(policy, counters, options)
	c.background.start(g.Watch)
	outbox, hasOutbox := store.As[store.Outbox](backend)
	if hasOutbox {
		c.background.start(newNotifier(g, outbox, c).Run)
	}
	return g
}
