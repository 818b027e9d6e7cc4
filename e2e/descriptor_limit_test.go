package e2e

import (
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

func TestTooManyDescriptorsForThePolicyAreRefused(t *testing.T) {
	t.Parallel()
	p := testenv.StartPlangate(t, "--policy", testenv.WriteFile(t, "policy.yaml", meteredPolicy()))
	plan := load.RateLimit(p.GRPC, func(b []byte, i int) []byte {
		all := make([][]string, descriptors.MaxDescriptors+i)
		all[0] = []string{"api_key", "key-a"}
		return load.Descriptors(b, "plangate", all...)
	})
	plan.Calls, plan.InFlight = 2, 1
	result, err := load.Run(plan)
	noError(t, err)
	equal(t, "admitted and refused", [2]int{result.Admitted, result.Refused}, [2]int{1, 1})
}
