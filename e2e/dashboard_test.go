package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testing/testenv"
)

const (
	// hostileAccount would close a tag, a link's query and a script's string.
	hostileAccount  = `"><img src=x onerror=alert(1)>&account=x#</script>`
	dashboardPolicy = `
anonymous: free
usage_history: 90d
plans:
  free: {limits: 1/h}
  pro: {limits: [3/h, 1000/month], rules: {search: 50/min}}
  gold: {limits: 100/h, concurrent: 10}
rules:
  - {name: search, match: {path: /search, header: {x-partner: secret-header}}, limits: 10/min}
  - {name: login, match: {path: /login, method: POST}, public: true, by: address, limits: 1/h, ban: {after: 2, within: 1h, for: 1h}}
  - {name: exports, match: {path: /export}, by: key, limits: 1/h}
  - {name: reports, match: {path: /report}, skip_plan: true, charge: 0.25, limits: {rate: 0/month, beyond: credit}}
  - {name: idle, match: {path: /idle}}
keys:
  static:
    - {key: secret-key, plan: pro, account: '` + hostileAccount + `'}
`
)

// signedIn opens the dashboard of a stack's first replica by a link with the token.
func signedIn(t *testing.T, config setup) (*stack, browser) {
	t.Parallel()
	config.door = "extauthz"
	config.policy = dashboardPolicy
	config.serve = withAdminAPI
	s := start(t, config)
	b := openBrowser(t, s.replicas[0].Admin)
	b.open("/#token=" + operatorToken)
	b.see("Most refused callers")
	return s, b
}

// find uses the search box.
func (b browser) find(text string) {
	b.t.Helper()
	b.fill("#search", "search", text)
	b.click("Find")
}

func TestALateRefusalOfAnEarlierTokenSignsNobodyOut(t *testing.T) {
	_, b := signedIn(t, setup{})
	script := fmt.Sprintf(`import("./api.js").then(async (api) => {
		api.signIn("wrong");
		const refused = api.whoAmI().catch(() => "refused");
		api.signIn(%q);
		return await refused + ", signed in: " + api.hasToken();
	})`, operatorToken)
	equal(t, "the outcome", inBrowser(b, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise)), "refused, signed in: true")
}

func TestDashboardNeedsTheToken(t *testing.T) {
	s, b := signedIn(t, setup{})
	equal(t, "address", inBrowser(b, chromedp.Location()), b.origin+"/dashboard/#overview")
	newClient(t, s.replicas[0].Admin).expect("/dashboard/activity", 401)

	b.click("Sign out")
	b.do(chromedp.Reload())
	b.submit("Sign in", "token", "wrong")
	lacks(t, b.see("That token is not known"), "Most refused")
	b.submit("Sign in", "token", " "+operatorToken+" ")
	b.see("Nobody was refused.")

	s.replicas[0].Kill()
	b.see("plangate does not answer.")
	s.replicas[0].Restart(t)
	s.until("/", hasStatus(200))
	b.see("Admitted, last minute 1 ")

	tokenless := newClient(t, testenv.StartPlangate(t, "--policy", s.policyFile).Admin)
	for _, path := range []string{"/", "/dashboard/", "/dashboard/activity"} {
		tokenless.with("authorization", "Bearer ").expect(path, 404)
	}
}

func TestDashboardOffersWhatATokensRoleAllows(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	signInAs := func(role string) string {
		b.click("Sign out")
		b.submit("Sign in", "token", s.makeToken(role))
		b.see("a-" + role + ", " + role)
		b.find("img")
		return b.see("Latest refusals")
	}
	lacks(t, signInAs("read"), "Raise limits", "Reset counters", "Change plan", "Create a key")
	ofSupport := signInAs("support")
	contains(t, ofSupport, "Raise limits", "Reset counters")
	lacks(t, ofSupport, "Change plan", "Add credit", "Suspend", "Create a key")

	b.change("Raise limits", "Raise", "limits", "9/h", "until", "2099-01-02T03:04")
	b.see("pro/hour 9 per hour", "a-support set account")

	s.operate("tokens revoke a-support")
	b.click("Overview")
	b.see("has been revoked")
}

func TestDashboardKeepsAClickThatSpansARedraw(t *testing.T) {
	_, b := signedIn(t, setup{})
	b.find("127.0.0.2")
	x, y := b.middleOf("main button:nth-of-type(2)")
	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))

	const refresh = `performance.clearResourceTimings(); document.querySelector("main button").click(); true`
	inBrowser(b, chromedp.Evaluate[bool](refresh))
	testenv.Eventually(t, "the view's three calls are answered", func() bool {
		return inBrowser(b, chromedp.Evaluate[int](`performance.getEntriesByType("resource").length`)) >= 3
	})
	// This is time for a redraw that must not come.
	time.Sleep(200 * time.Millisecond)

	b.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, x, y, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	b.see("Reset the counters of 127.0.0.2")
}

