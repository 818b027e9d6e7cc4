package admin

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/keys"
)

func TestAKeysCapOutlastsItsRotationAndSupportsReset(t *testing.T) {
	c := newShop(t)
	first := c.expect("POST /v1/keys", `{"plan": "team", "account": "acme", "cap": "0.50/month"}`, 200)
	c.expectAdmitted(first["key"], "/report", 2)
	second := c.expect("POST /v1/keys/"+first["id"]+"/rotate", "", 200, `"cap":"0.50/month"`)
	c.expectAdmitted(second["key"], "/report", 0)
	third := c.expect("POST /v1/keys/"+second["id"]+"/rotate", `{"cap": "0.75/month"}`, 200, `"lineage":"`+first["id"])
	c.expectAdmitted(third["key"], "/report", 1)

	c.as("support").expect("POST /v1/reset", `{"account": "acme"}`, 200, "the caps")
	c.expectAdmitted(third["key"], "/report", 0)
	c.expect("POST /v1/reset", `{"account": "acme"}`, 200)
	c.expectAdmitted(third["key"], "/report", 3)
	c.expect("POST /v1/keys/"+third["id"]+"/edit", `{"cap": ""}`, 200)
	c.expectAdmitted(third["key"], "/report", 1)
}

func TestAnAccountsCapAndAllowAreCheckedShownAndCleared(t *testing.T) {
	c := newShop(t)
	key := c.expect("POST /v1/keys", `{"plan": "free", "account": "b", "cap": "5/h", "allow": {"paths": ["/a", "/b"]}}`, 200)["key"]
	c.expect("POST /v1/accounts/set", `{"account": "b", "cap": "lots"}`, 400, "cap")
	c.expect("POST /v1/accounts/set", `{"account": "b", "allow": {"path": "/a"}}`, 400, "allow")
	c.expect("POST /v1/accounts/set", `{"account": "b", "cap": "2/h", "until": "2099-01-01"}`, 400, "does not end")
	c.expect("POST /v1/accounts/set", `{"account": "b", "cap": "2/h", "allow": "{paths: [/b, /c]}"}`, 200)
	c.expectAdmitted(key, "/a", 0)
	c.expectAdmitted(key, "/c", 0)
	c.expectAdmitted(key, "/b", 2)
	c.expectObstacles("b", "429 limited account-cap/hour; 402 limited spend/month")
	c.expect("GET /v1/audit?account=b", "", 200, `"new":{"account":"b","cap":"2/h","allow":"{paths: [/b, /c]}"}`)
	if usage := c.answer("GET /v1/usage?account=b", "", 200, "account-cap/hour"); strings.Contains(usage, "key-cap") {
		t.Errorf("the account's usage has a key's cap: %s", usage)
	}

	c.expect("POST /v1/accounts/set", `{"account": "b", "cap": "", "allow": ""}`, 200, `{"account":"b"}`)
	c.expectAdmitted(key, "/a", 3)
	c.expect("GET /v1/accounts/show?account=b", "", 200, `"cap":"5/h"`, `"own_limits":[{"name":"key-cap/hour"`)
}

func TestAnExportKeepsCapAndAllow(t *testing.T) {
	c := newShop(t)
	made := c.expect("POST /v1/keys", `{"plan": "free", "account": "b", "cap": "2/h", "allow": "{paths: /a}"}`, 200)
	exported := string(must(json.Marshal(must(c.gate.Keys().Manager().Get(t.Context(), made["id"])))))
	fresh := newShop(t)
	fresh.expect("POST /v1/keys/import", `{"keys": [`+strings.Replace(exported, "2/h", "2/", 1)+`]}`, 200, `"added":0`, "cap")
	fresh.expect("POST /v1/keys/import", `{"keys": [`+exported+`]}`, 200, `"added":1`)
	fresh.expectAdmitted(made["key"], "/b", 0)
	fresh.expectAdmitted(made["key"], "/a", 2)
}

func TestALookupsUnreadableAllowIsAFailureThatNoEarlierAnswerHides(t *testing.T) {
	var allow atomic.Pointer[keys.Text]
	allow.Store(new(keys.Text))
	source := func(context.Context, string) (*keys.Answer, error) {
		return &keys.Answer{Plan: "pro", Account: "b", Allow: *allow.Load()}, nil
	}
	c := newClientWith(t, "plans: {pro: {limits: 10/h}}\nkeys: {lookup: {cache: 1s}}", source)
	gets := func(status string) func() bool {
		return func() bool {
			return strings.Contains(c.answer("POST /v1/check", `{"key": "looked-up", "peek": true}`, 200), `"status":`+status)
		}
	}
	testenv.Eventually(t, "the key works", gets("200"))
	allow.Store(new(keys.Text("{path: /a}")))
	testenv.Eventually(t, "the key fails", gets("503"))
	allow.Store(new(keys.Text("{paths: /a}")))
	testenv.Eventually(t, "the key is narrowed", gets("403"))
}
