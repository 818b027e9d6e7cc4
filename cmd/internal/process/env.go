// Package process has what all parts of a running server share: the log, the
// metrics, the file watcher, background work and readiness.
package process

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/internal/watch"
)

// Env is what every part of a server may use.
type Env struct {
	Log *zap.Logger
	// Sampled writes each message at most once a second, for what can happen to every request.
	Sampled *zap.Logger
	Metrics *prometheus.Registry
	// Watcher loads files again when they change.
	Watcher    *watch.Watcher
	Background *Background
}

// NewEnv starts nothing.
func NewEnv(log *zap.Logger) Env {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	sampled := log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, 1, 0)
	}))
	return Env{Log: log, Sampled: sampled, Metrics: metrics, Watcher: watch.New(log, metrics), Background: newBackground()}
}

// LogStoreFailure is for the failures that no caller is told of.
func (e Env) LogStoreFailure(err error) {
	e.Sampled.Error("the store failed outside a decision", zap.Error(err))
}
