package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/door/inline"
	"github.com/plangate/plangate/extproc"
	"github.com/plangate/plangate/gate"
)

// newExtProc adds the ext_proc service to a server, with its metrics. intercept may be nil.
func newExtProc(
	server grpc.ServiceRegistrar, g *gate.Gate, intercept grpc.UnaryServerInterceptor, options inline.Options, env process.Env,
) *extproc.Service {
	service := extproc.Register(server, g, extproc.Options{Options: options, Intercept: intercept})
	measureFollowing(service.Following, g, env)
	return service
}

// measureFollowing takes a function that counts the followed requests.
func measureFollowing(following func() int, g *gate.Gate, env process.Env) {
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plangate_followed_requests", Help: "Requests that this replica is following.",
	}, func() float64 { return float64(following()) })
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plangate_unsettled_requests", Help: "Settlements that have failed, and wait to be sent again.",
	}, func() float64 { return float64(g.Unsettled()) })
	promauto.With(env.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "plangate_waiting_requests", Help: "Requests that wait for room on this replica.",
	}, func() float64 { return float64(g.Waiting()) })
}

// awaitFollowed waits until no stream is open, or until a deadline. Only the
// replica that has seen a response from its start can charge it exactly.
func awaitFollowed(service *extproc.Service, deadline time.Time, log *zap.Logger) {
	if service.Open() == 0 {
		return
	}
	log.Info("waiting for followed requests to end", zap.Int("requests", service.Open()), zap.Time("until", deadline))
	for service.Open() > 0 && time.Now().Before(deadline) {
		time.Sleep(50 * time.Millisecond)
	}
	if service.Open() > 0 {
		log.Warn("some responses outlast --finish; they go on, and the rest of each is not charged", zap.Int("requests", service.Open()))
	}
}

// newSettlementCounter returns a function for gate.Options.Settled.
func newSettlementCounter(env process.Env) func(rule string, basis gate.Basis) {
	settlements := promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_settlements_total",
		Help: "Charges that were settled by an amount in the response, by whether it was reported, cut_short or missing.",
	}, []string{"rule", "amount"})
	return func(rule string, basis gate.Basis) { settlements.WithLabelValues(rule, string(basis)).Inc() }
}
