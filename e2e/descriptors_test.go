package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// edgeFile has the longest unit, so that a test will hardly meet the end of a window.
const edgeFile = `
domain: edge
descriptors:
  - key: remote_address
    rate_limit: {unit: year, requests_per_unit: 100}
  - key: user
    rate_limit: {unit: year, requests_per_unit: 3}
  - key: user
    value: vip-*
    rate_limit: {unlimited: true}
`

// stockEnvoy is a config as users of envoyproxy/ratelimit write it.
const stockEnvoy = `
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: http
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: edge
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: all
                      domains: ["*"]
                      routes: [{match: {prefix: /}, route: {cluster: api}}]
                      rate_limits:
                        - actions: [{remote_address: {}}]
                        - actions: [{request_headers: {header_name: x-user, descriptor_key: user}}]
                http_filters:
                  - name: ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: edge
                      timeout: 30s
                      failure_mode_deny: %t
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      rate_limit_service: {transport_api_version: V3, grpc_service: {envoy_grpc: {cluster_name: ratelimit}}}
                  - name: router
                    typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}
  clusters:
    - name: api
      load_assignment: {cluster_name: api, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]}
    - name: ratelimit
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment: {cluster_name: ratelimit, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}]}]}
`

func startStockEnvoy(t *testing.T, service *testenv.Plangate, failClosed bool) client {
	return startEnvoyFor(t, service.GRPC, stockEnvoy, failClosed)
}

// startEnvoyFor takes the address of the rate limit service, and a config like stockEnvoy.
func startEnvoyFor(t *testing.T, service, config string, failClosed bool) client {
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(api.Close)
	port := testenv.FreePort()
	portOf := func(address string) string { return address[strings.LastIndex(address, ":")+1:] }
	testenv.StartEnvoy(t, fmt.Sprintf(config, port, failClosed, portOf(api.URL), portOf(service)), testenv.Loopback(port))
	return newClient(t, testenv.Loopback(port))
}

func edgeFolder(t *testing.T) string {
	return filepath.Dir(testenv.WriteFile(t, "edge.yaml", edgeFile))
}

