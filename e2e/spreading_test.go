package e2e

import (
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// The relay stands for a Kubernetes Service: it picks a replica for each new connection.
func TestEnvoyFindsANewReplicaBehindOneAddress(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t)
	serve := []string{"--connection-age", "300ms"}
	s := start(t, setup{policy: meteredPolicy(), door: "extauthz", store: server.URL(), serve: serve})
	service := testenv.StartRelay(t, s.replicas[0].GRPC)
	s.envoy = []string{"--service", service.Address}
	c, _ := s.startEnvoy("extauthz")
	c = c.key("key-a")
	calls := c.traffic("/", 4)
	calls.await(20, 200)

	added := s.startReplica()
	service.Retarget(added.GRPC)
	awaitSeries(t, added, "plangate_decision_seconds_count", 200)
	equal(t, "charged", calls.expectAllAdmitted(), c.charged())
}

func TestNoCallIsLostWhenABusyConnectionAges(t *testing.T) {
	t.Parallel()
	policy := testenv.WriteFile(t, "policy.yaml", "anonymous: free\nplans: {free: {limits: 1/day}}\n")
	p := testenv.StartPlangate(t, "--policy", policy, "--connection-age", "20ms")
	plan := load.RateLimit(p.GRPC, fromAddress)
	plan.Calls, plan.InFlight = 10_000, 16
	result, err := load.Run(plan)
	noError(t, err)
	equal(t, "admitted", result.Admitted, plan.Calls)
}
