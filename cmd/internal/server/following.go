package server

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/extproc"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
)

// newFollowing adds the service that follows requests to a server, with its metrics.
func newFollowing(server grpc.ServiceRegistrar, g *gate.Gate, env process.Env) *extproc.Service {
	service := extproc.Register(server, g, extproc.Options{Log: env.Sampled})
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
}

// awaitFollowed waits until no request is followed, or until a deadline. Only the
// replica that has seen a response from its start can charge it exactly.
func awaitFollowed(service *extproc.Service, deadline time.Time, log *zap.Logger) {
	if service.Following() == 0 {
		return
	}
	log.Info("waiting for followed requests to end", zap.Int("requests", service.Following()), zap.Time("until", deadline))
	for service.Following() > 0 && time.Now().Before(deadline) {
		time.Sleep(50 * time.Millisecond)
	}
	if service.Following() > 0 {
		log.Warn("some responses outlast --finish; they go on, and the rest of each is not charged", zap.Int("requests", service.Following()))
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

// adviseEvery is how often the log repeats that an Envoy config is out of date.
const adviseEvery = 10 * time.Minute

// followAdvice tells the operator of an Envoy that should follow requests and does not.
type followAdvice struct {
	log *zap.Logger
	// nextAt is in Unix seconds.
	nextAt atomic.Int64
}

// check looks at a decision that has a ticket.
func (a *followAdvice) check(policy *plans.Policy, r *gate.Request, d *gate.Decision) {
	// Only Envoy can follow, and the other senders declare all.
	if r.Declared == gate.DeclaresAll || r.Declared.Has(parsed.FactFollows) {
		return
	}
	now, due := time.Now(), a.nextAt.Load()
	if now.Unix() < due || !d.ReadsBody && !hasSlots(policy) {
		return
	}
	isFirst := a.nextAt.CompareAndSwap(due, now.Add(adviseEvery).Unix())
	if isFirst {
		a.log.Warn("an Envoy's config does not declare follows; generate it again with plangate envoy",
			zap.String("missing", "the ext_proc filter that follows each request to its end"),
			zap.String("effect", "a client that hangs up can hold its slot until the lease ends, "+
				"and a response that Envoy cannot parse is charged its reserve"))
	}
}

func hasSlots(policy *plans.Policy) bool {
	return slices.ContainsFunc(policy.Plans, func(plan *parsed.Plan) bool { return plan.Terms.Concurrent > 0 }) ||
		slices.ContainsFunc(policy.Rules, func(rule *parsed.Rule) bool { return rule.Terms.Concurrent > 0 })
}
