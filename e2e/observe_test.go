package e2e

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// scrape returns every replica's metrics.
func (s *stack) scrape() (all string) {
	for _, replica := range s.replicas {
		_, text := testenv.Get("http://" + replica.Admin + "/metrics")
		all += text
	}
	return all
}

// seriesSum adds one series over the replicas.
func (s *stack) seriesSum(series string) (sum int) {
	for line := range strings.Lines(s.scrape()) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), series+" "); found {
			n, _ := strconv.Atoi(value)
			sum += n
		}
	}
	return sum
}

func (s *stack) awaitSeries(series string, want int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprint(series, " is ", want), func() bool { return s.seriesSum(series) == want })
}

func TestMetricsCountDecisions(t *testing.T) {
	policy := keyed("{limits: 4/h}") + "rules: [{name: login, match: {path: /login}, limits: 1/h}, {name: trial, limits: 3/h, shadow: true}]"
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.key("k").expect("/login", 200, 429, 429)
		s.key("k").expect("/", 200, 200, 200)
		s.from("127.0.0.7").expect("/", 401)
		for series, want := range map[string]int{
			`plangate_decisions_total{limit="",outcome="admitted",plan="pro",rule=""}`:               4,
			`plangate_decisions_total{limit="login/hour",outcome="limited",plan="pro",rule="login"}`: 2,
			`plangate_decisions_total{limit="",outcome="unauthenticated",plan="",rule=""}`:           1,
			`plangate_shadow_refusals_total{limit="trial/hour/shadow",plan="pro"}`:                   1,
			`plangate_decision_seconds_count`:                                                        7,
			`plangate_store_seconds_count{call="decide"}`:                                            6,
		} {
			equal(t, series, s.seriesSum(series), want)
		}
		testenv.Eventually(t, "the top list has the refusals", func() bool {
			return s.seriesSum(`plangate_top_refusals{rank="1"}`)+s.seriesSum(`plangate_top_refusals{rank="2"}`) == 3
		})
		lacks(t, s.scrape(), "acme", "127.0.0.7")

		equal(t, "store errors", s.seriesSum(`plangate_store_errors_total{call="decide"}`), 0)
		s.redisServer.Kill()
		s.key("k").expect("/", 503, 503)
		equal(t, "store errors", s.seriesSum(`plangate_store_errors_total{call="decide"}`), 2)
	})
}

func TestIdentitiesAndTheDecisionLog(t *testing.T) {
	t.Parallel()
	policy := "plans: {pro: {limits: 1/h}}\nkeys: {static: {key: sk-secret, plan: pro, account: acme}}\nidentity: {key_query: key}"
	s := start(t, setup{policy: policy, door: "extauthz", serve: []string{"--metrics-identities", "--decision-log", "1"}})
	s.expect("/a?key=sk-secret", 200, 429, 429)
	s.awaitSeries(`plangate_top_refusals{identity="account:acme",rank="1"}`, 2)
	equal(t, "admitted lines", strings.Count(s.logs(), `"msg":"admitted"`), 1)
	equal(t, "refused lines", strings.Count(s.logs(), `"msg":"refused"`), 2)
	contains(t, s.logs(), `"path":"/a"`, `"account":"acme"`, `"limit":"pro/hour"`, `"status":429`)
	testenv.Eventually(t, "the log names the caller", func() bool { return strings.Contains(s.logs(), `{"identity":"account:acme","refusals":2`) })
	lacks(t, s.logs()+s.scrape(), "sk-secret")
}

func TestBadObserveFlagsAreRefused(t *testing.T) {
	policy := testenv.WriteFile(t, "policy.yaml", anonymous("{limits: 1/h}"))
	for _, flag := range []string{"--decision-log=2", "--decision-log=NaN", "--traces=127.0.0.1:4317", "--traces=http://u:secret@127.0.0.1:4317"} {
		output, err := testenv.Command(t, "serve", "--policy", policy, flag).CombinedOutput()
		name, _, _ := strings.Cut(flag, "=")
		equal(t, flag+" fails", err != nil, true)
		contains(t, string(output), name+": expected")
		lacks(t, string(output), "secret")
	}
}