func TestDashboardShowsAllReplicasAndKeepsAFocusedListMoving(t *testing.T) {
	s, b := signedIn(t, setup{redis: true})
	s.key("secret-key").expectBurst("/", tally{200: 3, 429: 40})
	for i := range 21 {
		s.from("127.0.0.2").forwardedFor(fmt.Sprint("192.0.2.", i)).do("/")
	}
	b.see("Admitted, last minute 4 ", "Refused, last minute 60 ", "Replicas reporting 2 ",
		hostileAccount+" pro pro/hour 40 127.0.0.2 free free/hour 20",
		"Many clients share the bucket of 127.0.0.2", `identity: {trusted_proxies: ["127.0.0.2"]}`)
	equal(t, "images made of an account's name", b.count("main img"), 0)
	testenv.Eventually(t, "the chart has a bar", func() bool { return b.count(`.chart rect.refused:not([height="0"])`) > 0 })
	b.screenshot("overview")

	b.tabTo("127.0.0.2")
	s.from("127.0.0.3").expectBurst("/", tally{200: 1, 429: 50})
	b.see("127.0.0.3 free free/hour 50")
	equal(t, "the focus", b.focused(), "127.0.0.2")
	b.expectFitsAPhone("overview")
}

func TestDashboardSaysPlainlyThatTheStoreIsDown(t *testing.T) {
	s, b := signedIn(t, setup{redis: true})
	s.redisServer.Kill()
	s.key("secret-key").expect("/", 503, 503, 503)
	lacks(t, b.see("Only this replica is shown", "got 503 in the last minute"), "dial tcp")
	b.click("Bans")
	lacks(t, b.see("plangate cannot use its store."), "dial tcp", "Nobody is banned")
	b.click("Explain")
	b.submit("Explain", "key", "secret-key")
	lacks(t, b.see("503 unavailable", "cannot reach its store"), "dial tcp", "admitted")
}

func TestDashboardShowsWhyABanBeganAndNeverOldData(t *testing.T) {
	s, b := signedIn(t, setup{})
	b.click("Bans")
	b.see("Nobody is banned.")
	guesser := s.from("127.0.0.2")
	guesser.expect("POST /login", 200, 429, 429, 403)
	b.click("Bans")
	b.see("127.0.0.2 rule login 2 offences against login/hour")
	b.expectFitsAPhone("bans")

	b.click("Explain")
	b.submit("Explain", "method", "POST", "path", "/login", "address", "127.0.0.2")
	b.see("403 banned")

	b.find("127.0.0.2")
	b.see("403 Under the rule login: You are banned", "free/hour 1 per hour 1 0")
	b.change("Lift", "Lift")
	b.see("No ban is in force.")
	guesser.expect("POST /login", 429)

	b.change("Ban", "Ban", "for", "2h")
	b.see("every path given by an operator")
	b.change("Ban", "Ban", "for", "1min")
	b.see("A longer ban")
	between(t, "the ban's seconds", guesser.expect("/", 403).number("retry-after"), 6000, 7200)

	b.click("Ban")
	b.submit("Ban", "for", "soon")
	b.see("unknown unit of time")
	equal(t, "dialogs open after a failure", b.count("dialog[open]"), 1)
}

func TestDashboardShowsThePolicyItsFaultsAndExplains(t *testing.T) {
	s, b := signedIn(t, setup{})
	s.writePolicy("anonymous: free\nplans: {free: {limits: 5/fortnight}}")
	b.see("The policy on disk is rejected")
	b.click("Policy")
	shown := b.see(`policy.yaml:2: "5/fortnight"`, "rule idle has no limits and changes nothing",
		"1000 per month · calendar · UTC", "10 at once", "path /search header x-partner", "ban after 2 within")
	lacks(t, shown, "secret-")
	b.expectFitsAPhone("policy")

	b.click("Explain")
	b.submit("Explain", "path", "/search?q=1", "key", "secret-key", "headers", "X-Partner: secret-header\n")
	b.see("Account "+hostileAccount, "rule search 50 per minute 1", "search matches", "login no the path differs")
	equal(t, "images made of an account's name", b.count("main img"), 0)
	equal(t, "remaining after one real call", s.key("secret-key").expect("/", 200).remaining(), 2)
	b.submit("Explain", "path", "search")
	lacks(t, b.see("path must start with /"), "Decision")

	b.resize(phoneWidth)
	b.submit("Explain", "path", "/report")
	b.see("402 limited", "0.25")
	b.expectOnScreen("main .tag")
	b.expectFitsAPhone("explain")
}

func TestDashboardShowsDescriptorTraffic(t *testing.T) {
	t.Parallel()
	service := startEdgeAsRatelimit(t)
	b := openBrowser(t, service.HTTP)
	b.open("/dashboard/#token=" + operatorToken)
	b.see("Most refused callers")
	startEnvoyFor(t, service.GRPC, stockEnvoy, true).with("x-user", secretUser).expect("/", 200, 200, 200, 429, 429)
	b.see("Admitted, last minute 3 ", shownUser+" edge 3 per year 2")
	equal(t, "links to a descriptor", b.count("main a"), 0)
	b.click("Accounts")
	b.see("server has no policy")
}
