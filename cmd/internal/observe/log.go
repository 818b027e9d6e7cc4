package observe

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/plangate/plangate/door"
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

// Observe may log a decision. It leaves out the query and the headers, where keys are.
func (l *DecisionLog) Observe(ctx context.Context, e *door.Event) {
	if rand.Float64() >= l.share {
		return
	}
	message := "refused"
	if isServed(e.Reason) {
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
	add("outcome", string(e.Reason))
	if e.Request != nil {
		path, _, _ := strings.Cut(e.Request.Target, "?")
		add("method", e.Request.Method)
		add("host", e.Request.Host)
		add("path", path)
	}
	if e.Address.IsValid() {
		add("address", e.Address.String())
	}
	describe(e, add)
	span := trace.SpanContextFromContext(ctx)
	if span.IsValid() {
		add("trace_id", span.TraceID().String())
	}
	if e.Status != 0 {
		fields = append(fields, zap.Int("status", e.Status))
	}
	if e.WaitedFor != "" {
		fields = append(fields, zap.Float64("waited", e.Waited.Seconds()))
	}
	line.Write(append(fields, zap.Float64("seconds", time.Since(e.Began).Seconds()))...)
}

// describe gives the fields that a line of the log and a span have in common. Some are "".
func describe(e *door.Event, add func(name, text string)) {
	add("plan", e.Plan)
	add("account", e.Account)
	add("key_id", e.KeyID)
	add("domain", e.Domain)
	if e.Descriptor != nil {
		add("descriptor", e.Descriptor.String())
	}
	add("rule", e.Rule)
	add("limit", e.Limit)
	add("waited_for", e.WaitedFor)
	add("shadow", strings.Join(e.Shadowed, ","))
}
