package gate

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/plans/parsed"
)

// headersStarting lists a decision's headers with a prefix, as "REST=VALUE" with spaces between.
func headersStarting(d *Decision, prefix string) string {
	var found []string
	for _, h := range d.Headers {
		if rest, ok := strings.CutPrefix(h.Name, prefix); ok {
			found = append(found, rest+"="+h.Value)
		}
	}
	return strings.Join(found, " ")
}

func TestVendorHeadersShowRequestsAndTokensTogether(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: [openai, anthropic]
plans: {p: {limits: {rate: 2/min, window: fixed}}}
rules:
  - {name: tokens, limits: {rate: 1000/h, window: fixed}, charge: {response_header: x-tokens, reserve: 100}}
  - {name: spend, limits: 0.05/day, charge: 0.02}`)
	r.expect(request("GET /"), 200)
	r.now = r.now.Add(1500 * time.Millisecond)
	d := r.expect(request("GET /"), 200)
	equal(t, headersStarting(d, "x-ratelimit-"),
		"limit-requests=2 remaining-requests=0 reset-requests=58.5s limit-tokens=1000 remaining-tokens=800 reset-tokens=59m58.5s")
	equal(t, headersStarting(d, "anthropic-ratelimit-"),
		"requests-limit=2 requests-remaining=0 requests-reset=2027-01-15T08:01:00Z "+
			"tokens-limit=1000 tokens-remaining=800 tokens-reset=2027-01-15T09:00:00Z")
}

func TestMoneyIsShownAsDecimalsAndLeftOutOfIETFHeaders(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: [x-ratelimit, ietf, {x-spent: "{used:spend}"}]
plans: {p: {limits: 100/min}}
rules: {name: spend, limits: 0.05/day, charge: 0.0175}`)
	d := r.expect(request("GET /"), 200, 200)
	equal(t, headersStarting(d, "x-"), "ratelimit-limit=0.05 ratelimit-remaining=0.015 ratelimit-reset=86400 spent=0.035")
	equal(t, headersStarting(d, "ratelimit"), `="p/minute";r=98;t=60;a=98;w=60 -policy="p/minute";q=100;w=60`)

	status := d.Limits()[1]
	text, err := json.Marshal(status)
	if err != nil || !strings.Contains(string(text), `"limit":0.05,"used":0.035,"remaining":0.015}`) {
		t.Errorf("%s, %v", text, err)
	}
	var again LimitStatus
	equal(t, json.Unmarshal(text, &again), nil)
	equal(t, again, status)

	equal(t, r.expect(request("GET /"), 429).Detail, "The limit spend/day (0.05 per day) is used up. Try again in 86400 s.")
}

func TestTheIETFPolicyHeaderNamesALimitOnce(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: ietf
plans: {p: {limits: [{rate: 100/h, name: hourly}, {rate: 900/day, name: daily}]}}
rules: {name: r, limits: [{rate: 5/h, name: Hourly}, {rate: 50/day, name: daily}]}`)
	d := r.expect(request("GET /"), 200)
	equal(t, header(d, "ratelimit"), `"Hourly";r=4;t=3600;a=4;w=3600`)
	equal(t, header(d, "ratelimit-policy"), `"daily";q=900;w=86400, "Hourly";q=5;w=3600`)
}

func TestAPlaceholderNamesALimitARuleOrThePlan(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers:
  x-plan: "{remaining:plan}"
  x-day: "{remaining:p/day} of {limit:P/Day}"
  x-search: "{remaining:search} until {reset_rfc3339:search}"
  x-burst: "{reset_exact:burst} {reset_unix_exact:burst}"
plans: {p: {limits: [{rate: 5/s, name: burst, window: fixed}, 100/day]}}
rules: {name: search, match: {path: /search}, limits: {rate: 30/min, window: fixed}}`)
	equal(t, headersStarting(r.expect(request("GET /"), 200), "x-"), "plan=4 day=99 of 100 burst=1.000 1800000001.000")
	r.now = r.now.Add(250 * time.Millisecond)
	equal(t, headersStarting(r.expect(request("GET /search"), 200), "x-"),
		"plan=3 day=98 of 100 search=29 until 2027-01-15T08:01:01Z burst=0.750 1800000001.000")
}

