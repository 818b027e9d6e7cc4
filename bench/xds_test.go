package bench

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/internal/testing/testenv/controller"
)

var (
	paceRate = flag.Int("pace", 5000, "requests a second in BenchmarkMissedTimeouts")
	paceFor  = flag.Duration("pace-for", 8*time.Second, "the length of each of its runs")
)

const (
	xdsRules = 10_000
	// Each connection has 50 ms between its requests at the default pace, which is more than the timeout.
	pacedConnections = 250
)

// The filter waits as long as Envoy Gateway's. It fails closed, so that a call that would pass unlimited shows as 500.
const (
	gatewayFilter = `{name: ratelimit, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit,
 domain: gateway, timeout: 0.02s, failure_mode_deny: true, rate_limit_service: {grpc_service: {envoy_grpc: {cluster_name: ratelimit}}},
 rate_limits: [{actions: [{request_headers: {header_name: x-route, descriptor_key: route}},
 {request_headers: {header_name: x-user, descriptor_key: user}}]}]}}, `
	overHTTP2 = `typed_extension_protocol_options: {envoy.extensions.upstreams.http.v3.HttpProtocolOptions: {` +
		`"@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions, explicit_http_config: {http2_protocol_options: {}}}}, `
)

// BenchmarkMissedTimeouts counts the calls that miss Envoy Gateway's timeout, at a
// steady pace through Envoy. Both services start from the same variables.
func BenchmarkMissedTimeouts(b *testing.B) {
	api := startPlainEnvoy(b, "direct_response: {status: 200}", "", "")
	var table strings.Builder
	if *peerProgram != "" {
		b.Run("peer", func(b *testing.B) { table.WriteString(countMisses(b, "envoyproxy/ratelimit", *peerProgram, api)) })
	}
	b.Run("plangate", func(b *testing.B) { table.WriteString(countMisses(b, "plangate", testenv.PlangateAsRatelimit(b), api)) })
	fmt.Printf("\n| %d requests a second | Rules | Requests | Missed 20 ms | Slowest change, ms |\n|---|---|--:|--:|--:|\n", *paceRate)
	fmt.Println(table.String())
}

// countMisses measures one program, and returns its rows of the table.
func countMisses(b *testing.B, name, program, api string) (rows string) {
	address := testenv.Loopback(testenv.FreePort())
	xds := controller.Start(b, address, nil)
	configs := [2]*rlsconf.RateLimitConfig{manyRules(1_000_000), manyRules(2_000_000)}
	version := 0
	// replace returns once the service has accepted the other config.
	replace := func() time.Duration {
		began := time.Now()
		version++
		xds.Set(strconv.Itoa(version), configs[version%2])
		testenv.Eventually(b, "the config is accepted", func() bool { return xds.LastRequest().GetVersionInfo() == strconv.Itoa(version) })
		return time.Since(began)
	}
	service := testenv.StartRatelimit(b, program,
		"CONFIG_TYPE=GRPC_XDS_SOTW", "CONFIG_GRPC_XDS_SERVER_URL="+address, "CONFIG_GRPC_XDS_NODE_ID="+controller.NodeID,
		"FORCE_START_WITHOUT_INITIAL_CONFIG=true", "USE_PROMETHEUS=true", "REDIS_SOCKET_TYPE=tcp", "REDIS_URL="+testenv.StartRedis(b).Address)
	replace()
	envoy := startPlainEnvoy(b, "route: {cluster: api}", gatewayFilter, cluster("api", api, "")+", "+cluster("ratelimit", service.GRPC, overHTTP2))

	// The first run warms up, and is left out.
	pace(b, envoy, *paceFor/4).wait()
	steady := pace(b, envoy, *paceFor)
	steady.wait()
	rows = fmt.Sprintf("| %s | %d, steady | %d | %d | |\n", name, xdsRules, steady.sent.Load(), steady.missed.Load())

	changing := pace(b, envoy, *paceFor)
	var slowest time.Duration
	for changing.ctx.Err() == nil {
		took := replace()
		slowest = max(slowest, took)
		time.Sleep(time.Second - took)
	}
	changing.wait()
	return rows + fmt.Sprintf("| %s | %d, replaced each second | %d | %d | %d |\n",
		name, xdsRules, changing.sent.Load(), changing.missed.Load(), slowest.Milliseconds())
}

// manyRules has a limit for each user of each route.
func manyRules(perMinute uint32) *rlsconf.RateLimitConfig {
	config := &rlsconf.RateLimitConfig{Name: "gateway", Domain: "gateway"}
	user := &rlsconf.RateLimitDescriptor{
		Key:       "user",
		RateLimit: &rlsconf.RateLimitPolicy{Unit: rlsconf.RateLimitUnit_MINUTE, RequestsPerUnit: perMinute},
	}
	for i := range xdsRules {
		route := &rlsconf.RateLimitDescriptor{Key: "route", Value: strconv.Itoa(i), Descriptors: []*rlsconf.RateLimitDescriptor{user}}
		config.Descriptors = append(config.Descriptors, route)
	}
	return config
}

// pacedLoad is requests at a steady rate, until ctx ends.
type pacedLoad struct {
	ctx          context.Context
	running      sync.WaitGroup
	sent, missed atomic.Int64
}

func pace(b *testing.B, address string, length time.Duration) *pacedLoad {
	ctx, cancel := context.WithTimeout(b.Context(), length)
	b.Cleanup(cancel)
	load := &pacedLoad{ctx: ctx}
	gap := time.Second / time.Duration(*paceRate)
	began := time.Now()
	for i := range pacedConnections {
		load.running.Go(func() {
			err := load.send(address, began.Add(time.Duration(i)*gap), pacedConnections*gap)
			if err != nil {
				b.Error(err)
			}
		})
	}
	return load
}

func (l *pacedLoad) wait() { l.running.Wait() }

// send keeps one connection to its schedule, and catches up when it falls behind.
func (l *pacedLoad) send(address string, due time.Time, period time.Duration) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	in := bufio.NewReader(conn)
	for ; l.ctx.Err() == nil; due = due.Add(period) {
		time.Sleep(time.Until(due))
		n := l.sent.Add(1)
		_, err := fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: api\r\nx-route: %d\r\nx-user: %d\r\n\r\n", n%xdsRules, n%7)
		if err != nil {
			return err
		}
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			return err
		}
		err = response.Body.Close()
		if err != nil {
			return err
		}
		switch response.StatusCode {
		case http.StatusOK:
		case http.StatusInternalServerError:
			l.missed.Add(1)
		default:
			return fmt.Errorf("Envoy answered %s", response.Status)
		}
	}
	return nil
}
