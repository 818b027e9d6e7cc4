package plans_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
	"github.com/plangate/plangate/store"
)

// describe lists limits as plangate check would.
func describe(terms *store.Terms) string {
	var lines []string
	for _, limit := range view.OfTerms(terms).Limits {
		lines = append(lines, limit.String())
	}
	return strings.Join(lines, "; ")
}

func expectLimits(t *testing.T, terms *store.Terms, want string) {
	t.Helper()
	if got := describe(terms); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAnAccountsPriceFactorReplacesThePlans(t *testing.T) {
	policy, err := plans.Parse("p.yaml", []byte("plans: {p: {limits: 1/s, price_factor: 1.2}}"))
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{"": "1.2", "0.9": "0.9", "10.0": "10", "0": "", "1,2": "", "120%": ""} {
		plan, _, err := policy.Override(policy.Plans[0], parsed.Overrides{PriceFactor: text})
		got := ""
		if err == nil {
			got = plan.Factor().String()
		}
		if got != want {
			t.Errorf("%q gives %q, want %q; %v", text, got, want, err)
		}
	}
}

func TestAKeysLimitReplacesThatOfItsPeriodAndKeepsItsCounter(t *testing.T) {
	policy := parse(t, `
plans: {p: {limits: [5/s, {rate: 200/day, window: calendar, zone: Asia/Tokyo, name: daily}], rules: {r: [7/min, 70/h]}}}
rules: {name: r, limits: 1/s}
keys: {static: {key: k, plan: p, limits: [900/day, 50/h], rules: {r: 9/min}}}`)
	own := policy.Keys[0].Plan
	expectLimits(t, own.Terms,
		"5 per second, sliding (p/second); 900 per day, calendar Asia/Tokyo (daily); 50 per hour, sliding (p/hour)")
	expectLimits(t, own.TermsOf(policy.Rules[0]), "70 per hour, sliding (r/hour); 9 per minute, sliding (r/minute)")
	expectLimits(t, policy.Plans[0].Terms, "5 per second, sliding (p/second); 200 per day, calendar Asia/Tokyo (daily)")
}

func TestARaisedLimitIsStillHiddenAndBilled(t *testing.T) {
	policy := parse(t, `
plans: {p: {limits: {rate: 100/month, hidden: true, beyond: overage, cap: 500}}}
rules: {name: spend, charge: 0.01, limits: {rate: 5.00/month, beyond: credit}}`)
	own, _, err := policy.Override(policy.Plans[0], parsed.Overrides{Limits: "200/month", Rules: `{"spend": "7.50/month"}`})
	if err != nil {
		t.Fatal(err)
	}
	expectLimits(t, own.Terms, "200 per month, calendar UTC, then overage up to 500 in all, hidden (p/month)")
	expectLimits(t, own.TermsOf(policy.Rules[0]), "7.50 per month, calendar UTC, then credit (spend/month)")
}

func TestAStoredOverrideOutlivesItsRuleAndReadsNoEnvironment(t *testing.T) {
	policy := parse(t, "plans: {p: {limits: 5/s}}")
	_, dropped, err := policy.Override(policy.Plans[0], parsed.Overrides{Rules: `{"gone": "1/s"}`})
	if err != nil || dropped != "gone" {
		t.Errorf("dropped %q, with the error %v", dropped, err)
	}

	t.Setenv("RATE", "9/s")
	_, _, err = policy.Override(policy.Plans[0], parsed.Overrides{Limits: `"${RATE}"`})
	if err == nil {
		t.Error("an override read the environment")
	}
}

func TestABillingDayMovesOnlyTheMonthsOfAnAccount(t *testing.T) {
	policy := parse(t, `
plans: {p: {limits: [5/day, 100/month]}}
rules: [{name: own, limits: 9/month}, {name: shared, by: all, limits: 9/month}]
keys: {static: {key: k, plan: p, renews: 2028-01-15}}`)
	own := policy.Keys[0].Plan
	got := []int{
		own.Terms.Limits[0].Renews.Day,
		own.Terms.Limits[1].Renews.Day,
		own.TermsOf(policy.Rules[0]).Limits[0].Renews.Day,
		own.TermsOf(policy.Rules[1]).Limits[0].Renews.Day,
	}
	if want := []int{0, 15, 15, 0}; !slices.Equal(got, want) {
		t.Errorf("the limits renew on the days %v, want %v", got, want)
	}
}

func TestANewOverrideOfALimitWithBeyondRestatesIt(t *testing.T) {
	policy := parse(t, `
plans: {p: {limits: {rate: 100/month, beyond: overage}}}
keys: {static: {key: k, plan: p, limits: 30/month}}
rules: {name: spend, limits: {rate: 0/month, beyond: credit}, charge: 0.01}`)
	for o, refused := range map[parsed.Overrides]bool{
		{Limits: "30/month"}:                                    true,
		{Rules: "{spend: 50.00/month}"}:                         true,
		{Rules: "{spend: {rate: 50.00/month, beyond: credit}}"}: false,
		{Limits: "{rate: 30/month, beyond: refuse}"}:            false,
		{Limits: "30/day", Cap: "50.00/month"}:                  false,
	} {
		err := policy.CheckNew(policy.Plans[0], o)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "--cap") {
			t.Errorf("%+v: %v", o, err)
		}
		_, _, err = policy.Override(policy.Plans[0], o)
		if err != nil {
			t.Errorf("stored, %+v: %v", o, err)
		}
	}
	if policy.Keys[0].Plan.Terms.Beyond() != store.BeyondOverage || !strings.Contains(strings.Join(policy.Warnings(), " "), "set cap: 30/month") {
		t.Errorf("a static key must keep its meaning, with a warning: %q", policy.Warnings())
	}
}

func TestEachLevelKeepsItsOwnCapAndAllow(t *testing.T) {
	policy := parse(t, "plans: {p: {limits: 1/s, allow: {methods: GET}}}")
	plan, _, err := policy.Override(policy.Plans[0], parsed.Overrides{Cap: `["30.00 per month", 9/h]`, Allow: "{paths: /a}"})
	if err != nil {
		t.Fatal(err)
	}
	plan, _, err = policy.OverrideForKey(plan, parsed.Overrides{Cap: "3/min", Allow: "{paths: /b}", Renews: store.Anniversary{Month: 1, Day: 15}})
	if err != nil {
		t.Fatal(err)
	}
	money := plan.AccountCap.Money.Limits[0]
	if money.Count != 30_000_000 || money.Renews.Day != 15 || plan.AccountCap.Cost.Limits[0].Count != 9 || plan.KeyCap.Cost.Limits[0].Count != 3 {
		t.Errorf("the caps are %+v and %+v", plan.AccountCap, plan.KeyCap)
	}
	if plan.Allow == nil || plan.AccountAllow.Paths[0].String() != "/a" || plan.KeyAllow.Paths[0].String() != "/b" {
		t.Errorf("the allows are %+v, %+v and %+v", plan.Allow, plan.AccountAllow, plan.KeyAllow)
	}
	for _, o := range []parsed.Overrides{
		{Cap: "30.00/month"}, {Cap: "30"}, {Cap: "30,00/month"}, {Cap: "{rate: 3/min, beyond: credit}"},
		{Allow: "{models: []}"}, {Allow: "{model: a}"}, {Allow: "{models: 'a,b'}"}, {Allow: "{origins: a.example}"}, {Allow: "small"},
	} {
		if policy.CheckNew(plan, o) == nil {
			t.Errorf("%+v is accepted", o)
		}
	}
}
