package e2e

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	rlsconf "github.com/envoyproxy/go-control-plane/ratelimit/config/ratelimit/v3"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/internal/testing/testenv/controller"
)

// fileVariables are those of Istio's sample and of Contour's example, whose root is /data.
func fileVariables(root, redis string) []string {
	return []string{
		"RUNTIME_ROOT=" + root, "RUNTIME_SUBDIRECTORY=ratelimit", "RUNTIME_WATCH_ROOT=false", "RUNTIME_IGNOREDOTFILES=true",
		"REDIS_SOCKET_TYPE=tcp", "REDIS_URL=" + redis, "USE_STATSD=false", "LOG_LEVEL=debug",
	}
}

// gatewayVariables are those of Envoy Gateway's Deployment, whose certificates are in /certs.
func gatewayVariables(certs, xds, redis string) []string {
	return append(fileVariables("/data", redis),
		"LOG_LEVEL=info",
		"CONFIG_TYPE=GRPC_XDS_SOTW",
		"CONFIG_GRPC_XDS_SERVER_URL="+xds,
		"CONFIG_GRPC_XDS_NODE_ID="+controller.NodeID,
		"GRPC_SERVER_USE_TLS=true",
		"GRPC_SERVER_TLS_CERT="+certs+"/tls.crt",
		"GRPC_SERVER_TLS_KEY="+certs+"/tls.key",
		"GRPC_SERVER_TLS_CA_CERT="+certs+"/ca.crt",
		"CONFIG_GRPC_XDS_SERVER_USE_TLS=true",
		"CONFIG_GRPC_XDS_CLIENT_TLS_CERT="+certs+"/tls.crt",
		"CONFIG_GRPC_XDS_CLIENT_TLS_KEY="+certs+"/tls.key",
		"CONFIG_GRPC_XDS_SERVER_TLS_CACERT="+certs+"/ca.crt",
		"FORCE_START_WITHOUT_INITIAL_CONFIG=true",
		"USE_PROMETHEUS=true",
		"PROMETHEUS_MAPPER_YAML=/etc/statsd-exporter/conf.yaml")
}

// mountNewCerts puts certificates of a new authority in a folder, and returns the
// config of a controller that trusts only that authority.
func mountNewCerts(t *testing.T, dir string) *tls.Config {
	certs := testenv.NewCerts(t)
	for name, path := range map[string]string{"ca.crt": certs.CA, "tls.crt": certs.Cert, "tls.key": certs.Key} {
		content, err := os.ReadFile(path)
		noError(t, err)
		testenv.WritePublicFile(t, filepath.Join(dir, name), string(content))
	}
	pair, err := tls.LoadX509KeyPair(certs.Cert, certs.Key)
	noError(t, err)
	return &tls.Config{
		Certificates: []tls.Certificate{pair},
		ClientCAs:    certs.Pool,
		ClientAuth:   tls.RequireAndVerifyClientCert,
		MinVersion:   tls.VersionTLS13,
	}
}

// userLimit is the domain edge, with a limit for each user.
func userLimit(count uint32, unit rlsconf.RateLimitUnit) *rlsconf.RateLimitConfig {
	policy := &rlsconf.RateLimitPolicy{RequestsPerUnit: count, Unit: unit}
	return &rlsconf.RateLimitConfig{Name: "edge", Domain: "edge", Descriptors: []*rlsconf.RateLimitDescriptor{{Key: "user", RateLimit: policy}}}
}

func awaitAccepted(t *testing.T, c *controller.Controller, version string) {
	t.Helper()
	testenv.Eventually(t, "version "+version+" is accepted", func() bool { return c.LastRequest().GetVersionInfo() == version })
}

func statusOf(url string) int {
	status, _ := testenv.Get(url)
	return status
}

func bodyOf(url string) string {
	_, body := testenv.Get(url)
	return body
}

