package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate/bookkeeper"
)

// newBookkeepingHooks counts and logs losses and repairs. storeLost must be quick.
func newBookkeepingHooks(storeLost func(), env process.Env) bookkeeper.Hooks {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	lostCalls := counter("plangate_lost_calls_total", "Calls that this replica recorded as lost, because whatever followed them had died.")
	lostReplicas := counter("plangate_lost_replicas_total", "Replicas that died, and so stopped writing to the books. Each is counted by one other replica.")
	losses := counter("plangate_store_losses_total", "Times that the store may have lost data, and was rebuilt from the books.")
	repairs := counter("plangate_store_repairs_total", "Records of the store that were changed to agree with the books.")
	return bookkeeper.Hooks{
		Lost: func(calls int) {
			lostCalls.Add(float64(calls))
			env.Sampled.Error("some calls lost their follower, and are billed for what had passed until then", zap.Int("calls", calls))
		},
		ReplicaLost: func() {
			lostReplicas.Inc()
			env.Log.Error("a replica has stopped writing to the books; if it was killed, the sums lack its last moment of requests")
		},
		StoreLost: func() {
			losses.Inc()
			env.Log.Error("the store may have lost data; rebuilding balances, long limits and operators' bans from the books")
			storeLost()
		},
		Repaired: func() {
			repairs.Inc()
			env.Sampled.Info("repaired a record of the store from the books")
		},
	}
}

// measureKeeper takes nil where there are no books.
func measureKeeper(keeper *bookkeeper.Keeper, env process.Env) {
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plangate_books_waiting", Help: "Calls and sums that this replica has yet to write to the books.",
	}, func() float64 {
		if keeper == nil {
			return 0
		}
		return float64(keeper.Waiting())
	})
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plangate_books_failing", Help: "Is 1 if this replica's latest write to the books failed, and else 0.",
	}, func() float64 {
		if keeper == nil || keeper.Healthy() {
			return 0
		}
		return 1
	})
}
