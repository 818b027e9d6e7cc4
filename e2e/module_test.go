package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestTheModuleSharesItsLimitsExactlyWithTheService(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: keyed("{limits: 300/h}"), door: "module", redis: true})
	throughService, _ := s.startEnvoy("extauthz")
	other := make(chan tally)
	go func() { other <- throughService.key("k").burst("/", 300) }()
	admitted := s.key("k").burst("/", 300)[200]
	equal(t, "admitted by both", admitted+(<-other)[200], 300)
	s.key("k").expect("/", 429)
	throughService.key("k").expect("/", 429)
}

func TestTheModuleReloadsItsPolicyAndServesTheDashboard(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: anonymous("{limits: 1/h}"), door: "module", serve: withAdminAPI})
	s.expect("/", 200, 429)
	// Through a gRPC door, this rule would take a new config for Envoy.
	replaceFile(t, s.policyFile, anonymous("{limits: 10/h}")+`rules: {name: slots, by: "header:x-user", concurrent: 1}`)
	equal(t, "remaining", s.until("/", hasStatus(200)).remaining(), 8)
	lacks(t, s.proxy.Output(), "needs a new Envoy config")

	code, page := testenv.Get("http://" + s.replicas[0].Admin + "/dashboard/")
	equal(t, "the dashboard's status", code, 200)
	contains(t, page, "<title>")
}

func TestTheModulesWorkersGoOnWhileRedisIsFrozen(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	policy := meteredPolicy("rules: {name: health, match: {path: /health}, exempt: true}")
	s := start(t, setup{policy: policy, door: "module", store: redis.URL(), serve: []string{"--store-timeout", "1m"}})
	redis.Signal(syscall.SIGSTOP)
	// So many connections reach every worker.
	waiting := s.key("key-a").traffic("/", 40)
	s.expectBurst("/health", tally{200: 400})
	equal(t, "statuses while Redis is frozen", len(waiting.tally()), 0)
	redis.Signal(syscall.SIGCONT)
	waiting.await(40, 200)
	waiting.expectAllAdmitted()
}

// Envoy's own default for a module's answer to a gRPC call could be OK.
func TestAnOverloadedModuleFailsAGRPCCall(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	serve := []string{"--store-timeout", "1m", "--max-in-flight", "1"}
	s := start(t, setup{policy: anonymous("{limits: 1000/h}"), door: "module", store: redis.URL(), serve: serve})
	redis.Signal(syscall.SIGSTOP)
	defer redis.Signal(syscall.SIGCONT)
	s.traffic("/", 2).await(1, 503)

	conn, err := grpc.NewClient(s.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	noError(t, err)
	defer conn.Close()
	failure := status.Convert(conn.Invoke(t.Context(), "/shop.Shop/Buy", new(emptypb.Empty), new(emptypb.Empty)))
	equal(t, "the code", failure.Code(), codes.Unavailable)
	contains(t, failure.Message(), "overloaded")
	between(t, "requests shed", seriesValue(s.replicas[0], "plangate_shed_total"), 2, 1e6)
}

const moduleBodyRules = `max_body: 3MiB
rules: {name: models, match: {path: /models}, by: "body:model", limits: 1/h}
`

// sendChunked writes a request whose body has no stated length, and returns the status.
func (c client) sendChunked(target, body, trailers string) int {
	conn, err := net.Dial("tcp", c.address)
	noError(c.t, err)
	defer conn.Close()
	// Envoy may answer before it has read all.
	go fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nhost: api\r\ncontent-type: application/json\r\ntransfer-encoding: chunked\r\n\r\n"+
		"%x\r\n%s\r\n0\r\n%s\r\n", target, len(body), body, trailers)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	noError(c.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestTheModuleReadsABodyLargerThanEnvoysBuffer(t *testing.T) {
	t.Parallel()
	withTrailers := func(config string) string {
		return strings.Replace(config, "accept_http_10: true", "enable_trailers: true", 1)
	}
	s := start(t, setup{policy: anonymous("{limits: 100/h}") + moduleBodyRules, door: "module", editEnvoy: withTrailers})
	body := func(model string, padding int) string {
		return fmt.Sprintf(`{"text": %q, "model": %q}`, strings.Repeat("a", padding), model)
	}
	equal(t, "a large body", s.sendChunked("/models", body("a", 3_000_000), ""), 200)
	equal(t, "the same model", s.sendChunked("/models", body("a", 1), ""), 429)
	equal(t, "a body with trailers", s.sendChunked("/models", body("b", 1), "x-sum: 1\r\n"), 200)
	equal(t, "that model again", s.sendChunked("/models", body("b", 1), "x-sum: 1\r\n"), 429)
	equal(t, "too large a body", s.sendChunked("/models", body("c", 7_000_000), ""), 413)
	equal(t, "a body that no rule reads", s.sendChunked("/upload", body("c", 7_000_000), ""), 200)
}

func TestEnvoyExitsOnlyOnceTheModuleHasSettled(t *testing.T) {
	t.Parallel()
	policy := withRules("  - {name: tokens, concurrent: 5, limits: 1000/h, charge: {response_json: usage.total_tokens, reserve: 10}}")
	s := start(t, setup{policy: policy, door: "module", redis: true})
	survivor, _ := s.startEnvoy("extauthz")
	for range 5 {
		s.beginStream(t.Context(), `data: {"usage":{"total_tokens":100}}||`)
	}
	equal(t, "exit status", s.proxy.Stop(), 0)
	// Unsettled streams would keep their slots for some seconds, and cost only their reserves.
	equal(t, "remaining", survivor.answering(500).expect("/", 500).remaining(), 1000-5*100-10)
}

// beginStream returns once the first byte of a stream has come. It never ends by itself.
func (c client) beginStream(ctx context.Context, events string) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.address, nil)
	noError(c.t, err)
	request.Header.Set(answerHeader, "content-type:text/event-stream")
	request.Header.Set(answerBody, events)
	request.Header.Set(answerLate, "after")
	response, err := c.transport.RoundTrip(request)
	noError(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })
	_, err = io.ReadFull(response.Body, make([]byte, len(events)))
	noError(c.t, err)
}
