package bench

import (
	"flag"
	"fmt"
	"os/exec"
	"strconv"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

var aiGatewayProgram = flag.String("ai-gateway-program", "", "the path of Envoy AI Gateway's extproc program, to compare with; needs -peer-program")

// aiGatewayCosts has the program put a call's tokens and its price in dynamic metadata.
const aiGatewayCosts = `
version: dev
backends: [{name: api, schema: {name: OpenAI, prefix: v1}}]
globalLLMRequestCosts:
  - {metadataKey: tokens, type: TotalToken}
  - {metadataKey: spend, type: CEL, cel: "input_tokens * uint(2) + output_tokens * uint(10)"}
`

// aiGatewayLimits are those of meteredPolicy, for envoyproxy/ratelimit.
const aiGatewayLimits = `
domain: bench
descriptors:
  - {key: requests, rate_limit: {unit: minute, requests_per_unit: 60000000}}
  - {key: tokens, descriptors: [{key: model, rate_limit: {unit: day, requests_per_unit: 4000000000}}]}
  - {key: spend, rate_limit: {unit: month, requests_per_unit: 4000000000}}
`

// aiGatewayEnvoy is laid out as the gateway's own data-plane tests have it: its program
// sees a call once before routing and once for the backend. The token and money limits
// are checked at no cost before a call, and charged when its stream is done.
//
// It takes a port, and the endpoints of the API, the program and the rate limit service.
const aiGatewayEnvoy = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      per_connection_buffer_limit_bytes: 52428800
      filter_chains:
        - filters:
            - name: manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: gateway
                route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [{match: {prefix: /}, route: {cluster: api, timeout: 0s}}]}]}
                http_filters:
                  - name: before_routing
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                      grpc_service: {envoy_grpc: {cluster_name: gateway}}
                      message_timeout: 60s
                      allow_mode_override: true
                      processing_mode: {request_body_mode: BUFFERED, response_body_mode: BUFFERED}
                      metadata_options: {receiving_namespaces: {untyped: [io.envoy.ai_gateway]}}
                  - name: ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: bench
                      timeout: 10s
                      failure_mode_deny: true
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: limiter}}}
                      rate_limits:
                        - actions: [{request_headers: {header_name: x-api-key, descriptor_key: requests}}]
                        - hits_addend: {number: 0}
                          actions: &tokens
                            - request_headers: {header_name: x-api-key, descriptor_key: tokens}
                            - request_headers: {header_name: x-ai-eg-model, descriptor_key: model}
                        - hits_addend: {number: 0}
                          actions: &spend [{request_headers: {header_name: x-api-key, descriptor_key: spend}}]
                        - hits_addend: {format: "%%DYNAMIC_METADATA(io.envoy.ai_gateway:tokens)%%"}
                          apply_on_stream_done: true
                          actions: *tokens
                        - hits_addend: {format: "%%DYNAMIC_METADATA(io.envoy.ai_gateway:spend)%%"}
                          apply_on_stream_done: true
                          actions: *spend
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: api
      per_connection_buffer_limit_bytes: 52428800
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http_protocol_options: {}}
          http_filters:
            - name: for_the_backend
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExternalProcessor
                grpc_service: {envoy_grpc: {cluster_name: gateway}}
                message_timeout: 60s
                allow_mode_override: true
                processing_mode: {response_header_mode: SKIP}
                request_attributes: ["xds.upstream_host_metadata.filter_metadata['aigateway.envoy.io']['per_route_rule_backend_name']"]
                metadata_options: {receiving_namespaces: {untyped: [io.envoy.ai_gateway]}}
            - name: restore_length
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                mutations:
                  request_mutations:
                    - append:
                        header: {key: content-length, value: "%%DYNAMIC_METADATA(io.envoy.ai_gateway:content_length)%%"}
                        append_action: ADD_IF_ABSENT
            - name: codec
              typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.upstream_codec.v3.UpstreamCodec}
      load_assignment:
        cluster_name: api
        endpoints:
          - lb_endpoints:
              - endpoint: %s
                metadata: {filter_metadata: {aigateway.envoy.io: {per_route_rule_backend_name: api}}}
    - %s
    - %s
`

// startAIGateway starts Envoy AI Gateway's token limit.
func startAIGateway(b *testing.B, api string) *meteredProxy {
	redis := testenv.StartRedis(b)
	limiter := startPeer(b, aiGatewayLimits, redis.Address)

	port := testenv.FreePort()
	gateway := testenv.Start(b, exec.Command(*aiGatewayProgram,
		"-configPath", testenv.WriteFile(b, "gateway.yaml", aiGatewayCosts),
		"-extProcAddr", testenv.Loopback(port), "-adminPort", strconv.Itoa(port+1), "-logLevel", "warn"))
	gateway.Await(b, testenv.Listening(testenv.Loopback(port)))

	listener := testenv.FreePort()
	config := fmt.Sprintf(aiGatewayEnvoy, listener, endpoint(api),
		cluster("gateway", testenv.Loopback(port), overHTTP2+"per_connection_buffer_limit_bytes: 52428800, "),
		cluster("limiter", limiter.GRPC, overHTTP2))

	p := startMeteredProxy(b, "Envoy AI Gateway", config, testenv.Loopback(listener))
	p.processes[inService] = []int{gateway.PID(), limiter.PID()}
	p.processes[inRedis] = []int{redis.PID()}
	p.charged = func() charges {
		return charges{tokens: sumOfKeys(b, redis, "bench_tokens_*"), millionths: sumOfKeys(b, redis, "bench_spend_*")}
	}
	return p
}

func sumOfKeys(b *testing.B, redis *testenv.Redis, pattern string) int64 {
	const script = `local sum = 0
for _, key in ipairs(redis.call("KEYS", ARGV[1])) do sum = sum + redis.call("GET", key) end
return sum`
	sum, err := redis.Client.Eval(b.Context(), script, nil, pattern).Int64()
	if err != nil {
		b.Fatal(err)
	}
	return sum
}
