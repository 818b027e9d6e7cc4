//go:build extra

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

var floodAddresses = flag.Int("addresses", 500_000, "how many distinct addresses TestExtraMemoryIsBounded sends")

// peakMegabytes is the most memory that a process has had resident.
func peakMegabytes(t *testing.T, p *testenv.Process) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	noError(t, err)
	return numberAfter("VmHWM:", string(status)) * 1024 / 1e6
}

// The race detector multiplies memory, so this builds plangate without it. The
// load goes straight to gRPC, as Envoy would hold back part of it.
func TestExtraMemoryIsBounded(t *testing.T) {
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
		return result
	}
	t.Run("distinct addresses", func(t *testing.T) {
		const round = 500_000
		for p, sent := serve(t), 0; sent < *floodAddresses; sent += round {
			result := send(t, p, func(b []byte, i int) []byte { return fromAddress(b, sent+i) }, round, 256)
			// On a busy machine a few calls can miss their deadline.
			between(t, "admitted", result.Admitted, round*99/100, round)
			equal(t, "refused", result.Refused, 0)
			between(t, "MB at the peak", peakMegabytes(t, p.Process), 1, bound)
		}
	})
	t.Run("ten times the calls in flight", func(t *testing.T) {
		// One burst's peak varies by a fifth, with the moment at which the collector runs.
		peaks := make([]int, 5)
		for i := range peaks {
			server := testenv.StartRedis(t)
			p := serve(t, "--store", server.URL())
			send(t, p, fromAddress, 4*inFlight, inFlight)
			server.Signal(syscall.SIGSTOP)
			equal(t, "admitted", send(t, p, fromAddress, 4*inFlight, inFlight).Admitted, 0)
			server.Signal(syscall.SIGCONT)
			testenv.Eventually(t, "it has recovered", func() bool { return send(t, p, fromAddress, 5000, 64).Admitted == 5000 })
			used, _ := strconv.Atoi(server.Client.InfoMap(t.Context(), "memory").Item("Memory", "used_memory"))
			t.Logf("Redis uses %d bytes for each caller", int64(used)/server.Client.DBSize(t.Context()).Val())
			peaks[i] = peakMegabytes(t, p.Process)
			p.Stop()
		}
		slices.Sort(peaks)
		between(t, "MB at the median peak", peaks[len(peaks)/2], 1, bound)
	})
}
