//go:build extra

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// mainTests use, between them, each filter and setting that plangate envoy writes.
var mainTests = []string{
	// Deciding.
	"TestKeysGetTheirPlans", "TestReplicasAreExactAndARaiseKeepsUsage", "TestEveryStatusComesOutTheSameOnBothDoors",
	"TestEnvoyFailsClosed", "TestClientsBehindABalancer", "TestSignedInUsers", "TestBucketsByMetadata",
	"TestBodiesAreBufferedOnlyWhereARuleMayReadThem", "TestACallerIsRefusedBeforeItsBodyIsSent",
	"TestABodyOfUnknownLengthEndsInAnAnswer",
	// What reaches the API.
	"TestTheAPIGetsWhatTheClientSent", "TestAListenerOnAUnixSocketLimits", "TestSeveralUpstreamsTakeTurns",
	"TestAnHTTPSUpstreamIsVerified", "TestGRPCClients",
	// Settling and following.
	"TestOnlyFailedLoginsCount", "TestWhatAResponseIsCharged", "TestConcurrency",
	"TestAWebSocketHoldsItsSlotUntilItCloses", "TestSlowDownloadsAreNotBuffered",
	"TestWhatAnAnswerReportsIsCharged", "TestLLMCharges", "TestNoCallAfterAReplicaIsKilledIsFree",
	"TestARequestThatNoReplicaTakesUpIsRefused", "TestAFrozenReplicaHoldsUpNoResponse",
	"TestAFastBodyPastASmallMaxBodyIsRefused", "TestTheAPIGetsTheSellersKeyAndNotTheCustomers",
	// Beside Envoy's own features.
	"TestAnInternalRedirectIsChargedOnce", "TestBesideEnvoysCompression", "TestACallThatEnvoyTimesOutIsNotFree",
	// A user's config, and Istio 1.28, which is built on this Envoy.
	"TestPlangateInAUsersOwnEnvoy", "TestIstio",
}

func TestExtraTheOldestEnvoy(t *testing.T) {
	oldest := testenv.Tool(t, "envoy-oldest")
	contains(t, testenv.Output(t, exec.Command(oldest, "--version")), "/1.36.")

	tests := exec.Command(os.Args[0], "-test.v", "-test.run", "^("+strings.Join(mainTests, "|")+")$")
	tests.Env = append(os.Environ(), testenv.OtherEnvoy+"="+oldest)
	output := testenv.Output(t, tests)
	for _, name := range mainTests {
		contains(t, output, "--- PASS: "+name+" ")
	}
}
