package admin

import (
	"fmt"
	"testing"
)

func TestCheckAndSettleTakeMoneyAsDecimals(t *testing.T) {
	c := newClientWith(t, `
plans: {pro: {limits: 100/h}}
keys: {static: {key: k, plan: pro, account: acme, cap: 50.00/month}}
prices: {model: "*", input: 1, output: 1}
rules:
  - {name: spend, limits: 100.00/month, charge: {llm: cost, reserve: 0.50}}
  - {name: tokens, limits: 1000/h, charge: {response_header: x-tokens, reserve: 30}}`, nil)
	const chat = `{"key": "k", "method": "POST", "path": "/v1/chat/completions", "body": "{\"model\": \"m\", \"messages\": []}"}`
	const spend = `{"rule": "spend", "identity": "acme", "cost": %s}`
	c.expect("POST /v1/check", fmt.Sprintf(spend, "13"), 400, `write \"13.00\", or \"0.000013\"`)
	for _, cost := range []string{`"13"`, "-1.00", "0.0", "0.0000001", "1e3", "1e-999", `"1,50"`, "true", "9999999999999.0"} {
		c.expect("POST /v1/check", fmt.Sprintf(spend, cost), 400)
	}
	c.expect("POST /v1/check", `{"rule": "tokens", "identity": "acme", "cost": 1.5}`, 400, "whole number")
	c.expect("POST /v1/check", `{"key": "k", "cost": 2.00}`, 400, "whole number")

	settle := func(ticket, fields string, status int, parts ...string) {
		t.Helper()
		c.expect("POST /v1/settle", fmt.Sprintf(`{"ticket": %q, %s}`, ticket, fields), status, parts...)
	}
	ticket := c.expect("POST /v1/check", fmt.Sprintf(spend, `"13.00"`), 200, `"used":13.00`)["ticket"]
	settle(ticket, `"amount": 12`, 400, "decimal point")
	settle(ticket, `"amount": 12.5`, 200, "true")
	ticket = c.expect("POST /v1/check", fmt.Sprintf(spend, "1.3e-05"), 200, `"used":12.500013`)["ticket"]
	settle(ticket, `"amount": 0`, 200, "true")

	ticket = c.expect("POST /v1/check", chat, 200, `"allowed":true`)["ticket"]
	settle(ticket, `"amount": 8`, 400, "give each its own in amounts")
	settle(ticket, `"amounts": {"spnd": 0.25}`, 400, "spnd")
	settle(ticket, `"amounts": {"Spend": 0.25, "tokens": 8}`, 200, "true")
	c.expect("GET /v1/usage?account=acme", "", 200, `"used":12.75`, `"used":8,`)
	c.expect("GET /v1/accounts/show?account=acme", "", 200, `"limit":50.00,"used":0.25`)
}
