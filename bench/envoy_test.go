package bench

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/load"
	"github.com/plangate/plangate/internal/testenv"
)

// plainEnvoy is an Envoy with one listener, which takes its port, a route's
// action, any filters before the router, and any clusters.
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

func cluster(name, address, more string) string {
	host, port, _ := net.SplitHostPort(address)
	return fmt.Sprintf(`{name: %s, %sload_assignment: {cluster_name: %[1]s, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: %[3]s, port_value: %[4]s}}}}]}]}},`,
		name, more, host, port)
}

func startPlainEnvoy(b *testing.B, action, filters, clusters string) string {
	port := testenv.FreePort()
	testenv.StartEnvoy(b, fmt.Sprintf(plainEnvoy, port, action, filters, clusters), testenv.Loopback(port))
	return testenv.Loopback(port)
}

func requests(address string) load.Plan {
	return load.Plan{Address: address, Path: path, Header: func(i int) (string, string) { return "x-api-key", baseCaller(i) }}
}

// BenchmarkThroughEnvoy counts the limiter's CPU and its Redis's, but not Envoy's.
func BenchmarkThroughEnvoy(b *testing.B) {
	api := startPlainEnvoy(b, "direct_response: {status: 200}", "", "")
	const toAPI = "route: {cluster: api}"
	subjects := []subject{{name: "no limiter", plan: requests(startPlainEnvoy(b, toAPI, "", cluster("api", api, "")))}}
	for _, door := range []string{"extauthz", "ratelimit"} {
		s, address := onRedis(b, policy(threeWindows, "")), testenv.Loopback(testenv.FreePort())
		testenv.StartEnvoy(b, testenv.Output(b, testenv.Command(b, "envoy", "--policy", s.policyFile, "--upstream", api, "--service", s.GRPC, "--listen", address, "--door", door)), address)
		subjects = append(subjects, s.subject("plangate, "+door+" door", requests(address)))
	}
	var descriptors []string
	for _, window := range []string{"second", "minute", "day"} {
		descriptors = append(descriptors, "{actions: [{request_headers: {header_name: x-api-key, descriptor_key: "+window+"}}]}")
	}
	filter := `{name: ratelimit, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit, domain: bench, timeout: 2s, ` +
		`failure_mode_deny: true, enable_x_ratelimit_headers: DRAFT_VERSION_03, rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: peer}}}, ` +
		`rate_limits: [` + strings.Join(descriptors, ", ") + `]}}, `
	const http2 = `typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {` +
		`"@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicit_http_config: {http2_protocol_options: {}}}}, `
	for _, p := range peerSubjects() {
		p.plan = requests(startPlainEnvoy(b, toAPI, filter, cluster("api", api, "")+cluster("peer", p.plan.Address, http2)))
		subjects = append(subjects, p)
	}
	compare(b, "Whole requests through Envoy", 64, *calls/5, subjects...)
}
