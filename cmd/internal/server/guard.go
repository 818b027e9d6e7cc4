package server

import (
	"context"
	"errors"
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/plangate/plangate/door"
)

var errOverloaded = status.Error(codes.ResourceExhausted, "too many calls in flight")

const (
	// checkBacklogEvery is how many calls arrive between two counts of the goroutines that wait for a core.
	checkBacklogEvery = 128
	// minBacklog is above the goroutines that a replica has at rest.
	minBacklog = 256
)

// guard bounds the time and memory of gRPC calls, and turns calls away under overload.
type guard struct {
	maxInFlight int64
	longestCall time.Duration
	receiver    *receiver
	codec       encoding.CodecV2
	// streaming has the full names of the methods whose calls may last for ever.
	streaming map[string]bool
	shed      prometheus.Counter
	log       *zap.Logger

	// inFlight counts the calls whose message has arrived. So calls that never send
	// theirs take no place from those that do.
	inFlight atomic.Int64
	arrivals atomic.Uint64
	// backlogged is what the last count of waiting goroutines found.
	backlogged atomic.Bool
}

// newGuard takes a function that gives the largest message to accept, in bytes.
func newGuard(maxInFlight int, longestCall time.Duration, maxSize func() int, c common) *guard {
	return &guard{
		maxInFlight: int64(maxInFlight),
		longestCall: longestCall,
		receiver:    newReceiver(maxSize),
		codec:       door.Codec(),
		streaming:   map[string]bool{},
		log:         c.sampled,
		shed: promauto.With(c.metrics).NewCounter(prometheus.CounterOpts{
			Name: "plangate_shed_total", Help: "Calls turned away because too many others were in flight.",
		}),
	}
}

// spareStreams exempts a server's streaming methods from the guard. It must be
// called once all services are registered, and before the server serves.
func (g *guard) spareStreams(server *grpc.Server) {
	for service, info := range server.GetServiceInfo() {
		for _, method := range info.Methods {
			if method.IsClientStream || method.IsServerStream {
				g.streaming["/"+service+"/"+method.Name] = true
			}
		}
	}
}

// admit sees each call before gRPC gives it a goroutine. It gives the call a
// deadline, and turns it away if too many goroutines wait for a core: in a burst
// those are not yet in flight, though each holds its memory.
func (g *guard) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	method := info.FullMethodName
	if g.isBacklogged() && !g.streaming[method] && method != healthpb.Health_Check_FullMethodName {
		return ctx, g.turnAway()
	}
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && time.Until(deadline) <= g.longestCall || g.streaming[method] {
		return ctx, nil
	}
	bounded, cancel := context.WithTimeout(ctx, g.longestCall)
	_ = cancel // gRPC cancels ctx at the end of the call, which releases bounded too.
	return bounded, nil
}

func (g *guard) isBacklogged() bool {
	arrivals := g.arrivals.Add(1)
	if arrivals%checkBacklogEvery != 0 && !g.backlogged.Load() {
		return false
	}
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(runnable)
	backlogged := int64(runnable[0].Value.Uint64()) > max(g.maxInFlight, minBacklog)
	g.backlogged.Store(backlogged)
	return backlogged
}

// around returns a registrar whose services' unary methods are guarded.
func (g *guard) around(server *grpc.Server) grpc.ServiceRegistrar { return guardedServer{server, g} }

type guardedServer struct {
	server *grpc.Server
	guard  *guard
}

func (s guardedServer) RegisterService(service *grpc.ServiceDesc, implementation any) {
	guarded := *service
	guarded.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		guarded.Methods[i].Handler = s.guard.wrap(method.Handler)
	}
	s.server.RegisterService(&guarded, implementation)
}

// wrap receives a call's message in gRPC's place, and then counts the call as in flight.
func (g *guard) wrap(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, _ func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		data, reserved, err := g.receiver.receive(ctx)
		if errors.Is(err, errOverloaded) {
			return nil, g.turnAway()
		}
		if err != nil {
			return nil, err
		}
		defer g.receiver.release(reserved)

		inFlight := g.inFlight.Add(1)
		defer g.inFlight.Add(-1)
		if inFlight > g.maxInFlight {
			data.Free()
			return nil, g.turnAway()
		}
		decode := func(message any) error {
			defer data.Free()
			return g.codec.Unmarshal(data, message)
		}
		return handler(service, ctx, decode, interceptor)
	}
}

func (g *guard) turnAway() error {
	g.shed.Inc()
	g.log.Error("overloaded; turning calls away")
	return errOverloaded
}