func TestInEnvoyGatewaysDeployment(t *testing.T) {
	t.Parallel()
	certs := testenv.PublicDir(t)
	controllerTLS := mountNewCerts(t, certs)
	xds := testenv.Loopback(testenv.FreePort())
	service := testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t), gatewayVariables(certs, xds, testenv.StartRedis(t).Address)...)
	const overTLS = `    - name: ratelimit
      transport_socket:
        name: tls
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          common_tls_context: {}
      typed_extension`
	config := strings.Replace(stockEnvoy, "    - name: ratelimit\n      typed_extension", overTLS, 1)
	ann := startEnvoyFor(t, service.GRPC, config, true).with("x-user", "ann")

	equal(t, "health with no controller", statusOf("http://"+service.HTTP+"/healthcheck"), 200)
	equal(t, "/ready with no config", statusOf("http://"+service.HTTP+"/ready"), 503)
	ann.expect("/", 500)

	first := controller.Start(t, xds, controllerTLS)
	first.Set("0")
	awaitAccepted(t, first, "0")
	ann.expect("/", 200, 200, 200)

	first.Set("1", userLimit(2, rlsconf.RateLimitUnit_YEAR))
	awaitAccepted(t, first, "1")
	ann.expect("/", 200, 200, 429)
	equal(t, "/rlconfig", bodyOf("http://"+service.Debug+"/rlconfig"),
		"edge.user: unit=YEAR requests_per_unit=2, shadow_mode: false, quota_mode: false\n")

	first.Set("2", userLimit(9, rlsconf.RateLimitUnit_UNKNOWN))
	testenv.Eventually(t, "a NACK", func() bool { return first.LastRequest().GetErrorDetail() != nil })
	contains(t, first.LastRequest().GetErrorDetail().GetMessage(), `"edge"`, `key "user"`, "needs a unit")
	equal(t, "the version in a NACK", first.LastRequest().GetVersionInfo(), "1")
	first.Stop()
	ann.expect("/", 429)

	// The controller comes back under another authority, and counts from 1 again.
	second := controller.Start(t, xds, mountNewCerts(t, certs))
	second.Set("1", userLimit(3, rlsconf.RateLimitUnit_YEAR))
	awaitAccepted(t, second, "1")
	ann.expect("/", 200, 429)

	contains(t, bodyOf("http://"+service.Metrics+"/metrics"),
		`ratelimit_service_rate_limit_over_limit{domain="edge",key1="user",key2=""} 3`,
		"ratelimit_service_config_load_success 3", "ratelimit_service_config_load_error 1", "plangate_xds_connected 1")
	equal(t, "notices of the mapper", strings.Count(service.Output(), "PROMETHEUS_MAPPER_YAML"), 1)
	equal(t, "exit status", service.Stop(), 0)
}

func TestWithoutForceHealthWaitsForTheController(t *testing.T) {
	t.Parallel()
	xds := testenv.Loopback(testenv.FreePort())
	c := controller.Start(t, xds, nil)
	health := func(when string) string {
		service := testenv.StartPlangate(t, "--xds", xds, "--xds-node", controller.NodeID, "--descriptors-ready", when)
		return "http://" + service.Admin + "/healthcheck"
	}
	loaded, nonempty := health("loaded"), health("nonempty")
	expect := func(what string, wantLoaded, wantNonempty int) {
		testenv.Eventually(t, what, func() bool { return statusOf(loaded) == wantLoaded && statusOf(nonempty) == wantNonempty })
	}
	expect("neither is healthy", 500, 500)
	c.Set("1", userLimit(1, rlsconf.RateLimitUnit_DAY))
	expect("both are healthy", 200, 200)
	c.Set("2")
	expect("an empty config is enough for one", 200, 500)
}

// listenAsStatsd returns its port, and a function that gives the lines so far.
func listenAsStatsd(t *testing.T) (port int, lines func() string) {
	port = testenv.FreePort()
	listener, err := net.Listen("tcp", testenv.Loopback(port))
	noError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var mu sync.Mutex
	var received strings.Builder
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		for scanner := bufio.NewScanner(conn); scanner.Scan(); {
			mu.Lock()
			received.WriteString(scanner.Text() + "\n")
			mu.Unlock()
		}
	}()
	return port, func() string {
		mu.Lock()
		defer mu.Unlock()
		return received.String()
	}
}

