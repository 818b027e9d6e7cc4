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
	"time"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// limitsPolicy needs only a request's headers.
const limitsPolicy = `
anonymous: free
identity: {key_query: key, strip_key: true, %s}
plans:
  free: {limits: 3/h}
  pro: {limits: 100000/h}
keys:
  static: [{key: pro-key, plan: pro, account: acme}, {key: s3cret, plan: pro, account: acme}]
rules:
  - {name: mode, match: {header: {x-mode: bulk}}, limits: 1/h}
`

// chargingRules, added to that policy, need to know how a request ends.
const chargingRules = `
  - {name: logins, match: {path: /login}, limits: 2/h, charge: {status: 401}}
  - {name: tokens, match: {path: /chat}, limits: 1000000/h, charge: {response_header: x-tokens, reserve: 10}}`

// settlingRules also need the ext_proc door.
const settlingRules = chargingRules + `
  - {name: answers, match: {path: /answer}, limits: 1000000/h, charge: {response_json: usage.total_tokens, reserve: 10}}
  - {name: models, match: {path: /model}, by: "body:model", limits: 1/h}
  - {name: exports, match: {path: /export}, concurrent: 1, lease: 1h}
`

// balancer is a load balancer's own address, and the identity that trusts it.
type balancer struct{ address, identity string }

var (
	inARange   = balancer{"127.0.0.2", "trusted_proxies: 127.0.0.2"}
	oneHopAway = balancer{"127.0.0.2", "trusted_hops: 1"}
	// For this peer, Envoy adds its own address to x-forwarded-for.
	onLoopback       = balancer{"127.0.0.1", "trusted_proxies: 127.0.0.1"}
	oneHopOnLoopback = balancer{"127.0.0.1", "trusted_hops: 1"}
)

func (b balancer) policy() string { return fmt.Sprintf(limitsPolicy, b.identity) }

// mesh is a load balancer, a control plane's Envoy, plangate and an API.
type mesh struct {
	// balanced goes through the balancer, and direct around it.
	balanced, direct client
	api              *api
	plangate         *testenv.Plangate
}

// gateway is a mesh, by its name for --for, with a stand-in for its control plane.
type gateway struct {
	name  string
	plane controlPlane
	// flags are more flags of plangate envoy.
	flags []string
}

func (g gateway) start(t *testing.T, policy string, b balancer) mesh {
	t.Helper()
	policyFile := testenv.WriteFile(t, "policy.yaml", policy)
	e := g.plane(t, manifestsFor(t, g, policyFile))
	m := mesh{api: &api{}, plangate: testenv.StartPlangate(t, "--policy", policyFile)}
	backend := httptest.NewServer(m.api)
	t.Cleanup(func() {
		m.api.release()
		backend.CloseClientConnections()
		backend.Close()
	})

	address := testenv.Loopback(testenv.FreePort())
	port := func(address string) uint16 { return netip.MustParseAddrPort(address).Port() }
	e.Port = port(address)
	e.APIPort = port(backend.Listener.Addr().String())
	e.ServicePort = port(m.plangate.GRPC)
	testenv.StartEnvoy(t, e.config(t), address)
	m.direct = newClient(t, address)

	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = m.direct.from(b.address).transport
	front := httptest.NewServer(proxy)
	t.Cleanup(func() {
		m.api.release()
		front.Close()
	})
	m.balanced = newClient(t, front.Listener.Addr().String())
	return m
}

