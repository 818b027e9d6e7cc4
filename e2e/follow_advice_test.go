package e2e

import (
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestTheLogNamesAnEnvoyThatShouldFollowAndDoesNot(t *testing.T) {
	t.Parallel()
	const byStatus = "{limits: 9/day}}\nrules: {name: errors, limits: 9/day, charge: {status: 4xx}"
	for _, c := range []struct {
		name, plan, declared string
		lines                int
	}{
		{"slots, not followed", "{concurrent: 9}", "settles", 1},
		{"slots, followed", "{concurrent: 9}", "settles follows", 0},
		{"a charge by status, which needs no following", byStatus, "settles", 0},
	} {
		policy := testenv.WriteFile(t, "policy.yaml", "anonymous: free\nplans: {free: "+c.plan+"}\n")
		p := testenv.StartPlangate(t, "--policy", policy)
		var request rlsv3.RateLimitRequest
		message := load.Descriptors(nil, "plangate", []string{
			"plangate_supplies", "path method host header.x-api-key " + c.declared, "remote_address", "192.0.2.1",
		})
		noError(t, proto.Unmarshal(message, &request))
		client := rlsv3.NewRateLimitServiceClient(plainConnection(t, p.GRPC))
		for range 3 {
			reply, err := client.ShouldRateLimit(t.Context(), &request)
			noError(t, err)
			equal(t, c.name+": code", reply.GetOverallCode(), rlsv3.RateLimitResponse_OK)
		}
		equal(t, c.name+": lines", strings.Count(p.Output(), "does not declare follows"), c.lines)
	}
}
