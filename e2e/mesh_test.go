package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"text/template"

	"github.com/plangate/plangate/internal/testenv"
)

const meshPolicy = `
anonymous: free
identity: {%s}
plans:
  free: {limits: 3/h}
  pro: {limits: 100000/h}
keys: {static: {key: pro-key, plan: pro, account: acme}}
rules:
  - {name: logins, match: {path: /login}, limits: 2/h, charge: {status: 401}}
  - {name: tokens, match: {path: /chat}, limits: 1000000/h, charge: {response_header: x-usage, reserve: 10}}
  - {name: exports, match: {path: /export}, concurrent: 1, lease: 1h}
`

const (
	balancerAddress = "127.0.0.2"
	trustsBalancer  = "trusted_proxies: " + balancerAddress
	trustsOneHop    = "trusted_hops: 1"
)

// mesh is a load balancer, a control plane's Envoy, plangate and an API.
type mesh struct {
	// balanced goes through the balancer, and direct around it.
	balanced, direct client
	api              *api
	plangate         *testenv.Plangate
}

func startMesh(t *testing.T, e meshEnvoy, identity string) mesh {
	t.Helper()
	m := mesh{api: &api{}}
	m.plangate = testenv.StartPlangate(t, "--policy", testenv.WriteFile(t, "policy.yaml", fmt.Sprintf(meshPolicy, identity)))
	backend := httptest.NewServer(m.api)
	t.Cleanup(func() { m.api.release(); backend.CloseClientConnections(); backend.Close() })

	address := testenv.Loopback(testenv.FreePort())
	port := func(address string) uint16 { return netip.MustParseAddrPort(address).Port() }
	e.Port, e.APIPort, e.ServicePort = port(address), port(backend.Listener.Addr().String()), port(m.plangate.GRPC)
	testenv.StartEnvoy(t, e.config(t), address)
	m.direct = newClient(t, address)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = m.direct.from(balancerAddress).transport
	balancer := httptest.NewServer(proxy)
	t.Cleanup(func() { m.api.release(); balancer.Close() })
	m.balanced = newClient(t, balancer.Listener.Addr().String())
	return m
}

func (e meshEnvoy) config(t *testing.T) string {
	asJSON := func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	var config strings.Builder
	page := template.Must(template.New("").Funcs(template.FuncMap{"json": asJSON}).Parse(testenv.ReadFile(t, "e2e/testdata/mesh.yaml.tmpl")))
	if err := page.Execute(&config, e); err != nil {
		t.Fatal(err)
	}
	// A patch's own cluster names the Service, for which there is no DNS here.
	local := strings.ReplaceAll(config.String(), `{"address":"plangate.plangate.svc.cluster.local","port_value":8081}`,
		fmt.Sprintf(`{"address":"127.0.0.1","port_value":%d}`, e.ServicePort))
	lacks(t, local, `"address":"plangate`)
	if t.Failed() {
		t.FailNow()
	}
	return local
}

func TestIstio(t *testing.T) {
	t.Parallel()
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, istio(t, false), trustsBalancer, 503) })
	t.Run("numTrustedProxies", func(t *testing.T) { testMeshLimits(t, trustingOneHop(istio(t, false)), trustsOneHop, 503) })
	t.Run("settling", func(t *testing.T) { testMeshSettles(t, istio(t, true)) })
}

func TestEnvoyGateway(t *testing.T) {
	t.Parallel()
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, envoyGateway(t, false), trustsBalancer, 503) })
	t.Run("clientIPDetection", func(t *testing.T) { testMeshLimits(t, detectingClients(envoyGateway(t, false)), trustsOneHop, 503) })
	t.Run("clientIPDetection and a range", func(t *testing.T) {
		testMeshLimits(t, detectingClients(envoyGateway(t, false)), trustsBalancer, 503)
	})
	t.Run("settling", func(t *testing.T) { testMeshSettles(t, envoyGateway(t, true)) })
}

func TestContour(t *testing.T) {
	t.Parallel()
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, contour(t), trustsBalancer, 403) })
	t.Run("num-trusted-hops", func(t *testing.T) { testMeshLimits(t, trustingOneHop(contour(t)), trustsOneHop, 403) })
}

func testMeshLimits(t *testing.T, e meshEnvoy, identity string, statusWithoutPlangate int) {
	m := startMesh(t, e, identity)
	first, second := m.balanced.from("127.0.0.3"), m.balanced.from("127.0.0.4")

	refusal := first.expect("/", 200, 200, 200, 429)
	between(t, "retry-after", refusal.number("retry-after"), 1, 3660)
	equal(t, "content-type", refusal.header.Get("content-type"), "application/problem+json")
	equal(t, "what the second client has left", second.expect("/", 200).remaining(), 2)

	for _, forged := range []string{"203.0.113.7", "127.0.0.4", balancerAddress, "203.0.113.7, " + balancerAddress, "unknown", "\xff"} {
		for _, header := range []string{"x-forwarded-for", "x-envoy-external-address", "x-plangate-address"} {
			first.with(header, forged).expect("/", 429)
		}
	}
	if identity == trustsBalancer {
		for _, forged := range []string{"203.0.113.7", "127.0.0.4", "203.0.113.7, " + balancerAddress} {
			m.direct.from("127.0.0.3").forwardedFor(forged).expect("/", 429)
		}
	}
	seen := second.with("x-plangate-plan", "pro", "x-plangate-account", "acme").expect("/", 200)
	equal(t, "what the forgeries left the second client", seen.remaining(), 1)
	equal(t, "the plan that the API sees", seen.seen().Headers["x-plangate-plan"], "free")
	equal(t, "the account that the API sees", seen.seen().Headers["x-plangate-account"], "")

	paying := first.key("pro-key")
	equal(t, "a key's account", paying.expect("/", 200).seen().Headers["x-plangate-account"], "acme")
	contains(t, paying.expect("/export", 503).body, "settles")

	m.plangate.Kill()
	paying.expect("/", statusWithoutPlangate)
}

func testMeshSettles(t *testing.T, e meshEnvoy) {
	m := startMesh(t, e, trustsBalancer)
	caller := m.balanced.key("pro-key")

	// Each success gives back its reserve, so a third finds room in a limit of two.
	for range 3 {
		caller.until("/login", hasStatus(200))
	}
	for range 2 {
		caller.with(answerStatus, "401").until("/login", hasStatus(401))
	}
	caller.until("/login", func(r reply) bool { return r.status == 429 && r.number("retry-after") > 3000 })

	caller.with(answerHeader, "x-usage:1000000").expect("/chat", 200)
	caller.with(answerHeader, "x-usage:0").until("/chat", func(r reply) bool { return r.status == 429 && r.number("retry-after") > 3000 })

	held := make(chan reply)
	go func() { held <- caller.with(answerLate, "before").do("/export") }()
	testenv.Eventually(t, "the API has the export", func() bool { return m.api.waiting.Load() == 1 })
	caller.expect("/export", 429)
	m.api.release()
	equal(t, "the held export's status", (<-held).status, 200)
	caller.until("/export", hasStatus(200))
}
