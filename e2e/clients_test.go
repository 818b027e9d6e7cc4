package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// sdkCall is what came of one call with a vendor's SDK.
type sdkCall struct {
	Attempts       int
	Class, Message string
	Headers        map[string]string
}

// callWithSDK makes one call with each key in turn.
func callWithSDK(t *testing.T, vendor string, c client, keys ...string) []sdkCall {
	t.Helper()
	// An SDK that sleeps for a month must fail the test, not hang it.
	ctx, cancel := context.WithTimeout(t.Context(), 4*testenv.Patience)
	defer cancel()
	script := filepath.Join(testenv.Root(t), "e2e/testdata/clients/sdk_errors.py")
	args := append([]string{script, vendor, "http://" + c.address}, keys...)
	output := testenv.Output(t, exec.CommandContext(ctx, testenv.Tool(t, "python-llm"), args...))
	var calls []sdkCall
	err := json.Unmarshal([]byte(output), &calls)
	if err != nil || len(calls) != len(keys) {
		t.Fatalf("%v\n%s", err, output)
	}
	return calls
}

const vendorPolicy = `
headers: VENDOR
errors: VENDOR
identity: {key_headers: [authorization, x-api-key]}
block: account:blocked
plans:
  short: {limits: {rate: 1/3s, window: fixed}}
  monthly: {limits: 1/month}
  prepaid: {limits: {rate: 0/month, beyond: credit}}
keys:
  static:
    - {key: short, plan: short}
    - {key: monthly, plan: monthly}
    - {key: prepaid, plan: prepaid, account: prepaid}
    - {key: blocked, plan: short, account: blocked}
rules:
  - {name: tokens, limits: 5000/h, charge: {response_header: x-tokens, reserve: 100}}
`

func TestOpenAIsSDKUnderstandsRefusals(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		headers := expectSDKErrors(t, "openai", door, "APIStatusError")
		equal(t, "requests left", headers["x-ratelimit-remaining-requests"], "0")
		equal(t, "tokens left", headers["x-ratelimit-remaining-tokens"], "4900")
	})
}

func TestAnthropicsSDKUnderstandsRefusals(t *testing.T) {
	forEachDoor(t, func(t *testing.T, door string) {
		headers := expectSDKErrors(t, "anthropic", door, "PaymentRequiredError")
		equal(t, "requests left", headers["anthropic-ratelimit-requests-remaining"], "0")
		equal(t, "tokens left", headers["anthropic-ratelimit-tokens-remaining"], "4900")
	})
}

// expectSDKErrors meets each kind of refusal with a vendor's SDK. It returns the headers of an admitted call.
func expectSDKErrors(t *testing.T, vendor, door, classOf402 string) map[string]string {
	api := httptest.NewServer(new(mockllm.API))
	t.Cleanup(api.Close)
	policy := strings.ReplaceAll(vendorPolicy, "VENDOR", vendor)
	envoy := startInFront(t, policy, "--upstream", api.Listener.Addr().String(), "--door", door)
	calls := callWithSDK(t, vendor, envoy, "monthly", "monthly", "prepaid", "wrong", "blocked", "short", "short", "short")

	for i, want := range []struct{ class, message string }{
		{"RateLimitError", "The limit monthly/month (1 per month) is used up."},
		{classOf402, "There is not enough credit for prepaid/month"},
		{"AuthenticationError", "key"},
		{"PermissionDeniedError", "This account is blocked."},
	} {
		call := calls[1+i]
		equal(t, "the error's class", call.Class, want.class)
		equal(t, "attempts before "+want.class, call.Attempts, 1)
		contains(t, call.Message, want.message)
	}
	// On a slow machine, one of these may come after the short limit has reset.
	second, third := calls[6], calls[7]
	equal(t, "errors at a short limit", second.Class+third.Class, "")
	equal(t, "attempts at a short limit", max(second.Attempts, third.Attempts), 2)
	return calls[0].Headers
}

func TestARulesRefusalIsOnlyForItsOwnLimits(t *testing.T) {
	t.Parallel()
	const policy = `
anonymous: p
plans: {p: {limits: 2/h}}
rules:
  - {name: quota, match: {path: /roomy}, limits: 1000/month, refusal: {status: 402}}
  - {name: trial, match: {path: /tight}, limits: 1/365d, refusal: {status: 402, body: pay}}`
	onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		equal(t, "the rule's refusal", s.expect("/tight", 200, 402).body, "pay")
		contains(t, s.expect("/roomy", 200, 429).body, "p/hour")
	})
}

// fetchScript gives "STATUS REMAINING RETRY-AFTER X-OWN BODY", or "blocked" if the page may not read the response.
const fetchScript = `fetch(%q, {method: %q, headers: %s, credentials: "include"}).then(
	async r => [r.status, ...["x-ratelimit-remaining", "retry-after", "x-own"].map(n => r.headers.get(n) ?? "-"), await r.text()].join(" "),
	() => "blocked")`

