package bench

import (
	"flag"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/load"
	"github.com/plangate/plangate/internal/testing/testenv"
)

var workers = flag.Int("workers", 1, "Envoy's workers, in BenchmarkThroughEnvoy")

// BenchmarkThroughEnvoy sends whole requests over HTTP/1.1, and counts the CPU of
// Envoy, the limiter and its Redis together.
func BenchmarkThroughEnvoy(b *testing.B) {
	ok := load.JSONResponse(`{"ok":true}`)
	api := startAPI(b, func() load.Response { return ok })
	proxies := []proxy{startPlainProxy(b, "no limiter", "", cluster("api", api, ""))}
	if *peerProgram != "" {
		proxies = append(proxies, startEnvoyForPeer(b, api))
	}
	for _, door := range []string{"extauthz", "ratelimit", "extproc"} {
		proxies = append(proxies, startEnvoyForService(b, api, door))
	}
	proxies = append(proxies, startEnvoyWithModule(b, api))
	for _, connections := range []int{64, 4, 256} {
		b.Run(strconv.Itoa(connections), func(b *testing.B) { compareProxies(b, connections, *calls/5, proxies) })
	}
}

// proxy is an Envoy in front of the API.
type proxy struct {
	name, address string
	// processes are Envoy and all that it calls to limit a request.
	processes []int
}

func startAPI(b *testing.B, respond func() load.Response) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = listener.Close() })
	go load.ServeHTTP1(listener, respond)
	return listener.Addr().String()
}

func startProxy(b *testing.B, name, config, address string, others ...int) proxy {
	envoy := testenv.Start(b, testenv.EnvoyWithModule(b, config, "--concurrency", strconv.Itoa(*workers)))
	envoy.AwaitEnvoy(b, address)
	return proxy{name: name, address: address, processes: append(others, envoy.PID())}
}

func startEnvoyWithModule(b *testing.B, api string) proxy {
	redis := testenv.StartRedis(b)
	address := testenv.Loopback(testenv.FreePort())
	config := testenv.Output(b, testenv.Command(b, "envoy", "--door", "module", "--upstream", api, "--listen", address,
		"--policy", testenv.WriteFile(b, "policy.yaml", policy(threeWindows, "")),
		"--store", redis.URL(), "--admin", testenv.Loopback(testenv.FreePort())))
	return startProxy(b, "plangate, module", config, address, redis.PID())
}

func startEnvoyForService(b *testing.B, api, door string) proxy {
	s := onRedis(b, policy(threeWindows, ""))
	address := testenv.Loopback(testenv.FreePort())
	config := testenv.Output(b, testenv.Command(b, "envoy", "--door", door, "--upstream", api, "--listen", address,
		"--policy", s.policyFile, "--service", s.GRPC))
	return startProxy(b, "plangate, "+door+" door", config, address, s.PID(), s.redis.PID())
}

// peerFilter takes the descriptors.
const peerFilter = `{name: ratelimit, typed_config: {
  "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit,
  domain: bench, timeout: 2s, failure_mode_deny: true, enable_x_ratelimit_headers: DRAFT_VERSION_03,
  rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: peer}}}, rate_limits: [%s]}}, `

func startEnvoyForPeer(b *testing.B, api string) proxy {
	redis := testenv.StartRedis(b)
	peer := startPeer(b, threeWindowsFile(b), redis.Address)
	var descriptors []string
	for _, window := range []string{"second", "minute", "day"} {
		descriptors = append(descriptors, "{actions: [{request_headers: {header_name: x-api-key, descriptor_key: "+window+"}}]}")
	}
	filter := fmt.Sprintf(peerFilter, strings.Join(descriptors, ", "))
	clusters := cluster("api", api, "") + ", " + cluster("peer", peer.GRPC, overHTTP2)
	return startPlainProxy(b, peerName, filter, clusters, peer.PID(), redis.PID())
}

