package server

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errOverloaded = status.Error(codes.ResourceExhausted, "too many calls in flight")

// shedder registers services whose calls, past a limit in flight, are turned
// away unread. Health checks bypass it, so a busy replica is not taken for dead.
type shedder struct {
	server   grpc.ServiceRegistrar
	limit    int64
	inFlight atomic.Int64
	shed     prometheus.Counter
	log      *zap.Logger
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
				s.shed.Inc()
				s.log.Error("overloaded; turning calls away")
				return nil, errOverloaded
			}
			return method.Handler(server, ctx, decode, interceptor)
		}
	}
	s.server.RegisterService(&guarded, implementation)
}
