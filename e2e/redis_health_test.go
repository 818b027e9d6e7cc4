package e2e

import (
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestAReadOnlyOrFullRedisIsNotReady(t *testing.T) {
	t.Parallel()
	policy := testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	server := testenv.StartReplica(t, testenv.StartRedis(t))
	p := testenv.StartPlangate(t, "--policy", policy, "--store", server.URL())
	awaitLog(t, p, "READONLY")
	awaitReadyz(t, p, 503)

	server.Do(t, "config", "set", "maxmemory", "1")
	server.Do(t, "replicaof", "no", "one")
	awaitLog(t, p, "OOM")
	awaitReadyz(t, p, 503)

	server.Do(t, "config", "set", "maxmemory", "0")
	awaitReadyz(t, p, 200)
}

func TestATLSConnectionThatRedisClosedCostsNoRequest(t *testing.T) {
	t.Parallel()
	certs := testenv.NewCerts(t)
	port := testenv.FreePort()
	server := testenv.StartRedis(t, "--tls-port", strconv.Itoa(port), "--tls-auth-clients", "no",
		"--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key, "--tls-ca-cert-file", certs.CA)
	s := start(t, setup{
		policy: meteredPolicy(), door: "extauthz",
		store: "rediss://" + testenv.Loopback(port), serve: []string{"--store-tls-ca", certs.CA},
	})
	c := s.key("key-a")
	for range 3 {
		c.expectBurst("/", tally{200: 20})
		server.Do(t, "client", "kill", "type", "normal")
	}
	c.expectBurst("/", tally{200: 20})
	equal(t, "charged", c.charged(), 80)
}

// expectRefusedStore starts plangate on a store, and expects it to exit with a cause.
func expectRefusedStore(t *testing.T, address, cause string) {
	t.Helper()
	policy := testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	port := testenv.FreePort()
	p := testenv.Start(t, testenv.Command(t, "serve", "--policy", policy, "--store", "redis://"+address,
		"--grpc", testenv.Loopback(port), "--admin", testenv.Loopback(port+1)))
	testenv.Eventually(t, "plangate refuses the store", func() bool { return strings.Contains(p.Output(), "--store: ") })
	contains(t, p.Output(), cause)
}

func TestTwemproxyIsRefused(t *testing.T) {
	t.Parallel()
	address := testenv.Loopback(testenv.FreePort())
	config := fmt.Sprintf("pool:\n  listen: %s\n  redis: true\n  servers:\n   - %s:1\n", address, testenv.StartRedis(t).Address)
	proxy := exec.Command(testenv.Tool(t, "nutcracker"), "--conf-file", testenv.WriteFile(t, "nutcracker.yml", config),
		"--output", "/dev/stderr", "--stats-addr", "127.0.0.1", "--stats-port", strconv.Itoa(testenv.FreePort()))
	testenv.Start(t, proxy).Await(t, testenv.Listening(address))
	expectRefusedStore(t, address, "twemproxy")
}

// startRedisProxy puts Envoy's Redis proxy, which shards by key, in front of new servers.
func startRedisProxy(t *testing.T, shards int) (address string) {
	var endpoints []string
	for range shards {
		endpoints = append(endpoints, fmt.Sprintf(
			"{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %s}}}}", testenv.StartRedis(t).Port()))
	}
	port := testenv.FreePort()
	testenv.StartEnvoy(t, fmt.Sprintf(`
static_resources:
  listeners:
    - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
      filter_chains:
        - filters:
            - name: envoy.filters.network.redis_proxy
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.redis_proxy.v3.RedisProxy
                stat_prefix: redis
                settings: {op_timeout: 10s, enable_hashtagging: true}
                prefix_routes: {catch_all_route: {cluster: redis}}
  clusters:
    - name: redis
      lb_policy: MAGLEV
      load_assignment: {cluster_name: redis, endpoints: [{lb_endpoints: [%s]}]}
`, port, strings.Join(endpoints, ", ")), testenv.Loopback(port))
	return testenv.Loopback(port)
}

func TestShardsBehindOneAddressAreRefused(t *testing.T) {
	t.Parallel()
	t.Run("a proxy that sends a script to its first key's shard", func(t *testing.T) {
		expectRefusedStore(t, startRedisProxy(t, 2), "several shards")
	})
	t.Run("a server that refuses keys of several slots", func(t *testing.T) {
		node := testenv.StartRedis(t, "--cluster-enabled", "yes", "--cluster-port", strconv.Itoa(testenv.FreePort()))
		node.Do(t, "cluster", "addslotsrange", 0, 16383)
		expectRefusedStore(t, node.Address, "several shards")
	})
	t.Run("but a proxy before one primary works", func(t *testing.T) {
		s := start(t, setup{policy: meteredPolicy(), door: "extauthz", store: "redis://" + startRedisProxy(t, 1)})
		awaitReadyz(t, s.replicas[0], 200)
		s.key("key-small").expectBurst("/", tally{200: 50, 429: 10})
	})
}

func TestEvictionsAreLoggedAndCounted(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru")
	p := testenv.StartPlangate(t, "--policy", testenv.WriteFile(t, "policy.yaml", meteredPolicy()), "--store", server.URL())
	testenv.Eventually(t, "plangate has asked Redis", func() bool {
		return strings.Contains(server.Client.ClientList(t.Context()).Val(), "cmd=info")
	})
	equal(t, "evictions", seriesValue(p, "plangate_store_evictions_total"), 0)

	filler := strings.Repeat("x", 100_000)
	written := 0
	testenv.Eventually(t, "the log tells of evictions", func() bool {
		for range 10 {
			written++
			server.Client.Set(t.Context(), strconv.Itoa(written), filler, testenv.Patience)
		}
		return strings.Contains(p.Output(), "Redis is evicting keys")
	})
	contains(t, p.Output(), `"maxmemory_policy":"volatile-lru"`)
	lacks(t, p.Output(), "may evict the quotas")
	awaitSeries(t, p, "plangate_store_evictions_total", 1)
}

func TestTheLogWarnsOfEvictionsThatWouldBeCostlyOrUnseen(t *testing.T) {
	t.Parallel()
	policy := testenv.WriteFile(t, "policy.yaml", meteredPolicy())
	for warning, settings := range map[string][]string{
		"may evict the quotas":        {"--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"},
		"evictions cannot be counted": {"--rename-command", "info", "hidden-info"},
	} {
		p := testenv.StartPlangate(t, "--policy", policy, "--store", testenv.StartRedis(t, settings...).URL())
		awaitLog(t, p, warning)
		awaitReadyz(t, p, 200)
	}
}
