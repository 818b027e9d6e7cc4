package server

import (
	"context"
	"runtime/metrics"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"
)

var errOverloaded = status.Error(codes.ResourceExhausted, "too many calls in flight")

// shedder registers services whose calls, past a limit in flight, are turned
// away unread. Health checks bypass it, so a busy replica is not taken for dead.
type shedder struct {
	server   grpc.ServiceRegistrar
	limit    int64
	inFlight atomic.Int64
	// streams counts arrivals, and backlogged is what the last look found.
	streams    atomic.Uint64
	backlogged atomic.Bool
	shed       prometheus.Counter
	log        *zap.Logger
}

func (s *service) newShedder(server grpc.ServiceRegistrar) *shedder {
	shed := promauto.With(s.metrics).NewCounter(prometheus.CounterOpts{
		Name: "plangate_shed_total", Help: "Calls turned away because --max-in-flight others were in flight.",
	})
	return &shedder{server: server, limit: int64(s.MaxInFlight), shed: shed, log: s.sampled}
}

// RegisterService implements grpc.ServiceRegistrar.
func (s *shedder) RegisterService(service *grpc.ServiceDesc, implementation any) {
	guarded := *service
	guarded.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		guarded.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
			defer s.inFlight.Add(-1)
			if s.inFlight.Add(1) > s.limit {
				return nil, s.turnAway()
			}
			return method.Handler(server, ctx, decode, interceptor)
		}
	}
	s.server.RegisterService(&guarded, implementation)
}

const (
	// lookEvery is how many streams arrive between looks at the backlog.
	lookEvery = 128
	// minBacklog is above the goroutines that a replica has at rest.
	minBacklog = 256
)

// admitStream turns a call away before gRPC gives it a goroutine. A burst arrives
// faster than goroutines get a core, and those that wait for one are not yet in
// flight, though each holds its memory.
func (s *shedder) admitStream(ctx context.Context, info *tap.Info) (context.Context, error) {
	if s.streams.Add(1)%lookEvery != 0 && !s.backlogged.Load() {
		return ctx, nil
	}
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	backlogged := int64(runnable[0].Value.Uint64()) > max(s.limit, minBacklog)
	if s.backlogged.Store(backlogged); backlogged && !strings.HasPrefix(info.FullMethodName, "/grpc.health.") {
		return ctx, s.turnAway()
	}
	return ctx, nil
}

func (s *shedder) turnAway() error {
	s.shed.Inc()
	s.log.Error("overloaded; turning calls away")
	return errOverloaded
}
