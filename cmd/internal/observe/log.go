package observe

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/gate"
)

const (
	// maxLines is the most in a second, of admitted requests and again of refused ones.
	maxLines = 100
	// maxLoggedText is in bytes, for each field that a client writes.
	maxLoggedText = 256
)

// DecisionLog logs a random share of decisions.
type DecisionLog struct {
	log   *zap.Logger
	share float64
}

// NewDecisionLog takes a share from 0 to 1.
func NewDecisionLog(log *zap.Logger, share float64) *DecisionLog {
	return &DecisionLog{share: share, log: log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Second, maxLines, 0)
	}))}
}

// Observe suits gate.Options. It leaves out the query and the headers, where keys are.
func (l *DecisionLog) Observe(ctx context.Context, r *gate.Request, d *gate.Decision) {
	if rand.Float64() >= l.share {
		return
	}
	message := "refused"
	if isServed(d.Reason) {
		message = "admitted"
	}
	line := l.log.Check(zap.InfoLevel, message)
	if line == nil {
		return
	}
	var fields []zap.Field
	add := func(name, text string) {
		if text != "" {
			fields = append(fields, zap.String(name, text[:min(len(text), maxLoggedText)]))
		}
	}
	path, _, _ := strings.Cut(r.Target, "?")
	add("outcome", string(d.Reason))
	add("method", r.Method)
	add("host", r.Host)
	add("path", path)
	if d.Address.IsValid() {
		add("address", d.Address.String())
	}
	add("plan", d.Plan)
	add("account", d.Account)
	add("key_id", d.KeyID)
	add("rule", d.Rule)
	add("limit", d.Limit)
	add("shadow", strings.Join(d.Shadowed, ","))
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		add("trace_id", span.TraceID().String())
	}
	if !d.Allowed() {
		fields = append(fields, zap.Int("status", d.Status))
	}
	line.Write(append(fields, zap.Float64("seconds", time.Since(d.Began).Seconds()))...)
}
