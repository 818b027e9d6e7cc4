package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// withRules is a policy whose one plan limits nobody.
func withRules(rules string) string { return anonymous("{unlimited: true}") + "rules:\n" + rules }

func TestOneCallerCannotDrainASharedLimit(t *testing.T) {
	policy := anonymous("{limits: 3/min}") + "rules: {name: site, by: all, limits: 10/min}"
	everywhere(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.expectBurst("/", tally{200: 3, 429: 47})
		for i := range 7 {
			s.from(fmt.Sprint("127.0.1.", i+1)).expect("/", 200)
		}
		contains(t, s.from("127.0.2.1").expect("/", 429).body, "site/minute")
	})
}

func TestPathSpellings(t *testing.T) {
	policy := keyed("{limits: 100/min}") + `
rules:
  - {name: login, match: {path: /login}, limits: 2/min}
  - {name: open, match: {path: [/healthz, /public/**]}, exempt: true}
`
	everywhere(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		equal(t, "target", s.key("k").expect("/LOGIN/", 200, 200).seen().Target, "/LOGIN/")
		for _, path := range []string{"/login", "/login?a=1", "//login", "/LOGIN/", "/%6cogin", "/login;x", "/a/../login", "/public/../login", "HEAD /login"} {
			s.key("k").expect(path, 429)
		}
		s.key("k").expect("/login/help", 200)
		for _, path := range []string{"/healthz", "/healthz?x", "/public/a%20b/c.css"} {
			s.expect(path, 200)
		}
		for _, path := range []string{"/admin/..%2fhealthz", "/public/../admin", "/public/..;/admin", "/public/%2e%2e/admin", "/HEALTHZ", "//healthz"} {
			s.expect(path, 401)
		}
	})
}

func TestShadowLimitsOnlyReport(t *testing.T) {
	logShadow := func(config string) string {
		return regexp.MustCompile(`( +)stat_prefix: .*\n`).ReplaceAllString(config, `${0}${1}access_log: [{name: log, typed_config: {"@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog, `+
			`log_format: {text_format_source: {inline_string: "%DYNAMIC_METADATA(envoy.filters.http.ext_authz)% %DYNAMIC_METADATA(envoy.filters.http.ratelimit)% %DYNAMIC_METADATA(plangate)%\n"}}}}]`+"\n")
	}
	policy := keyed("{limits: 3/h}") + "rules: {name: trial, limits: 1/h, shadow: true}"
	onRedis(t, setup{policy: policy, editEnvoy: logShadow}, func(t *testing.T, s *stack) {
		r := s.key("k").expect("/", 200, 200)
		equal(t, "limit and remaining", [2]int{r.number("x-ratelimit-limit"), r.remaining()}, [2]int{3, 1})
		lacks(t, s.key("k").expect("/", 200, 429).body, "trial")
		s.proxy.Stop()
		contains(t, s.proxy.Output(), `"shadow":"trial/hour/shadow"`, `"limit":"pro/hour"`, `"plan":"pro"`, `"account":"acme"`, `"key_id":"`)
		contains(t, s.logs(), "trial/hour/shadow")
	})
}

func TestCosts(t *testing.T) {
	policy := anonymous("{limits: 10/h}") + `
rules:
  - {name: export, match: {path: /export}, plan_cost: 4}
  - {name: free, match: {path: /free}, plan_cost: 0}
  - {name: rows, match: {path: /rows, when: "headers[?'x-mode'].orValue('') != 'count'"}, limits: 100/h, charge: "cel:int(query['n'])"}
`
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		r := s.expect("/rows?n=101", 429)
		contains(t, r.body, "costs 101", "never fit")
		equal(t, "retry-after", r.header.Get("retry-after"), "")
		s.expect("/rows?n=many", 400)
		s.expect("/rows?n=1&n=99", 400)
		s.expect("/rows?n=60", 200, 429)
		s.with("x-mode", "count").expect("/rows?n=60", 200)
		s.expect("/export", 200, 200, 429)
		s.expect("/free", 200)
		s.expect("//free", 429)
	})
}

