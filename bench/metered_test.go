package bench

import (
	"encoding/csv"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	meteredCallers = 500
	adminToken     = "the-admin-token-of-a-benchmark"
)

// meteredRules takes more prices. Its limits refuse nothing.
const meteredRules = `
prices: [%s{model: "large*", input: 2, output: 10}]
rules:
  - {name: tokens, match: {path: /v1/chat/**}, by: [caller, "body:model"], limits: 4000000000/day, charge: {llm: total_tokens}}
  - {name: spend, match: {path: /v1/chat/**}, limits: 4000.00/month, charge: {llm: cost}}
`

// meteredPolicy takes more fields of its plan, and more prices.
func meteredPolicy(planFields, prices string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "usage_history: 400d\nplans: {pro: {limits: 60000000/min, %s}}", planFields)
	fmt.Fprintf(&text, meteredRules+"keys:\n  static:\n", prices)
	for i := range meteredCallers {
		fmt.Fprintf(&text, "    - {key: %s, plan: pro, account: a%d}\n", key(i), i)
	}
	return text.String()
}

// BenchmarkMetered sends calls to a language model through Envoy, under a plan, a
// token limit by model and a money limit.
func BenchmarkMetered(b *testing.B) {
	policy := meteredPolicy("", "")
	api := startModel(b)
	proxies := append(startOthers(b, api.address),
		startMeteredService(b, "plangate, service", api.address, policy),
		startMeteredModule(b, "plangate, module", api.address, policy))
	for _, connections := range []int{32, 1} {
		for _, call := range usualCalls() {
			b.Run(fmt.Sprintf("%d/%s", connections, call.name), func(b *testing.B) {
				count := *calls / 25 / call.slowness
				if connections == 1 {
					count /= 8
				}
				api.compare(b, call, connections, count, proxies)
			})
		}
	}
}

// BenchmarkLargeCalls has sizes far past the usual ones.
func BenchmarkLargeCalls(b *testing.B) {
	policy := meteredPolicy("", "")
	api := startModel(b)
	proxies := append(startOthers(b, api.address),
		startMeteredService(b, "plangate, service", api.address, policy),
		startMeteredService(b, "plangate, service behind ext_authz", api.address, policy, "--door", "extauthz"),
		startMeteredModule(b, "plangate, module", api.address, policy))
	streamedPrompt := streamedCall("8MBstreamed", 100, 1)
	streamedPrompt.body = chatRequest(8_000_000, `"stream":true,`)
	for _, call := range []llmCall{plainCall("8MB", 8_000_000, 1), streamedPrompt, streamedCall("20000events", 20_000, 1)} {
		b.Run(call.name, func(b *testing.B) { api.compare(b, call, 2, max(*calls/10_000, 2), proxies) })
	}
}

// BenchmarkLongLists compares a policy that has long lists with one that has none.
func BenchmarkLongLists(b *testing.B) {
	var prices, models, paths strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&prices, `{model: ["large-%dx*", "*/vendor-%[1]d"], input: 1, output: 1}, `, i)
		fmt.Fprintf(&models, `"large-%dx*", "*/vendor-%[1]d", `, i)
		fmt.Fprintf(&paths, `"/v1/r%d/**", `, i)
	}
	allow := fmt.Sprintf("allow: {models: [%s large-2], paths: [%s /v1/chat/completions]}", &models, &paths)
	api := startModel(b)
	api.compare(b, plainCall("1KB", 1000, 1), 32, *calls/25, []*meteredProxy{
		startBareEnvoy(b, api.address),
		startMeteredService(b, "one price", api.address, meteredPolicy("", "")),
		startMeteredService(b, "5,000 prices", api.address, meteredPolicy("", prices.String())),
		startMeteredService(b, "an allow of 10,000 models and 5,000 paths", api.address, meteredPolicy(allow, "")),
	})
}

// The parts of a proxy, whose CPU is shown apart.
const (
	inEnvoy = iota
	inService
	inRedis
	inPostgres
	partCount
)

// charges are sums over all callers.
type charges struct{ tokens, millionths int64 }