func (e meshEnvoy) config(t *testing.T) string {
	asJSON := func(value any) (string, error) {
		text, err := json.Marshal(value)
		return string(text), err
	}
	var config strings.Builder
	source := testenv.ReadFile(t, "e2e/testdata/mesh.yaml.tmpl")
	page := template.Must(template.New("").Funcs(template.FuncMap{"json": asJSON}).Parse(source))
	err := page.Execute(&config, e)
	if err != nil {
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

var (
	oldestIstio    = gateway{name: "istio", plane: istio("1.28.0")}
	plainGateway   = gateway{name: "envoy-gateway", plane: envoyGateway}
	contourGateway = gateway{name: "contour", plane: contour}
)

func (g gateway) with(setting func(controlPlane) controlPlane) gateway {
	g.plane = setting(g.plane)
	return g
}

func (g gateway) onDoor(door string) gateway {
	g.flags = []string{"--door", door}
	return g
}

// testMeshWithFilters has the tests that Istio and Envoy Gateway share.
func testMeshWithFilters(t *testing.T, g gateway) {
	t.Run("its own login", func(t *testing.T) { testMeshKeepsItsLogin(t, g) })
	t.Run("its own login on extproc", func(t *testing.T) { testMeshKeepsItsLogin(t, g.onDoor("extproc")) })
	t.Run("settling", func(t *testing.T) { testMeshSettles(t, g) })
	t.Run("settling without following", func(t *testing.T) {
		expectMeshCharges(g.start(t, inARange.policy()+chargingRules, inARange).balanced.key("pro-key"))
	})
	t.Run("bodies", func(t *testing.T) { testMeshSendsBodies(t, g) })
	t.Run("tokens", func(t *testing.T) { testMeshVerifiesTokens(t, g) })
}

func TestIstio(t *testing.T) {
	t.Parallel()
	tooOld := gateway{name: "istio", plane: istio("1.27.3")}
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, oldestIstio, onLoopback, 503) })
	t.Run("limits on extproc", func(t *testing.T) { testMeshLimits(t, oldestIstio.onDoor("extproc"), onLoopback, 503) })
	t.Run("numTrustedProxies", func(t *testing.T) { testMeshLimits(t, oldestIstio.with(trustingOneHop), oneHopAway, 503) })
	t.Run("what the API gets", func(t *testing.T) { testMeshPassesOn(t, oldestIstio) })
	t.Run("limits before 1.28", func(t *testing.T) { testMeshLimits(t, tooOld, inARange, 503) })
	t.Run("no more before 1.28", func(t *testing.T) { testMeshFailsLoudly(t, tooOld) })
	testMeshWithFilters(t, oldestIstio)
}

func TestEnvoyGateway(t *testing.T) {
	t.Parallel()
	detecting := plainGateway.with(detectingClients)
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, plainGateway, inARange, 503) })
	t.Run("clientIPDetection", func(t *testing.T) { testMeshLimits(t, detecting, oneHopAway, 503) })
	t.Run("clientIPDetection on extproc", func(t *testing.T) { testMeshLimits(t, detecting.onDoor("extproc"), inARange, 503) })
	t.Run("clientIPDetection and a range", func(t *testing.T) { testMeshLimits(t, detecting, inARange, 503) })
	t.Run("a proxy on loopback", func(t *testing.T) { testMeshLimits(t, detecting, oneHopOnLoopback, 503) })
	testMeshWithFilters(t, plainGateway)
}

func TestContour(t *testing.T) {
	t.Parallel()
	t.Run("limits", func(t *testing.T) { testMeshLimits(t, contourGateway, inARange, 403) })
	t.Run("a proxy on loopback", func(t *testing.T) { testMeshLimits(t, contourGateway, oneHopOnLoopback, 403) })
	t.Run("num-trusted-hops", func(t *testing.T) { testMeshLimits(t, contourGateway.with(trustingOneHop), oneHopAway, 403) })
	t.Run("bodies", func(t *testing.T) { testMeshSendsBodies(t, contourGateway) })
	t.Run("globalExtAuth", func(t *testing.T) { testMeshSendsBodies(t, gateway{name: "contour", plane: globalContour}) })
}

func testMeshKeepsItsLogin(t *testing.T, g gateway) {
	c := g.start(t, inARange.policy(), inARange).direct
	c.expect("/private", 401, 401)
	expectProbe(t, 1, "a login of its own", "http://"+c.address+"/private")
	expectProbe(t, 0, "decided by plangate", "--header", "x-login: yes", "http://"+c.address+"/private")
	// Neither those refusals nor the probe was charged, and this request is charged once.
	equal(t, "what is left of 3", c.with("x-login", "yes").expect("/private", 200).remaining(), 2)
}

func testMeshSendsBodies(t *testing.T, g gateway) {
	const rules = "  - {name: large, match: {path: /chat, body: {model: large}}, limits: 1/h}\n"
	c := g.start(t, inARange.policy()+rules, inARange).direct.key("pro-key")
	equal(t, "the first status", c.postBody("/chat", askingFor("large", 0)).status, 200)
	equal(t, "the second status", c.postBody("/chat", askingFor("large", 2_000_000)).status, 429)
	equal(t, "the status over HTTP/2", c.overHTTP2().postBody("/chat", askingFor("large", 2_000_000)).status, 429)
	equal(t, "the status of another model", c.postBody("/chat", askingFor("small", 2_000_000)).status, 200)
}

