package admin

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

func TestEveryOperationIsHeldToItsRole(t *testing.T) {
	root := newClient(t)
	mayCall := map[string][]string{
		"read":    {"read"},
		"support": {"read", "support"},
		"billing": {"billing"},
		"check":   {"check"},
		"admin":   {"read", "support", "billing", "check", "admin"},
	}
	// An operation not listed here must be a GET, or need admin.
	openToOthers := map[string]string{
		"POST /v1/explain": "read", "POST /v1/check": "check", "POST /v1/settle": "check", "POST /v1/reset": "support",
		"POST /v1/descriptors/usage": "read", "POST /v1/descriptors/reset": "support",
		"POST /v1/bans": "support", "POST /v1/bans/lift": "support", "POST /v1/accounts/set": "support",
		"POST /v1/accounts/end-raise": "support", "POST /v1/accounts/search": "read", "POST /v1/keys/search": "read",
		"POST /v1/credit": "billing", "POST /v1/calls/search": "read",
	}
	for role, included := range mayCall {
		holder := root.as(role)
		for pattern, needed := range describedRoles(t) {
			isRead := strings.HasPrefix(pattern, "GET ") && needed == "read"
			if !isRead && needed != "admin" && openToOthers[pattern] != needed {
				t.Errorf("%s is open to %s", pattern, needed)
			}
			body := ""
			if pattern == "POST /v1/accounts/set" {
				body = `{"account": "acme", "limits": "20/h", "until": "2099-01-01"}`
			}
			line := strings.Replace(pattern, "{id}", "0123456789abcdef", 1)
			status, answer, _ := holder.send(line, body)
			isForInvoices := strings.HasPrefix(pattern, "GET /v1/usage") || pattern == "GET /v1/calls" || pattern == "POST /v1/calls/search"
			isAllowed := slices.Contains(included, needed) || role == "billing" && isForInvoices
			if (status != http.StatusForbidden) != isAllowed || status == http.StatusUnauthorized {
				t.Errorf("%s, which needs %s, as %s: %d %s", pattern, needed, role, status, answer)
			}
			stranger := *root
			stranger.token = ""
			stranger.expect(line, body, 401)
		}
	}
}

func TestSupportMayGiveOnlyARaiseThatEnds(t *testing.T) {
	support := newClient(t).as("support")
	for _, fields := range []string{
		`"limits": "20/h"`,
		`"limits": "20/h", "until": ""`,
		`"until": "2099-01-01"`,
		`"plan": "prepaid", "limits": "20/h", "until": "2099-01-01"`,
		`"parent": "", "limits": "20/h", "until": "2099-01-01"`,
		`"price_factor": 0.1, "limits": "20/h", "until": "2099-01-01"`,
		`"cap": "", "limits": "20/h", "until": "2099-01-01"`,
		`"allow": "", "limits": "20/h", "until": "2099-01-01"`,
		`"renews": "2027-01-05", "limits": "20/h", "until": "2099-01-01"`,
	} {
		support.expect("POST /v1/accounts/set", `{"account": "acme", `+fields+`}`, 403, "needs the role admin")
	}
	support.expect("POST /v1/accounts/set", `{"account": "acme", "rules": {"tokens": "500/h"}, "until": "2099-01-01"}`, 200, "temporary")
}

func TestOnlyABearerOfTheTokenIsLetIn(t *testing.T) {
	api := newClient(t).api
	for header, want := range map[string]int{
		"Bearer root-s3cret": 200, "bearer root-s3cret": 200,
		"Bearer root-s3cre": 401, "Basic root-s3cret": 401, "root-s3cret": 401, "Bearer pgt_guess": 401, "": 401,
	} {
		request := httptest.NewRequest(http.MethodGet, "/v1/whoami", nil)
		request.Header.Set("Authorization", header)
		recorder := httptest.NewRecorder()
		api.ServeHTTP(recorder, request)
		if recorder.Code != want {
			t.Errorf("%q: %d, want %d", header, recorder.Code, want)
		}
	}
}

func TestATokensNameIsFreeAgainOnceItIsRevoked(t *testing.T) {
	root := newClient(t)
	first := root.as("read")
	root.expect("POST /v1/tokens", `{"name": "READ", "role": "admin"}`, 400, "exists")
	root.expect("POST /v1/tokens", `{"name": "root", "role": "read"}`, 400, "started with")
	root.expect("POST /v1/tokens", `{"name": "a", "role": "owner"}`, 400, "a role is")
	root.expect("POST /v1/tokens/revoke", `{"name": "nobody"}`, 404)
	root.expect("POST /v1/tokens/revoke", `{"name": "read"}`, 200)
	second := root.as("read")
	first.expect("GET /v1/whoami", "", 401)
	second.expect("GET /v1/whoami", "", 200, `"name":"read"`)
}

func TestTheTrailHasWhoChangedWhatAndNoSecret(t *testing.T) {
	root := newClient(t)
	support := root.as("support")
	made := root.expect("POST /v1/keys", `{"plan": "pro", "account": "acme"}`, 200)
	root.expect("POST /v1/keys/"+made["id"]+"/plan", `{"plan": "prepaid"}`, 200)
	root.expect("POST /v1/accounts/set", `{"account": "acme", "limits": "20/h"}`, 200)
	root.expect("POST /v1/accounts/set", `{"account": "acme", "limits": "30/h"}`, 200)
	root.expect("POST /v1/accounts/set", `{"account": "acme", "limits": "nonsense"}`, 400)
	root.expect("POST /v1/check", `{"key": "k", "cost": 4}`, 200)
	root.expect("POST /v1/reset", `{"account": "acme"}`, 200)
	support.expect("POST /v1/bans", `{"address": "192.0.2.7", "for": "1h"}`, 200)

	root.expectList("/v1/audit?account=acme", "action", "reset, set account, set account, set plan, create key")
	root.expectList("/v1/audit?", "who", "support, root, root, root, root, root, root")
	trail := root.answer("GET /v1/audit", "", 200,
		`"old":{"pro/hour":"4"},"new":{"pro/hour":"0"}`,
		`"old":{"account":"acme","limits":"20/h"},"new":{"account":"acme","limits":"30/h"}`)
	for _, secret := range []string{made["key"], support.token, "sha256"} {
		if strings.Contains(trail, secret) {
			t.Errorf("the trail has %s", secret)
		}
	}
}
