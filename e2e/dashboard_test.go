package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testenv"
)

const (
	dashboardToken = "d4sh+b0ard/t0ken=of-the-tests"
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
  - {name: login, match: {path: /login, method: POST}, public: true, by: address, limits: 1/h, ban: {after: 1, within: 1h, for: 1h}}
keys:
  static:
    - {key: secret-key, plan: pro, account: '` + hostileAccount + `'}
`
)

// signedIn opens the dashboard of a stack's first replica by a link with the token.
func signedIn(t *testing.T, config setup) (*stack, browser) {
	t.Parallel()
	config.door, config.serve = "extauthz", append(config.serve, "--admin-token", dashboardToken)
	s := start(t, config)
	b := openBrowser(t, s.replicas[0].Admin)
	b.open("/#token=" + dashboardToken)
	b.see("Most refused callers")
	return s, b
}

func TestDashboardNeedsTheToken(t *testing.T) {
	s, b := signedIn(t, setup{policy: dashboardPolicy})
	equal(t, "address", inBrowser(b, chromedp.Location()), b.origin+"/dashboard/#overview")
	newClient(t, s.replicas[0].Admin).expect("/dashboard/activity", 401)

	b.click("Sign out")
	b.do(chromedp.Reload())
	b.submit("Sign in", "token", "wrong")
	lacks(t, b.see("That is not the admin token."), "Most refused")
	b.screenshot("sign-in")
	b.submit("Sign in", "token", " "+dashboardToken+" ")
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

func TestDashboardShowsAllReplicasAndWarnings(t *testing.T) {
	s, b := signedIn(t, setup{policy: dashboardPolicy, redis: true})
	s.key("secret-key").expectBurst("/", tally{200: 3, 429: 40})
	for i := range 21 {
		s.from("127.0.0.2").forwardedFor(fmt.Sprint("192.0.2.", i)).do("/")
	}
	b.see("Admitted, last minute 4 ", "Refused, last minute 60 ", "Replicas reporting 2 ",
		hostileAccount+" pro pro/hour 40 127.0.0.2 free free/hour 20",
		"Many clients share the bucket of 127.0.0.2", `identity: {trusted_proxies: ["127.0.0.2"]}`)
	equal(t, "images made of an account's name", b.count("main img"), 0)
	testenv.Eventually(t, "the chart has a bar", func() bool { return b.count(`.chart rect.refused:not([height="0"])`) > 0 })

	s.writePolicy("plans: nonsense")
	b.see("The policy on disk is rejected")
	s.redisServer.Kill()
	s.expect("/", 503, 503, 503, 503, 503, 503, 503, 503)
	b.see("Only this replica is shown", "got 503 in the last minute")
	b.screenshot("overview")
}

func TestDashboardShowsUsageAndLiftsBans(t *testing.T) {
	s, b := signedIn(t, setup{policy: dashboardPolicy})
	customer := s.key("secret-key")
	customer.expect("/", 200, 200, 200, 429)
	b.click(hostileAccount)
	b.see(hostileAccount+" plan pro", "pro/hour 3 per hour 3 0 ", "pro/month 1000 per month 3 997 ", "3 in 30 days")
	b.screenshot("usage")
	b.answerDialogs("yes")
	b.click("Reset counters")
	b.see("pro/hour 3 per hour 0 3 ")
	b.submit("Show", "address", "nonsense")
	b.see(`"nonsense" is not an IP address`)

	guesser := s.from("127.0.0.2")
	guesser.expect("POST /login", 200, 429, 403)
	b.click("Bans")
	b.see("127.0.0.2 rule login the policy")
	b.click("Lift")
	b.see("Nobody is banned.")
	guesser.expect("POST /login", 429)

	b.submit("Ban", "account", hostileAccount)
	b.see(hostileAccount + " every path an operator")
	customer.expect("/", 403)
	equal(t, "images made of an account's name", b.count("main img"), 0)
	b.screenshot("bans")

	b.click("Keys")
	b.see("the memory store forgets")
}

func TestDashboardManagesKeys(t *testing.T) {
	s, b := signedIn(t, setup{policy: dashboardPolicy, redis: true})
	newKey := func(text string) client { return s.key(regexp.MustCompile(`pgk_\S+`).FindString(b.see(text))) }
	hasPlan := func(plan string) func(reply) bool {
		return func(r reply) bool { return r.seen().Headers["x-plangate-plan"] == plan }
	}
	b.click("Keys")
	b.see("There are no managed keys.")
	b.submit("Create", "account", hostileAccount, "plan", "pro", "name", "<b>deploys</b>")
	first := newKey("The new key of " + hostileAccount)
	first.until("/", hasPlan("pro"))
	b.see("<b>deploys</b> " + hostileAccount)
	equal(t, "elements made of names", b.count("main img, main b"), 0)

	b.answerDialogs("yes")
	b.do(chromedp.SendKeys(chromedp.CSS("td select"), "g"))
	lacks(t, b.see("is now on the plan gold"), "pgk_")
	first.until("/", hasPlan("gold"))

	b.answerDialogs("")
	b.click("Revoke")
	b.answerDialogs("0")
	b.click("Rotate")
	second := newKey("It replaces key")
	second.until("/", hasPlan("gold"))
	first.until("/", hasStatus(401))
	b.screenshot("keys")

	b.click("Revoke")
	b.see("is revoked")
	second.until("/", hasStatus(401))

	b.submit("Filter", "only", "nobody")
	b.see("There are no managed keys.")
	operator := s.replicas[0].Admin
	for range 250 {
		request, _ := http.NewRequest(http.MethodPost, "http://"+operator+"/v1/keys", strings.NewReader(`{"account": "many", "plan": "pro"}`))
		request.Header.Set("authorization", "Bearer "+dashboardToken)
		if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil {
			t.Fatal(err)
		}
	}
	b.click("Keys")
	for b.see("Show more"); strings.Contains(b.text(), "Show more"); {
		shown := b.count("tbody tr")
		b.click("Show more")
		testenv.Eventually(t, "the next page shows", func() bool { return b.count("tbody tr") > shown || !strings.Contains(b.text(), "Show more") })
	}
	equal(t, "keys on all pages", b.count("tbody tr"), 252)
}

func TestDashboardShowsThePolicyAndExplains(t *testing.T) {
	s, b := signedIn(t, setup{policy: dashboardPolicy})
	b.click("Policy")
	lacks(t, b.see("1000 per month · calendar · UTC", "10 at once", "path /search header x-partner", "ban after 1 within"), "secret-")
	b.screenshot("policy")

	b.click("Explain")
	b.submit("Explain", "path", "/search?q=1", "key", "secret-key", "headers", "X-Partner: secret-header\n")
	b.see("Account "+hostileAccount, "rule search 50 per minute 1", "search matches", "login no the path differs")
	equal(t, "images made of an account's name", b.count("main img"), 0)
	b.screenshot("explain")
	equal(t, "remaining after one real call", s.key("secret-key").expect("/", 200).remaining(), 2)
	b.submit("Explain", "path", "search")
	b.see("the path must start with /")

	b.do(chromedp.EmulateViewport(390, 800))
	b.click("Policy")
	b.see("Settings")
	equal(t, "width on a phone", inBrowser(b, chromedp.Evaluate[bool]("document.documentElement.scrollWidth <= innerWidth")), true)
}
