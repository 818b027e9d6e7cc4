package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/notify"
	"github.com/plangate/plangate/store"
)

// newNotifier returns the sender of the events that the policy's notify asks for, with its metrics and log.
func newNotifier(g *gate.Gate, board store.Board, env process.Env) *notify.Sender {
	metrics := promauto.With(env.Metrics)
	attempts := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_notifications_total", Help: "Attempts to post an event, by result: delivered, failed or abandoned.",
	}, []string{"result"})
	for _, result := range []notify.Result{notify.Delivered, notify.Failed, notify.Abandoned} {
		attempts.WithLabelValues(string(result))
	}
	waiting := metrics.NewGauge(prometheus.GaugeOpts{
		Name: "plangate_notifications_waiting", Help: "Events that wait to be delivered. All replicas show the same ones.",
	})
	// The store keeps this count, so it does not start at 0 with the replica.
	dropped := metrics.NewGauge(prometheus.GaugeOpts{
		Name: "plangate_notifications_dropped", Help: "Events that were ever lost because the backlog was full. All replicas show the same ones.",
	})

	return notify.New(board, g.Policy, notify.Options{
		Books: g.Books(),
		Attempted: func(result notify.Result, eventID string, cause error) {
			attempts.WithLabelValues(string(result)).Inc()
			switch result {
			case notify.Failed:
				env.Sampled.Warn("cannot post a notification; it will be tried again", zap.String("id", eventID), zap.Error(cause))
			case notify.Abandoned:
				env.Log.Error("giving up on a notification", zap.String("id", eventID), zap.Error(cause))
			}
		},
		Counted: func(backlog store.Backlog) {
			waiting.Set(float64(backlog.Waiting))
			dropped.Set(float64(backlog.Dropped))
			if backlog.Waiting >= store.MaxBacklog {
				env.Sampled.Error("the backlog of notifications is full, and new ones are lost")
			}
		},
		StoreFailed: env.LogStoreFailure,
	})
}
