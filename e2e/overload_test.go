package e2e

import (
	"flag"
	"net/netip"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

var floodAddresses = flag.Int("addresses", 500_000, "how many distinct addresses TestMemoryIsBounded sends")

func TestOverloadIsShedThroughEnvoy(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	config := setup{policy: meteredPolicy(), store: server.URL(), serve: []string{"--max-in-flight", "20", "--store-timeout", "1m"}, editEnvoy: func(config string) string {
		return strings.ReplaceAll(config, "timeout: 2s", "timeout: 60s")
	}}
	onBothDoors(t, config, func(t *testing.T, s *stack) {
		c := s.key("key-a")
		before := c.charged() + 1
		server.Signal(syscall.SIGSTOP)
		// These are answered while Redis is still frozen, and nothing times out.
		flood := c.traffic("/", 200)
		flood.await(400, 503)
		flood.cancel()
		equal(t, "admitted", flood.tally()[200], 0)
		server.Signal(syscall.SIGCONT)
		admitted := flood.stop()[200]
		between(t, "admitted after the thaw", admitted, 10, 200)
		equal(t, "charged", c.charged()-before, admitted)
	})
}

func fromAddress(b []byte, i int) []byte {
	address := netip.AddrFrom4([4]byte{byte(10 + i>>24), byte(i >> 16), byte(i >> 8), byte(i)})
	return load.Descriptors(b, "plangate", []string{"remote_address", address.String()})
}

// The race detector multiplies memory, so this builds plangate without it. The
// load goes straight to gRPC, as Envoy would hold back part of it.
func TestMemoryIsBounded(t *testing.T) {
	const bound, inFlight = 300, 10 * 4096
	binary := filepath.Join(t.TempDir(), "plangate")
	testenv.Output(t, exec.Command("go", "build", "-C", testenv.Root(t), "-pgo=off", "-o", binary, "./cmd/plangate"))
	policy := testenv.WriteFile(t, "policy.yaml", "anonymous: free\nplans: {free: {limits: [100/min, 1000/day]}}\n")
	serve := func(t *testing.T, args ...string) *testenv.Plangate {
		port := testenv.FreePort()
		p := &testenv.Plangate{GRPC: testenv.Loopback(port), Admin: testenv.Loopback(port + 1)}
		p.Process = testenv.Start(t, exec.Command(binary, append([]string{"serve", "--policy", policy, "--grpc", p.GRPC, "--admin", p.Admin}, args...)...))
		awaitReadyz(t, p, 200)
		return p
	}
	send := func(t *testing.T, p *testenv.Plangate, message func([]byte, int) []byte, calls, inFlight int) *load.Result {
		plan := load.RateLimit(p.GRPC, message)
		plan.Calls, plan.InFlight = calls, inFlight
		result, err := load.Run(plan)
		noError(t, err)
		peak := peakMegabytes(t, p.Process)
		t.Logf("%d in flight: %d admitted, %d refused, %d failed in %v; peak %d MB", inFlight, result.Admitted, result.Refused, result.Failed, result.Elapsed, peak)
		between(t, "MB at the peak", peak, 1, bound)
		return result
	}
	t.Run("distinct addresses", func(t *testing.T) {
		const round = 500_000
		for p, sent := serve(t), 0; sent < *floodAddresses; sent += round {
			result := send(t, p, func(b []byte, i int) []byte { return fromAddress(b, sent+i) }, round, 256)
			// On a busy machine a few calls can miss their deadline.
			between(t, "admitted", result.Admitted, round*99/100, round)
			equal(t, "refused", result.Refused, 0)
		}
	})
	t.Run("ten times the calls in flight", func(t *testing.T) {
		server := testenv.StartRedis(t)
		p := serve(t, "--store", server.URL())
		send(t, p, fromAddress, 4*inFlight, inFlight)
		server.Signal(syscall.SIGSTOP)
		equal(t, "admitted", send(t, p, fromAddress, 4*inFlight, inFlight).Admitted, 0)
		server.Signal(syscall.SIGCONT)
		testenv.Eventually(t, "it has recovered", func() bool { return send(t, p, fromAddress, 5000, 64).Admitted == 5000 })
		used, _ := strconv.Atoi(server.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
		t.Logf("Redis uses %d bytes for each caller", int64(used)/server.Client.DBSize(t.Context()).Val())
	})
}

func TestAMessageOverTheLimitIsRefused(t *testing.T) {
	t.Parallel()
	p := testenv.StartPlangate(t, "--policy", testenv.WriteFile(t, "policy.yaml", meteredPolicy()))
	conn, err := grpc.NewClient(p.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()))
	noError(t, err)
	defer conn.Close()
	// A reload can raise max_body to 64 MiB.
	for size, want := range map[int]codes.Code{65 << 20: codes.OK, 129 << 20: codes.ResourceExhausted} {
		_, err := rlsv3.NewRateLimitServiceClient(conn).ShouldRateLimit(t.Context(), &rlsv3.RateLimitRequest{Domain: strings.Repeat("x", size)})
		equal(t, "code", status.Code(err), want)
	}
}