// plainEnvoy takes its port, a route's action, any filters before the router, and its clusters.
const plainEnvoy = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: plain
                route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, %s}]}]}
                http_filters: [%s{name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}]
  clusters: [%s]
`

func startPlainEnvoy(b *testing.B, action, filters, clusters string) (address string) {
	port := testenv.FreePort()
	testenv.StartEnvoy(b, fmt.Sprintf(plainEnvoy, port, action, filters, clusters), testenv.Loopback(port))
	return testenv.Loopback(port)
}

func startPlainProxy(b *testing.B, name, filters, clusters string, others ...int) proxy {
	port := testenv.FreePort()
	config := fmt.Sprintf(plainEnvoy, port, "route: {cluster: api}", filters, clusters)
	return startProxy(b, name, config, testenv.Loopback(port), others...)
}

func cluster(name, address, more string) string {
	return fmt.Sprintf("{name: %s, %sload_assignment: {cluster_name: %[1]s, endpoints: [{lb_endpoints: [{endpoint: %[3]s}]}]}}", name, more, endpoint(address))
}

func endpoint(address string) string {
	host, port, _ := net.SplitHostPort(address)
	return fmt.Sprintf("{address: {socket_address: {address: %s, port_value: %s}}}", host, port)
}

// proxyRun is what one run through a proxy measured.
type proxyRun struct {
	perSecond float64
	// cpu is for each request, in microseconds, and the latencies are in milliseconds.
	cpu, median, p99 float64
}

func (p proxy) run(b *testing.B, connections, requests int) proxyRun {
	before := cpuTime(b, p.processes...)
	result, err := load.RunHTTP1(load.Plan{
		Address: p.address, Path: path, Calls: requests, InFlight: connections,
		Header: func(call int) (string, string) { return "x-api-key", baseCaller(call) },
	})
	if err != nil {
		b.Fatalf("%s: %v", p.name, err)
	}
	if result.Admitted != requests {
		b.Fatalf("%s: %d admitted, %d refused, %d failed", p.name, result.Admitted, result.Refused, result.Failed)
	}
	return proxyRun{
		perSecond: float64(requests) / result.Elapsed.Seconds(),
		cpu:       (cpuTime(b, p.processes...) - before).Seconds() * 1e6 / float64(requests),
		median:    result.Latency(50).Seconds() * 1e3,
		p99:       result.Latency(99).Seconds() * 1e3,
	}
}

// compareProxies runs them in turn, round after round. The first has no limiter,
// and the ratios are to the second.
func compareProxies(b *testing.B, connections, requests int, proxies []proxy) {
	runs := make([][]proxyRun, len(proxies))
	for range *rounds + 1 {
		for i, p := range proxies {
			runs[i] = append(runs[i], p.run(b, connections, requests))
		}
	}
	// The first round warms up, and is left out.
	bare, compared := mediansOf(runs[0][1:]), mediansOf(runs[1][1:])
	fmt.Printf("\nWhole requests through Envoy: %d connections, %d requests, medians of %d\n\n", connections, requests, *rounds)
	fmt.Println("| | Requests/s | Ratio | CPU µs each | Added | Ratio | Median ms | p99 ms |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for i, p := range proxies {
		m := mediansOf(runs[i][1:])
		added := m.cpu - bare.cpu
		fmt.Printf("| %s | %.0f | %.2f | %.1f | %.1f | %.2f | %.2f | %.2f |\n",
			p.name, m.perSecond, m.perSecond/compared.perSecond, m.cpu, added, added/(compared.cpu-bare.cpu), m.median, m.p99)
	}
	fmt.Println()
}

func mediansOf(runs []proxyRun) proxyRun {
	return proxyRun{
		perSecond: medianOf(runs, func(r proxyRun) float64 { return r.perSecond }),
		cpu:       medianOf(runs, func(r proxyRun) float64 { return r.cpu }),
		median:    medianOf(runs, func(r proxyRun) float64 { return r.median }),
		p99:       medianOf(runs, func(r proxyRun) float64 { return r.p99 }),
	}
}