func TestOwnHeadersAndRefusalKeepCallersTextAsText(t *testing.T) {
	policy := anonymous("{limits: 1/h}") + `
headers:
  x-ratelimit-limit: "{limit}"
  x-ratelimit-remaining: "{remaining}"
  x-ratelimit-used: "{used}"
  x-ratelimit-reset: "{reset_unix}"
  x-ratelimit-resource: "{path}"
refusal:
  status: 403
  body: '{"message": "API rate limit exceeded for {address} on {path}", "wait": {retry_after}}'
rules:
  - {name: page, match: {path: /page/**}, refusal: {body: "<p>Slow down: {path}</p>"}}
`
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		now := int(time.Now().Unix())
		between(t, "reset", s.expect("/", 200).number("x-ratelimit-reset"), now+3600, now+3660)
		r := s.expect(`/","admin":true,"x":"\{limit}?key=secret`, 403)
		var body map[string]json.RawMessage
		err := json.Unmarshal([]byte(r.body), &body)
		if err != nil || len(body) != 2 {
			t.Fatalf("%v: %s", err, r.body)
		}
		equal(t, "message", string(body["message"]), `"API rate limit exceeded for 127.0.0.1 on /\",\"admin\":true,\"x\":\"\\{limit}"`)
		equal(t, "resource", r.header.Get("x-ratelimit-resource"), "/%22%2C%22admin%22:true%2C%22x%22:%22%5C{limit}")
		equal(t, "content type", r.header.Get("content-type"), "application/json")
		equal(t, "page", s.expect("/page/<script>", 429).body, "<p>Slow down: /page/&lt;script&gt;</p>")
	})
}

func TestBucketsNeverCollideAndKeysStayShort(t *testing.T) {
	policy := withRules(`
  - {name: a_b, match: {path: /1}, by: "header:x", limits: 1/h}
  - {name: a, match: {path: /2}, by: "header:x", limits: 1/h}
  - {name: pair, match: {path: /3}, by: ["header:x", "query:y"], limits: 1/h}
`)
	onRedis(t, setup{policy: policy}, func(t *testing.T, s *stack) {
		s.with("x", "c").expect("/1", 200, 429)
		s.with("x", "b_c").expect("/2", 200, 429)
		s.with("x", "a_b").expect("/3?y=c", 200, 429)
		s.with("x", "a").expect("/3?y=b_c", 200, 429)
		s.with("x", strings.Repeat("v", 59_000)).expect("/2", 200, 429)
		var lengths []int
		for _, name := range s.redisServer.Client.Keys(t.Context(), "*:a").Val() {
			lengths = append(lengths, len(name))
		}
		equal(t, "records and their lengths", [2]int{len(lengths), len(slices.Compact(lengths))}, [2]int{2, 1})
		// Without the header, each caller stands in for it.
		s.expect("/1", 200, 429)
		s.from("127.0.0.2").expect("/1", 200, 429)
	})
}

func TestBucketsByMetadata(t *testing.T) {
	setMetadata := func(config string) string {
		return regexp.MustCompile(`( +)http_filters:\n`).ReplaceAllString(config, `${0}${1}  - {name: tenant, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.header_to_metadata.v3.Config, `+
			`request_rules: [{header: x-tenant, on_header_present: {metadata_namespace: shop, key: tenant}}]}}`+"\n")
	}
	onRedis(t, setup{policy: withRules(`  - {name: t, by: "metadata:shop:tenant", limits: 1/h}`), editEnvoy: setMetadata}, func(_ *testing.T, s *stack) {
		s.with("x-tenant", "a").expect("/", 200)
		s.from("127.0.0.2").with("x-tenant", "a").expect("/", 429)
		s.with("x-tenant", "b").expect("/", 200)
	})
}

func TestAConfigThatSuppliesTooLittleFailsLoudly(t *testing.T) {
	t.Parallel()
	policy := withRules(`
  - {name: slots, match: {path: /slow}, concurrent: 1}
  - {name: tokens, match: {path: /chat}, limits: 10/h, charge: {response_header: x-tokens}}
`)
	stale := strings.NewReplacer(" settles", "", " response_header.x-tokens", "")
	onBothDoors(t, setup{policy: policy, editEnvoy: stale.Replace}, func(t *testing.T, s *stack) {
		contains(t, s.expect("/slow", 503).body, "settles", "rule slots")
		s.expect("/chat", 503)
		s.expect("/other", 200)
	})
}
