package bench

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/load"
)

// model is an API that gives every call the same answer, and counts them.
type model struct {
	address  string
	response atomic.Pointer[load.Response]
	served   atomic.Int64
}

func startModel(b *testing.B) *model {
	m := new(model)
	m.address = startAPI(b, func() load.Response {
		m.served.Add(1)
		return *m.response.Load()
	})
	return m
}

// meteredRun is what one run through a proxy measured. CPU is for each call, in
// microseconds, and the median time of a call is in milliseconds.
type meteredRun struct {
	perSecond, median float64
	cpu               [partCount]float64
}

// These let a run's last calls be charged, and be written to the books, so that their CPU counts.
const (
	settlingTime = 50 * time.Millisecond
	writingTime  = 350 * time.Millisecond
)

func (m *model) run(b *testing.B, p *meteredProxy, call llmCall, connections, count int) meteredRun {
	m.response.Store(new(call.response()))
	before := p.cpuTimes(b)
	result, err := load.RunHTTP1(load.Plan{
		Address: p.address, Path: "/v1/chat/completions", Body: call.body, Calls: count, InFlight: connections,
		Header: func(int) (string, string) { return "x-api-key", key(anyone(meteredCallers)) },
	})
	if err != nil {
		b.Fatalf("%s: %v", p.name, err)
	}
	if result.Admitted != count {
		b.Fatalf("%s: %d admitted, %d refused, %d failed", p.name, result.Admitted, result.Refused, result.Failed)
	}
	p.served += m.served.Swap(0)
	time.Sleep(settlingTime)
	if p.postgres != nil {
		time.Sleep(writingTime)
	}

	run := meteredRun{perSecond: float64(count) / result.Elapsed.Seconds(), median: result.Latency(50).Seconds() * 1e3}
	for part, after := range p.cpuTimes(b) {
		run.cpu[part] = (after - before[part]).Seconds() * 1e6 / float64(count)
	}
	return run
}

func (p *meteredProxy) cpuTimes(b *testing.B) (times [partCount]time.Duration) {
	for part, processes := range p.processes {
		times[part] = cpuTime(b, processes...)
	}
	if p.postgres != nil {
		times[inPostgres] = timeWithChildren(b, p.postgres.PID())
	}
	return times
}

// checkCharges fails unless the limiter has charged just what the model has served.
func (p *meteredProxy) checkCharges(b *testing.B) {
	if p.charged == nil {
		return
	}
	want := charges{tokens: p.served * chargesOfACall.tokens, millionths: p.served * chargesOfACall.millionths}
	got := p.charged()
	for deadline := time.Now().Add(10 * time.Second); got != want; got = p.charged() {
		if time.Now().After(deadline) {
			b.Fatalf("%s charged %+v for %d calls, want %+v", p.name, got, p.served, want)
		}
		time.Sleep(settlingTime)
	}
}

// compare runs the proxies in turn, round after round. The first has no limiter, and
// the ratios are to the second.
func (m *model) compare(b *testing.B, call llmCall, connections, count int, proxies []*meteredProxy) {
	count = max(count, connections)
	runs := make([][]meteredRun, len(proxies))
	for range *rounds + 1 {
		for i, p := range proxies {
			runs[i] = append(runs[i], m.run(b, p, call, connections, count))
		}
	}
	for _, p := range proxies {
		p.checkCharges(b)
	}

	// The first round warms up, and is left out.
	bare, compared := medianRun(runs[0][1:]), medianRun(runs[1][1:])
	fmt.Printf("\nMetered calls, %s: %d connections, %d calls, medians of %d\n\n", call.name, connections, count, *rounds)
	fmt.Println("| | Calls/s | Ratio | Envoy µs | Services µs | Redis µs | PostgreSQL µs | Added ms | Ratio |")
	fmt.Println("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
	for i, p := range proxies {
		r := medianRun(runs[i][1:])
		added := r.median - bare.median
		fmt.Printf("| %s | %.0f | %.2f | %.0f | %.0f | %.0f | %.0f | %.2f | %.2f |\n", p.name, r.perSecond, r.perSecond/compared.perSecond,
			r.cpu[inEnvoy], r.cpu[inService], r.cpu[inRedis], r.cpu[inPostgres], added, added/(compared.median-bare.median))
	}
	fmt.Println()
}

// medianRun has the median of each figure.
func medianRun(runs []meteredRun) meteredRun {
	median := meteredRun{
		perSecond: medianOf(runs, func(r meteredRun) float64 { return r.perSecond }),
		median:    medianOf(runs, func(r meteredRun) float64 { return r.median }),
	}
	for part := range partCount {
		median.cpu[part] = medianOf(runs, func(r meteredRun) float64 { return r.cpu[part] })
	}
	return median
}
