package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/plangate/plangate/keys"
)

const shopPolicy = `
plans:
  free: {limits: [10/h, 1000/month]}
  team: {limits: 10/h, rules: {spend: {rate: 1.00/month, beyond: credit}}}
  geo: {limits: [10/h, {rate: 3/month, beyond: overage, cap: 5}]}
keys:
  static:
    - {key: team, plan: team, account: acme}
    - {key: geo, plan: geo, account: maps}
    - {key: free, plan: free, account: hobby}
rules:
  - {name: spend, match: {path: /report}, charge: 0.25, limits: {rate: 0/month, beyond: credit}}`

func newShop(t *testing.T) *client { return newClientWith(t, shopPolicy, nil) }

// admitted sends requests with a key until one is refused, and counts the others.
func (c *client) admitted(key, path string) int {
	const most = 50
	for count := range most {
		answer := c.answer("POST /v1/check", fmt.Sprintf(`{"key": %q, "path": %q}`, key, path), 200)
		if !strings.Contains(answer, `"allowed":true`) {
			return count
		}
	}
	return most
}

func (c *client) expectAdmitted(key, path string, want int) {
	c.t.Helper()
	if got := c.admitted(key, path); got != want {
		c.t.Errorf("%d requests for %s were admitted, want %d", got, path, want)
	}
}

func TestSupportCanGiveNoMoneyAwayByAnyRoute(t *testing.T) {
	root := newShop(t)
	support := root.as("support")
	key := root.expect("POST /v1/keys", `{"plan": "team", "account": "acme"}`, 200)["id"]
	root.expectAdmitted("team", "/report", 4)
	root.expectAdmitted("geo", "/", 5)

	const until = `"until": "2099-01-01"`
	for _, attempt := range []string{
		`"account": "acme", "rules": {"spend": "50.00/month"}`,
		`"account": "acme", "rules": {"SPEND": {"rate": "50.00/month", "beyond": "credit"}}`,
		`"account": "acme", "rules": {"spend": {"rate": "1.00/month", "beyond": "overage"}}`,
		`"account": "acme", "rules": {"spend": {"rate": "1.00/month", "beyond": "credit", "zone": "Asia/Tokyo"}}`,
		`"account": "maps", "limits": "50/month"`,
		`"account": "maps", "limits": {"rate": "50/month", "beyond": "refuse"}`,
		`"account": "maps", "limits": {"rate": "3/month", "beyond": "overage", "cap": 50}`,
		`"account": "hobby", "limits": {"rate": "1000/month", "beyond": "overage"}`,
		`"account": "nobody", "rules": {"spend": {"rate": "50.00/month", "beyond": "credit"}}`,
	} {
		support.expect("POST /v1/accounts/set", "{"+attempt+", "+until+"}", 403, "stands for money, so changing it needs the role admin")
	}
	support.expect("POST /v1/reset", `{"account": "maps"}`, 403, "a reset of the plan could give money away")
	support.expect("POST /v1/reset", `{"account": "acme"}`, 200, "The counters of the rule spend stay")
	root.expect("GET /v1/audit?account=acme", "", 200, `"old":{"team/hour":"4"},"new":{"team/hour":"0"}`)

	// Every call that changes something is tried with each body that might give something away.
	bodies := []string{
		``, `{"account": "acme"}`, `{"account": "maps"}`, `{"plan": "free"}`, `{"all": true}`, `{"grace": "0"}`,
		`{"account": "acme", "plan": "free"}`, `{"account": "maps", "plan": "free", "limits": "20/h", ` + until + `}`,
		`{"account": "acme", "renews": "2027-01-02"}`, `{"account": "acme", "parent": "hobby"}`,
		`{"account": "acme", "price_factor": 0.1}`, `{"account": "acme", "cap": ""}`, `{"account": "acme", "until": ""}`,
		`{"account": "acme", "rule": "spend", "amount": "5.00", "id": "gift"}`, `{"rules": {"spend": "50.00/month"}}`,
		`{"ticket": "x", "amount": 0}`, `{"name": "boss", "role": "admin"}`, `{"id": "b", "items": []}`,
	}
	open := map[string]bool{}
	for _, route := range routes {
		for _, body := range bodies {
			status, _, _ := support.send(strings.Replace(route.pattern, "{id}", key, 1), body)
			if status == http.StatusOK && route.role != "read" {
				open[route.pattern] = true
			}
		}
	}
	if got := fmt.Sprint(open); got != "map[POST /v1/bans/lift:true]" {
		t.Errorf("support could use %s", got)
	}
	root.expectAdmitted("team", "/report", 0)
	root.expectAdmitted("geo", "/", 0)

	root.expect("POST /v1/reset", `{"account": "acme"}`, 200, `{"ok":true}`)
	root.expectAdmitted("team", "/report", 4)
}

func TestSupportsRaiseDoesNotFollowAnAccountOntoAPaidPlan(t *testing.T) {
	root := newShop(t)
	support := root.as("support")
	support.expect("POST /v1/accounts/set", `{"account": "hobby", "limits": "5000/month", "until": "2099-01-01"}`, 200, "goes up from 1000")
	root.expect("POST /v1/accounts/set", `{"account": "hobby", "plan": "geo"}`, 200)
	root.expectAdmitted("free", "/", 5)
	support.expect("POST /v1/accounts/end-raise", `{"account": "hobby"}`, 200)
}