func plainConnection(t *testing.T, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func postJSONCall(t *testing.T, service *testenv.Plangate, body string) (int, string) {
	response, err := http.Post("http://"+service.Admin+"/json", "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, strings.ReplaceAll(string(text), `": `, `":`)
}

func userCall(domain string, hits int) string {
	return fmt.Sprintf(`{"domain": %q, "hitsAddend": %d, "descriptors": [{"entries": [{"key": "user", "value": "json"}]}]}`, domain, hits)
}

func TestDescriptorFilesBehindAStockEnvoy(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	dir := edgeFolder(t)
	service := testenv.StartPlangate(t, "--descriptors", dir, "--store", redis.URL())
	closed, open := startStockEnvoy(t, service, true), startStockEnvoy(t, service, false)
	ann := closed.with("x-user", "ann")

	r := ann.expect("/", 200)
	equal(t, "limit", r.header.Get("x-ratelimit-limit"), "3, 100;w=31536000, 3;w=31536000")
	equal(t, "remaining", r.remaining(), 2)
	between(t, "reset", r.number("x-ratelimit-reset"), 1, 31536000)
	equal(t, "remaining when refused", ann.expect("/", 200, 200, 429, 429).remaining(), 0)
	equal(t, "the address's remaining", closed.with("x-user", "vip-1").expect("/", 200).remaining(), 96)
	closed.with("x-user", "\xff\xfe").expect("/", 200, 200, 200, 429)
	closed.with("x-user", "crowd").expectBurst("/", tally{200: 3, 429: 47})

	metrics := func() string { return bodyOf("http://" + service.Admin + "/metrics") }
	contains(t, metrics(), `ratelimit_service_rate_limit_total_hits{domain="edge",key1="user",key2=""} 59`,
		`ratelimit_service_rate_limit_over_limit{domain="edge",key1="user",key2=""} 50`,
		`ratelimit_service_total_requests{grpc_method="ShouldRateLimit"} 60`,
		`ratelimit_service_response_time_seconds_count{grpc_method="ShouldRateLimit"} 60`, "ratelimit_service_config_load_success 1")

	rewrite := func(content string) { replaceFile(t, filepath.Join(dir, "edge.yaml"), content) }
	rewrite("domain: [")
	testenv.Eventually(t, "the bad file is rejected", func() bool { return strings.Contains(metrics(), "ratelimit_service_config_load_error 1") })
	ann.expect("/", 429)
	rewrite(strings.Replace(edgeFile, "requests_per_unit: 3", "requests_per_unit: 5", 1))
	equal(t, "remaining after a reload", ann.until("/", hasStatus(200)).remaining(), 1)

	redis.Kill()
	closed.expect("/", 500)
	open.expect("/", 200)
	status, _ := postJSONCall(t, service, userCall("edge", 1))
	equal(t, "/json without a store", status, 503)
	contains(t, metrics(), `ratelimit_service_should_rate_limit_error{err_type="redis_error"} 3`)
}

func TestDescriptorFilesWithoutAPolicy(t *testing.T) {
	t.Parallel()
	service := testenv.StartPlangate(t, "--descriptors", edgeFolder(t), "--admin-token", operatorToken)
	contains(t, (&stack{client: client{t: t}, replicas: []*testenv.Plangate{service}}).operateInVain("bans add --address 192.0.2.1 --for 1h"), "no policy")
	for _, step := range []struct {
		body   string
		status int
		want   string
	}{
		{userCall("edge", 2), 200, `"limitRemaining":1`},
		{userCall("edge", 2), 429, `"overallCode":"OVER_LIMIT"`},
		{strings.Replace(userCall("edge", 2), `"entries"`, `"isNegativeHits": true, "entries"`, 1), 403, "only over gRPC"},
		{userCall("edge", 2), 429, `"overallCode":"OVER_LIMIT"`},
		{userCall("unknown", 9), 200, `"statuses":[{"code":"OK"}]`},
		{userCall("plangate", 1), 400, "policy's domain"},
		{userCall("", 1), 400, "domain is empty"},
		{`{"domain": "edge"}`, 400, "descriptors"},
		{`{"domian": "edge"}`, 400, "domian"},
		{strings.Repeat(" ", 1<<20+1), 413, "1 MiB"},
	} {
		status, body := postJSONCall(t, service, step.body)
		equal(t, "status", status, step.status)
		contains(t, body, step.want)
	}
	status, body := testenv.Get("http://" + service.Admin + "/healthcheck")
	equal(t, "/healthcheck", fmt.Sprint(status, " ", body), "200 OK")
	conn := plainConnection(t, service.GRPC)
	health, _ := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: "ratelimit"})
	equal(t, "health", health.GetStatus(), healthpb.HealthCheckResponse_SERVING)

	check, err := authv3.NewAuthorizationClient(conn).Check(t.Context(), &authv3.CheckRequest{Attributes: &authv3.AttributeContext{
		Request: &authv3.AttributeContext_Request{Http: &authv3.AttributeContext_HttpRequest{Method: "GET", Path: "//a/../b"}},
	}})
	denied := check.GetDeniedResponse()
	if err != nil || denied.GetStatus().GetCode() != 503 || !strings.Contains(denied.GetBody(), "plangate-has-no-policy") {
		t.Errorf("ext_authz without a policy: %v, %v", check, err)
	}
}

func TestDescriptorFilesBesideAPolicy(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: "namespace: shop\nanonymous: p\nplans: {p: {limits: 1/h}}", door: "ratelimit", redis: true, serve: []string{"--descriptors", edgeFolder(t)}})
	s.expect("/", 200, 429)
	for i, want := range []int{200, 429} {
		status, _ := postJSONCall(t, s.replicas[i], userCall("edge", 2))
		equal(t, "status", status, want)
	}
	equal(t, "records in the namespace", len(s.redisServer.Client.Keys(t.Context(), "shop:{d:*").Val()), 1)

	for want, args := range map[string][]string{
		"give the policy another":    {"--policy", s.policyFile, "--domain", "edge"},
		"there is no policy at":      {"--policy", "misspelt.yaml"},
		"--descriptors-near-ratio":   {"--descriptors-near-ratio", "80"},
		"--descriptors-namespace":    {"--descriptors-namespace", "{a}"},
		"--descriptors-header-names": {"--descriptors-header-names", "a,b"},
	} {
		port := testenv.FreePort()
		p := testenv.Start(t, testenv.Command(t, append([]string{"serve", "--grpc", testenv.Loopback(port), "--admin", testenv.Loopback(port + 1), "--descriptors", edgeFolder(t)}, args...)...))
		testenv.Eventually(t, "serve says "+want, func() bool { return strings.Contains(p.Output(), want) })
		equal(t, "listening", testenv.Listening(testenv.Loopback(port))(), false)
	}
}

