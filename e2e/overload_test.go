package e2e

import (
	"net/netip"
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

func TestOverloadIsShedThroughEnvoy(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	config := setup{
		policy: meteredPolicy(), store: server.URL(), books: sqliteBooks(t),
		serve:     []string{"--max-in-flight", "20", "--store-timeout", "1m"},
		editEnvoy: func(config string) string { return strings.ReplaceAll(config, "timeout: 2s", "timeout: 60s") },
	}
	onDoors(t, doors, config, func(t *testing.T, s *stack) {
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
