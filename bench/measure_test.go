// Package bench measures the plangate binary. docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

var (
	rounds = flag.Int("rounds", 5, "runs of each subject, of which the median is shown")
	calls  = flag.Int("calls", 100_000, "calls in a run with 64 in flight")
)

func TestMain(m *testing.M) {
	if address := os.Getenv(idleAddress); address != "" {
		log.Fatal(serveIdly(address))
	}
	testenv.Main(m)
}

// subject is one row of a table.
type subject struct {
	name string
	plan load.Plan
	// call, if set, makes each call in place of the plan.
	call func(i int) (admitted bool, err error)
	// service and redis are the processes whose CPU counts; 0 for none.
	service, redis int
	// clusterNodes are the processes of a Redis Cluster.
	clusterNodes []int
	// refused says that every call should be refused.
	refused bool
}

// sample is one run of a subject. CPU is in microseconds a call, and latency in milliseconds.
type sample struct{ perSecond, cpu, redisCPU, p50, p99 float64 }

// compare runs the subjects in turn, round after round, so that a busy moment
// hits them alike. It prints a table whose ratios are to the first.
func compare(b *testing.B, title string, inFlight, n int, subjects ...subject) {
	for _, s := range subjects {
		s.run(b, inFlight, n) // This warms it up.
	}
	samples := make([][]sample, len(subjects))
	for range *rounds {
		for i, s := range subjects {
			samples[i] = append(samples[i], s.measure(b, inFlight, n))
		}
	}

	fmt.Printf("\n%s: %d in flight, %d calls, medians of %d\n\n", title, inFlight, n, *rounds)
	fmt.Println("| | Decisions/s | Ratio | CPU µs each | Ratio | Redis's share, µs | Median ms | p99 ms |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|")
	first := medianSample(samples[0])
	for i, s := range subjects {
		m := medianSample(samples[i])
		fmt.Printf("| %s | %.0f | %.2f | %.1f | %.2f | %.2f | %.3f | %.2f |\n",
			s.name, m.perSecond, m.perSecond/first.perSecond, m.cpu, m.cpu/first.cpu, m.redisCPU, m.p50, m.p99)
	}
	fmt.Println()
}

// medianOf returns the median of one figure of some runs.
func medianOf[Run any](runs []Run, figure func(Run) float64) float64 {
	var values []float64
	for _, run := range runs {
		values = append(values, figure(run))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// medianSample has the median of each figure.
func medianSample(samples []sample) sample {
	return sample{
		perSecond: medianOf(samples, func(s sample) float64 { return s.perSecond }),
		cpu:       medianOf(samples, func(s sample) float64 { return s.cpu }),
		redisCPU:  medianOf(samples, func(s sample) float64 { return s.redisCPU }),
		p50:       medianOf(samples, func(s sample) float64 { return s.p50 }),
		p99:       medianOf(samples, func(s sample) float64 { return s.p99 }),
	}
}

func (s subject) measure(b *testing.B, inFlight, n int) sample {
	serviceBefore := cpuTime(b, s.service)
	redisBefore := s.redisTime(b)
	result := s.run(b, inFlight, n)
	service := cpuTime(b, s.service) - serviceBefore
	redis := s.redisTime(b) - redisBefore
	return sample{
		perSecond: float64(n) / result.Elapsed.Seconds(),
		cpu:       (service + redis).Seconds() * 1e6 / float64(n),
		redisCPU:  redis.Seconds() * 1e6 / float64(n),
		p50:       result.Latency(50).Seconds() * 1e3,
		p99:       result.Latency(99).Seconds() * 1e3,
	}
}

func (s subject) redisTime(b *testing.B) time.Duration {
	return cpuTime(b, s.redis) + cpuTime(b, s.clusterNodes...)
}

func (s subject) send(inFlight, n int) (*load.Result, error) {
	if s.call != nil {
		return load.RunCalls(n, inFlight, s.call)
	}
	s.plan.InFlight = inFlight
	s.plan.Calls = n
	return load.Run(s.plan)
}

// run fails unless every call got the expected answer: a refusal is cheaper than a charge.
func (s subject) run(b *testing.B, inFlight, n int) *load.Result {
	result, err := s.send(inFlight, n)
	if err != nil {
		b.Fatalf("%s: %v", s.name, err)
	}
	if s.refused && result.Refused < n-1 || !s.refused && result.Admitted != n {
		b.Fatalf("%s: %d admitted, %d refused, %d failed", s.name, result.Admitted, result.Refused, result.Failed)
	}
	return result
}
