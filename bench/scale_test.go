package bench

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// idleAddress makes this test binary serve as a rate limit service that does nothing.
const idleAddress = "BENCH_IDLE_SERVICE"

type idleService struct{}

func (idleService) ShouldRateLimit(context.Context, *rlsv3.RateLimitRequest) (*rlsv3.RateLimitResponse, error) {
	return &rlsv3.RateLimitResponse{OverallCode: rlsv3.RateLimitResponse_OK}, nil
}

func serveIdly(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	rlsv3.RegisterRateLimitServiceServer(server, idleService{})
	return server.Serve(listener)
}

func BenchmarkOnMemory(b *testing.B) {
	address, cmd := testenv.Loopback(testenv.FreePort()), exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), idleAddress+"="+address)
	idle := service{Plangate: &testenv.Plangate{Process: testenv.Start(b, cmd), GRPC: address}}
	idle.Await(b, testenv.Listening(address))
	compare(b, "On the memory store", 64, *calls,
		idle.rateLimit("grpc-go on its defaults, doing nothing", baseCaller),
		onMemory(b, policy(threeWindows, "")).rateLimit("plangate", baseCaller))
}

func BenchmarkShapes(b *testing.B) {
	base, million, sent := policy(threeWindows, ""), onRedis(b, policy(threeWindows, "")), 0
	// Each of a million addresses calls in turn.
	anonymous := million.subject("a million callers", load.RateLimit(million.GRPC, func(b []byte, _ int) []byte {
		sent = (sent + 1) % 1_000_000
		return load.Descriptors(b, "plangate", entries(fmt.Sprintf("100.%d.%d.%d", sent>>16, sent>>8&255, sent&255), ""))
	}))
	anonymous.run(b, 256, 1_000_000)
	ten := "[" + strings.ReplaceAll("N/s, N/10s, N/min, N/10min, N/h, N/6h, N/day, N/week, N/30d, N/90d", "N", "1000000000") + "]"
	compare(b, "Shapes of load", 64, *calls,
		onRedis(b, base).rateLimit("the base workload", baseCaller),
		onRedis(b, base).rateLimit("one hot caller", func(int) string { return key(0) }),
		anonymous,
		onRedis(b, policy(ten, "")).rateLimit("ten windows", baseCaller))
}

func BenchmarkManagedKeys(b *testing.B) {
	const stored, active, token = 1_000_000, 100_000, "bench"
	managed := withBooks(b, "plans: {pro: {limits: "+threeWindows+"}}", "--admin-token", token)
	file := []byte("key,plan,account\n")
	for i := range stored {
		file = fmt.Appendf(file, "%s,pro,customer-%d\n", key(i), i)
	}
	for _, verb := range []string{"import", "export"} {
		began, cmd := time.Now(), testenv.Command(b, "keys", verb, "-", "--admin-url", managed.Admin, "--admin-token", token)
		cmd.Stdin = bytes.NewReader(file)
		fmt.Printf("keys %s: %d lines printed in %.0f s\n", verb, strings.Count(testenv.Output(b, cmd), "\n"), time.Since(began).Seconds())
	}
	managed.rateLimit("", key).run(b, 64, active)
	compare(b, "Managed keys", 64, *calls,
		onRedis(b, policy(threeWindows, "")).rateLimit("10,000 static keys", baseCaller),
		managed.rateLimit("a million managed keys, 100,000 active", func(int) string { return key(anyone(active)) }))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", managed.PID()))
	if err != nil {
		b.Fatal(err)
	}
	fmt.Printf("The service's peak memory: %s\n\n", regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(status)[1])
}
