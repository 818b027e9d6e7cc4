package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/keys"
)

func TestKeysAreFoundInOrderWithTheirTotal(t *testing.T) {
	c := newClient(t)
	var rows []string
	for i, account := range []string{"zeta", "Northwind Traders", "beta", "northwind-eu", "Alpha"} {
		const row = `{"sha256": "%064d", "plan": "pro", "account": %q, "name": "key %[1]d", "created": "2026-01-1%[1]d"}`
		rows = append(rows, fmt.Sprintf(row, i, account))
	}
	c.expectList("/v1/keys?", "account", "")
	c.expect("POST /v1/keys/import", `{"keys": [`+strings.Join(rows, ",")+`]}`, 200, `"added":5`)
	c.expectList("/v1/keys?", "account", "Alpha, beta, Northwind Traders, northwind-eu, zeta")
	c.expectList("/v1/keys?order=newest", "name", "key 4, key 3, key 2, key 1, key 0")
	c.expectList("/v1/keys?search=NORTHWIND", "name", "key 1, key 3")
	c.expectList("/v1/keys?search=key+2", "account", "beta")
	c.expect("GET /v1/keys?search=northwind&limit=1", "", 200, `"total":2`)

	// A later listing knows what has changed since the first.
	id := c.expect("POST /v1/keys", `{"plan": "prepaid", "account": "beta"}`, 200)["id"]
	successor := c.expect("POST /v1/keys/"+id+"/rotate", `{"grace": "0"}`, 200)["id"]
	c.expectList("/v1/keys?plan=prepaid&status=active", "id", successor)
	c.expectList("/v1/keys?status=expired", "id", id)
	c.expectList("/v1/keys?search="+id[:12], "id", id)
	c.expect("GET /v1/keys?account=beta", "", 200, `"total":3`)
	c.expect("GET /v1/keys?status=gone", "", 400, "status is")
	c.expect("GET /v1/keys?cursor=eA", "", 400, "cursor")
}

func TestAccountsOfEverySourceAreFoundAndRanked(t *testing.T) {
	lookup := func(_ context.Context, key string) (*keys.Answer, error) {
		return &keys.Answer{Plan: "pro", Account: keys.Text(key)}, nil
	}
	for name, history := range map[string]string{"by daily usage": "usage_history: 7d", "by counters": ""} {
		t.Run(name, func(t *testing.T) {
			c := newClientWith(t, strings.Replace(testPolicy, "usage_history: 7d", history, 1), lookup)
			id := c.expect("POST /v1/keys", `{"plan": "pro", "account": "Managed Co"}`, 200)["id"]
			c.expect("POST /v1/accounts/set", `{"account": "Bare", "plan": "pro"}`, 200, "No key of the account")
			for key, cost := range map[string]int{"k": 8, "looked-{up}": 9, "lookco": 2, "other": 1} {
				c.expect("POST /v1/check", fmt.Sprintf(`{"key": %q, "cost": %d}`, key, cost), 200, `"allowed":true`)
			}
			c.expectList("/v1/accounts?", "account", "acme, Bare, Managed Co, lookco, looked-{up}, other")
			c.expectList("/v1/accounts?search=CO", "account", "Managed Co, lookco")
			c.expectList("/v1/accounts?search=o", "account", "Managed Co, lookco, looked-{up}, other")
			c.expectList("/v1/accounts?search="+id, "account", "Managed Co")
			c.expectList("/v1/accounts?near=80%25", "share", "0.8, 0.9")
			c.expect("GET /v1/accounts?top=1", "", 200, `{"items":[{"account":"looked-{up}","plan":"pro","used":9,`)
			c.expect("GET /v1/accounts?top=5", "", 200, `{"account":"other","plan":"pro","used":1,`, `{"account":"Bare","plan":"pro","used":0,`)
			c.expect("GET /v1/accounts?near=0.8", "", 400, "percentage")
			c.expect("GET /v1/accounts?meter=nothing", "", 400, "no rule")
		})
	}
}

func TestListingAccountsAddsNothingToTheStore(t *testing.T) {
	c := newClient(t)
	for _, account := range []string{"idle", "funded", "child"} {
		c.expect("POST /v1/keys", fmt.Sprintf(`{"plan": "prepaid", "account": %q}`, account), 200)
	}
	c.expect("POST /v1/accounts/set", `{"account": "child", "parent": "funded"}`, 200)
	c.expect("POST /v1/credit", `{"account": "funded", "amount": 10, "id": "pay-1"}`, 200)
	key := c.expect("POST /v1/keys", `{"plan": "prepaid", "account": "funded"}`, 200)["key"]
	c.expect("POST /v1/check", fmt.Sprintf(`{"key": %q, "cost": 9}`, key), 200, `"allowed":true`)
	recordNames := func() []string { return must(c.db.Names(t.Context(), "plangate:", "", 100)) }
	before := recordNames()

	c.expectList("/v1/accounts?", "share", "0, 0.9, 0.9, 0")
	c.expectList("/v1/accounts?near=80%25", "account", "child, funded")
	after := recordNames()
	if len(before) == 0 || !slices.Equal(before, after) {
		t.Errorf("the store had %q, and now has %q", before, after)
	}
}

