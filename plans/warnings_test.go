package plans_test

import (
	"slices"
	"strings"
	"testing"
)

func expectWarnings(t *testing.T, policy string, want ...string) {
	t.Helper()
	got := parse(t, policy).Warnings()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestWhatCanNeverPassOrMatchIsWarnedOf(t *testing.T) {
	expectWarnings(t, `
anonymous: a
plans: {a: {limits: [10/s, 2/min]}, b: {limits: 0/s}}
rules:
  - {name: big, plan_cost: 3, match: {plan: a}}
  - {name: idle, match: {method: [post, psot]}}
  - {name: shared, by: all, limits: 5/s, charge: 6, backoff: {max: 1h}}`,
		"plan a: 2 per minute is reached before 10 per second",
		"rule big costs the plan 3, which never fits 2 per minute of plan a",
		"plan b can never pass: a cost of 1 does not fit 0 per second",
		"rule idle has no limits and changes nothing",
		"rule idle matches the method PSOT, which is not a usual one",
		"rule shared can never pass: a cost of 6 does not fit 5 per second",
		"rule shared shares its counters between callers, so its refusals are not offences; add caller or address to by",
	)
}

func TestAChargeOnPlangatesOwnStatusIsWarnedOf(t *testing.T) {
	expectWarnings(t, `
plans: {p: {limits: 5/s}}
keys: {static: {key: k, plan: p}}
rules:
  - {name: keys, limits: 5/h, charge: {status: 401}}
  - {name: floods, limits: 5/h, charge: {status: [404, 429]}}
  - {name: login, match: {path: /login}, public: true, limits: 5/h, charge: {status: 401}}`,
		"rule keys charges on status 401, but only the API's answers are charged, never plangate's own; "+
			"to ban for those, give a rule ban: {status: 401}",
		"rule floods charges on status 429, but only the API's answers are charged, never plangate's own; "+
			"to ban for those, give a rule ban: {status: 429}",
	)
}

func TestAPriceThatNeverAppliesIsWarnedOf(t *testing.T) {
	expectWarnings(t, `
anonymous: p
plans: {p: {limits: 5/s}}
prices: [{model: "large*", input: 1, output: 2}, {model: Large-2, input: 3, output: 4}]`,
		"there are prices, but no rule has charge: {llm: cost}",
		"the price of Large-2 never applies, as an earlier one matches first",
	)
}

func TestTrapsAndPrepaidLimitsAreNotWarnedOf(t *testing.T) {
	expectWarnings(t, `
plans: {prepaid: {limits: [5/s, {rate: 0/month, beyond: credit}]}}
keys: {static: {key: k, plan: prepaid}}
rules:
  - {name: trap, match: {path: /.env}, limits: 0/s, ban: {for: 1h}}
  - {name: guessing, by: address, ban: {status: 401, after: 5, within: 1min, for: 1h}}
  - {name: closed, match: {path: /login}, on_store_error: deny}`)
}
