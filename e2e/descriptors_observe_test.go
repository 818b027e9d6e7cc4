package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	rlsv3 "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// secretUser is a value that a client chose, and shownUser is its descriptor as operators see it.
const (
	secretUser = "secret"
	shownUser  = "edge: user=sha256:2bb80d537b1da3e3"
)

// startEdgeAsRatelimit serves edgeFile from Redis, with the admin token and some more variables.
func startEdgeAsRatelimit(t *testing.T, variables ...string) *testenv.Ratelimit {
	root := testenv.PublicDir(t)
	testenv.WritePublicFile(t, filepath.Join(root, "config", "edge.yaml"), edgeFile)
	return testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t), append(variables,
		"RUNTIME_ROOT="+root, "REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+testenv.StartRedis(t).Address,
		"PLANGATE_ADMIN_TOKEN="+operatorToken, "PLANGATE_DRAIN=0s")...)
}

func TestDescriptorTrafficIsInTheDashboardTheMetricsAndTheLog(t *testing.T) {
	t.Parallel()
	service := startEdgeAsRatelimit(t, "PLANGATE_DECISION_LOG=1", "PLANGATE_METRICS_IDENTITIES=true")
	startEnvoyFor(t, service.GRPC, stockEnvoy, true).with("x-user", secretUser).expect("/", 200, 200, 200, 429, 429)

	operator := newClient(t, service.HTTP).with("authorization", "Bearer "+operatorToken)
	const mostRefused = `{"identity":"descriptor:` + shownUser + `","refusals":2,"plan":"edge","cause":"3 per year"}`
	activity := operator.until("/dashboard/activity", func(r reply) bool { return strings.Contains(r.body, mostRefused) }).body
	contains(t, activity, `"admitted":`, `"refused":`)

	metrics := bodyOf("http://" + service.HTTP + "/metrics")
	contains(t, metrics,
		`plangate_decisions_total{limit="",outcome="admitted",plan="edge",rule=""} 3`,
		`plangate_decisions_total{limit="3 per year",outcome="limited",plan="edge",rule="user"} 2`,
		`plangate_top_refusals{identity="descriptor:`+shownUser+`",rank="1"} 2`)

	log := service.Output()
	equal(t, "admitted lines", strings.Count(log, `"msg":"admitted"`), 3)
	equal(t, "refused lines", strings.Count(log, `"domain":"edge","descriptor":"`+shownUser+`","rule":"user"`), 2)
	lacks(t, activity+metrics+log, secretUser)
}

// startHTTPCollector takes OTLP over HTTP, as Envoy Gateway has its service send it, and returns its URL.
func startHTTPCollector(t *testing.T, spans *collector) string {
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/traces", func(_ http.ResponseWriter, r *http.Request) {
		request := new(collectorpb.ExportTraceServiceRequest)
		body, err := io.ReadAll(r.Body)
		if err == nil {
			err = proto.Unmarshal(body, request)
		}
		if err == nil {
			_, err = spans.Export(r.Context(), request)
		}
		if err != nil {
			t.Error(err)
		}
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

func TestDescriptorCallsAreTraced(t *testing.T) {
	t.Parallel()
	spans := &collector{spans: map[string][]*tracepb.Span{}}
	service := startEdgeAsRatelimit(t,
		"TRACING_ENABLED=true", "TRACING_SERVICE_NAME=envoy-ratelimit", "OTEL_EXPORTER_OTLP_ENDPOINT="+startHTTPCollector(t, spans))

	request := new(rlsv3.RateLimitRequest)
	noError(t, protojson.Unmarshal([]byte(strings.Replace(userCall("edge", 4), "json", secretUser, 1)), request))
	sampled := metadata.AppendToOutgoingContext(t.Context(), "traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01")
	_, err := rlsv3.NewRateLimitServiceClient(plainConnection(t, service.GRPC)).ShouldRateLimit(sampled, request)
	noError(t, err)
	equal(t, "exit status", service.Stop(), 0)

	sent := fmt.Sprint(spans.of("envoy-ratelimit"))
	contains(t, sent, "ShouldRateLimit", "store decide", `"limited"`, shownUser, `"3 per year"`)
	lacks(t, sent, secretUser)
}

func TestAnOperatorReadsAndResetsOneDescriptorsCounter(t *testing.T) {
	t.Parallel()
	// The audit trail needs books.
	service := startEdgeAsRatelimit(t, "PLANGATE_BOOKS="+testenv.StartPostgres(t).URL)
	envoy := startEnvoyFor(t, service.GRPC, stockEnvoy, true)
	refused := envoy.with("x-user", secretUser)
	other := envoy.with("x-user", "a=b,c")
	refused.expect("/", 200, 200, 200, 429)
	other.expect("/", 200, 200)

	admin := &stack{client: client{t: t}, replicas: []*testenv.Plangate{{Admin: service.HTTP}}}
	usage := func(args string) string {
		return strings.Join(strings.Fields(admin.operate("descriptors usage edge "+args)), " ")
	}
	contains(t, usage("user="+secretUser), shownUser, "3 per year 3 0 ")
	contains(t, usage("user=a=b,c"), "3 per year 2 1 ")
	contains(t, usage("user=a=b,c --override 10/Year"), "10 per year 2 8 ")
	contains(t, usage("user=a=b,c --override 1/30seconds"), "1 per 30s 0 1 ")

	admin.operate("descriptors reset edge user=" + secretUser)
	refused.until("/", hasStatus(200))
	refused.expect("/", 200, 200, 429)
	other.expect("/", 200, 429)

	trail := admin.operate("audit --json")
	contains(t, trail, "reset descriptor", shownUser)
	lacks(t, trail+service.Output(), secretUser)
	contains(t, admin.operateInVain("descriptors reset edge usr=ann"), "no rule matches")
	contains(t, admin.operateInVain("descriptors usage egde user=ann"), `no domain "egde"`)
	contains(t, admin.operateInVain("descriptors usage edge user=ann --override 1/fortnight"), "unit: expected")
}
