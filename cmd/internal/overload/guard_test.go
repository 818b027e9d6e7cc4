package overload

import (
	"context"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/cmd/internal/process"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// guarded is a guarded service on loopback, and a client of it. A call for a
// domain that starts with "slow" is answered only once finish is closed, and one for
// the domain "bug" panics.
type guarded struct {
	t       *testing.T
	guard   *Guard
	conn    *grpc.ClientConn
	entered atomic.Int64
	finish  chan struct{}
}

func (g *guarded) ShouldRateLimit(_ context.Context, r *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	if r.Domain == "bug" {
		panic("a bug")
	}
	if strings.HasPrefix(r.Domain, "slow") {
		g.entered.Add(1)
		<-g.finish
	}
	return new(rlsv3.RateLimitResponse), nil
}

// Process answers each message.
func (g *guarded) Process(stream extprocv3.ExternalProcessor_ProcessServer) error {
	for {
		_, err := stream.Recv()
		if err != nil {
			return err
		}
		err = stream.Send(new(extprocv3.ProcessingResponse))
		if err != nil {
			return err
		}
	}
}

func startGuarded(t *testing.T, maxInFlight int, longestCall time.Duration) *guarded {
	g := &guarded{t: t, finish: make(chan struct{})}
	g.guard = NewGuard(maxInFlight, longestCall, process.NewEnv(zap.NewNop()))
	server := grpc.NewServer(grpc.InTapHandle(g.guard.Admit))
	rlsv3.RegisterRateLimitServiceServer(g.guard.Around(server), g)
	extprocv3.RegisterExternalProcessorServer(g.guard.Around(server), g)
	healthpb.RegisterHealthServer(server, health.NewServer())
	g.guard.SpareStreams(server)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	g.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.conn.Close() })
	return g
}

func (g *guarded) call(domain string) codes.Code {
	_, err := rlsv3.NewRateLimitServiceClient(g.conn).ShouldRateLimit(g.t.Context(), &rlsv3.RateLimitRequest{Domain: domain})
	return status.Code(err)
}

// startCalls makes some calls at once, and returns where their results will arrive.
func (g *guarded) startCalls(n int, domain string) <-chan codes.Code {
	results := make(chan codes.Code, n)
	for range n {
		go func() { results <- g.call(domain) }()
	}
	return results
}

// open starts a call, and sends no message.
func (g *guarded) open(method string) grpc.ClientStream {
	stream, err := g.conn.NewStream(g.t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		g.t.Fatal(err)
	}
	return stream
}

func (g *guarded) expect(got, want codes.Code) {
	g.t.Helper()
	if got != want {
		g.t.Errorf("the call ended with %v, want %v", got, want)
	}
}

const shouldRateLimit = rlsv3.RateLimitService_ShouldRateLimit_FullMethodName

func TestCallsPastTheLimitAreShedUntilOthersEnd(t *testing.T) {
	g := startGuarded(t, 3, time.Hour)
	results := g.startCalls(3, "slow")
	testenv.Eventually(t, "three calls are in flight", func() bool { return g.entered.Load() == 3 })
	g.expect(g.call("quick"), codes.ResourceExhausted)
	_, err := healthpb.NewHealthClient(g.conn).Check(t.Context(), new(healthpb.HealthCheckRequest))
	g.expect(status.Code(err), codes.OK)

	close(g.finish)
	for range 3 {
		g.expect(<-results, codes.OK)
	}
	g.expect(g.call("quick"), codes.OK)
}

func TestAPanicFailsOneCallAndFreesItsPlace(t *testing.T) {
	g := startGuarded(t, 1, time.Hour)
	g.expect(g.call("bug"), codes.Internal)
	g.expect(g.call("quick"), codes.OK)
}

func TestCallsThatSendNoMessageTakeNoPlace(t *testing.T) {
	g := startGuarded(t, 3, time.Hour)
	for range 100 {
		g.open(shouldRateLimit)
	}
	testenv.Eventually(t, "all are open", func() bool { return g.guard.receiving.Load() == 100 })
	g.expect(g.call("quick"), codes.OK)
}

func TestACallThatSendsNoMessageEndsButAStreamLasts(t *testing.T) {
	g := startGuarded(t, 3, 100*time.Millisecond)
	watch := g.open(healthpb.Health_Watch_FullMethodName)
	for _, method := range []string{shouldRateLimit, healthpb.Health_Check_FullMethodName} {
		g.expect(status.Code(g.open(method).RecvMsg(new(rlsv3.RateLimitResponse))), codes.DeadlineExceeded)
	}
	g.expect(status.Code(watch.SendMsg(new(healthpb.HealthCheckRequest))), codes.OK)
	g.expect(status.Code(watch.CloseSend()), codes.OK)
	g.expect(status.Code(watch.RecvMsg(new(healthpb.HealthCheckResponse))), codes.OK)
}

func TestOpenStreamsTakeNoPlace(t *testing.T) {
	g := startGuarded(t, 1, time.Hour)
	for range 5 {
		stream := g.open(extprocv3.ExternalProcessor_Process_FullMethodName)
		g.expect(status.Code(stream.SendMsg(new(extprocv3.ProcessingRequest))), codes.OK)
		g.expect(status.Code(stream.RecvMsg(new(extprocv3.ProcessingResponse))), codes.OK)
	}
	g.expect(g.call("quick"), codes.OK)
}
