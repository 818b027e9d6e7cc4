package observe

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/store"
)

// flushWithin bounds the wait for the collector at shutdown.
const flushWithin = 2 * time.Second

// Tracer adds spans to the traces that Envoy has sampled, and starts none of its own.
type Tracer struct {
	provider *sdktrace.TracerProvider
	tracer   trace.Tracer
}

// NewTracer exports to an OTLP collector, which need not be up. The protocol is
// "grpc" or "http". Its errors do not repeat the URL.
func NewTracer(ctx context.Context, collector, protocol string) (*Tracer, error) {
	exporter, err := newExporter(ctx, collector, protocol)
	if err != nil {
		return nil, err
	}
	service, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "plangate")), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service))
	return &Tracer{provider, provider.Tracer("github.com/plangate/plangate")}, nil
}

func newExporter(ctx context.Context, collector, protocol string) (sdktrace.SpanExporter, error) {
	u, err := url.Parse(collector)
	isValid := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Port() != "" && u.User == nil
	switch {
	case isValid && protocol == "http":
		path := cmp.Or(strings.TrimSuffix(u.Path, "/"), "/v1/traces")
		return otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(collector), otlptracehttp.WithURLPath(path))
	case isValid && len(u.Path) <= 1:
		return otlptracegrpc.New(ctx, otlptracegrpc.WithEndpointURL(collector))
	}
	return nil, errors.New("expected the URL of an OTLP collector, such as http://127.0.0.1:4317, or https:// for TLS; " +
		"a path needs --traces-protocol http")
}

// Close sends the spans that are waiting.
func (t *Tracer) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	return t.provider.Shutdown(ctx)
}

// Intercept is a grpc.UnaryServerInterceptor. It reads the context that Envoy
// puts on its own call, and not the client's traceparent header.
func (t *Tracer) Intercept(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	parent := metadata.ValueFromIncomingContext(ctx, "traceparent")
	if len(parent) == 0 {
		return handler(ctx, request)
	}
	state := strings.Join(metadata.ValueFromIncomingContext(ctx, "tracestate"), ",")
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": parent[0], "tracestate": state})
	if !trace.SpanContextFromContext(ctx).IsSampled() {
		return handler(ctx, request)
	}
	ctx, span := t.tracer.Start(ctx, strings.TrimPrefix(info.FullMethod, "/"), trace.WithSpanKind(trace.SpanKindServer))
	reply, err := handler(ctx, request)
	end(span, err)
	return reply, err
}

// Observe describes a decision in the span of its call.
func (t *Tracer) Observe(ctx context.Context, e *door.Event) {
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	add := func(name, text string) {
		if text != "" {
			span.SetAttributes(attribute.String("plangate."+name, ownText(text)))
		}
	}
	add("outcome", string(e.Reason))
	describe(e, add)
	// A refusal is the limiter at work, and no error.
	if e.Reason == gate.Unavailable {
		span.SetStatus(codes.Error, ownText(e.Detail))
	}
}

// Store returns inner with a span for each call.
func (t *Tracer) Store(inner store.Store) store.Store { return tracedStore{inner, t.tracer} }

type tracedStore struct {
	store.Store
	tracer trace.Tracer
}

// Unwrap implements store.Wrapper.
func (s tracedStore) Unwrap() store.Store { return s.Store }

func (s tracedStore) Decide(ctx context.Context, txn store.Txn) (outcome store.Outcome, err error) {
	if trace.SpanFromContext(ctx).IsRecording() {
		_, span := s.tracer.Start(ctx, "store decide")
		defer func() { end(span, err) }()
	}
	return s.Store.Decide(ctx, txn)
}

func (s tracedStore) Settle(ctx context.Context, txn store.Txn) (settled bool, err error) {
	if trace.SpanFromContext(ctx).IsRecording() {
		_, span := s.tracer.Start(ctx, "store settle")
		defer func() { end(span, err) }()
	}
	return s.Store.Settle(ctx, txn)
}

func end(span trace.Span, err error) {
	if err != nil {
		span.SetStatus(codes.Error, ownText(err.Error()))
	}
	span.End()
}
