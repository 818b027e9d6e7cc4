package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// shopEnvoy is a user's own Envoy, with plangate added by --into.
type shopEnvoy struct {
	// public has use_remote_address, and CORS and JWT filters. partners has Envoy's defaults.
	public, partners client
	replica          *testenv.Plangate
}

// startShop takes pairs of a text in the shop's config and its replacement.
func startShop(t *testing.T, policy, door string, edits ...string) shopEnvoy {
	_, apiPort, err := net.SplitHostPort(startNamedAPI(t, "shop").Listener.Addr().String())
	noError(t, err)
	port := testenv.FreePort()
	source := strings.NewReplacer(append(edits,
		"8000", apiPort, "8080", fmt.Sprint(port), "8443", fmt.Sprint(port+1), "5432", fmt.Sprint(testenv.FreePort()),
	)...).Replace(testenv.ReadFile(t, "envoy/testdata/shop.yaml"))

	policyFile := testenv.WriteFile(t, "policy.yaml", policy)
	replica := testenv.StartPlangate(t, "--policy", policyFile)
	config := generateEnvoy(t, policyFile, replica, "--door", door, "--into", testenv.WriteFile(t, "envoy.yaml", source))
	proxy := testenv.StartEnvoy(t, config, testenv.Loopback(port))
	proxy.Await(t, testenv.Listening(testenv.Loopback(port+1)))
	return shopEnvoy{newClient(t, testenv.Loopback(port)), newClient(t, testenv.Loopback(port+1)), replica}
}

func TestPlangateInAUsersOwnEnvoy(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		policy := strings.Replace(passthroughPolicy, "free: {limits: 1000/h}", "free: {limits: 2/h}", 1) +
			"  - {name: slots, match: {path: /slot}, concurrent: 1, lease: 1h}\n" +
			"block: [127.0.0.66]\n"
		shop := startShop(t, policy, door)

		// Their own filters answer these first, so they cost nothing.
		shop.public.with("origin", "https://app.example", "access-control-request-method", "POST").expect("OPTIONS /", 200, 200, 200)
		shop.public.expect("/staff", 401, 401, 401)

		shop.public.expect("/", 200)
		shop.partners.forwardedFor("192.0.2.1").expect("/", 200)
		shop.partners.forwardedFor("192.0.2.2").expect("/", 429)
		shop.partners.from("127.0.0.2").expect("/", 200)
		shop.partners.from("127.0.0.66").expect("/", 403)

		paying := shop.partners.key("s3cret")
		lacks(t, paying.expect("/", 200).body, "s3cret")
		for range 3 {
			paying.until("/slot", hasStatus(200))
		}
		expectLookAlikesDropped(t, paying)
		equal(t, "the target", shop.public.expect("/s?z=a%20b&key=s3cret&a", 200).seen().Target, "/s?z=a%20b&a")

		equal(t, "lines of a header that the API sends too", len(paying.expect("/", 200).header.Values("x-ratelimit-limit")), 1)

		shop.replica.Kill()
		paying.expect("/", 503)
	})
}

func TestAUsersEnvoyTrustsWhatThePolicyTrusts(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		shop := startShop(t, anonymous("{limits: 1/h}")+"identity: {trusted_hops: 1}", door,
			"use_remote_address: true", "use_remote_address: true\n          xff_num_trusted_hops: 1")
		for i, c := range []client{shop.public, shop.partners} {
			address := fmt.Sprint("192.0.2.", i+1)
			c.forwardedFor(address).expect("/", 200)
			c.forwardedFor("198.51.100.1, "+address).expect("/", 429)
			c.forwardedFor("198.51.100.2, "+address+":443").expect("/", 429)
		}
	})
}

// routedLate are the edits that give the shop a route which only its Lua filter can choose.
var routedLate = []string{
	"- match: {prefix: /}\n                route: {cluster: shop}",
	"- match: {prefix: /, headers: [{name: x-shop, present_match: true}]}\n                route: {cluster: shop}\n" +
		"              - {match: {prefix: /}, direct_response: {status: 404}}",
	"# For the access log.",
	`- {name: chooser, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua, ` +
		`default_source_code: {inline_string: 'function envoy_on_request(r) r:headers():add("x-shop", "a") end'}}}`,
}

func TestARequestThatAFilterRoutesLateIsLimited(t *testing.T) {
	// The extproc door needs no last route, so there the edit leaves it out.
	edits := map[string][]string{"extauthz": routedLate, "extproc": slices.Clone(routedLate)}
	edits["extproc"][1], _, _ = strings.Cut(routedLate[1], "\n              - {match")
	forDoors(t, []string{"extauthz", "extproc"}, func(t *testing.T, door string) {
		shop := startShop(t, anonymous("{limits: 1/h}"), door, edits[door]...).public
		equal(t, "the server", shop.expect("/", 200).header.Get("x-server"), "shop")
		shop.expect("/", 429)
	})
}
