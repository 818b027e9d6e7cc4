package admin

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans"
)

func TestEveryOperationIsAsTheDescriptionSays(t *testing.T) {
	c := newClient(t)
	c.expect("GET /v1/openapi.yaml", "", 200, "openapi: 3.1.0")
	c.expect("GET /dashboard/activity", "", 200, `"replicas"`)
	c.expect("GET /v1/policy", "", 200, `"pro/hour"`)
	c.expect("POST /v1/explain", `{"method": "GET", "path": "/chat", "key": "k"}`, 200, `"matched":true`)

	c.expect("POST /v1/check", `{"key": "k", "cost": 4}`, 200, `"allowed":true`, `"used":4`)
	c.expect("POST /v1/check", `{"key": "k", "cost": 6, "peek": true}`, 200, `"allowed":true`, `"used":4`)
	c.expect("POST /v1/check", `{"key": "k", "cost": 7}`, 200, `"allowed":false`, `"status":429`, `"retry_after":3`)
	ticket := must(json.Marshal(c.expect("POST /v1/check", `{"rule": "tokens", "identity": "acme", "cost": 50}`, 200, `"used":50`)["ticket"]))
	c.expect("POST /v1/settle", `{"amount": 8, "ticket": `+string(ticket)+`}`, 200, "true")
	c.expect("POST /v1/settle", `{"amount": 8, "ticket": `+string(ticket)+`}`, 200, "false")
	c.expect("GET /v1/usage?account=acme", "", 200, `"used":4`, `"used":8`)
	c.expect("POST /v1/reset", `{"account": "acme"}`, 200, `{"ok":true}`)
	c.expect("POST /v1/check", `{"key": "k", "path": "/chat", "peek": true}`, 200, `"remaining":10}`, `"remaining":100}`)
	c.expect("GET /v1/usage/retention", "", 200, `"seconds":604800`)
	c.expect("GET /v1/usage/daily?account=acme", "", 200, `"cost":4`)

	c.expect("POST /v1/bans", `{"address": "2001:db8::1", "for": "1h"}`, 200)
	c.expect("POST /v1/bans", `{"account": "a{b}", "for": "1h"}`, 200, "No key of the account")
	next := c.expect("GET /v1/bans?limit=1", "", 200, "a{b}")["next"]
	c.expect("GET /v1/bans?limit=1&cursor="+next, "", 200, "2001:db8::/64")
	c.expect("GET /v1/obstacles?address=2001:db8::1", "", 200, `"reason":"banned"`)
	c.expect("POST /v1/bans/lift", `{"address": "2001:db8::/64"}`, 200)
	c.expectList("/v1/bans?", "account", "a{b}")

	key := "/v1/keys/" + c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "limits": ["5/s"], "expires": "2099-01-01"}`, 200, "pgk_")["id"]
	c.expect("POST "+key+"/plan", `{"plan": "pro"}`, 200)
	c.expect("POST "+key+"/edit", `{"expires": "2020-01-01", "name": "trial"}`, 200, `"status":"expired"`)
	c.expect("POST "+key+"/edit", `{"expires": ""}`, 200, `"status":"active"`, "trial", "5/s")
	c.expect("POST "+key+"/rotate", `{"grace": "1h"}`, 200, "pgk_")
	c.expect("POST "+key+"/edit", `{"expires": ""}`, 400, "rotated")
	c.expect("POST "+key+"/revoke", "", 200)
	if shown := c.expect("GET "+key, "", 200, `"status":"revoked"`); shown["key"]+shown["sha256"] != "" {
		t.Errorf("%v", shown)
	}
	c.expect("GET /v1/keys", "", 200, "successor")
	c.expect("POST /v1/keys/search", `{"search": "tri", "limit": 1}`, 200, `"total":2`)
	c.expect("GET /v1/keys/export", "", 200, "sha256")
	c.expect("POST /v1/keys/import", `{"keys": [{"sha256": "`+strings.Repeat("a", 64)+`", "plan": "pro", "account": "c"}]}`, 200, `"added":1`)
	c.expect("POST /v1/keys/forget", `{"all": true}`, 200)

	c.expect("POST /v1/accounts/set", `{"account": "org", "plan": "prepaid", "renews": "2027-01-31"}`, 200, `"plan":"prepaid"`)
	c.expect("POST /v1/accounts/set", `{"account": "acme", "parent": "org", "limits": ["20/h"], "until": "2099-01-01"}`, 200, "temporary")
	c.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 200, `{"account":"acme","parent":"org"}`)
	c.expect("POST /v1/accounts/search", `{"search": "OR", "top": 1}`, 200, `"account":"org"`)
	c.expect("POST /v1/credit", `{"account": "org", "amount": 20, "id": "pay-1"}`, 200, `"left":20`, `"repeated":false`)
	c.expect("GET /v1/credit?account=org", "", 200, `"meter":"plan"`)
	c.expect("GET /v1/credit/deposits?account=org", "", 200, `"id":"pay-1"`)
	c.expect("POST /v1/accounts/suspend", `{"account": "org", "reason": "unpaid"}`, 200, `"suspended":"unpaid"`)
	c.expect("POST /v1/check", `{"key": "k"}`, 200, `"status":402`)
	c.expect("GET /v1/accounts?search=AC", "", 200, `"parent":"org","suspended":"unpaid"`)
	c.expect("GET /v1/accounts/show?account=acme", "", 200, `"parents":[{"account":"org"`, `"credit":20`, `"reason":"suspended"`, `"in_use"`)
	c.expect("POST /v1/accounts/resume", `{"account": "org"}`, 200)
	c.expect("GET /v1/usage/detail?account=acme", "", 200, `"meter":"tokens","model":"","amount":8`)

	c.expect("POST /v1/calls/search", `{"account": "acme"}`, 200, `"meter":"tokens","amount":8`)
	c.expect("POST /v1/calls/correct", `{"id": "`+c.calls("account=acme").Items[0].ID+`", "cost": 0, "reason": "x"}`, 400, "no rule that counts money")
	c.expect("GET /v1/books/check", "", 200, `"differences":[]`)

	const descriptor = `{"domain": "edge", "entries": [{"key": "user", "value": "ann"}]}`
	c.expect("POST /v1/descriptors/usage", descriptor, 409, "no descriptors")
	c.serveDescriptors("{domain: edge, descriptors: [{key: user, rate_limit: {unit: day, requests_per_unit: 5}}]}")
	c.expect("POST /v1/descriptors/usage", descriptor, 200, `"remaining":5`)
	c.expect("POST /v1/descriptors/reset", descriptor, 200)

	c.expect("POST /v1/tokens", `{"name": "ci", "role": "check"}`, 200, "pgt_")
	c.expect("POST /v1/tokens/revoke", `{"name": "ci"}`, 200)
	c.expect("GET /v1/tokens", "", 200, `"revoked":`)
	c.expect("GET /v1/whoami", "", 200, `"role":"admin"`)
	c.expect("GET /v1/audit", "", 200, "revoke token")

	c.expect("GET /v1/backup", "", 200, `"kind":"record"`)
	c.expect("POST /v1/restore/begin", `{"id": "b"}`, 409, "already has")
	empty := newClient(t)
	empty.called = c.called
	empty.expect("POST /v1/restore/items", `{"id": "b", "items": []}`, 409)
	empty.expect("POST /v1/restore/begin", `{"id": "b", "began": "2027-01-01T00:00:00Z", "namespaces": ["plangate"], "counts": {"line": 1}}`, 200)
	empty.expect("POST /v1/restore/items", `{"id": "b", "items": [{"kind": "record", "namespace": "plangate", "name": "x", "data": ""}]}`, 400)
	empty.expect("POST /v1/restore/items", `{"id": "b", "items": [{"kind": "line", "namespace": "plangate", "name": "1", "data": "e30="}]}`, 200)
	empty.expect("POST /v1/restore/end", `{"id": "b"}`, 200)

	var served []string
	for _, route := range routes {
		served = append(served, route.pattern)
	}
	slices.Sort(served)
	described := slices.Sorted(maps.Keys(describedRoles(t)))
	called := slices.Sorted(maps.Keys(c.called))
	if !slices.Equal(served, described) || !slices.Equal(served, called) {
		t.Errorf("served:    %q\ndescribed: %q\ncalled:    %q", served, described, called)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	c := newClient(t)
	c.expect("POST /v1/check", `{"rule": "token", "identity": "a"}`, 400, "no rule")
	c.expect("POST /v1/check", `{"rule": "tokens", "key": "k"}`, 400, "either")
	c.expect("POST /v1/check", `{"key": "k", "cost": -1}`, 400, "cost")
	c.expect("POST /v1/check", `{"headers": {"a": "b"}}`, 400, `"headers cannot have this value`)
	c.expect("POST /v1/check", `{"headers": ["a: b", 1]}`, 400, `"headers/1 cannot have this value`)
	c.expect("POST /v1/check", `{"key": "k", "cost": true}`, 400, `"cost cannot have this value`)
	c.expect("POST /v1/check", `[]`, 400, `"the body cannot have this value`)
	c.expect("POST /v1/check", `{"key": "k"} {}`, 400, "not valid JSON")
	c.expect("POST /v1/check", `{"key": "k"`, 400, "not valid JSON")
	c.expect("POST /v1/keys/search", `{"limit": []}`, 400, `"limit cannot have this value`)
	c.expect("POST /v1/keys/"+keys.ID(sha256.Sum256([]byte("k")))+"/revoke", "", 400, "keys.static")
	c.expect("POST /v1/settle", `{"ticket": "x"}`, 400, "ticket")
	c.expect("POST /v1/keys", `{"plan": "pro", "acount": "a"}`, 400, "acount")
	c.expect("POST /v1/keys", `{"plan": "pro", "account": "a", "expires": "2020-01-01"}`, 400, "in the past")
	c.expect("POST /v1/keys/import", strings.Repeat(" ", maxBody+1), 400, "too large")
	c.expect("GET /v1/keys/0123456789abcdef", "", 404)
	c.expect("GET /v1/keys?limit=0", "", 400, "limit")
	c.expect("GET /v1/usage?account=nobody", "", 404, "no plan")
	c.expect("GET /v1/usage?address=x", "", 400, "not an IP address")
	c.expect("POST /v1/bans", `{"for": "1h"}`, 400, "account or an address")
}

func TestAKeyOutlivesTheRulesThatItNames(t *testing.T) {
	c := newClient(t)
	c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "rules": {"tokns": "5/h"}}`, 400, "tokns")
	made := c.expect("POST /v1/keys", `{"plan": "pro", "account": "b", "rules": {"tokens": "5/h"}}`, 200)
	key, check := "/v1/keys/"+made["id"], `{"key": "`+made["key"]+`"}`
	withoutRule := must(plans.Parse("p.yaml", []byte("plans: {pro: {limits: 10/h}}")))
	c.gate.SetPolicy(withoutRule)
	c.expect("POST /v1/check", check, 200, `"allowed":true`, `"plan":"pro"`)
	c.expect("POST "+key+"/plan", `{"plan": "pro"}`, 200, `no rule \"tokens\"`)
	c.expect("POST "+key+"/edit", `{"rules": {"other": "1/s"}}`, 400, "other")

	fresh, backup := newClient(t), must(c.gate.Keys().Manager().Get(t.Context(), made["id"]))
	fresh.gate.SetPolicy(withoutRule)
	fresh.expect("POST /v1/keys/import", `{"keys": [`+string(must(json.Marshal(backup)))+`]}`, 200, `"added":1`)

	c.gate.SetPolicy(must(plans.Parse("p.yaml", []byte("plans: {gold: {limits: 10/h}}"))))
	c.expect("GET "+key, "", 200, "gets 503: unknown plan")
	c.expect("POST "+key+"/edit", `{"plan": "gold", "rules": ""}`, 200, `"status":"active"}`)
	c.expect("POST /v1/check", check, 200, `"plan":"gold"`)
}
