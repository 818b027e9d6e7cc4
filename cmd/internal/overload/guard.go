// Package overload turns calls away, or makes them wait, when a server has more
// than it can answer.
package overload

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
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/bypass"
	"github.com/plangate/plangate/internal/panics"
)

var errOverloaded = status.Error(codes.ResourceExhausted, "too many calls in flight")

const (
	// checkBacklogEvery is how many calls arrive between two counts of the goroutines that wait for a core.
	checkBacklogEvery = 128
	// minBacklog is above the goroutines that a replica has at rest.
	minBacklog = 256
	// maxReceiving is the most unary calls whose message has not arrived.
	maxReceiving = 16384
)

// Guard bounds the time of gRPC calls, and turns calls away under overload.
type Guard struct {
	maxInFlight int64
	longestCall time.Duration
	// streaming has the full names of the methods whose calls may last for ever.
	streaming map[string]bool
	onShed    func()
	log       *zap.Logger

	// inFlight counts the calls whose message has arrived. So calls that never send
	// theirs take no place from those that do.
	inFlight  atomic.Int64
	receiving atomic.Int64
	arrivals  atomic.Uint64
	// backlogged is what the last count of waiting goroutines found.
	backlogged atomic.Bool
}

// NewGuard takes the most calls in flight, and the longest that one may last.
func NewGuard(maxInFlight int, longestCall time.Duration, env process.Env) *Guard {
	return &Guard{
		maxInFlight: int64(maxInFlight),
		longestCall: longestCall,
		streaming:   map[string]bool{},
		onShed:      NewShedReporter(env),
		log:         env.Sampled,
	}
}

// Shed reports a request that something other than the guard has turned away.
func (g *Guard) Shed() { g.onShed() }

// NewShedReporter returns a function to call for each call that is turned away.
func NewShedReporter(env process.Env) func() {
	shed := promauto.With(env.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "plangate_shed_total", Help: "Calls turned away because too many others were in flight.",
	})
	return func() {
		shed.Inc()
		env.Sampled.Error("overloaded; turning calls away")
	}
}

// SpareStreams exempts a server's streaming methods from Admit. It must be
// called once all services are registered, and before the server serves.
func (g *Guard) SpareStreams(server *grpc.Server) {
	for service, info := range server.GetServiceInfo() {
		for _, method := range info.Methods {
			if method.IsClientStream || method.IsServerStream {
				g.streaming["/"+service+"/"+method.Name] = true
			}
		}
	}
}

// Admit sees each call before gRPC gives it a goroutine. It gives the call a
// deadline, and turns it away if too many goroutines wait for a core: in a burst
// those are not yet in flight, though each holds its memory.
func (g *Guard) Admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	method := info.FullMethodName
	// Only an ext_proc stream that decides names a peer. Envoy answers 503 if it is turned away.
	isSpared := g.streaming[method] && len(info.Header.Get(door.PeerKey)) == 0
	if g.isBacklogged() && !isSpared && method != healthpb.Health_Check_FullMethodName {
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

func (g *Guard) isBacklogged() bool {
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

// Around returns a registrar whose services are guarded.
func (g *Guard) Around(server *grpc.Server) grpc.ServiceRegistrar { return guardedServer{server, g} }

type guardedServer struct {
	server *grpc.Server
	guard  *Guard
}

func (s guardedServer) RegisterService(service *grpc.ServiceDesc, implementation any) {
	guarded := *service
	guarded.Methods = slices.Clone(service.Methods)
	for i, method := range service.Methods {
		guarded.Methods[i].Handler = s.guard.wrap(method.Handler)
	}
	guarded.Streams = slices.Clone(service.Streams)
	for i, stream := range service.Streams {
		guarded.Streams[i].Handler = s.guard.wrapStream(stream.Handler)
	}
	s.server.RegisterService(&guarded, implementation)
}

// wrap counts a call as in flight from the arrival of its message until its answer.
func (g *Guard) wrap(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, receive func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		bypass.GrowStack()
		hasArrived := false
		defer func() {
			if hasArrived {
				g.inFlight.Add(-1)
			}
		}()
		receiveAndCount := func(message any) error {
			err := g.await(receive, message)
			if err != nil {
				return err
			}
			hasArrived = true
			inFlight := g.inFlight.Add(1)
			if inFlight > g.maxInFlight {
				return g.turnAway()
			}
			return nil
		}
		reply, err := panics.CatchWithResult(func() (any, error) { return handler(service, ctx, receiveAndCount, interceptor) })
		return reply, g.hidePanic(err)
	}
}

// await receives a call's message, unless too many calls wait for theirs.
func (g *Guard) await(receive func(any) error, message any) error {
	receiving := g.receiving.Add(1)
	defer g.receiving.Add(-1)
	if receiving > maxReceiving {
		return g.turnAway()
	}
	return receive(message)
}

// wrapStream only catches panics. The ext_proc door counts its own decisions in flight.
func (g *Guard) wrapStream(handler grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		err := panics.Catch(func() error { return handler(service, stream) })
		return g.hidePanic(err)
	}
}

// hidePanic logs an error that stands for a panic, and gives the caller one without
// the stack. It returns any other error as it is.
func (g *Guard) hidePanic(err error) error {
	if errors.Is(err, panics.ErrPanic) {
		g.log.Error("a call failed", zap.Error(err))
		return status.Error(codes.Internal, "the rate limiter has failed")
	}
	return err
}

func (g *Guard) turnAway() error {
	g.onShed()
	return errOverloaded
}