func TestReadinessCoversTheNamespaceOfDescriptorFiles(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	serve := func(allowed string, more ...string) (*testenv.Plangate, int) {
		redis.Do(t, "acl", "setuser", allowed, "on", ">pw", "~"+allowed+":*", "+@all")
		url := strings.Replace(redis.URL(), "//", "//"+allowed+":pw@", 1)
		service := testenv.StartPlangate(t, append(more, "--descriptors", edgeFolder(t), "--descriptors-namespace", "other", "--store", url)...)
		status, _ := testenv.Get("http://" + service.Admin + "/readyz")
		return service, status
	}
	alone, status := serve("other")
	equal(t, "ready with its own namespace alone", status, 200)
	status, _ = postJSONCall(t, alone, userCall("edge", 1))
	equal(t, "status", status, 200)

	beside, status := serve("plangate", "--policy", testenv.WriteFile(t, "p.yaml", anonymous("{limits: 1/s}")+"on_store_error: allow"))
	equal(t, "ready with the policy's namespace alone", status, 503)
	contains(t, beside.Output(), "in the namespace other", "NOPERM")
}

func TestCheckDescriptorFiles(t *testing.T) {
	t.Parallel()
	dir := edgeFolder(t)
	contains(t, testenv.Output(t, testenv.Command(t, "check", "--descriptors", dir)),
		"domain edge\n  remote_address: 100 per year, aligned\n", "user=vip-*: unlimited", "The descriptor files are valid.")

	clash, _ := testenv.Command(t, "check", "--descriptors", dir, "--domain", "edge", "--policy", "../plangate.yaml").CombinedOutput()
	contains(t, string(clash), "give the policy another")
	file, _ := testenv.Command(t, "check", "--descriptors", filepath.Join(dir, "edge.yaml")).CombinedOutput()
	contains(t, string(file), "name the folder")

	bad := filepath.Dir(testenv.WriteFile(t, "bad.yaml", strings.Replace(edgeFile, "unlimited", "unlimted", 1)))
	cmd := testenv.Command(t, "check", "--json", "--descriptors", bad, "--policy", testenv.WriteFile(t, "p.yaml", "plan: {}"))
	output, _ := cmd.Output() // The exit status is checked below.
	var result struct {
		Valid    bool
		Problems []struct{ Line int }
	}
	err := json.Unmarshal(output, &result)
	if err != nil || cmd.ProcessState.ExitCode() != 1 || fmt.Sprint(result) != "{false [{1} {10}]}" {
		t.Errorf("%v: %s", err, output)
	}
}

func TestDescriptorFilesOnACluster(t *testing.T) {
	t.Parallel()
	file := edgeFile + "  - {key: model, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 1}}"
	service := testenv.StartPlangate(t, "--descriptors", filepath.Dir(testenv.WriteFile(t, "edge.yaml", file)), "--store", testenv.StartCluster(t).URL())
	const call = `{"domain": "edge", "descriptors": [{"entries": [{"key": "remote_address", "value": "192.0.2.1"}]},
		{"entries": [{"key": "model", "value": "a"}], "hitsAddend": 2}, {"entries": [{"key": "model", "value": "b"}]}, {"entries": [{"key": "user", "value": "ann"}]}]}`
	for _, want := range []int{200, 429, 429} {
		status, body := postJSONCall(t, service, call)
		equal(t, "status", status, want)
		contains(t, body, `"limitRemaining":99`, `"limitRemaining":2`)
	}
}

func TestTheMigrationGuideIsTrueToTheProgram(t *testing.T) {
	t.Parallel()
	guide := testenv.ReadFile(t, "docs/migrating.md")
	help := testenv.Output(t, testenv.Command(t, "serve", "--help")) +
		testenv.Output(t, testenv.Command(t, "descriptors", "usage", "--help"))
	contains(t, help, regexp.MustCompile(`--[a-z][a-z-]+`).FindAllString(guide, -1)...)
	example := regexp.MustCompile("domain: shop[^`]+").FindString(guide)
	contains(t, testenv.Output(t, testenv.Command(t, "check", "--descriptors", filepath.Dir(testenv.WriteFile(t, "shop.yaml", example)))),
		"api_key: 5 per second, bucket of 20; 1000 per 15min, sliding; 500000 per month, calendar Europe/Berlin")
}
