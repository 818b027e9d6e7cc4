package server

import (
	"context"
	"errors"
	"io"
	"math"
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
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/plangate/plangate/door"
	"github.com/plangate/plangate/internal/panics"
)

var errOverloaded = status.Error(codes.ResourceExhausted, "too many calls in flight")

const (
	// checkBacklogEvery is how many calls arrive between two counts of the goroutines that wait for a core.
	checkBacklogEvery = 128
	// minBacklog is above the goroutines that a replica has at rest.
	minBacklog = 256
	// maxReceiving is the most unary calls whose message has not arrived, and
	// maxWaitingForMemory the most of those that wait to read a large one.
	maxReceiving        = 16384
	maxWaitingForMemory = 1024
)

// guard bounds the time and memory of gRPC calls, and turns calls away under overload.
type guard struct {
	maxInFlight int64
	longestCall time.Duration
	// Streams have memory of their own, so that they never delay a decision.
	calls, streams *receiver
	codec          encoding.CodecV2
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

// newGuard takes a function that gives the largest request body in a message, in bytes.
func newGuard(maxInFlight int, longestCall time.Duration, maxBody func() int, c common) *guard {
	return &guard{
		maxInFlight: int64(maxInFlight),
		longestCall: longestCall,
		calls:       newReceiver(func() int { return maxCallMessage(maxBody()) }, maxWaitingForMemory),
		// A stream is never turned away: its request would go on with nobody to charge it.
		streams:   newReceiver(func() int { return maxStreamMessage(maxBody()) }, math.MaxInt64),
		codec:     door.Codec(),
		streaming: map[string]bool{},
		onShed:    newShedReporter(c),
		log:       c.sampled,
	}
}

// newShedReporter returns a function to call for each call that is turned away.
func newShedReporter(c common) func() {
	shed := promauto.With(c.metrics).NewCounter(prometheus.CounterOpts{
		Name: "plangate_shed_total", Help: "Calls turned away because too many others were in flight.",
	})
	return func() {
		shed.Inc()
		c.sampled.Error("overloaded; turning calls away")
	}
}

// maxCallMessage leaves a MiB for the rest of a request. By default Envoy takes 60 KiB of headers.
func maxCallMessage(maxBody int) int { return maxBody + 1<<20 }

// maxStreamMessage has room for a piece of a response. Envoy sends up to twice a
// route's buffer at once, and that buffer is a MiB, or maxBody where bodies are read.
func maxStreamMessage(maxBody int) int { return max(4<<20, 2*maxBody) + 1<<20 }

// spareStreams exempts a server's streaming methods from admit. It must be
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

// around returns a registrar whose services are guarded.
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
	guarded.Streams = slices.Clone(service.Streams)
	for i, stream := range service.Streams {
		guarded.Streams[i].Handler = s.guard.wrapStream(stream.Handler)
	}
	s.server.RegisterService(&guarded, implementation)
}

// wrap receives a call's message in gRPC's place, and then counts the call as in flight.
func (g *guard) wrap(handler grpc.MethodHandler) grpc.MethodHandler {
	return func(service any, ctx context.Context, _ func(any) error, interceptor grpc.UnaryServerInterceptor) (any, error) {
		data, reserved, err := g.receive(ctx)
		if err != nil {
			return nil, err
		}
		defer g.calls.release(reserved)

		inFlight := g.inFlight.Add(1)
		defer g.inFlight.Add(-1)
		if inFlight > g.maxInFlight {
			data.Free()
			return nil, g.turnAway()
		}
		growStack(false)
		decode := func(message any) error {
			defer data.Free()
			return g.codec.Unmarshal(data, message)
		}
		reply, err := panics.CatchWithResult(func() (any, error) { return handler(service, ctx, decode, interceptor) })
		return reply, g.hidePanic(err)
	}
}

func (g *guard) receive(ctx context.Context) (data mem.BufferSlice, reserved int64, err error) {
	receiving := g.receiving.Add(1)
	defer g.receiving.Add(-1)
	if receiving > maxReceiving {
		return nil, 0, g.turnAway()
	}
	data, reserved, err = g.calls.receive(ctx)
	switch {
	case errors.Is(err, errOverloaded):
		return nil, 0, g.turnAway()
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return nil, 0, status.Error(codes.InvalidArgument, "the call ended before its message did")
	}
	return data, reserved, err
}

// wrapStream bounds the memory of a stream's messages. The handler must read them on its own goroutine.
func (g *guard) wrapStream(handler grpc.StreamHandler) grpc.StreamHandler {
	return func(service any, stream grpc.ServerStream) error {
		bounded := &boundedStream{ServerStream: stream, receiver: g.streams, codec: g.codec}
		defer bounded.releaseLast()
		err := panics.Catch(func() error { return handler(service, bounded) })
		return g.hidePanic(err)
	}
}

// hidePanic logs an error that stands for a panic, and gives the caller one without
// the stack. It returns any other error as it is.
func (g *guard) hidePanic(err error) error {
	if errors.Is(err, panics.ErrPanic) {
		g.log.Error("a call failed", zap.Error(err))
		return status.Error(codes.Internal, "the rate limiter has failed")
	}
	return err
}

func (g *guard) turnAway() error {
	g.onShed()
	return errOverloaded
}
