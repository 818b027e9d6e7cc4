package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/breaker"
)

func TestOverridesOfTheMethodAndHostSkipNoRule(t *testing.T) {
	for match, spellings := range map[string][]*Request{
		"{method: DELETE}": {
			request("POST /", "x-http-method-override:delete"),
			request("GET /", "x-http-method:PUT, DELETE"),
			request("POST /", "x-method-override:DELETE"),
			request("POST /?%5Fmethod=DELETE"),
			request("DELETE /", "x-http-method-override:GET"),
		},
		`{when: "method == 'DELETE'"}`: {request("POST /", "x-http-method-override:DELETE")},
		"{host: a.example}":            {request("GET /", "host:a.example..:80"), request("GET /", "host:b", "x-forwarded-host:A.example")},
	} {
		r := newRig(t, open+"rules: {name: r, limits: 0/h, match: "+match+"}")
		r.expect(request("POST /", "host:b", "x-http-method-override:PUT"), 200)
		for _, spelling := range spellings {
			r.expect(spelling, 429)
		}
	}
	r := newRig(t, open+"rules: {name: r, limits: 0/h, match: {method: DELETE}}")
	r.expect(request("POST /", "x-http-method-override:A,B,C,D,DELETE"), 400)
}

func TestAnOverrideLoosensNothing(t *testing.T) {
	r := newRig(t, "plans: {p: {limits: 1/h}}\nrules: {name: r, public: true, match: {method: GET, host: a.example}}")
	r.expect(request("GET /", "host:a.example", "x-forwarded-host:a.example:443"), 200)
	r.expect(request("GET /", "host:a.example", "x-http-method-override:DELETE"), 401)
	r.expect(request("POST /", "host:a.example", "x-http-method-override:GET"), 401)
	r.expect(request("GET /", "host:a.example", "x-forwarded-host:admin.example"), 401)
	r.expect(request("GET /", "host:a.example.."), 401)
}

func TestATargetThatIsCostlyToReadIsRefused(t *testing.T) {
	r := newRig(t, open+`rules: {name: r, limits: 9/h, match: {path: /q, when: "'a' in query"}}`)
	r.expect(request(`GET /%252f%2f%5c\;x/./A/..//`+strings.Repeat("/", 58_000)), 414)
	var query strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&query, "%d=&", i)
	}
	r.expect(request("GET /q?"+query.String()), 414)
	r.expect(request("GET /other?"+query.String()), 200)
}

func (r *rig) ban(name string) {
	r.t.Helper()
	err := r.store.(store.Editor).Amend(r.t.Context(), store.Key{Name: name}, store.Amendment{BanFor: time.Hour})
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) expectRule(request RuleRequest, want Reason) {
	r.t.Helper()
	d, err := r.DecideRule(r.t.Context(), request)
	if err != nil || d.Reason != want {
		r.t.Fatalf("%+v: %+v, %v; want %s", request, d, err, want)
	}
}

