package gate

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store/memstore"
)

// rig is a gate on a memory store whose clock stands still.
type rig struct {
	*Gate
	t   *testing.T
	now time.Time
}

func parse(t testing.TB, text string) *plans.Policy {
	t.Helper()
	policy, err := plans.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func newRig(t *testing.T, policy string) *rig {
	r := &rig{t: t, now: time.Unix(1_800_000_000, 0)}
	r.Gate = New(parse(t, policy), memstore.New(memstore.Options{Clock: func() time.Time { return r.now }}), Options{})
	return r
}

// request is "METHOD PATH" from 192.0.2.1, with headers as NAME:VALUE.
func request(line string, headers ...string) *Request {
	method, path, _ := strings.Cut(line, " ")
	r, err := Example{Method: method, Path: path, Address: "192.0.2.1", Headers: headers}.Request()
	if err != nil {
		panic(err)
	}
	return r
}

// expect decides a request once for each status; 200 stands for admitted.
func (r *rig) expect(request *Request, statuses ...int) (d *Decision) {
	r.t.Helper()
	for i, want := range statuses {
		d = r.Decide(r.t.Context(), request)
		if d.Allowed() != (want == 200) || max(d.Status, 200) != want {
			r.t.Fatalf("%s %s %v, call %d: %s %d, want %d. %s", request.Method, request.Target, request.Headers, i+1, d.Reason, d.Status, want, d.Detail)
		}
	}
	return d
}

func header(d *Decision, name string) string {
	value, _ := (&Request{Headers: d.Headers}).Header(name)
	return value
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

const open = "anonymous: p\nplans: {p: {unlimited: true}}\n"

func TestKeysOfAnAccountShareCountersAcrossPlansAndReloads(t *testing.T) {
	policy := `
plans: {small: {limits: 2/h}, big: {limits: 3/h}}
keys: {static: [{key: a, plan: small, account: "x}y"}, {key: b, plan: big, account: "x}y"}, {key: c, plan: small, account: "x%7Dy"}]}`
	r := newRig(t, policy)
	r.expect(request("GET /", "x-api-key:a"), 200, 200, 429)
	r.expect(request("GET /", "x-api-key:b"), 200, 429)
	r.expect(request("GET /", "x-api-key:c"), 200)
	r.SetPolicy(parse(t, strings.Replace(policy, "2/h", "4/h", 1)))
	r.expect(request("GET /", "x-api-key:a"), 200, 429)
}

func TestHeadersShowTheLimitWithTheFewestRequestsLeft(t *testing.T) {
	r := newRig(t, `
anonymous: p
headers: [x-ratelimit, ietf]
plans: {p: {limits: [5/s, 5/min, 100/h]}}
rules: {name: big, match: {path: /big}, limits: 1000/day, charge: 400}`)
	d := r.expect(request("GET /"), 200)
	equal(t, header(d, "ratelimit"), `"p/minute";r=4;t=60;a=4;w=60`)
	r.now = r.now.Add(100 * time.Millisecond)
	d = r.expect(request("GET /big"), 200)
	equal(t, header(d, "x-ratelimit-remaining")+" "+header(d, "x-ratelimit-reset"), "600 86400")
	list, err := httpsfv.UnmarshalList([]string{header(d, "ratelimit-policy")})
	if err != nil || len(list) != 4 {
		t.Errorf("%q: %v", header(d, "ratelimit-policy"), err)
	}
}

func TestWhatLoosensTakesAnExactMatch(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 10/h, ban: {after: 2, within: 1h, for: 1h}}}
keys: {static: {key: k, plan: p}}
rules:
  - {name: docs, match: {path: /docs/**, method: GET}, public: true}
  - {name: guarded, match: {path: /g, when: "headers['x-a'] == 'yes'"}, public: true}
  - {name: status, match: {path: /status}, skip_plan: true}
  - {name: cheap, match: {path: /cheap/**}, plan_cost: 1}
  - {name: rest, plan_cost: 5}`)
	r.expect(request("HEAD /docs/a"), 200)
	r.expect(request("GET /g", "x-a:yes"), 200)
	for _, line := range []string{"GET /DOCS/a", "GET /docs/../a", "POST /docs/a", "GET /g"} {
		r.expect(request(line), 401)
	}
	equal(t, header(r.expect(request("GET /cheap/../dear", "x-api-key:k"), 200), "x-ratelimit-remaining"), "5")
	r.expect(request("GET /cheap/a", "x-api-key:k"), 200, 200, 200, 200, 200, 429)
	r.expect(request("GET /status", "x-api-key:k"), 200)
	r.expect(request("GET /status/", "x-api-key:k"), 429)
	r.expect(request("GET /status", "x-api-key:k"), 403)
}

func TestMatching(t *testing.T) {
	for match, c := range map[string]struct{ limited, spared *Request }{
		"{host: '*.example.com'}":            {request("GET /", "host:A.Example.com.:8443"), request("GET /", "host:example.com")},
		"{header: {content-type: text/csv}}": {request("GET /", "content-type:a", "Content-Type:TEXT/CSV; x=1"), request("GET /")},
		"{header: {x-debug: '*'}}":           {request("GET /", "x-debug:"), request("GET /")},
		`{when: "path.endsWith('.php')"}`:    {request("GET /A.%50HP;x"), request("GET /a.html")},
		`{when: "query['mode'] == 'slow'"}`:  {request("GET /?mode=a&m%6fde=slow"), request("GET /?mode=a&mode=a")},
		`{when: "int(headers['x-n']) > 5"}`:  {request("GET /", "x-n:junk"), request("GET /", "x-n:5")},
		`{when: "headers['x'].split('').all(a, headers['x'].split('').all(b, true)) && method == ''"}`: {request("GET /", "x:"+strings.Repeat("a", 5000)), request("GET /", "x:a")},
	} {
		r := newRig(t, open+"rules: {name: r, limits: 0/h, match: "+match+"}")
		r.expect(c.limited, 429)
		r.expect(c.spared, 200)
	}
}

func TestBuckets(t *testing.T) {
	claiming := func(org string) *Request {
		r := request("GET /a/1")
		r.Attributes = []Attribute{{Fact: parsed.Claim.Fact("org"), Value: org}}
		return r
	}
	elsewhere := request("GET /a/1", "x-api-key:k1")
	elsewhere.Peer = netip.MustParseAddr("192.0.2.2")
	for by, c := range map[string]struct{ first, same, other *Request }{
		"caller":             {request("GET /a/1", "x-api-key:k1"), request("GET /b", "x-api-key:k2"), request("GET /a/1")},
		"key":                {request("GET /a/1", "x-api-key:k1"), elsewhere, request("GET /a/1", "x-api-key:k2")},
		"address":            {request("GET /a/1", "x-api-key:k1"), request("GET /a/1"), elsewhere},
		"method":             {request("GET /a/1"), request("HEAD /b", "x-api-key:k1"), request("PUT /b")},
		"route":              {request("GET /a/1"), request("GET /A/2", "x-api-key:k1"), request("GET /b")},
		"[caller, path:id]":  {request("GET /a/1"), request("GET /a/%31/"), request("GET /a/2")},
		"query:u":            {request("GET /b?u=1&u=2"), request("GET /b?u=1&u=3"), request("GET /b?u=1")},
		"claim:org":          {claiming("a"), claiming("a"), claiming("b")},
		`"cel:path.size()"`:  {request("GET /a/1"), request("GET //a/2"), request("GET /b")},
		"[header:x, method]": {request("GET /b"), request("GET /b", "x:"), request("GET /b", "x:plangate:{ip:192.0.2.1}")},
	} {
		r := newRig(t, open+"keys: {static: [{key: k1, plan: p, account: a}, {key: k2, plan: p, account: a}]}\n"+
			"rules: {name: r, match: {path: ['/a/{id}', /b]}, limits: 1/h, by: "+by+"}")
		r.expect(c.first, 200)
		r.expect(c.same, 429)
		r.expect(c.other, 200)
	}
}

func TestHitsMultiplyThePlanCostAndCannotOverflow(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {limits: 100/h}}\nrules: {name: r, plan_cost: 10}")
	many := request("GET /")
	many.Hits = 1 << 62
	equal(t, r.expect(many, 429).RetryAfter, 0)
	many.Hits = 6
	r.expect(many, 200, 429)
}

func TestNeverLimitGrantsNoAccess(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 0/h}}
keys: {static: [{key: k, plan: p}, {key: banned, plan: p, account: thief}]}
never_limit: 192.0.2.1
block: "account:thief"`)
	r.expect(request("GET /"), 401)
	r.expect(request("GET /", "x-api-key:k"), 200)
	r.expect(request("GET /", "x-api-key:banned"), 403)
}

func TestMissingFactsFailOnlyTheRequestsThatNeedThem(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {limits: 9/h}}\nrules: {name: r, match: {method: POST}, by: 'header:x-user', limits: 9/h}")
	address := netip.MustParseAddr("192.0.2.1")
	for missing, request := range map[string]*Request{
		"method":           {Address: address},
		"header.x-user":    {Address: address, Method: "POST"},
		"remote_address":   {Method: "GET"},
		"header.x-api-key": {Address: address, Method: "GET", Declared: ParseDeclaration("method header.x-token")},
	} {
		if d := r.expect(request, 503); !strings.Contains(d.Detail, `"`+missing+`"`) {
			t.Errorf("%s: %s", missing, d.Detail)
		}
	}
	r.expect(&Request{Address: address, Method: "GET"}, 200)
	r.expect(&Request{Address: address, Method: "POST", Declared: ParseDeclaration("api_key header.x-user")}, 200)
}

func TestACallThatEnvoyGaveUpOnHoldsNothing(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {concurrent: 1}}")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	equal(t, r.Decide(cancelled, request("GET /")).Reason, Unavailable)
	r.expect(request("GET /"), 200, 429)
}

func TestATicketIsSettledOnceUnderAnyPolicy(t *testing.T) {
	policy := open + "rules: {name: r, match: {path: /chat}, limits: {rate: 100/month, zone: Asia/Tokyo}, charge: {response_header: x-n, reserve: 30}}"
	r := newRig(t, policy)
	equal(t, r.expect(request("GET /other"), 200).Ticket, "")
	ticket := r.expect(request("GET /chat"), 200).Ticket
	r.SetPolicy(parse(t, open))
	for _, want := range []bool{true, false} {
		settled, err := r.Settle(t.Context(), ticket, Response{Status: 200, Amounts: []Attribute{{Fact: "response_header.x-n", Value: "5"}}})
		equal(t, settled && err == nil, want)
	}
	r.SetPolicy(parse(t, policy))
	equal(t, r.expect(request("GET /chat"), 200).Limits()[0].Used, 35)
}

func FuzzTicket(f *testing.F) {
	g := New(parse(f, open+"rules: {name: r, concurrent: 9999, limits: [{rate: 9/s, window: bucket}, 9/month], charge: {status: 5xx}}"), memstore.New(memstore.Options{}), Options{})
	seed := g.Decide(f.Context(), request("GET /")).Ticket
	f.Add(seed)
	f.Add(strings.Replace(seed, `"seconds":1`, `"seconds":0`, 1))
	f.Fuzz(func(t *testing.T, ticket string) {
		_, _ = g.Settle(t.Context(), ticket, Response{Status: 500})
		if again, _ := g.Settle(t.Context(), ticket, Response{Status: 500}); again {
			t.Error("settled twice")
		}
	})
}

func TestExplainSaysWhyAndChargesNothing(t *testing.T) {
	r := newRig(t, open+`rules:
  - {name: a, match: {path: /x}, limits: 1/h}
  - {name: b, match: {path: /y}, limits: 1/h}
  - {name: c, match: {method: POST}, limits: 1/h}
  - {name: d, match: {path: /X}, exempt: true}`)
	x := r.Explain(t.Context(), request("GET /x"))
	want := []RuleVerdict{
		{"a", true, "the request fits /x"}, {"b", false, "the path differs"},
		{"c", false, "the method differs"}, {"d", false, "the path is another spelling, so it is not exempt"},
	}
	if !slices.Equal(x.Rules, want) || len(x.Charges) != 1 || x.Charges[0].Record != "plangate:{ip:192.0.2.1}:a" {
		t.Errorf("%+v", x)
	}
	r.expect(request("GET /x"), 200, 429)
}