func TestInIstiosAndContoursDeployments(t *testing.T) {
	t.Parallel()
	root := testenv.PublicDir(t)
	config := filepath.Join(root, "ratelimit", "config")
	noError(t, os.MkdirAll(config, 0o755))
	statsdPort, statsd := listenAsStatsd(t)
	redis := testenv.StartRedis(t)
	service := testenv.StartRatelimit(t, testenv.PlangateAsRatelimit(t), append(fileVariables(root, redis.Address),
		// An empty variable has its default, which here is to send.
		"USE_STATSD=", "STATSD_HOST=127.0.0.1", fmt.Sprint("STATSD_PORT=", statsdPort), "EXTRA_TAGS=zone:a",
		"LIMIT_RESPONSE_HEADERS_ENABLED=true", "CACHE_KEY_PREFIX=prod_", "PLANGATE_DRAIN=0s")...)
	ann := startEnvoyFor(t, service.GRPC, stockEnvoy, true).with("x-user", "ann")
	equal(t, "health with no files", statusOf("http://"+service.HTTP+"/healthcheck"), 200)
	ann.expect("/", 200)

	// Kubernetes mounts a ConfigMap as links into a hidden folder.
	testenv.WritePublicFile(t, filepath.Join(config, "..data", "config.yaml"), edgeFile)
	noError(t, os.Symlink("..data/config.yaml", filepath.Join(config, "config.yaml")))
	testenv.Eventually(t, "the file is loaded", func() bool { return bodyOf("http://"+service.Debug+"/rlconfig") != "" })
	equal(t, "the limit's header", ann.expect("/", 200, 200, 200, 429).header.Get("RateLimit-Limit"), "3")
	equal(t, "records under the prefix", len(redis.Client.Keys(t.Context(), "prod_:{d:*").Val()), 2)

	// The last counts are sent at the end.
	equal(t, "exit status", service.Stop(), 0)
	testenv.Eventually(t, "statsd has the refusal", func() bool {
		return strings.Contains(statsd(), "ratelimit.service.rate_limit.edge.user.over_limit.__zone=a:1|c\n")
	})
	contains(t, statsd(), "ratelimit_server.ShouldRateLimit.response_time.__zone=a:", "ratelimit.service.config_load_success.__zone=a:")
}

func TestAVariableThatCannotBeHonouredStopsTheStart(t *testing.T) {
	t.Parallel()
	cmd := testenv.RatelimitCommand(testenv.PlangateAsRatelimit(t), "BACKEND_TYPE=memcache", "SHADOW_MODE=yes")
	// Envoy AI Gateway's sample passes an argument that the service does not have.
	cmd.Args = append(cmd.Args, "--stray=1")
	output, _ := cmd.CombinedOutput() // The exit status is checked below.
	equal(t, "exit status", cmd.ProcessState.ExitCode(), 1)
	contains(t, string(output), "BACKEND_TYPE: ", "SHADOW_MODE: ")
}

func TestAskingRatelimitForHelpStartsNoServer(t *testing.T) {
	t.Parallel()
	cmd := testenv.Command(t, "ratelimit", "--help")
	// If it tried to start, this would stop it before it opened a port.
	cmd.Env = append(cmd.Env, "BACKEND_TYPE=memcache")
	contains(t, testenv.Output(t, cmd), "Usage: ratelimit")
}

func TestTheImageCanTakeRatelimitsPlace(t *testing.T) {
	t.Parallel()
	version := regexp.MustCompile(`(?m)^go (\S+)`).FindStringSubmatch(testenv.ReadFile(t, "go.mod"))[1]
	contains(t, testenv.ReadFile(t, "Dockerfile"), "FROM golang:"+version+" ",
		"ln -s /usr/local/bin/plangate /links/ratelimit", "COPY --from=build /links/ /bin/",
		"ENV PLANGATE_GRPC=0.0.0.0:8081 PLANGATE_ADMIN=0.0.0.0:8080")
}
