package ratelimit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/wire"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

// FilesOptions configure Files.
type FilesOptions struct {
	// Headers, if any, name three response headers: the limit, what remains and
	// the seconds until the reset.
	Headers []string
	// Metadata adds the request, and the metadata of the descriptors that passed,
	// to each reply as dynamic metadata.
	Metadata bool
	// Log gets the store's failures, so it should sample.
	Log     *zap.Logger
	Metrics prometheus.Registerer
}

// Files answers as envoyproxy/ratelimit does, by its descriptor files.
type Files struct {
	limiter *descriptors.Limiter
	options FilesOptions
	calls   sync.Pool

	requests, storeErrors, callErrors prometheus.Counter
	seconds                           prometheus.Histogram
}

// NewFiles returns the door to a limiter, for Options.Files.
func NewFiles(limiter *descriptors.Limiter, options FilesOptions) *Files {
	metrics, method := promauto.With(options.Metrics), prometheus.Labels{"grpc_method": "ShouldRateLimit"}
	failures := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "ratelimit_service_should_rate_limit_error", Help: "Calls that failed, for the store (redis_error) or as invalid (service_error).",
	}, []string{"err_type"})
	return &Files{
		limiter: limiter, options: options, calls: sync.Pool{New: func() any { return new(filesCall) }},
		storeErrors: failures.WithLabelValues("redis_error"), callErrors: failures.WithLabelValues("service_error"),
		requests: metrics.NewCounter(prometheus.CounterOpts{
			Name: "ratelimit_service_total_requests", Help: "Calls answered by descriptor files.", ConstLabels: method,
		}),
		seconds: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "ratelimit_service_response_time_seconds", Help: "Time to answer a call by descriptor files.", ConstLabels: method,
			Buckets: append([]float64{.0005, .001, .0025}, prometheus.DefBuckets...),
		}),
	}
}

// takes reports whether a call is for the files: any is, but those for the policy's domain.
func (f *Files) takes(message []byte, policyDomain string) bool {
	var r wire.Reader
	domain := r.Get(message, requestDomain).Text()
	return domain != policyDomain || f.limiter.Config().Has(domain)
}

// handle fails with a gRPC error, so that Envoy's failure mode decides.
func (f *Files) handle(ctx context.Context, message []byte) (wire.Message, error) {
	began := time.Now()
	c := f.calls.Get().(*filesCall)
	reply, err := f.answer(ctx, c, message)
	if c.isSmall() {
		f.calls.Put(c)
	}
	f.requests.Inc()
	f.seconds.Observe(time.Since(began).Seconds())
	switch {
	case err == nil:
		return reply, nil
	case errors.Is(err, descriptors.ErrInvalid):
		f.callErrors.Inc()
		return nil, status.Error(codes.InvalidArgument, err.Error())
	case errors.Is(err, door.ErrMalformed):
		f.callErrors.Inc()
		return nil, err
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return nil, status.FromContextError(err).Err()
	}
	f.storeErrors.Inc()
	f.options.Log.Error("cannot count a request's descriptors", zap.Error(err))
	return nil, status.Error(codes.Unavailable, "the rate limiter cannot reach its store")
}

func (f *Files) answer(ctx context.Context, c *filesCall, message []byte) (wire.Message, error) {
	if err := c.decode(message); err != nil {
		return nil, err
	}
	allowed, err := f.limiter.Decide(ctx, &c.request)
	if err != nil {
		return nil, err
	}
	reply := encodeStatuses(allowed, c.request.Descriptors)
	if len(f.options.Headers) > 0 {
		reply = addHeaders(reply, f.options.Headers, c.request.Descriptors)
	}
	if f.options.Metadata {
		return addFilesMetadata(reply, &c.request)
	}
	return reply, nil
}
