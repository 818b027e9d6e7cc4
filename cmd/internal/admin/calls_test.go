package admin

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/plangate/plangate/gate/operator"
)

func (c *client) calls(query string) (page operator.CallPage) {
	c.t.Helper()
	err := json.Unmarshal([]byte(c.answer("GET /v1/calls?"+query, "", 200)), &page)
	if err != nil {
		c.t.Fatal(err)
	}
	return page
}

func TestABillingSystemComesBackWithItsCursor(t *testing.T) {
	root := newShop(t)
	billing := root.as("billing")
	cursor := billing.calls("").Cursor
	seen := map[string]bool{}
	for _, calls := range []int{3, 0, 1} {
		for range calls {
			root.expect("POST /v1/check", `{"key": "team", "path": "/report"}`, 200, `"allowed":true`)
		}
		want := len(seen) + calls
		for isLast := false; !isLast; {
			page := billing.calls("limit=2&cursor=" + cursor)
			for _, call := range page.Items {
				if seen[call.ID] {
					t.Errorf("%s came twice", call.ID)
				}
				seen[call.ID] = true
			}
			cursor = page.Cursor
			isLast = page.Next == ""
		}
		if len(seen) != want {
			t.Fatalf("%d calls have come, want %d", len(seen), want)
		}
	}
	billing.expect("GET /v1/calls?cursor="+cursorOf("99"), "", 409, "past the latest record")
	billing.expect("GET /v1/calls?account=acme&cursor="+cursor, "", 400, "cursor")
}

func TestACorrectionReturnsCreditOnceAndOnlyForAnAdmin(t *testing.T) {
	root := newShop(t)
	root.expect("POST /v1/credit", `{"account": "acme", "rule": "spend", "amount": "0.25", "id": "pay"}`, 200)
	root.expectAdmitted("team", "/report", 5)
	id := root.calls("account=acme").Items[0].ID
	correction := `{"id": "` + id + `", "cost": "0.00", "reason": "cut off"}`
	for _, role := range []string{"billing", "support"} {
		root.as(role).expect("POST /v1/calls/correct", correction, 403, "needs the role admin")
	}

	root.expect("POST /v1/calls/correct", correction, 200, `"before":0.25,"cost":0.00`, `"cost":-0.25,"overage":0.00,"credit":-0.25`)
	root.expect("POST /v1/calls/correct", correction, 200, `"before":0.00,"cost":0.00}`)
	root.expectList("/v1/calls?id="+id, "cost", "0.25, -0.25")
	root.expect("GET /v1/credit?account=acme", "", 200, `"used":0.00,"left":0.25`)
	root.expect("GET /v1/usage/detail?account=acme", "", 200, `"amount":1.00,"overage":0.00,"credit":0.00`)
	trail := root.answer("GET /v1/audit?account=acme", "", 200, `"old":{"call":"`+id+`","cost":0.25}`, `"cost":0.00,"reason":"cut off"`)
	if strings.Count(trail, "correct call") != 1 {
		t.Errorf("the trail has %s", trail)
	}
	root.expectAdmitted("team", "/report", 1)
	root.expect("GET /v1/books/check", "", 200, `"differences":[]`)
}

func TestBadQuestionsAboutCallsNameTheirCause(t *testing.T) {
	c := newShop(t)
	c.expectAdmitted("team", "/report", 4)
	id := c.calls("account=acme").Items[0].ID
	correct := func(id, cost, reason string, status int, parts ...string) {
		t.Helper()
		c.expect("POST /v1/calls/correct", `{"id": "`+id+`", "cost": "`+cost+`", "reason": "`+reason+`"}`, status, parts...)
	}
	correct("none", "0", "x", 404, "no call with this id")
	correct(id, "-0.10", "x", 400, "the whole call")
	correct(id, "", "x", 400, "cost")
	correct(id, "0.10", " ", 400, "reason")
	correct(id, "0.10", `a\u0000`, 400, "reason")
	correct(" "+id+" ", "0.10", "x", 200)
	correct(c.calls("id=" + id).Items[1].ID, "0", "x", 400, "is a correction")

	c.expect("GET /v1/calls?id="+id+"&account=maps", "", 400, "names one call")
	c.expect("GET /v1/calls?key=team", "", 400, "a key's id")
	c.expect("GET /v1/calls?from=2028-01-02&to=2028-01-01", "", 400, "from is after to")
	c.expect("GET /v1/calls?to=2020-01-01", "", 200, `"items":[]`)
	c.expect("GET /v1/calls?account=a%00", "", 400)
	c.expect("GET /v1/usage/detail?by=key,model", "", 400, "key, user and plan")
	c.expect("GET /v1/usage/detail?by=+Plan,KEY&account=acme", "", 200, `"plan":"team"`, `"key_id":"`)
	c.expect("GET /v1/usage/detail?cursor="+cursorOf(`{"Day": "\u0000"}`), "", 400, "cursor")
}