func TestAnAccountsPageSaysWhyItIsRefused(t *testing.T) {
	c := newClientWith(t, `
plans: {pro: {limits: 10/h}, tiny: {limits: 1/min}}
keys: {static: {key: k, plan: pro, account: acme}}
rules: {name: per-key, by: key, limits: 2/h, ban: {after: 2, within: 1h, for: 1h}}`, nil)
	c.expect("POST /v1/keys", `{"plan": "tiny", "account": "acme", "name": "old app"}`, 200)
	for _, status := range []int{200, 200, 429, 429, 403, 403} {
		c.expect("POST /v1/check", `{"key": "k"}`, 200, fmt.Sprint(`"status":`, status))
	}
	c.expect("GET /v1/accounts/show?account=acme", "", 200,
		`"name":"old app"`, `"own_limits":[{"name":"tiny/minute"`, `"own_limits":[{"name":"per-key/hour"`,
		`"cause":"2 offences against per-key/hour"`, `"since":"`, `"count":2,"reason":"banned"`, `"status":429,"rule":"per-key","limit":"per-key/hour"`)
	c.expect("GET /v1/accounts/show?account=Acme", "", 404, "letter case")
	c.expect("POST /v1/explain", `{"method": "GET", "path": "/", "key": "k"}`, 200, `"reason":"banned"`)

	// The counters of a rule that is gone are the account's too.
	policy := c.gate.Policy()
	c.gate.SetPolicy(parsePolicy("plans: {pro: {limits: 10/h}}"))
	c.expect("POST /v1/reset", `{"account": "acme"}`, 200)
	c.expect("POST /v1/bans/lift", `{"account": "acme"}`, 200)
	c.gate.SetPolicy(policy)
	c.expect("POST /v1/check", `{"key": "k"}`, 200, `"allowed":true`)
}

func TestAResetFindsEveryCounterOfAnAddress(t *testing.T) {
	const plans = "plans: {pro: {limits: 10/h}}\nkeys: {static: {key: k, plan: pro}}\n"
	for _, test := range []struct{ policy, key string }{
		{"rules: {name: r, by: [address, 'header:x-user'], limits: 1/h}", "k"},
		{"rules: {name: r, by: [caller, method], limits: 1/h, public: true, match: {path: /a}}", ""},
		{"anonymous: pro\nrules: {name: r, by: [caller, 'header:x-user'], limits: 1/h}", ""},
		{"anonymous: pro\nrules: {name: r, by: [method, 'query:absent'], limits: 1/h}", ""},
	} {
		t.Run(test.policy, func(t *testing.T) {
			c := newClientWith(t, plans+test.policy, nil)
			const request = `{"key": %q, "address": "192.0.2.1", "method": "GET", "path": "/a", "headers": ["x-user: ann"]}`
			check := fmt.Sprintf(request, test.key)
			c.expect("POST /v1/check", check, 200, `"status":200`)
			c.expect("POST /v1/check", check, 200, `"status":429`)
			c.expect("POST /v1/reset", `{"address": "192.0.2.1"}`, 200)
			c.expect("POST /v1/check", check, 200, `"status":200`)
		})
	}
}

func TestMoneyStaysMoneyWhenItsRuleIsGone(t *testing.T) {
	const base = "usage_history: 7d\nplans: {pro: {limits: 10/h}}\nkeys: {static: {key: k, plan: pro, account: acme}}\n"
	c := newClientWith(t, base+`prices: {model: "*", input: 1, output: 1}
rules: {name: Spend, limits: {rate: 1.00/month, beyond: credit}, charge: {llm: cost}}`, nil)
	c.expect("POST /v1/credit", `{"account": "acme", "amount": "2.50", "id": "a"}`, 400, "name the rule that does draw on credit: Spend")
	c.expect("POST /v1/credit", `{"account": "acme", "rule": "spend", "amount": "$2", "id": "a"}`, 400, "currency sign")
	c.expect("POST /v1/credit", `{"account": "acme", "rule": "spend", "amount": 2.5, "id": 1042}`, 200, `"left":2.50`)
	c.expect("POST /v1/credit", `{"account": "acne", "rule": "spend", "amount": 1, "id": "b"}`, 200, "No key of the account")
	ticket := c.expect("POST /v1/check", `{"rule": "spend", "identity": "acme", "cost": 1.25}`, 200, `"allowed":true`)["ticket"]
	c.expect("POST /v1/settle", fmt.Sprintf(`{"ticket": %q, "amount": 1.25}`, ticket), 200, "true")
	c.gate.SetPolicy(parsePolicy(base))
	c.expect("GET /v1/usage/detail", "", 200, `"meter":"spend","model":"","amount":1.25,"overage":0.00,"credit":0.25,"money":true`)
	c.expect("GET /v1/credit?account=acme", "", 200, `"left":2.25`)
}

func TestAnExportHasEachAccountOnce(t *testing.T) {
	c := newClient(t)
	for i, account := range []string{"a", "a b", "ab", "b", "c"} {
		key := c.expect("POST /v1/keys", `{"plan": "pro", "account": "`+account+`"}`, 200)["key"]
		ticket := c.expect("POST /v1/check", fmt.Sprintf(`{"key": %q, "path": "/chat", "cost": %d}`, key, i+1), 200)["ticket"]
		c.expect("POST /v1/settle", fmt.Sprintf(`{"ticket": %q, "amount": 30}`, ticket), 200, "true")
	}
	c.expectList("/v1/usage/daily?", "cost", "1, 2, 3, 4, 5")
	c.expectList("/v1/usage/daily?account=a", "cost", "1")
	c.expectList("/v1/usage/daily?to=2020-01-01", "cost", "")
	c.expectList("/v1/usage/detail?account=b", "amount", "4, 30")
}
