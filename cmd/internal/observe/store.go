package observe

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plangate/plangate/store"
)

// measuredStore times a store's calls and counts their failures.
type measuredStore struct {
	store.Store
	decide, settle callMetrics
}

type callMetrics struct {
	seconds prometheus.Observer
	errors  prometheus.Counter
}

// MeasureStore returns inner with its health in a registry.
func MeasureStore(inner store.Store, registry prometheus.Registerer) store.Store {
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "plangate_store_seconds", Help: "Time for the store to answer or fail.", Buckets: latencyBuckets,
	}, []string{"call"})
	failures := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "plangate_store_errors_total", Help: "Store calls that failed, whatever on_store_error then did.",
	}, []string{"call"})
	registry.MustRegister(seconds, failures)
	of := func(call string) callMetrics {
		return callMetrics{seconds.WithLabelValues(call), failures.WithLabelValues(call)}
	}
	return &measuredStore{inner, of("decide"), of("settle")}
}

// Unwrap implements store.Wrapper.
func (s *measuredStore) Unwrap() store.Store { return s.Store }

func (s *measuredStore) Decide(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	began := time.Now()
	outcome, err := s.Store.Decide(ctx, txn)
	s.decide.record(began, err)
	return outcome, err
}

func (s *measuredStore) Settle(ctx context.Context, txn store.Txn) (bool, error) {
	began := time.Now()
	settled, err := s.Store.Settle(ctx, txn)
	s.settle.record(began, err)
	return settled, err
}

func (m callMetrics) record(began time.Time, err error) {
	m.seconds.Observe(time.Since(began).Seconds())
	// A client that hangs up says nothing about the store.
	if err != nil && !errors.Is(err, context.Canceled) {
		m.errors.Inc()
	}
}