func TestAHiddenLimitRefusesButShowsInNoHeader(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: [x-ratelimit, ietf, openai]
plans:
  p:
    limits:
      - 100/h
      - {rate: 1/min, hidden: true, refusal: {status: 403, body: "at most {limit}", headers: {x-scope: burst}}}`)
	admitted := r.expect(request("GET /"), 200)
	refused := r.expect(request("GET /"), 403)
	for _, d := range []*Decision{admitted, refused} {
		equal(t, header(d, "x-ratelimit-remaining")+" "+header(d, "x-ratelimit-remaining-requests"), "99 99")
		equal(t, header(d, "ratelimit-policy"), `"p/hour";q=100;w=3600`)
	}
	equal(t, header(admitted, "x-scope"), "")
	equal(t, header(refused, "x-scope")+" "+header(refused, "retry-after")+" "+refused.Body, "burst 60 at most 1")
}

func TestARefusalComesFromTheLimitItsRuleARuleWithoutLimitsOrThePolicy(t *testing.T) {
	r := newRig(t, `
refusal: {body: policy}
plans:
  p: {limits: 100/h, rules: {replaced: {rate: 1/h, refusal: {body: "the plan's limit"}}}}
keys: {static: {key: k, plan: p, rules: {own: 1/h}}}
rules:
  - {name: own, match: {path: /own}, limits: {rate: 9/h, refusal: {body: limit}}, refusal: {body: rule}}
  - {name: replaced, match: {path: /replaced}, limits: {rate: 9/h, refusal: {body: limit}}}
  - {name: rule, match: {path: /rule}, limits: 1/h, refusal: {body: rule}}
  - {name: format, match: {path: [/own, /rule, /format]}, refusal: {body: format}}
  - {name: plain, match: {path: [/format, /policy]}, by: [caller, route], limits: 1/h}`)
	for path, want := range map[string]string{
		"/own": "limit", "/replaced": "the plan's limit", "/rule": "rule", "/format": "format", "/policy": "policy",
	} {
		equal(t, r.expect(request("GET "+path, "x-api-key:k"), 200, 429).Body, want)
	}
}

func TestErrorsFormatEveryAnswerOfPlangate(t *testing.T) {
	const rest = `
plans: {short: {limits: 1/min}, long: {limits: 1/month}}
keys: {static: [{key: s, plan: short}, {key: l, plan: long}, {key: b, plan: short, account: bad}]}
block: account:bad`
	for errors, want := range map[string][]string{
		"openai": {
			`{"error":{"message":"An API key is required. Send it in the x-api-key header.",` +
				`"type":"invalid_request_error","param":null,"code":"invalid_api_key"}}`,
			`"code":"blocked"`, `"code":"rate_limit_exceeded"`, `"code":"insufficient_quota"`,
		},
		"anthropic": {
			`{"type":"error","error":{"type":"authentication_error","message":"An API key is required.`,
			`"type":"permission_error"`, `"type":"rate_limit_error"`, `"type":"rate_limit_error"`,
		},
		`'{"code": "{reason}", "status": {status}}'`: {
			`{"code": "unauthenticated", "status": 401}`, `"blocked", "status": 403`, `"limited"`, `"limited"`,
		},
		`{body: {at: "{path}"}}`: {`{"at":"/\""}`, `"at"`, `"at"`, `"at"`},
	} {
		r := newRig(t, "errors: "+errors+rest)
		for i, d := range []*Decision{
			r.expect(request(`GET /"`), 401),
			r.expect(request("GET /", "x-api-key:b"), 403),
			r.expect(request("GET /", "x-api-key:s"), 200, 429),
			r.expect(request("GET /", "x-api-key:l"), 200, 429),
		} {
			if !strings.Contains(d.Body, want[i]) || header(d, "content-type") != "application/json" {
				t.Errorf("errors: %s, answer %d is %s as %s", errors, i, d.Body, header(d, "content-type"))
			}
		}
	}
}

