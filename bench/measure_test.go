// Package bench measures the plangate binary. docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/load"
	"github.com/plangate/plangate/internal/testenv"
)

var (
	rounds = flag.Int("rounds", 5, "runs of each subject, of which the median is shown")
	calls  = flag.Int("calls", 100_000, "calls in a run with 64 in flight")
	peers  []peer
)

// peer is another rate limit service, which serves descriptors/bench.yaml.
type peer struct {
	name, address  string
	service, redis int
}

func TestMain(m *testing.M) {
	if address := os.Getenv(idleAddress); address != "" {
		log.Fatal(serveIdly(address))
	}
	flag.Func("peer", "NAME,IP:PORT,PID,REDIS_PID of a running rate limit service; may be repeated", func(text string) error {
		var p peer
		_, err := fmt.Sscan(strings.ReplaceAll(text, ",", " "), &p.name, &p.address, &p.service, &p.redis)
		peers = append(peers, p)
		return err
	})
	testenv.Main(m)
}

// subject is one row of a table.
type subject struct {
	name string
	plan load.Plan
	// service and redis are the processes whose CPU counts; 0 for none.
	service, redis int
	// refused says that every call should be refused.
	refused bool
}

// compare runs the subjects in turn, round after round, so that a busy moment
// hits them alike. It prints a table whose ratios are to the first.
func compare(b *testing.B, title string, inFlight, n int, subjects ...subject) {
	const perSecond, cpu, redisCPU, p50, p99, columns = 0, 1, 2, 3, 4, 5
	samples := make([][columns][]float64, len(subjects))
	// The first round warms up, and is left out.
	for range *rounds + 1 {
		for i, s := range subjects {
			service, redis := cpuTime(b, s.service), cpuTime(b, s.redis)
			result := s.run(b, inFlight, n)
			service, redis = cpuTime(b, s.service)-service, cpuTime(b, s.redis)-redis
			for column, value := range [columns]float64{
				perSecond: float64(n) / result.Elapsed.Seconds(),
				cpu:       (service + redis).Seconds() * 1e6 / float64(n), redisCPU: redis.Seconds() * 1e6 / float64(n),
				p50: result.Latency(50).Seconds() * 1e3, p99: result.Latency(99).Seconds() * 1e3,
			} {
				samples[i][column] = append(samples[i][column], value)
			}
		}
	}
	median := func(i, column int) float64 { return slices.Sorted(slices.Values(samples[i][column][1:]))[*rounds/2] }
	fmt.Printf("\n%s: %d in flight, %d calls, medians of %d\n\n", title, inFlight, n, *rounds)
	fmt.Println("| | Decisions/s | Ratio | CPU µs each | Ratio | Redis's share, µs | Median ms | p99 ms |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for i, s := range subjects {
		cpuRatio := ""
		if median(0, cpu) > 0 {
			cpuRatio = fmt.Sprintf("%.2f", median(i, cpu)/median(0, cpu))
		}
		fmt.Printf("| %s | %.0f | %.2f | %.1f | %s | %.2f | %.3f | %.2f |\n", s.name, median(i, perSecond), median(i, perSecond)/median(0, perSecond),
			median(i, cpu), cpuRatio, median(i, redisCPU), median(i, p50), median(i, p99))
	}
	fmt.Println()
}

// run fails unless every call got the expected answer: a refusal is cheaper than a charge.
func (s subject) run(b *testing.B, inFlight, n int) *load.Result {
	s.plan.InFlight, s.plan.Calls = inFlight, n
	result, err := load.Run(s.plan)
	if err != nil {
		b.Fatalf("%s: %v", s.name, err)
	}
	if s.refused && result.Refused < n-1 || !s.refused && result.Admitted != n {
		b.Fatalf("%s: %d admitted, %d refused, %d failed", s.name, result.Admitted, result.Refused, result.Failed)
	}
	return result
}

// cpuTime sums the threads' time on a CPU, which Linux keeps to the nanosecond.
func cpuTime(b *testing.B, pid int) (total time.Duration) {
	if pid == 0 {
		return 0
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, thread := range threads {
		// A thread that has just ended reads as nothing.
		text, _ := os.ReadFile(thread)
		running, _, _ := strings.Cut(string(text), " ")
		nanoseconds, _ := strconv.ParseInt(running, 10, 64)
		total += time.Duration(nanoseconds)
	}
	if total == 0 {
		b.Fatalf("cannot read the CPU time of process %d", pid)
	}
	return total
}