func TestSupportCannotMoveAKeysOwnAllowanceToAFreshCounter(t *testing.T) {
	root := newShop(t)
	support := root.as("support")
	const otherZone = `{"account": "hobby", "limits": {"rate": "1000/month", "zone": "Asia/Tokyo"}, "until": "2099-01-01"}`
	support.expect("POST /v1/accounts/set", otherZone, 200)
	const paidKey = `{"plan": "free", "account": "hobby", "limits": {"rate": "2/month", "beyond": "overage", "cap": 3}}`
	key := root.expect("POST /v1/keys", paidKey, 200)["key"]
	root.expectAdmitted(key, "/", 3)
	support.expect("POST /v1/accounts/end-raise", `{"account": "hobby"}`, 200)
	support.expect("POST /v1/accounts/set", otherZone, 403, "stands for money")
	root.expectAdmitted(key, "/", 0)
}

func TestSupportCannotEndARaiseThatHoldsAnAllowanceDown(t *testing.T) {
	root := newShop(t)
	support := root.as("support")
	root.raise(`"rules": {"spend": {"rate": "0.25/month", "beyond": "credit"}}`, "2099-01-01")
	support.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 403, "spend/month stands for money")
	root.raise(`"limits": "20/h"`, "2099-01-01")
	support.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 200)
	root.expectAdmitted("team", "/report", 1)
}

func TestSupportCannotResetAPlanThatALookupMayHaveSold(t *testing.T) {
	planIsKey := func(_ context.Context, key string) (*keys.Answer, error) {
		return &keys.Answer{Plan: keys.Text(strings.TrimPrefix(key, "on-")), Account: "mixed"}, nil
	}
	root := newClientWith(t, shopPolicy, planIsKey)
	root.expectAdmitted("on-geo", "/", 5)
	root.expect("POST /v1/check", `{"key": "on-free"}`, 200, `"allowed":true`)
	root.as("support").expect("POST /v1/reset", `{"account": "mixed"}`, 403)
	root.expectAdmitted("on-geo", "/", 0)
}

func TestBillingAddsCreditAndReadsUsage(t *testing.T) {
	root := newShop(t)
	// Credit is added only once the replica has read what the store had before.
	var watching sync.WaitGroup
	watching.Go(func() { root.gate.Watch(t.Context()) })
	t.Cleanup(watching.Wait)
	billing := root.as("billing")
	billing.expect("POST /v1/credit", `{"account": "acme", "rule": "spend", "amount": "0.50", "id": "pay-1"}`, 200)
	root.expectAdmitted("team", "/report", 6)
	billing.expect("GET /v1/usage?account=acme", "", 200, `"used":1.50`)
	billing.expect("POST /v1/reset", `{"account": "acme"}`, 403, "has the role billing")
}

func TestANewOverrideOfAnAllowanceMustRestateBeyond(t *testing.T) {
	c := newShop(t)
	const bare = `"rules": {"spend": "50.00/month"}`
	digest := `"sha256": "` + strings.Repeat("a", 64) + `"`
	key := "/v1/keys/" + c.expect("POST /v1/keys", `{"plan": "team", "account": "b"}`, 200)["id"]
	c.expect("POST /v1/accounts/set", `{"account": "acme", `+bare+`}`, 400, "--cap 50.00/month")
	c.expect("POST /v1/accounts/set", `{"account": "acme", `+bare+`, "until": "2099-01-01"}`, 400, "--cap")
	c.expect("POST /v1/accounts/set", `{"account": "hobby", "plan": "geo", "limits": "30/month"}`, 400, "--cap 30/month")
	c.expect("POST /v1/keys", `{"plan": "team", "account": "b", `+bare+`}`, 400, "--cap")
	c.expect("POST "+key+"/edit", `{`+bare+`}`, 400, "--cap")
	c.expect("POST /v1/keys/import", `{"keys": [{`+digest+`, "plan": "team", "account": "b", `+bare+`}]}`, 200, "--cap", `"added":0`)

	// Any key's plan counts, and so does the account's own.
	c.expect("POST /v1/keys", `{"plan": "geo", "account": "hobby"}`, 200)
	c.expect("POST /v1/accounts/set", `{"account": "hobby", "limits": "30/month"}`, 400, "--cap")
	c.expect("POST /v1/accounts/set", `{"account": "c", "plan": "geo"}`, 200)
	c.expect("POST /v1/keys", `{"plan": "free", "account": "c", "limits": "30/month"}`, 400, "--cap")

	c.expect("POST /v1/accounts/set", `{"account": "acme", "rules": {"spend": {"rate": "0.50/month", "beyond": "credit"}}}`, 200)
	c.expectAdmitted("team", "/report", 2)
}

func TestAStoredOverrideOfAnAllowanceKeepsItsMeaning(t *testing.T) {
	c := newShop(t)
	made := c.expect("POST /v1/keys", `{"plan": "free", "account": "b", "limits": "7/month"}`, 200)
	key := "/v1/keys/" + made["id"]
	c.expect("POST "+key+"/plan", `{"plan": "geo"}`, 200)
	c.expect("POST "+key+"/edit", `{"name": "old"}`, 200)
	c.expect("POST "+key+"/rotate", "", 200)

	fresh := newShop(t)
	exported := string(must(json.Marshal(must(c.gate.Keys().Manager().Get(t.Context(), made["id"])))))
	fresh.expect("POST /v1/keys/import", `{"keys": [`+exported+`]}`, 200, `"added":1`)
	fresh.expect("POST /v1/check", `{"key": "`+made["key"]+`"}`, 200, `"beyond":"overage","limit":7`)
}
