package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/internal/testing/testenv/controller"
)

// awaitCalls waits until a service has answered some number of calls. It makes no
// call of its own, so only Envoy's can fill a counter.
func awaitCalls(t *testing.T, admin string, calls int) {
	t.Helper()
	series := fmt.Sprintf("ratelimit_service_total_requests{grpc_method=\"ShouldRateLimit\"} %d\n", calls)
	testenv.Eventually(t, "the report is answered", func() bool {
		return strings.Contains(bodyOf("http://"+admin+"/metrics"), series)
	})
}

// budgetEnvoy makes a first call with some settings, and reports 500 tokens after the response.
func budgetEnvoy(firstCall string) string {
	const user = "{actions: [{request_headers: {header_name: x-user, descriptor_key: user}}]"
	return strings.Replace(stockEnvoy, "enable_x_ratelimit_headers: DRAFT_VERSION_03",
		"rate_limits: ["+user+firstCall+"}, "+user+", hits_addend: {number: 500}, apply_on_stream_done: true}]", 1)
}

func TestATokenBudgetRefusesOnceItIsSpent(t *testing.T) {
	t.Parallel()
	root := testenv.PublicDir(t)
	dir := filepath.Join(root, "ratelimit", "config")
	testenv.WritePublicFile(t, filepath.Join(dir, "edge.yaml"),
		"{domain: edge, descriptors: [{key: user, quota_mode: true, rate_limit: {unit: year, requests_per_unit: 100}}]}")
	spend := func(t *testing.T, grpc, admin, firstCall string) {
		ann := startEnvoyFor(t, grpc, budgetEnvoy(firstCall), true).with("x-user", "ann")
		ann.expect("/", 200)
		awaitCalls(t, admin, 2)
		ann.expect("/", 429)
	}
	t.Run("after a check, on Cluster", func(t *testing.T) {
		service := testenv.StartPlangate(t, "--descriptors", dir, "--store", testenv.StartCluster(t).URL())
		spend(t, service.GRPC, service.Admin, ", hits_addend: {number: 0}")
	})
	t.Run("after a charge of 1, as Envoy AI Gateway's", func(t *testing.T) {
		service := testenv.StartPlangate(t, "--descriptors", dir, "--store", testenv.StartRedis(t).URL())
		spend(t, service.GRPC, service.Admin, "")
	})
	t.Run("after any charge, as ratelimit", func(t *testing.T) {
		service := testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t), fileVariables(root, testenv.StartRedis(t).Address)...)
		spend(t, service.GRPC, service.HTTP, ", hits_addend: {number: 10}")
	})
}

// backendQuota is a resource like those of Envoy AI Gateway's QuotaPolicy.
const backendQuota = `{"name": "quota", "domain": "edge", "descriptors": [{"key": "backend_name", "descriptors": [
	{"key": "model_name_override", "quotaMode": true, "rateLimit": {"unit": "YEAR", "requestsPerUnit": 100}}]}]}`

// backendQuotaEnvoy asks for two backends. It then reports the tokens in x-tokens
// to the one in x-backend, which stands for the router's choice.
func backendQuotaEnvoy() string {
	const model = "{generic_key: {descriptor_key: model_name_override, descriptor_value: large}}"
	const limits = `rate_limits: [
		{actions: [{generic_key: {descriptor_key: backend_name, descriptor_value: east}}, ` + model + `]},
		{actions: [{generic_key: {descriptor_key: backend_name, descriptor_value: west}}, ` + model + `]},
		{actions: [{request_headers: {descriptor_key: backend_name, header_name: x-backend}}, ` + model + `],
		 hits_addend: {format: "%%REQ(x-tokens)%%"}, apply_on_stream_done: true}]`
	oneLine := strings.Join(strings.Fields(limits), " ")
	return strings.Replace(stockEnvoy, "enable_x_ratelimit_headers: DRAFT_VERSION_03", oneLine, 1)
}

func TestBackendQuotasRefuseOnceAllAreSpent(t *testing.T) {
	t.Parallel()
	quota := new(rlsconf.RateLimitConfig)
	noError(t, protojson.Unmarshal([]byte(backendQuota), quota))
	address := testenv.Loopback(testenv.FreePort())
	xds := controller.Start(t, address, nil)
	xds.Set("1", quota)
	service := testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t),
		"CONFIG_TYPE=GRPC_XDS_SOTW", "CONFIG_GRPC_XDS_SERVER_URL="+address, "CONFIG_GRPC_XDS_NODE_ID="+controller.NodeID,
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+testenv.StartRedis(t).Address)
	awaitAccepted(t, xds, "1")
	envoy := startEnvoyFor(t, service.GRPC, backendQuotaEnvoy(), true)

	for i, backend := range []string{"east", "east", "west", "west"} {
		envoy.with("x-backend", backend, "x-tokens", "60").expect("/", 200)
		awaitCalls(t, service.HTTP, 2*(i+1))
	}
	envoy.expect("/", 429)
}