// meteredProxy is an Envoy in front of a model.
type meteredProxy struct {
	name, address string
	processes     [partCount][]int
	// charged reads the limiter's own figures. It is nil without a limiter.
	charged func() charges
	// served counts the calls that the model has answered through this proxy.
	served int64
}

func startMeteredProxy(b *testing.B, name, config, address string) *meteredProxy {
	p := &meteredProxy{name: name, address: address}
	p.processes[inEnvoy] = startProxy(b, name, config, address).processes
	return p
}

func startBareEnvoy(b *testing.B, api string) *meteredProxy {
	port := testenv.FreePort()
	config := fmt.Sprintf(plainEnvoy, port, "route: {cluster: api}", "", cluster("api", api, ""))
	return startMeteredProxy(b, "no limiter", config, testenv.Loopback(port))
}

// startOthers starts Envoy alone and, if its programs are given, Envoy AI Gateway.
func startOthers(b *testing.B, api string) []*meteredProxy {
	bare := startBareEnvoy(b, api)
	if *aiGatewayProgram == "" {
		return []*meteredProxy{bare}
	}
	return []*meteredProxy{bare, startAIGateway(b, api)}
}

func startMeteredService(b *testing.B, name, api, policy string, envoyFlags ...string) *meteredProxy {
	b.Setenv("PLANGATE_ADMIN_TOKEN", adminToken)
	return onRedis(b, policy).meteredProxy(b, name, api, envoyFlags...)
}

// meteredProxy starts the service's generated Envoy.
func (s service) meteredProxy(b *testing.B, name, api string, envoyFlags ...string) *meteredProxy {
	address := testenv.Loopback(testenv.FreePort())
	generate := testenv.Command(b, "envoy", "--upstream", api, "--listen", address, "--policy", s.policyFile, "--service", s.GRPC)
	generate.Args = append(generate.Args, envoyFlags...)
	p := startMeteredProxy(b, name, testenv.Output(b, generate), address)
	p.processes[inService] = []int{s.PID()}
	p.processes[inRedis] = []int{s.redis.PID()}
	p.charged = func() charges { return exportedCharges(b, s.Admin) }
	return p
}

func startMeteredModule(b *testing.B, name, api, policy string) *meteredProxy {
	b.Setenv("PLANGATE_ADMIN_TOKEN", adminToken)
	redis := testenv.StartRedis(b)
	address, admin := testenv.Loopback(testenv.FreePort()), testenv.Loopback(testenv.FreePort())
	generate := testenv.Command(b, "envoy", "--door", "module", "--upstream", api, "--listen", address,
		"--policy", testenv.WriteFile(b, "policy.yaml", policy), "--store", redis.URL(), "--admin", admin)
	p := startMeteredProxy(b, name, testenv.Output(b, generate), address)
	p.processes[inRedis] = []int{redis.PID()}
	p.charged = func() charges { return exportedCharges(b, admin) }
	return p
}

// exportedCharges adds up a replica's daily usage.
func exportedCharges(b *testing.B, admin string) (sum charges) {
	yesterday := time.Now().UTC().AddDate(0, 0, -1).Format(time.DateOnly)
	export := testenv.Output(b, testenv.Command(b, "usage", "--admin-url", "http://"+admin, "--from", yesterday, "--detail"))
	rows, err := csv.NewReader(strings.NewReader(export)).ReadAll()
	if err != nil {
		b.Fatal(err)
	}
	for _, row := range rows[1:] {
		meter := row[2]
		amount, err := strconv.ParseFloat(row[4], 64)
		switch {
		case err != nil:
			b.Fatal(err)
		case meter == "tokens":
			sum.tokens += int64(amount)
		case meter == "spend":
			sum.millionths += int64(math.Round(amount * 1e6))
		}
	}
	return sum
}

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

// settlingTime lets a run's last calls be charged, so that their CPU counts.
const settlingTime = 50 * time.Millisecond

func (m *model) run(b *testing.B, p *meteredProxy, call llmCall, connections, count int) meteredRun {
	m.response.Store(&call.response)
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