func TestClientsAreToldNotToRetryALongWait(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: openai
plans: {p: {unlimited: true}}
rules:
  - {name: minute, match: {path: /minute}, limits: 1/min}
  - {name: hour, match: {path: /hour}, limits: 1/h}
  - {name: never, match: {path: /never}, limits: 1/s, charge: 2}`)
	d := r.expect(request("GET /minute"), 200, 429)
	equal(t, header(d, "x-should-retry")+header(d, "retry-after-ms"), "60000")
	d = r.expect(request("GET /hour"), 200, 429)
	equal(t, header(d, "x-should-retry")+header(d, "retry-after-ms"), "false")
	equal(t, header(r.expect(request("GET /never"), 429), "x-should-retry"), "false")
}

func TestAGRPCClientGetsAStatusAndASentence(t *testing.T) {
	r := newRig(t, `
refusal: {status: 503, body: {a: b}}
plans: {p: {limits: 1/min}}
keys: {static: {key: k, plan: p}}`)
	d := r.expect(request("POST /a.B/C", "content-type:application/grpc+proto", "x-api-key:k"), 200, 503)
	sentence, _ := url.PathUnescape(header(d, "grpc-message"))
	equal(t, header(d, "grpc-status")+" "+sentence, "8 The limit p/minute (1 per minute) is used up. Try again in 60 s.")
	equal(t, d.HTTPStatus(), 200)
	equal(t, d.Body, "")
	equal(t, header(r.expect(request("POST /a.B/C", "content-type:application/grpc-web-text", "x-api-key:k"), 503), "grpc-status"), "8")
	equal(t, header(r.expect(request("POST /a.B/C", "content-type:application/grpc"), 401), "grpc-status"), "16")
}

func TestOnlyAnAllowedOriginGetsCORSHeaders(t *testing.T) {
	r := newRig(t, `
cors: {origins: ["HTTPS://App.example:443/", "https://*.b.example"], credentials: true}
plans: {p: {limits: 1/min}}
keys: {static: {key: k, plan: p}}`)
	asks := []string{"access-control-request-method:PUT", "access-control-request-headers:x-api-key,x-b"}
	for _, origin := range []string{"https://app.example", "https://a.b.example"} {
		d := r.expect(request("OPTIONS /", append(asks, "origin:"+origin)...), 204)
		equal(t, headersStarting(d, "access-control-"),
			"allow-methods=PUT allow-headers=x-api-key,x-b max-age=600 allow-origin="+origin+" allow-credentials=true")
	}
	for _, origin := range []string{
		"http://app.example", "https://app.example.evil", "https://b.example", "https://evil/.b.example", "null", "",
	} {
		d := r.expect(request("OPTIONS /", asks[0], "origin:"+origin), 401)
		equal(t, headersStarting(d, "access-control-")+header(d, "vary"), "origin")
	}
	r.expect(request("OPTIONS /", "origin:https://app.example"), 401)

	d := r.expect(request("GET /", "origin:https://app.example", "x-api-key:k"), 200, 429)
	equal(t, header(d, "access-control-expose-headers"), "retry-after, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset")

	anyone := &parsed.CORS{Origins: []string{"*"}}
	d = new(Decision)
	answer.AddCORSHeaders(d, anyone, request("GET /", "origin:https://c.example"))
	equal(t, headersStarting(d, "access-control-"), "allow-origin=*")
}

func TestAHandlersOwnCORSHeadersSurviveTheMiddleware(t *testing.T) {
	r := newRig(t, "{anonymous: p, cors: {origins: 'https://app.example'}, plans: {p: {limits: 5/min}}}")
	const origin = "origin:https://app.example"

	plain := r.serve(answering(200, ""), "/", origin).Header
	equal(t, plain.Get("access-control-allow-origin"), "https://app.example")

	own := r.serve(answering(200, "access-control-allow-origin:*"), "/", origin).Header
	equal(t, strings.Join(own.Values("access-control-allow-origin"), " "), "*")

	exposing := r.serve(answering(200, "access-control-expose-headers:x-own"), "/", origin).Header
	equal(t, strings.Join(exposing.Values("access-control-expose-headers"), ", "),
		"x-own, x-ratelimit-limit, x-ratelimit-remaining, x-ratelimit-reset")
}

func TestARefusalByAParentsLimitNamesTheParent(t *testing.T) {
	r := newTeams(t, "")
	r.expect(request("GET /", "x-api-key:red"), 200, 200)
	d := r.expect(request("GET /", "x-api-key:blue"), 200, 429)
	equal(t, d.Detail, "The limit company/hour (3 per hour) is used up. That applies to your parent account, acme. Try again in 3600 s.")
	equal(t, d.Limits()[0].Parent+"|"+d.Limits()[1].Parent, "|acme")
}
