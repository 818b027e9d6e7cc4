package gate

import (
	"fmt"
	"testing"
	"time"
)

// usedByKey has what a key's usage shows to be used of each limit, by its name.
func (r *rig) usedByKey(key string) map[string]int64 {
	r.t.Helper()
	grant, err := r.Keys().Find(r.t.Context(), key, nil)
	equal(r.t, err, nil)
	usage, err := r.KeyUsage(r.t.Context(), grant)
	equal(r.t, err, nil)
	used := map[string]int64{}
	for _, limit := range usage.Limits {
		used[limit.Name] = limit.Used
	}
	return used
}

func TestAKeysCapHasItsOwnCounterAndAddsToNoAllowance(t *testing.T) {
	r := newRig(t, `
plans: {p: {limits: 9/h, ban: {for: 1h}}}
keys:
  static:
    - {key: server, plan: p, account: a}
    - {key: page, plan: p, account: a, cap: 3/min}
    - {key: wide, plan: p, account: a, cap: 100/h}
rules: {name: bulk, match: {path: /bulk}, plan_cost: 2}`)
	r.expect(request("GET /", "x-api-key:server"), 200, 200, 200, 200)
	r.expect(request("GET /bulk", "x-api-key:page"), 200, 429)
	d := r.expect(request("GET /", "x-api-key:page"), 200, 429, 429)
	equal(t, d.Limit+": "+d.Detail, "key-cap/minute: The key's cap of 3 per minute is reached. Try again in 60 s.")
	equal(t, fmt.Sprint(r.usedByKey("page")), "map[key-cap/minute:3 p/hour:7]")
	r.now = r.now.Add(2 * time.Minute)
	r.expect(request("GET /", "x-api-key:page"), 200)
	r.expect(request("GET /", "x-api-key:wide"), 200, 429)
}

func TestACapInMoneyIsSettledAsTheSumOfTheMoneyRules(t *testing.T) {
	r := newRig(t, llmPrices+`
plans: {p: {unlimited: true, price_factor: 2, rules: {spend: unlimited}}}
keys: {static: {key: k, plan: p, account: a, cap: [1.00/month, 50/h]}}
rules:
  - {name: large, match: {path: /v1/**, body: {model: "large*"}}, limits: 9.00/day, charge: {llm: cost}}
  - {name: spend, match: {path: /v1/**}, limits: 9.00/month, charge: {llm: cost}}
  - {name: fee, match: {path: /**}, limits: 9.00/month, charge: 0.30}
  - {name: tokens, match: {path: /v1/**}, limits: 90000/h, charge: {llm: total_tokens}}`)
	call := func(model string) *Request {
		return llmPost("/v1/chat/completions", `{"model":"`+model+`","max_tokens":100}`, "x-api-key:k")
	}
	spent := func() int64 { return r.usedByKey("k")["key-spend-cap/month"] }
	// Two rules count this call's cost, which is spent once.
	r.exchange(call("large"), `{`+statedUsage)
	equal(t, spent(), 300_000+2*300)
	// The only rule that counts this one's has no limit on the plan.
	r.exchange(call("small"), `{`+statedUsage)
	equal(t, spent(), 600_600+2*110)

	equal(t, r.follow(call("small")).End(t.Context(), NotSent), nil)
	equal(t, spent(), 600_820)

	d, err := r.DecideRule(t.Context(), RuleRequest{Rule: "fee", Identity: "a"})
	equal(t, err, nil)
	equal(t, d.Allowed(), true)
	equal(t, spent(), 600_820)

	d = r.expect(request("GET /fee", "x-api-key:k"), 200, 429)
	equal(t, d.Limit, "key-spend-cap/month")
	equal(t, spent(), 900_820)
}

func TestACapThatIsOnlyReservedAsksForARetrySoon(t *testing.T) {
	r := newRig(t, llmPrices+`
plans: {p: {unlimited: true}}
keys: {static: {key: k, plan: p, cap: 0.50/month}}
rules: {name: spend, match: {path: /v1/**}, limits: 9.00/month, charge: {llm: cost}}`)
	call := llmPost("/v1/chat/completions", `{"model":"large"}`, "x-api-key:k")
	running := r.follow(call)
	d := r.expect(call, 429)
	equal(t, d.Detail, "The key's cap of 0.50 per month has no room while other requests have reserved the rest. Try again in 1 s.")
	equal(t, running.End(t.Context(), NotSent), nil)
	r.exchange(call, `{`+statedUsage)
}
