package server

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/keys/sqlsource"
	"github.com/plangate/plangate/plans"
)

// KeysConfig is the flags for managed keys and the admin API.
type KeysConfig struct {
	AdminToken string `placeholder:"TOKEN" help:"The admin API's token; without one there is no admin API and no dashboard. Prefer the variable, which other users cannot see."`
	KeepAudit  string `placeholder:"TIME" help:"How long the audit trail keeps a change (default: 400d)."`
}

// newLookupObserver counts and times the questions to the key source.
func newLookupObserver(env process.Env) func(*keys.Answer, error, time.Duration) {
	lookups := promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_key_lookups_total", Help: "Questions to the key source.",
	}, []string{"result"})
	latency := promauto.With(env.Metrics).NewHistogram(prometheus.HistogramOpts{
		Name: "plangate_key_lookup_seconds", Help: "Time that the key source took.",
	})
	found := lookups.WithLabelValues("found")
	unknown := lookups.WithLabelValues("unknown")
	failed := lookups.WithLabelValues("error")

	return func(answer *keys.Answer, err error, took time.Duration) {
		latency.Observe(took.Seconds())
		switch {
		case err != nil:
			failed.Inc()
			env.Sampled.Error("the key lookup failed", zap.Error(err))
		case answer == nil:
			unknown.Inc()
		default:
			found.Inc()
		}
	}
}

// checkKeyDatabase checks the address and query of an SQL lookup, without connecting.
func checkKeyDatabase(policy *plans.Policy) error {
	source := policy.Lookup.Source
	if source.DSN == "" {
		return nil
	}
	_, closeSource, err := sqlsource.Open(source.DSN, source.Query)
	if err != nil {
		return err
	}
	return closeSource()
}