func TestASharedBucketIsReportedAndStillLimited(t *testing.T) {
	crowd := func(t *testing.T, s *stack, balancer, nearer, address, setting string) {
		s.from("127.0.0.3").with("user-agent", "honest").expectBurst("/", tally{200: 1, 429: 49})
		for i := range 8 {
			s.from(balancer).forwardedFor(fmt.Sprint("192.0.2.", i, nearer)).expect("/", []int{200, 429}[min(i, 1)])
		}
		s.awaitSeries("plangate_shared_buckets", 1)
		testenv.Eventually(t, "the log has the warning", func() bool { return strings.Contains(s.logs(), "share one anonymous bucket") })
		contains(t, s.logs(), `"address":"`+address+`"`, setting)
		lacks(t, s.logs(), `"address":"127.0.0.3"`)
		s.from(balancer).forwardedFor("192.0.2.99"+nearer).expect("/", 429)
	}
	t.Parallel()
	policy := anonymous("{limits: 1/h}")
	// For the peer 127.0.0.1, Envoy appends another address than the peer's.
	for _, balancer := range []string{"127.0.0.1", "127.0.0.2"} {
		t.Run("no trust in "+balancer, func(t *testing.T) {
			onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
				crowd(t, s, balancer, "", balancer, `trusted_proxies: [\"`+balancer+`\"]`)
			})
		})
	}
	t.Run("user agents", func(t *testing.T) {
		onEveryDoor(t, setup{policy: policy}, func(_ *testing.T, s *stack) {
			for i := range 20 {
				s.with("user-agent", fmt.Sprint("browser \xff", i)).expect("/", []int{200, 429}[min(i, 1)])
			}
			s.awaitSeries("plangate_shared_buckets", 1)
		})
	})
	t.Run("a hop too few", func(t *testing.T) {
		onEveryDoor(t, setup{policy: policy + "identity: {trusted_hops: 1}"}, func(t *testing.T, s *stack) {
			crowd(t, s, "127.0.0.2", ", 10.9.0.1", "10.9.0.1", "trusted_hops: 2")
		})
	})
}

// collector keeps the spans that it is sent, by service.
type collector struct {
	collectorpb.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans map[string][]*tracepb.Span
}

func (c *collector) Export(_ context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, batch := range request.ResourceSpans {
		for _, attribute := range batch.Resource.Attributes {
			for _, scope := range batch.ScopeSpans {
				if service := attribute.Value.GetStringValue(); attribute.Key == "service.name" {
					c.spans[service] = append(c.spans[service], scope.Spans...)
				}
			}
		}
	}
	return new(collectorpb.ExportTraceServiceResponse), nil
}

func (c *collector) of(service string) []*tracepb.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans[service]
}

// withTracing adds to Envoy's config the two YAML blocks that the docs give.
func withTracing(t *testing.T, port int) func(string) string {
	_, section, _ := strings.Cut(testenv.ReadFile(t, "docs/observability.md"), "## Traces")
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(section, 2)
	return func(config string) string {
		for i, after := range []string{`(?m)^( +)stat_prefix: .*\n`, `(?m)^( +)clusters:\n`} {
			block := regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(blocks[i][1], "$${1}$1")
			config = regexp.MustCompile(after).ReplaceAllString(config, "${0}"+strings.ReplaceAll(block, "${1}", "${1}"+strings.Repeat("  ", i)))
		}
		return strings.Replace(config, "port_value: 4317", fmt.Sprint("port_value: ", port), 1) +
			"layered_runtime: {layers: [{name: quick, static_layer: {tracing.opentelemetry.min_flush_spans: 1}}]}\n"
	}
}

func TestTracesContinueEnvoys(t *testing.T) {
	t.Parallel()
	for _, door := range doors {
		t.Run(door, func(t *testing.T) {
			port, spans, server := testenv.FreePort(), &collector{spans: map[string][]*tracepb.Span{}}, grpc.NewServer()
			listener, err := net.Listen("tcp", testenv.Loopback(port))
			if err != nil {
				t.Fatal(err)
			}
			collectorpb.RegisterTraceServiceServer(server, spans)
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)

			s := start(t, setup{policy: keyed("{limits: 1/h}"), door: door, editEnvoy: withTracing(t, port), serve: []string{"--traces", "http://" + testenv.Loopback(port)}})
			const sampled = "0af7651916cd43dd8448eb211c80319c"
			s.key("k").with("traceparent", "00-11111111111111111111111111111111-b7ad6b7169203331-00").expect("/", 200)
			s.key("k").with("traceparent", "00-"+sampled+"-b7ad6b7169203331-01").expect("/", 429)
			equal(t, "exit status", s.replicas[0].Stop(), 0)

			own := spans.of("plangate")
			if len(own) != 2 {
				t.Fatalf("plangate sent %v, want the store's span and the call's", own)
			}
			inStore, call := own[0], own[1]
			equal(t, "trace", hex.EncodeToString(call.TraceId), sampled)
			equal(t, "the store's parent", string(inStore.ParentSpanId), string(call.SpanId))
			contains(t, fmt.Sprint(call.Attributes), `"limited"`, `"pro/hour"`, `"acme"`)
			testenv.Eventually(t, "Envoy sends the call's parent", func() bool {
				for _, span := range spans.of("envoy") {
					if string(span.SpanId) == string(call.ParentSpanId) {
						return true
					}
				}
				return false
			})
		})
	}
}