func TestABanHoldsWhereThePlanIsNotCharged(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 9/h}}
keys: {static: {key: k, plan: p, account: acme}}
rules: [{name: docs, match: {path: /docs}, public: true}, {name: jobs, limits: 9/h}]`)
	r.expect(request("GET /docs"), 200)
	r.expectRule(RuleRequest{Rule: "jobs", Identity: "acme"}, Admitted)
	r.ban("plangate:{ip:192.0.2.1}")
	r.ban("plangate:{a:acme}")
	r.expect(request("GET /docs"), 403)
	r.expectRule(RuleRequest{Rule: "jobs", Identity: "acme"}, Banned)
	r.expectRule(RuleRequest{Rule: "jobs", Identity: "192.0.2.1"}, Banned)
}

func TestASubjectIsOneClient(t *testing.T) {
	policy := parse(t, open)
	for address, valid := range map[string]bool{
		"192.0.2.1": true, "192.0.2.1/32": true, "2001:db8::1": true, "2001:db8::/64": true, "2001:db8::/80": true,
		"192.0.2.0/24": false, "2001:db8::/32": false, "2001:db8::/63": false, "::ffff:192.0.2.0/120": false, "junk": false,
	} {
		_, err := Subject{Address: address}.Caller(policy)
		if (err == nil) != valid {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestADirectCallUsesTheCountersOfRequests(t *testing.T) {
	const keyID = "26ac59419171850d"
	for by, calls := range map[string][]RuleRequest{
		"key":               {{Identity: "k"}, {Identity: keyID}},
		"path:id":           {{Identity: "ABC"}, {Identity: "%61bc"}},
		"method":            {{Identity: "get"}, {Identity: "HEAD"}},
		"header:x-user":     {{Identity: "Ann"}},
		"address":           {{Identity: "192.0.2.1"}},
		"[caller, path:id]": {{Identity: "acme", Values: map[string]string{"path:id": "ABC"}}},
		"[key, method]":     {{Identity: keyID, Values: map[string]string{"method": "GET"}}},
	} {
		r := newRig(t, open+"keys: {static: {key: k, plan: p, account: acme}}\nrules: {name: r, match: {path: '/a/{id}'}, limits: 1/h, by: "+by+"}")
		r.expect(request("GET /a/ABC", "x-api-key:k", "x-user:Ann"), 200)
		for _, call := range calls {
			call.Rule = "r"
			r.expectRule(call, Limited)
		}
	}
	r := newRig(t, open+"rules: {name: r, limits: 1/h, by: key}")
	for _, call := range []RuleRequest{{Rule: "r", Identity: "acme"}, {Rule: "r", Identity: "192.0.2.1", Values: map[string]string{"x": ""}}} {
		_, err := r.DecideRule(t.Context(), call)
		equal(t, errors.As(err, new(InvalidError)), true)
	}
}

// failingStore fails every decision.
type failingStore struct {
	store.Store
	err error
}

func (s failingStore) Decide(context.Context, store.Txn) (store.Outcome, error) {
	return store.Outcome{}, s.err
}

func TestDailyUsageRefusesNoCallerWhoIsNeverLimited(t *testing.T) {
	r := newRig(t, `
usage_history: 9d
never_limit: "account:acme"
plans: {p: {limits: 0/h}}
keys: {static: {key: k, plan: p, account: acme}}
rules: {name: r, plan_cost: "cel:int(query['rows'])"}`)
	r.expect(request("GET /", "x-api-key:k"), 200)
	r.Gate = New(r.Policy(), failingStore{err: errors.New("down")}, Options{})
	r.expect(request("GET /?rows=1", "x-api-key:k"), 200)
}

func TestAFloodDoesNotPassAsAnOutage(t *testing.T) {
	r := newRig(t, open+"on_store_error: allow")
	r.Gate = New(r.Policy(), failingStore{err: errors.New("down")}, Options{})
	r.expect(request("GET /"), 200)
	r.Gate = New(r.Policy(), failingStore{err: breaker.ErrOverloaded}, Options{})
	r.expect(request("GET /"), 503)
}

func TestNothingRemainsDuringABackoffOrBan(t *testing.T) {
	for penalty, status := range map[string]int{"backoff: {max: 1h}": 429, "ban: {after: 2, within: 1h, for: 1min}": 403} {
		r := newRig(t, "anonymous: p\nplans: {p: {limits: 1/10s, "+penalty+"}}")
		r.expect(request("GET /"), 200, 429)
		r.now = r.now.Add(5 * time.Second)
		r.Decide(t.Context(), request("GET /"))
		r.now = r.now.Add(6 * time.Second)
		d := r.expect(request("GET /"), status)
		equal(t, header(d, "x-ratelimit-remaining"), "0")
		equal(t, header(d, "x-ratelimit-reset"), header(d, "retry-after"))
	}
}

func TestARuleWithLimitsFormatsOnlyItsOwnRefusals(t *testing.T) {
	r := newRig(t, `
anonymous: p
plans: {p: {limits: 1/s}}
rules:
  - {name: quota, limits: 2/month, refusal: {status: 402}}
  - {name: pages, match: {path: /page}, refusal: {status: 418}}`)
	r.expect(request("GET /"), 200, 429)
	r.expect(request("GET /page"), 418)
	r.now = r.now.Add(2 * time.Second)
	r.expect(request("GET /"), 200)
	r.expect(request("GET /page"), 402)
}

func TestTheUsagePathHasALimitOfItsOwn(t *testing.T) {
	r := newRig(t, "anonymous: p\nplans: {p: {limits: 1/h}}\nusage_path: /usage")
	for range 100 {
		equal(t, r.Decide(t.Context(), request("GET /usage")).Reason, Answered)
	}
	r.expect(request("GET /usage"), 429)
	r.expect(request("GET /"), 200)
}
