package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// newKey makes a managed key. Its flags may have spaces.
func (s *stack) newKey(plan, account string, flags ...string) (made madeKey) {
	cmd := s.adminCommand("keys create --json --plan " + plan + " --account " + account)
	cmd.Args = append(cmd.Args, flags...)
	noError(s.t, json.Unmarshal([]byte(testenv.Output(s.t, cmd)), &made))
	return made
}

func TestAllowAndDenyAnswer403OnEveryDoor(t *testing.T) {
	const policy = `
errors: openai
plans: {p: {limits: 4/h, allow: {paths: /v1/**, methods: [GET, POST]}}}
keys:
  static:
    - {key: server, plan: p, account: a, allow: {addresses: 127.0.0.1}}
    - {key: page, plan: p, account: a, cap: 2/h, allow: {origins: "https://*.shop.example", methods: GET}}
rules: {name: files, match: {path: /v1/files/**}, deny: Files are closed.}
`
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		const origin = "https://www.shop.example"
		server, page := s.key("server"), s.key("page").with("origin", origin)
		contains(t, server.expect("/v1/FILES/1", 403).body, `"message":"Files are closed."`, `"code":"forbidden"`)
		contains(t, server.expect("/v1/../admin", 403).body, "Your plan may call only some paths")
		contains(t, server.from("127.0.0.2").expect("/v1/a", 403).body, "from the address 127.0.0.2")
		contains(t, s.key("page").expect("/v1/a", 403).body, "no origin header")
		s.key("page").with("origin", origin+".evil.test").expect("/v1/a", 403)
		refused := page.with("x-http-method-override", "POST").expect("/v1/a", 403)
		equal(t, "who may read the refusal", refused.header.Get("access-control-allow-origin"), origin)

		asking := s.with("origin", origin, "access-control-request-method", "GET", "access-control-request-headers", "x-api-key")
		equal(t, "the preflight's origin", asking.expect("OPTIONS /v1/a", 204).header.Get("access-control-allow-origin"), origin)

		// The refusals have cost nothing, and the server's calls are not the page's.
		server.expect("/v1/a", 200)
		page.expectBurst("/v1/a", tally{200: 2, 429: 48})
		contains(t, page.expect("/v1/a", 429).body, "The key's cap of 2 per hour is reached.")
		server.expect("/v1/a", 200, 429)
	})
}

func TestAnAllowThatComesLaterThanEnvoysConfigIsNeverSkipped(t *testing.T) {
	t.Parallel()
	onDoors(t, doors, setup{policy: keyed("{unlimited: true}"), redis: true, serve: withAdminAPI}, func(_ *testing.T, s *stack) {
		models := s.key(s.newKey("pro", "late", "--allow", "{models: small}").Key)
		models.expectPost(chatPath, `{"model":"large"}`, map[string]int{"extauthz": 503, "ratelimit": 503, "extproc": 403}[s.door])
		if s.door == "extproc" {
			models.expectPost(chatPath, `{"model":"small"}`, 200)
		}
		reads := s.key(s.newKey("pro", "late", "--allow", "{methods: GET}").Key).with("x-http-method-override", "DELETE")
		reads.expect("/", map[string]int{"extauthz": 403, "ratelimit": 503, "extproc": 403}[s.door])
	})
}

func TestAParentsCapAndAllowHoldForItsChildren(t *testing.T) {
	t.Parallel()
	receiver := startWebhookReceiver(t, http.StatusOK)
	policy := keyed("{unlimited: true}") + fmt.Sprintf(`
usage_path: /usage
notify: {url: %q, secret: %q, at: 100%%}
rules: {name: fee, match: {path: /v1/**}, by: key, limits: 100.00/day, charge: 0.25}
`, receiver.url, webhookSecret)
	s := start(t, setup{policy: policy, door: "extproc", redis: true, serve: withAdminAPI})
	s.operate(`accounts set org --plan pro --cap 2.00/month --allow {"paths":"/v1/**"}`)
	s.operate("accounts set acme --parent org")
	s.awaitOnEachReplica("/v1/usage?account=acme", `"cap_of":"account"`)

	contains(t, s.key("k").expect("/other", 403).body, "Your parent account, org, may not call this path.")
	s.key("k").expectBurst("/v1/a", tally{200: 8, 429: 92})
	contains(t, s.key("k").expect("/v1/a", 429).body, "cap of 2.00 per month is reached. That applies to your parent account, org.")
	contains(t, s.key("k").expect("/usage", 200).body, `"parent":"org","cap_of":"account"`, `"used":2.00`)
	_, taken := receiver.await(1)
	equal(t, "the warnings", fmt.Sprint(taken), "[{limit.reached {org  100}}]")
}

// TestTheGeoAPIServesAPageInABrowser runs examples/geo-api.yaml.
func TestTheGeoAPIServesAPageInABrowser(t *testing.T) {
	t.Parallel()
	policy, err := os.ReadFile("../examples/geo-api.yaml")
	noError(t, err)
	s := start(t, setup{policy: string(policy), door: "extauthz", redis: true, serve: withAdminAPI})
	site := func() string {
		return "http://" + serveLocally(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<p>A shop") }))
	}
	own, other := site(), site()
	server := s.key(s.newKey("basic", "acme").Key)
	pageKey := s.newKey("basic", "acme", "--cap", "3/h", "--allow", fmt.Sprintf("{origins: %q, paths: /v1/me}", own))
	server.expect("/v1/ip/192.0.2.1", 200, 200, 200, 200)
	contains(t, server.expect("POST /v1/bulk", 403).body, "Bulk lookups need the pro plan.")
	s.expect("POST /v1/bulk", 403)

	b := startChromium(t)
	fetch := func(key, path string) string {
		const script = `{
			const request = new XMLHttpRequest();
			request.open("GET", %q, false);
			request.setRequestHeader("x-api-key", %q);
			try { request.send(); String(request.status) } catch { "hidden" }
		}`
		return inBrowser(b, chromedp.Evaluate[string](fmt.Sprintf(script, "http://"+s.address+path, key)))
	}
	b.do(chromedp.Navigate(other))
	equal(t, "on another site", fetch(pageKey.Key, "/v1/me"), "hidden")
	b.do(chromedp.Navigate(own))
	equal(t, "the account's usage", fetch(pageKey.Key, "/v1/usage"), "403")
	for _, want := range []string{"200", "200", "200", "429"} {
		equal(t, "on its own site", fetch(pageKey.Key, "/v1/me"), want)
	}
	equal(t, "after a rotation", fetch(s.makeKey("keys rotate "+pageKey.ID).Key, "/v1/me"), "429")
	contains(t, server.expect("/v1/usage", 200).body, `"limit":60000,"used":7`)
}