func TestAPageOnAnAllowedOriginReadsRefusalsAndLimits(t *testing.T) {
	t.Parallel()
	newSite := func() *httptest.Server {
		site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<!doctype html><title>A page</title>")
		}))
		t.Cleanup(site.Close)
		return site
	}
	allowed, other := newSite(), newSite()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			t.Error("a preflight reached the API")
		}
		// On this path the API does CORS itself.
		if r.URL.Path == "/own" {
			w.Header().Set("access-control-allow-origin", r.Header.Get("origin"))
			w.Header().Set("access-control-allow-credentials", "true")
			w.Header().Set("access-control-expose-headers", "x-own")
		}
		w.Header().Set("x-own", "own")
		fmt.Fprint(w, "hello")
	}))
	t.Cleanup(api.Close)
	policy := `
cors: {origins: "` + allowed.URL + `", credentials: true}
usage_path: /usage
plans: {p: {limits: {rate: 2/h, window: fixed}}}
keys: {static: {key: k, plan: p}}`

	tab := startChromium(t)
	for _, door := range doors {
		envoy := startInFront(t, policy, "--upstream", api.Listener.Addr().String(), "--door", door)
		expect := func(request, headers, want string) {
			t.Helper()
			method, path, _ := strings.Cut(request, " ")
			script := fmt.Sprintf(fetchScript, "http://"+envoy.address+path, method, headers)
			got := inBrowser(tab, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
			if !regexp.MustCompile("^" + want).MatchString(got) {
				t.Errorf("%s, %s with %s: got %q, want %q", door, request, headers, got, want)
			}
		}
		const key = `{"x-api-key": "k"}`
		tab.do(chromedp.Navigate(allowed.URL))
		expect("PUT /plain", key, "200 1 - - hello")
		expect("GET /own", key, "200 0 - own hello")
		expect("GET /plain", key, `429 0 \d+ - .*is used up`)
		expect("GET /plain", "{}", "401 - - - .*An API key is required")
		expect("GET /usage", key, `200 - - - .*"used":2`)

		tab.do(chromedp.Navigate(other.URL))
		expect("GET /plain", key, "blocked")
		expect("GET /plain", "{}", "blocked")
		expect("GET /usage", key, "blocked")
	}
}

func TestGitHubsLimits(t *testing.T) {
	t.Parallel()
	onEveryDoor(t, setup{policy: testenv.ReadFile(t, "examples/github.yaml")}, func(t *testing.T, s *stack) {
		user := s.with("authorization", "Bearer example-token")
		user.expectBurst("POST /repos/a/b/issues", tally{200: 80})
		secondary := user.expect("POST /repos/a/b/issues", 429)
		contains(t, secondary.body, "secondary rate limit")
		equal(t, "the limit shown", secondary.number("x-ratelimit-limit"), 5000)
		equal(t, "remaining", secondary.remaining(), 4920)
		between(t, "retry-after", secondary.number("retry-after"), 1, 61)

		search := user.expect("/search/code", 200)
		equal(t, "the resource", search.header.Get("x-ratelimit-resource"), "search")
		equal(t, "searches left", search.remaining(), 29)

		s.expectBurst("/user", tally{200: 60})
		primary := s.expect("/user", 403)
		contains(t, primary.body, "API rate limit exceeded")
		equal(t, "remaining", primary.remaining(), 0)
		contains(t, s.with("authorization", "Bearer wrong").expect("/user", 401).body, `"status":"401"`)
	})
}

func TestDiscordsLimits(t *testing.T) {
	t.Parallel()
	// Longer periods and a smaller count keep a slow machine within one window.
	policy := strings.NewReplacer("5/5s", "5/5min", "50/s", "20/min", "50/h", "1/h").
		Replace(testenv.ReadFile(t, "examples/discord.yaml"))
	fraction := regexp.MustCompile(`^\d+\.\d{3}$`)
	onEveryDoor(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		bot := s.with("authorization", "Bot example-token")
		expectRefusal := func(r reply, scope string) {
			t.Helper()
			var body struct {
				RetryAfter json.Number `json:"retry_after"`
				Global     bool
			}
			equal(t, "the body's error", json.Unmarshal([]byte(r.body), &body), nil)
			equal(t, "retry_after has a fraction", fraction.MatchString(body.RetryAfter.String()), true)
			equal(t, "scope", r.header.Get("x-ratelimit-scope"), scope)
			equal(t, "global, in the body", body.Global, scope == "global")
			equal(t, "global, in a header", r.header.Get("x-ratelimit-global") == "true", scope == "global")
		}
		first := bot.expect("POST /channels/1/messages", 200)
		equal(t, "reset-after", first.header.Get("x-ratelimit-reset-after"), "300.000")
		equal(t, "reset has a fraction", fraction.MatchString(first.header.Get("x-ratelimit-reset")), true)
		equal(t, "scope", first.header.Get("x-ratelimit-scope"), "")
		expectRefusal(bot.expect("POST /channels/1/messages", 200, 200, 200, 200, 429), "user")
		bot.expect("POST /channels/2/messages", 200)
		expectRefusal(bot.expect("POST /guilds/1/emojis", 200, 429), "shared")
		bot.expectBurst("/users/@me", tally{200: 13})
		expectRefusal(bot.expect("/users/@me", 429), "global")
	})
}
