package server

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.uber.org/zap"

	"github.com/plangate/plangate/cmd/internal/observe"
	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/cmd/internal/stores"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/store"
)

// ObserveConfig is the flags for metrics, traces and the decision log.
type ObserveConfig struct {
	MetricsIdentities bool    `help:"Name the ten most refused callers in metric labels. /metrics needs no token, and each new name is a new series."`
	NoMetrics         bool    `help:"Turn off the metrics of decisions and the store, the list of refused callers and the shared-bucket detector."`
	Traces            string  `placeholder:"URL" help:"Continue Envoy's traces, and send the spans to this OTLP collector, such as http://127.0.0.1:4317."`
	TracesProtocol    string  `default:"grpc" enum:"grpc,http" placeholder:"PROTOCOL" help:"How that collector takes OTLP: grpc or http (default: ${default})."`
	DecisionLog       float64 `placeholder:"SHARE" help:"Log this share of decisions, from 0 to 1: at most 100 admitted and 100 refused a second."`
}

// boardTimeout keeps a slow Redis from delaying the next tick, or the dashboard.
const boardTimeout = 750 * time.Millisecond

// observers are all that hear of decisions. Each is nil if it is turned off.
type observers struct {
	recorder *observe.Recorder
	// board is where replicas that share a Redis show each other their activity.
	board       *observe.Board
	decisionLog *observe.DecisionLog
	tracer      *observe.Tracer
	env         process.Env
}

func newObservers(config ObserveConfig, s stores.Stores, env process.Env) (*observers, error) {
	// This form also refuses NaN.
	if !(config.DecisionLog >= 0 && config.DecisionLog <= 1) {
		return nil, fmt.Errorf("--decision-log: expected a share from 0 to 1, such as 0.01, not %v", config.DecisionLog)
	}
	o := &observers{env: env}
	if config.DecisionLog > 0 {
		o.decisionLog = observe.NewDecisionLog(env.Log, config.DecisionLog)
	}
	if !config.NoMetrics {
		o.recorder = observe.NewRecorder(env.Log, config.MetricsIdentities)
		env.Metrics.MustRegister(o.recorder)
		if s.Redis != nil {
			o.board = observe.NewBoard(s.Redis.Client())
		}
	}
	if config.Traces != "" {
		otel.SetErrorHandler(otel.ErrorHandlerFunc(o.logLostSpans))
		tracer, err := observe.NewTracer(context.Background(), config.Traces, config.TracesProtocol)
		if err != nil {
			return nil, fmt.Errorf("--traces: %w", err)
		}
		o.tracer = tracer
	}
	return o, nil
}

// observe is the door.Observer of both engines.
func (o *observers) observe(ctx context.Context, event door.Event) {
	if event.Err != nil {
		o.env.Sampled.Error("cannot count a request", zap.Error(event.Err))
	}
	if len(event.Shadowed) > 0 {
		o.env.Sampled.Info("a shadow limit would have refused", zap.Strings("limits", event.Shadowed))
	}
	if o.decisionLog != nil {
		o.decisionLog.Observe(ctx, &event)
	}
	if o.recorder != nil {
		o.recorder.Observe(&event)
	}
	if o.tracer != nil {
		o.tracer.Observe(ctx, &event)
	}
}

// measure returns a store whose calls are timed and traced.
func (o *observers) measure(counters store.Store) store.Store {
	if o.recorder != nil {
		counters = observe.MeasureStore(counters, o.env.Metrics)
	}
	if o.tracer != nil {
		counters = o.tracer.Store(counters)
	}
	return counters
}

// tickEachSecond closes each second of the recorder's history, until ctx ends.
func (o *observers) tickEachSecond(ctx context.Context, e engines) {
	if o.recorder == nil {
		return
	}
	for {
		// It ticks on the clock's seconds, so that the replicas' histories line up.
		next := time.Now().Truncate(time.Second).Add(time.Second)
		if !process.Sleep(ctx, time.Until(next)) {
			return
		}
		o.recorder.Tick(next, e.policy())
		if o.board != nil {
			o.post(ctx, e.namespace, next)
		}
	}
}

func (o *observers) post(ctx context.Context, namespace string, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, boardTimeout)
	defer cancel()
	err := o.board.Post(ctx, namespace, o.recorder.Activity(now))
	if err != nil {
		// An outage has its own line in the log.
		o.env.Log.Debug("cannot show this replica's activity to the others", zap.Error(err))
	}
}

// close sends the spans that are waiting. Lost spans do not make the exit a failure.
func (o *observers) close() {
	if o.tracer == nil {
		return
	}
	err := o.tracer.Close()
	if err != nil {
		o.logLostSpans(err)
	}
}

func (o *observers) logLostSpans(err error) {
	o.env.Sampled.Warn("cannot export spans", zap.Error(err))
}
