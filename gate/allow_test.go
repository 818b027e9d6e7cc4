package gate

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/plangate/plangate/store/memstore"
)

func TestAllowIsLoosenedByNoSpelling(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 3/h, allow: {paths: [/v1/ip/*, /v1/docs/**, /v1/admin], methods: [GET, POST]}}}
keys: {static: {key: k, plan: p, account: a, allow: {paths: [/v1/ip/*, /v1/docs/**, /other], methods: GET, addresses: 192.0.2.0/24}}}`)
	for _, line := range []string{
		"GET /v1/admin", "GET /other", "POST /v1/ip/1", "GET /v1/ip/", "GET /v1/ip/1/2", "GET /V1/ip/1", "GET //v1/ip/1",
		"GET /v1/docs/../admin", "GET /v1/docs/%2e%2e/admin", "GET /v1/docs/%252e%252e/admin", "GET /v1/docs/..;/admin",
		"GET /v1/ip/..%2fadmin", `GET /v1/ip/..\admin`, "GET /v1/ip/1?_method=DELETE",
	} {
		equal(t, r.expect(request(line, "x-api-key:k"), 403).Reason, Forbidden)
	}
	d := r.expect(request("GET /v1/ip/1", "x-api-key:k", "x-http-method-override:post"), 403)
	equal(t, d.Detail, `This API key may not use the method "POST".`)
	equal(t, r.expect(request("GET /other", "x-api-key:k"), 403).Detail, "Your plan may not call this path.")
	elsewhere := request("GET /v1/ip/1", "x-api-key:k")
	elsewhere.Peer = netip.MustParseAddr("192.0.3.1")
	r.expect(elsewhere, 403)

	// None of those has cost anything.
	r.expect(request("HEAD /v1/docs", "x-api-key:k"), 200)
	r.expect(request("GET /v1/ip/2001:db8::1?full=1", "x-api-key:k"), 200, 200, 429)
	lookalike := request("GET /v1/ip/1", "x_http_method_override:DELETE")
	equal(t, fmt.Sprint(r.Rewrite(lookalike, Caller{}).RemoveHeaders), "[x_http_method_override]")
}

func TestAllowedModelsCoverAllThatARequestMayRun(t *testing.T) {
	r := newRig(t, `
errors: anthropic
plans: {p: {unlimited: true, allow: {models: ["small*", tiny]}}}
keys: {static: {key: k, plan: p}}`)
	const chat = "/v1/chat/completions"
	for _, c := range []struct {
		path, body string
		status     int
	}{
		{chat, `{"model":"small-2"}`, 200},
		{chat, `{"model":"tiny","models":["small"]}`, 200},
		{"/v1beta/models/tiny:generateContent", `{}`, 200},
		{"/v1/files", `any upload`, 200},
		{chat, `{"model":"large"}`, 403},
		{chat, `{"model":"Small"}`, 403},
		{chat, `{"model":"small,large"}`, 403},
		{chat, `{"model":","}`, 403},
		{chat, `{"model":"small","models":["large"]}`, 403},
		{chat, `{"models":["small"]}`, 403},
		{chat, `{}`, 403},
		{"/v1beta/models/large:generateContent", `{}`, 403},
		{"/v1/batches", `{"model":"small"}`, 403},
		{chat, `{"model":"small","model":"large"}`, 400},
		{chat, `{"model":"small","Model":"large"}`, 400},
		{chat + "?model=large", `{"model":"small"}`, 400},
		{chat, `model=large`, 400},
	} {
		t.Log(c.body)
		r.expect(post(c.path, c.body, "x-api-key:k"), c.status)
	}
	r.expect(request("GET /v1/models", "x-api-key:k"), 200)
	r.expect(request("GET /v1/realtime?model=small", "x-api-key:k", "upgrade:websocket"), 403)
	d := r.expect(post(chat, `{"model":"large"}`, "x-api-key:k"), 403)
	equal(t, d.Body, `{"type":"error","error":{"type":"permission_error","message":"Your plan may not use the model \"large\"."}}`+"\n")

	unread := request("POST "+chat, "x-api-key:k", "content-length:17")
	unread.BodyOnRequest = true
	equal(t, r.Decide(t.Context(), unread).Reason, NeedsBody)
}

func TestAProxyThatLeavesOutWhatAllowReadsGets503(t *testing.T) {
	for _, allow := range []string{"models: small", "methods: POST", "origins: https://a.example", "addresses: 192.0.2.1"} {
		r := newRig(t, "plans: {p: {unlimited: true}}\nkeys: {static: {key: k, plan: p, allow: {"+allow+"}}}")
		r.expect(&Request{Method: "POST", Target: "/v1/chat/completions", Key: "k", Declared: ParseDeclaration("api_key path method")}, 503)
	}
	r := newRig(t, "plans: {p: {unlimited: true, allow: {paths: /**}}}\nkeys: {static: {key: k, plan: p}}")
	r.expect(&Request{Key: "k"}, 503)
}

func TestAKeyWithOriginsWorksOnlyOnItsOwnPages(t *testing.T) {
	r := newRig(t, `
usage_path: /usage
plans: {p: {limits: 2/h, allow: {paths: /v1/**}}}
keys:
  static:
    - {key: server, plan: p}
    - {key: page, plan: p, allow: {paths: /v1/**, origins: [HTTPS://Shop.example:443/, "https://*.shop.example"]}}`)
	for _, origin := range []string{
		"https://shop.example.evil.test", "https://evilshop.example", "http://shop.example", "https://shop.example:8443", "null",
		"https://*.shop.example", "https://.shop.example", "https://evil.test/.shop.example", "https://shop.example,https://evil.test",
	} {
		d := r.expect(request("GET /v1/a", "x-api-key:page", "origin:"+origin), 403)
		equal(t, header(d, AllowOriginHeader), "")
	}
	r.expect(request("GET /v1/a", "x-api-key:page"), 403)
	for _, status := range []int{200, 200, 429} {
		d := r.expect(request("GET /v1/a", "x-api-key:page", "origin:https://a.b.shop.example"), status)
		equal(t, header(d, AllowOriginHeader)+" "+header(d, "vary"), "https://a.b.shop.example origin")
	}
	equal(t, header(r.expect(request("GET /v1/a", "x-api-key:server", "origin:https://shop.example"), 200), AllowOriginHeader), "")

	r.expect(request("GET /usage", "x-api-key:page", "origin:https://shop.example"), 403)
	equal(t, r.Decide(t.Context(), request("GET /usage", "x-api-key:server")).Reason, Answered)
}

func TestAPreflightForAKeyOpensNothingThatNeedsNone(t *testing.T) {
	const policy = "plans: {p: {unlimited: true}}\nkeys: {static: {key: k, plan: p, allow: {origins: https://named.example}}}\n"
	for _, c := range []struct {
		more, origin, method, headers string
		answered                      bool
	}{
		{"", "https://other.example", "DELETE", "content-type,X-API-Key", true},
		{"", "https://other.example", "GET", "content-type", false},
		{"", "null", "GET", "x-api-key", false},
		{"anonymous: p", "https://other.example", "GET", "x-api-key", true},
		{"anonymous: p", "https://other.example", "GET", "content-type,x-api-key", false},
		{"anonymous: p", "https://other.example", "DELETE", "x-api-key", false},
		{"anonymous: p", "https://named.example", "DELETE", "x-api-key", true},
		{"rules: {name: r, match: {method: DELETE}, public: true}", "https://other.example", "DELETE", "x-api-key", false},
		{"rules: {name: r, match: {method: OPTIONS}, public: true}", "https://named.example", "GET", "x-api-key", false},
		{"rules: {name: r, match: {method: OPTIONS}, exempt: true}", "https://named.example", "GET", "x-api-key", false},
	} {
		d := newRig(t, policy+c.more).Decide(t.Context(), request("OPTIONS /a",
			"origin:"+c.origin, "access-control-request-method:"+c.method, "access-control-request-headers:"+c.headers))
		if (d.Status == 204) != c.answered || (header(d, AllowOriginHeader) == c.origin) != c.answered {
			t.Errorf("%+v: %d %v", c, d.Status, d.Headers)
		}
		equal(t, header(d, AllowCredentialsHeader), "")
	}
}

func TestDenyRefusesEverySpellingAndCostsNothing(t *testing.T) {
	r := newRig(t, `
errors: openai
plans: {free: {limits: 1/h}, pro: {unlimited: true}}
keys: {static: [{key: f, plan: free}, {key: p, plan: pro}, {key: staff, plan: pro, account: staff}]}
rules:
  - {name: files, match: {path: /v1/files/**}, deny: Files are closed., never_limit: "account:staff"}
  - {name: large, match: {path: /v1/chat, plan: free, body: {model: "large*"}}, deny: Large models need a paid plan.}`)
	r.expect(request("GET /v1/files"), 401)
	r.expect(request("GET /v1/files", "x-api-key:staff"), 200)
	equal(t, r.expect(request("GET /v1/a/../FILES/1", "x-api-key:f"), 403).Rule, "files")
	r.expect(post("/v1/chat", `{"model":"small","models":["large"]}`, "x-api-key:f"), 403)
	d := r.expect(post("/v1/chat", `{"model":"LARGE-1"}`, "x-api-key:f"), 403)
	equal(t, d.Body, `{"error":{"message":"Large models need a paid plan.","type":"invalid_request_error","param":null,"code":"forbidden"}}`+"\n")
	r.expect(post("/v1/chat", `{"model":"large"}`, "x-api-key:p"), 200)
	r.expect(post("/v1/chat", `{"model":"small"}`, "x-api-key:f"), 200, 429)

	d, err := r.DecideRule(t.Context(), RuleRequest{Rule: "files", Identity: "192.0.2.1"})
	equal(t, err, nil)
	equal(t, d.Status, 403)
}

func BenchmarkAllow(b *testing.B) {
	for _, size := range []int{1, 10_000} {
		list := func(format string) string {
			items := make([]string, size)
			for i := range items {
				items[i] = fmt.Sprintf(format, i/256, i%256)
			}
			return "[" + strings.Join(items, ", ") + "]"
		}
		policy := parse(b, fmt.Sprintf("anonymous: p\nplans: {p: {unlimited: true, allow: {models: %s, paths: %s, origins: %s, addresses: %s}}}",
			list(`"m%d-%d-*"`), list("/v%d/%d/**"), list(`"https://*.s%d-%d.example"`), list("10.%d.%d.0/24")))
		g := New(policy, memstore.New(memstore.Options{}), Options{})
		last := fmt.Sprintf("%d-%d", (size-1)/256, (size-1)%256)
		r := post("/v"+strings.Replace(last, "-", "/", 1)+"/chat", `{"model":"m`+last+`-a"}`, "origin:https://www.s"+last+".example")
		r.Peer = netip.MustParseAddr("10.0.0.1")
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				d := g.Decide(b.Context(), r)
				if !d.Allowed() {
					b.Fatal(d.Detail)
				}
			}
		})
	}
}
