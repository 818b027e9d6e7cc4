package server

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.opentelemetry.io/otel"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store/redisstore"
)

// ObserveConfig is the flags for metrics, traces and the decision log.
type ObserveConfig struct {
	MetricsIdentities bool    `help:"Name the ten most refused callers in metric labels. /metrics needs no token, and each new name is a new series."`
	NoMetrics         bool    `help:"Turn off the metrics of decisions and the store, the list of refused callers and the shared-bucket detector."`
	Traces            string  `placeholder:"URL" help:"Continue Envoy's traces, and send the spans to this OTLP gRPC collector, such as http://127.0.0.1:4317."`
	DecisionLog       float64 `placeholder:"SHARE" help:"Log this share of decisions, from 0 to 1: at most 100 admitted and 100 refused a second."`

	// observer is nil with NoMetrics, and board also where replicas share no store.
	observer *observe.Observer
	board    *observe.Board
}

// boardTimeout keeps a slow Redis from delaying the next tick, or the dashboard.
const boardTimeout = 750 * time.Millisecond

func (s *service) observe(ctx context.Context) error {
	s.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.gateOptions.Observe = s.logTrouble
	if !(s.DecisionLog >= 0 && s.DecisionLog <= 1) {
		return fmt.Errorf("--decision-log: expected a share from 0 to 1, such as 0.01, not %v", s.DecisionLog)
	}
	if s.DecisionLog > 0 {
		s.alsoObserve(observe.NewDecisionLog(s.log, s.DecisionLog).Observe)
	}
	if !s.NoMetrics {
		s.measure()
	}
	if s.Traces == "" {
		return nil
	}
	return s.trace(ctx)
}

func (s *service) logTrouble(_ context.Context, _ *gate.Request, d *gate.Decision) {
	if d.Err != nil {
		s.sampled.Error("cannot count a request", zap.Error(d.Err))
	}
	if len(d.Shadowed) > 0 {
		s.sampled.Info("a shadow limit would have refused", zap.Strings("limits", d.Shadowed))
	}
}

func (s *service) alsoObserve(next func(context.Context, *gate.Request, *gate.Decision)) {
	first := s.gateOptions.Observe
	s.gateOptions.Observe = func(ctx context.Context, r *gate.Request, d *gate.Decision) {
		first(ctx, r, d)
		next(ctx, r, d)
	}
}

func (s *service) measure() {
	s.observer = observe.New(observe.Options{Policy: func() *plans.Policy { return s.gate.Policy() }, Log: s.log, Identities: s.MetricsIdentities})
	s.metrics.MustRegister(s.observer)
	s.counters = observe.MeasureStore(s.counters, s.metrics)
	if shared, ok := s.backend.(*redisstore.Store); ok {
		s.board = observe.NewBoard(shared.Client())
	}

	// The ticks need the gate, which is there by the first decision. They go on while the server drains.
	ctx, stop := context.WithCancel(context.Background())
	var ticking sync.WaitGroup
	begin := sync.OnceFunc(func() { ticking.Go(func() { s.tick(ctx) }) })
	s.alsoObserve(func(ctx context.Context, r *gate.Request, d *gate.Decision) {
		begin()
		s.observer.Observe(ctx, r, d)
	})
	s.closers = append(s.closers, func() error {
		stop()
		ticking.Wait()
		return nil
	})
}

func (s *service) tick(ctx context.Context) {
	for {
		// On the clock's seconds, so that the replicas' histories line up.
		next := time.Now().Truncate(time.Second).Add(time.Second)
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Until(next)):
		}
		if s.observer.Tick(next); s.board == nil {
			continue
		}
		posting, cancel := context.WithTimeout(ctx, boardTimeout)
		if err := s.board.Post(posting, s.gate.Policy().Namespace, s.observer.Activity(next)); err != nil {
			// An outage has its own line in the log.
			s.log.Debug("cannot show this replica's activity to the others", zap.Error(err))
		}
		cancel()
	}
}

func (s *service) trace(ctx context.Context) error {
	failed := func(err error) { s.sampled.Warn("cannot export spans", zap.Error(err)) }
	otel.SetErrorHandler(otel.ErrorHandlerFunc(failed))
	tracer, err := observe.NewTracer(ctx, s.Traces)
	if err != nil {
		return fmt.Errorf("--traces: %w", err)
	}
	s.grpcOptions = append(s.grpcOptions, grpc.ChainUnaryInterceptor(tracer.Intercept))
	s.counters = tracer.Store(s.counters)
	s.alsoObserve(tracer.Observe)
	s.closers = append(s.closers, func() error {
		// Lost spans do not make the exit a failure.
		if err := tracer.Close(); err != nil {
			failed(err)
		}
		return nil
	})
	return nil
}