func testMeshLimits(t *testing.T, g gateway, b balancer, statusWithoutPlangate int) {
	m := g.start(t, b.policy(), b)
	first, second := m.balanced.from("127.0.0.3"), m.balanced.from("127.0.0.4")

	refusal := first.expect("/", 200, 200, 200, 429)
	between(t, "retry-after", refusal.number("retry-after"), 1, 3660)
	equal(t, "content-type", refusal.header.Get("content-type"), "application/problem+json")
	equal(t, "what the second client has left", second.expect("/", 200).remaining(), 2)

	forgeries := []string{"203.0.113.7", "127.0.0.4", b.address, "203.0.113.7, " + b.address, "unknown", "\xff"}
	for _, forged := range forgeries {
		for _, header := range []string{"x-forwarded-for", "x-envoy-external-address", "x-plangate-address"} {
			first.with(header, forged).expect("/", 429)
		}
	}
	// A client that goes around the balancer is believed by its count of hops.
	if b.identity != oneHopAway.identity {
		for _, forged := range forgeries {
			m.direct.from("127.0.0.3").forwardedFor(forged).expect("/", 429)
		}
	}
	seen := second.with("x-plangate-plan", "pro", "x-plangate-account", "acme").expect("/", 200)
	equal(t, "what the forgeries left the second client", seen.remaining(), 1)
	equal(t, "the plan that the API sees", seen.seen().Headers["x-plangate-plan"], "free")
	equal(t, "the account that the API sees", seen.seen().Headers["x-plangate-account"], "")

	paying := first.key("pro-key")
	equal(t, "a key's account", paying.expect("/", 200).seen().Headers["x-plangate-account"], "acme")

	m.plangate.Kill()
	paying.expect("/", statusWithoutPlangate)
}

func testMeshPassesOn(t *testing.T, g gateway) {
	m := g.start(t, inARange.policy(), inARange)
	expectLookAlikesDropped(t, m.direct.key("pro-key"))
	// The mesh tidies the path itself, but the query is untouched.
	seen := m.direct.expect("/s?z=two%20words&key=s3cret&a=x%26export%3D1&b", 200).seen()
	equal(t, "the target", seen.Target, "/s?z=two%20words&a=x%26export%3D1&b")
}

// testMeshFailsLoudly takes a mesh whose filter declares nothing.
func testMeshFailsLoudly(t *testing.T, g gateway) {
	caller := g.start(t, inARange.policy()+settlingRules, inARange).balanced.key("pro-key")
	contains(t, caller.expect("/export", 503).body, "rule exports", "settles")
	contains(t, caller.expect("/answer", 503).body, "rule answers")
	contains(t, caller.postBody("/model", askingFor("large", 0)).body, "503", "rule models")
	caller.expect("/", 200)

	// A signed-in user must not be taken for anonymous.
	user := g.start(t, jwtPolicy(testenv.WriteFile(t, "jwks.json", jwks)), inARange).direct
	contains(t, user.signedIn(issuerKey, time.Hour, acmeClaims).expect("/", 503).body, "keys.jwt")
}

func testMeshVerifiesTokens(t *testing.T, g gateway) {
	c := g.start(t, jwtPolicy(testenv.WriteFile(t, "jwks.json", jwks)), inARange).direct
	seen := c.signedIn(issuerKey, time.Hour, acmeClaims).expect("/", 200).seen()
	equal(t, "the account", seen.Headers["x-plangate-account"], "acme")
	c.signedIn(issuerKey, time.Hour, acmeClaims).expect("/each", 200, 429)
	unsigned := c.signedIn(nil, time.Hour, acmeClaims).expect("/", 200).seen()
	equal(t, "the plan of an unsigned token", unsigned.Headers["x-plangate-plan"], "free")
}

func isSpentForTheHour(r reply) bool { return r.status == 429 && r.number("retry-after") > 3000 }

// expectMeshCharges takes a caller under chargingRules.
func expectMeshCharges(caller client) {
	// Each success gives back its reserve, so a third finds room in a limit of two.
	for range 3 {
		caller.until("/login", hasStatus(200))
	}
	for range 2 {
		caller.with(answerStatus, "401").until("/login", hasStatus(401))
	}
	caller.until("/login", isSpentForTheHour)

	caller.with(answerHeader, "x-tokens:1000000").expect("/chat", 200)
	caller.with(answerHeader, "x-tokens:0").until("/chat", isSpentForTheHour)
}

func testMeshSettles(t *testing.T, g gateway) {
	m := g.start(t, inARange.policy()+settlingRules, inARange)
	caller := m.balanced.key("pro-key")
	expectMeshCharges(caller)

	caller.answeringJSON(`{"usage": {"total_tokens": 1000000}}`).expect("/answer", 200)
	caller.answeringJSON(`{"usage": {"total_tokens": 0}}`).until("/answer", isSpentForTheHour)

	held := make(chan reply)
	go func() { held <- caller.with(answerLate, "before").do("/export") }()
	testenv.Eventually(t, "the API has the export", func() bool { return m.api.waiting.Load() == 1 })
	caller.expect("/export", 429)
	m.api.release()
	export := <-held
	equal(t, "the held export's status", export.status, 200)
	lacks(t, export.body, "x-plangate-pending")
	caller.until("/export", hasStatus(200))
}
