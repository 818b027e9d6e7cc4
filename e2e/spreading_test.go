package e2e

import (
	"testing"

	"github.com/plangate/plangate/internal/testenv"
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
	load := c.traffic("/", 4)
	load.await(20, 200)

	added := testenv.StartPlangate(t, append(serve, "--policy", s.policyFile, "--store", server.URL())...)
	service.Retarget(added.GRPC)
	awaitSeries(t, added, "plangate_decision_seconds_count", 200)
	equal(t, "charged", load.expectAllAdmitted(), c.charged())
}
