package e2e

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/plangate/plangate/internal/echo"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// namedAPI echoes requests and WebSocket lines, and gives its name in the header x-server.
func namedAPI(name string) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("/socket", websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("x-server", name)
		w.Header().Set("x-protocol", r.Proto)
		w.Header().Set("x-host", r.Host)
		w.Header().Set("x-ratelimit-limit", "7")
		echo.Serve(w, r)
	})
	return routes
}

func startNamedAPI(t *testing.T, name string) *httptest.Server {
	server := httptest.NewServer(namedAPI(name))
	t.Cleanup(server.Close)
	return server
}

// generateEnvoy returns what plangate envoy prints for a policy file and one replica.
func generateEnvoy(t *testing.T, policyFile string, replica *testenv.Plangate, args ...string) string {
	t.Helper()
	args = append([]string{"envoy", "--policy", policyFile, "--service", replica.GRPC}, args...)
	return testenv.Output(t, testenv.Command(t, args...))
}

// startInFront starts plangate and a generated Envoy, whose upstreams are in args.
func startInFront(t *testing.T, policy string, args ...string) client {
	t.Helper()
	policyFile := testenv.WriteFile(t, "policy.yaml", policy)
	address := testenv.Loopback(testenv.FreePort())
	args = append(args, "--listen", address)
	if slices.Contains(args, "module") {
		admin := testenv.Loopback(testenv.FreePort())
		generate := testenv.Command(t, append([]string{"envoy", "--policy", policyFile, "--admin", admin}, args...)...)
		testenv.StartModule(t, testenv.Output(t, generate), address, admin, nil)
	} else {
		replica := testenv.StartPlangate(t, "--policy", policyFile)
		testenv.StartEnvoy(t, generateEnvoy(t, policyFile, replica, args...), address)
	}
	return newClient(t, address)
}

// forEachDoor runs a test on the doors of the service.
func forEachDoor(t *testing.T, test func(t *testing.T, door string)) { forDoors(t, doors, test) }

func forDoors(t *testing.T, doors []string, test func(t *testing.T, door string)) {
	t.Parallel()
	for _, door := range doors {
		t.Run(door, func(t *testing.T) { test(t, door) })
	}
}

func dialSocket(address string) (*websocket.Conn, error) {
	return websocket.Dial("ws://"+address+"/socket", "", "http://"+address)
}

func expectEcho(t *testing.T, conn *websocket.Conn) {
	t.Helper()
	_, err := io.WriteString(conn, "hello\n")
	noError(t, err)
	line, err := bufio.NewReader(conn).ReadString('\n')
	noError(t, err)
	equal(t, "the echo", line, "hello\n")
}

func TestAWebSocketHoldsItsSlotUntilItCloses(t *testing.T) {
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		upstream := startNamedAPI(t, "api")
		c := startInFront(t, anonymous("{concurrent: 1, lease: 1h}"), "--door", door, "--upstream", upstream.URL)
		conn, err := dialSocket(c.address)
		noError(t, err)
		expectEcho(t, conn)
		c.expect("/", 429)
		_, err = dialSocket(c.address)
		if err == nil {
			t.Error("a second WebSocket got in")
		}
		expectEcho(t, conn)
		noError(t, conn.Close())
		c.until("/", hasStatus(200))
	})
}

func TestSeveralUpstreamsTakeTurns(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		first, second := startNamedAPI(t, "first"), startNamedAPI(t, "second")
		c := startInFront(t, anonymous("{limits: 100/h}"), "--door", door,
			"--upstream", first.URL, "--upstream", second.Listener.Addr().String())
		served := map[string]int{}
		for range 10 {
			served[c.expect("/", 200).header.Get("x-server")]++
		}
		equal(t, "requests to the first", served["first"], 5)
		equal(t, "requests to the second", served["second"], 5)

		second.Close()
		// A request may still find a connection that the server has just closed.
		c.do("/")
		c.do("/")
		last := c.expect("/", 200, 200, 200, 200)
		equal(t, "what 16 requests leave, though some were sent on", last.remaining(), 84)
	})
}

// startOnSocket runs Envoy on a Unix socket, and returns a client of it.
func startOnSocket(t *testing.T, policy, door string) client {
	// A socket's path is short, and that of t.TempDir has the test's name in it.
	dir, err := os.MkdirTemp("", "socket")
	noError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	socket := filepath.Join(dir, "envoy")

	policyFile := testenv.WriteFile(t, "policy.yaml", policy)
	config := generateEnvoy(t, policyFile, testenv.StartPlangate(t, "--policy", policyFile),
		"--door", door, "--listen", "unix:"+socket, "--upstream", startNamedAPI(t, "api").URL)
	proxy := testenv.Start(t, exec.Command(testenv.Tool(t, "envoy"),
		"-c", testenv.WriteFile(t, "envoy.yaml", config), "--disable-hot-restart", "--concurrency", "1"))
	proxy.Await(t, func() bool { return strings.Contains(proxy.Output(), "starting workers") })

	c := newClient(t, "api.example")
	c.transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	c.until("/", func(r reply) bool { return r.status != 0 })
	return c
}

func TestAListenerOnAUnixSocketLimits(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		c := startOnSocket(t, keyed("{limits: 2/h}"), door)
		c.expect("/", 401)
		c.key("k").expect("/", 200, 200, 429)

		behindProxy := startOnSocket(t, anonymous("{limits: 1/h}")+"identity: {trusted_hops: 1}", door)
		for i := range 2 {
			address := fmt.Sprint("192.0.2.", i+1)
			behindProxy.forwardedFor(address).expect("/", 200, 429)
			behindProxy.forwardedFor("198.51.100.1, "+address).expect("/", 429)
		}
	})
}

// For a peer at 127.0.0.1, Envoy adds its own address to x-forwarded-for.
func TestClientsBehindAProxyOnLoopback(t *testing.T) {
	forDoors(t, envoyDoors, func(t *testing.T, door string) {
		for _, trust := range []string{"trusted_hops: 1", "trusted_proxies: 127.0.0.1"} {
			policy := anonymous("{limits: 1/h}") + "identity: {" + trust + "}"
			proxy := startInFront(t, policy, "--door", door, "--upstream", startNamedAPI(t, "api").URL)
			for _, address := range []string{"192.0.2.1", "192.0.2.2", "192.0.2.3:443", "192.0.2.4:443"} {
				proxy.forwardedFor(address).expect("/", 200)
				proxy.forwardedFor("198.51.100.1, "+address).expect("/", 429)
			}
		}
	})
}
