package admin

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

func (c *client) raise(fields, until string, parts ...string) {
	c.t.Helper()
	c.expect("POST /v1/accounts/set", fmt.Sprintf(`{"account": "acme", %s, "until": %q}`, fields, until), 200, parts...)
}

// rates lists the limits that the key "k" gets under /chat.
func (c *client) rates() string {
	var d decision
	_ = json.Unmarshal([]byte(c.answer("POST /v1/check", `{"key": "k", "path": "/chat", "peek": true}`, 200)), &d)
	var rates []string
	for _, limit := range d.Limits {
		rates = append(rates, limit.Rate)
	}
	return strings.Join(rates, ", ")
}

func (c *client) expectRates(want string) {
	c.t.Helper()
	if got := c.rates(); got != want {
		c.t.Errorf("the limits are %q, want %q", got, want)
	}
}

func TestEachRaiseLastsUntilItsOwnEnd(t *testing.T) {
	c := newClient(t)
	c.raise(`"limits": "20/h"`, "2099-01-01")
	c.raise(`"rules": "{tokens: 500/h}"`, "2098-01-01")
	c.raise(`"limits": "30/h"`, "2097-01-01")
	c.expectRates("30 per hour, 500 per hour")

	c.raise(`"limits": "40/h"`, time.Now().Add(3*time.Second).Format(time.RFC3339))
	testenv.Eventually(t, "the short raise ends", func() bool { return c.rates() == "30 per hour, 500 per hour" })

	const second = `{"account": "acme", "raise": {"rules": "{tokens: 500/h}", "until": "2098-01-01T00:00:00Z"}}`
	c.expect("POST /v1/accounts/end-raise", second, 200)
	c.expect("POST /v1/accounts/end-raise", second, 400, "has ended")
	c.expectRates("30 per hour, 100 per hour")
	c.expect("POST /v1/accounts/set", `{"account": "acme", "until": ""}`, 400, "several raises")
	c.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 200)
	c.expectRates("20 per hour, 100 per hour")
	c.expect("POST /v1/accounts/set", `{"account": "acme", "limits": "15/h"}`, 200, "also replaces the raise 20/h until 2099")
	c.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 400, "no raise")
}

func TestOperatorsWhoRaiseAtOnceLoseNothing(t *testing.T) {
	c := newClient(t)
	const operators = 12
	var all sync.WaitGroup
	for i := range operators {
		all.Go(func() {
			c.send("POST /v1/accounts/set", fmt.Sprintf(`{"account": "acme", "limits": "%d/h", "until": "2099-01-01"}`, 20+i))
		})
	}
	all.Go(func() { c.send("POST /v1/accounts/set", `{"account": "acme", "rules": {"tokens": "7/h"}}`) })
	all.Wait()
	record := c.page("acme").Record
	if len(record.Raises()) != operators || record.Rules == "" {
		t.Errorf("%+v", record)
	}
}

func TestARaiseSaysWhatItDoes(t *testing.T) {
	c := newClient(t)
	const until = "2099-01-01"
	c.raise(`"limits": "20/h"`, until, `"raised":["pro/hour goes up from 10 to 20 per hour."]}`)
	c.raise(`"limits": "15/h"`, until, `Z"}],"warnings":["This lowers pro/hour from 20 to 15 per hour."]`)
	c.raise(`"limits": "5000/day"`, until, `"warnings":["This adds the limit pro/day, of 5000 per day, where the account had none."]`)
	c.raise(`"rules": {"tokens": "100/h"}`, until, `"warnings":["This makes no limit higher than it is now."]`)
	c.expect("POST /v1/keys", `{"plan": "prepaid", "account": "acme"}`, 200)
	c.raise(`"limits": {"rate": "50/month", "beyond": "credit"}`, until, "This adds the limit pro/month", "prepaid/month goes up from 0 to 50", "what it grows by is free")
}

func TestAKeySaysWhichPlanWins(t *testing.T) {
	c := newClient(t)
	key := "/v1/keys/" + c.expect("POST /v1/keys", `{"plan": "pro", "account": "b"}`, 200, `"status":"active","key"`)["id"]
	c.expect("POST /v1/accounts/set", `{"account": "b", "plan": "pro", "renews": "2027-01-15"}`, 200)
	const wins = "The key gets the plan pro, not prepaid"
	c.expect("POST "+key+"/plan", `{"plan": "prepaid"}`, 200, wins)
	c.expect("POST "+key+"/edit", `{"renews": "2027-01-20"}`, 200, "renews on 2027-01-15, not 2027-01-20")
	c.expect("POST "+key+"/rotate", "", 200, wins)
	c.expect("POST /v1/keys", `{"plan": "prepaid", "account": "b"}`, 200, wins)
	c.expectList("/v1/keys?", "account_plan", "pro, pro, pro")
}

func TestAPriceFactorIsCheckedKeptAndCleared(t *testing.T) {
	c := newClient(t)
	c.expect("POST /v1/accounts/set", `{"account": "acme", "price_factor": 1.2}`, 200, `"price_factor":"1.2"`)
	c.expect("POST /v1/accounts/set", `{"account": "acme", "price_factor": "dear"}`, 400, "price_factor")
	c.raise(`"limits": "20/h"`, "2099-01-01", `"price_factor":"1.2"`)
	c.expect("POST /v1/accounts/end-raise", `{"account": "acme"}`, 200)
	c.expect("POST /v1/accounts/set", `{"account": "acme", "price_factor": ""}`, 200, `{"account":"acme"}`)
}

func (c *client) page(account string) (page operator.AccountPage) {
	_ = json.Unmarshal([]byte(c.answer("GET /v1/accounts/show?account="+account, "", 200)), &page)
	return page
}

func (c *client) expectObstacles(account, want string) {
	c.t.Helper()
	var lines []string
	for _, o := range c.page(account).Obstacles {
		line := fmt.Sprint(o.Status, " ", o.Reason, " ", o.Limit, " ", strings.Join(o.KeyIDs, " "))
		if o.OnlyLarge {
			line += "large"
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	if got := strings.Join(lines, "; "); got != want {
		c.t.Errorf("%s has the obstacles %q, want %q", account, got, want)
	}
}

func TestTheGateSaysWhatWouldRefuseAnAccount(t *testing.T) {
	c := newClientWith(t, `
block: ["account:blocked", 192.0.2.9]
never_limit: ["account:friend"]
plans: {pro: {limits: 10/h}, tiny: {limits: 1/h}, closed: {limits: 0/h}, shop: {limits: 10/h}, single: {concurrent: 1}}
rules:
  - {name: reports, match: {path: /report, plan: shop}, charge: 0.25, limits: {rate: 0/month, beyond: credit}}
  - {name: exports, match: {path: /export}, by: [caller, "header:x-user"], limits: 1/h, ban: {after: 1, within: 1h, for: 1h}}`, nil)
	create := func(account, plan string) map[string]string {
		return c.expect("POST /v1/keys", fmt.Sprintf(`{"account": %q, "plan": %q}`, account, plan), 200)
	}
	check := func(key map[string]string, fields string, status int) {
		t.Helper()
		c.expect("POST /v1/check", fmt.Sprintf(`{"key": %q, "address": "192.0.2.1" %s}`, key["key"], fields), 200, fmt.Sprint(`"status":`, status))
	}

	small, large := create("mixed", "tiny"), create("mixed", "pro")
	c.expectObstacles("mixed", "")
	check(small, "", 200)
	c.expectObstacles("mixed", "429 limited tiny/hour "+small["id"])
	c.expect("POST /v1/keys/"+small["id"]+"/edit", `{"expires": "2020-01-01"}`, 200)
	c.expectObstacles("mixed", "401 unauthenticated "+small["id"])
	c.expect("POST /v1/bans", `{"account": "mixed", "for": "1h"}`, 200)
	check(large, "", 403)
	c.expectObstacles("mixed", "403 banned pro/ban; 401 unauthenticated "+small["id"])

	create("blocked", "pro")
	c.expectObstacles("blocked", "403 blocked")
	c.expect("GET /v1/obstacles?address=192.0.2.9", "", 200, "This address is blocked.", "An API key is required.")
	create("friend", "closed")
	c.expectObstacles("friend", "")

	create("child", "pro")
	c.expect("POST /v1/accounts/set", `{"account": "org", "plan": "pro"}`, 200)
	c.expect("POST /v1/accounts/set", `{"account": "child", "parent": "org"}`, 200)
	c.expect("POST /v1/accounts/suspend", `{"account": "org", "reason": "unpaid"}`, 200)
	c.expectObstacles("child", "402 suspended")

	exporter := create("exporter", "pro")
	for _, status := range []int{200, 429, 403} {
		check(exporter, `, "path": "/export", "headers": ["x-user: ann"]`, status)
	}
	c.expectObstacles("exporter", "403 banned exports/ban")

	check(create("busy", "single"), "", 200)
	c.expectObstacles("busy", "429 limited single/concurrent")

	shop := create("shop", "shop")
	c.expect("POST /v1/credit", `{"account": "shop", "rule": "reports", "amount": "0.10", "id": "a"}`, 200)
	check(shop, `, "path": "/report"`, 402)
	c.expectObstacles("shop", "402 limited reports/month")
	c.expect("POST /v1/credit", `{"account": "shop", "rule": "reports", "amount": "0.20", "id": "b"}`, 200)
	c.expectObstacles("shop", "")
	c.expect("POST /v1/check", `{"rule": "reports", "identity": "shop", "cost": 0.40}`, 200, `"status":402`)
	c.expectObstacles("shop", "402 limited reports/month large")
	c.expect("POST /v1/credit", `{"account": "shop", "rule": "reports", "amount": "0.10", "id": "c"}`, 200)
	c.expectObstacles("shop", "")
	c.expect("GET /v1/usage?account=shop", "", 200, `"used":0,"remaining":10`, `"credit":0.40`)
}

func TestABackoffIsAnObstacleThoughItsLimitHasRoom(t *testing.T) {
	c := newClientWith(t, "plans: {pro: {limits: 1/min, backoff: {max: 1h}}}\nkeys: {static: {key: k, plan: pro, account: acme}}", nil)
	for range 5 {
		c.expect("POST /v1/check", `{"key": "k"}`, 200)
	}
	c.raise(`"limits": "100/min"`, "2099-01-01")
	c.expect("POST /v1/check", `{"key": "k", "peek": true}`, 200, `"limit":"pro/backoff"`)
	c.expectObstacles("acme", "429 limited pro/backoff")
}

func TestANewBillingDayReachesAnIdleAccount(t *testing.T) {
	c := newClientWith(t, "plans: {pro: {limits: 10/month}}\nkeys: {static: {key: k, plan: pro, account: acme}}", nil)
	c.expect("POST /v1/check", `{"key": "k", "path": "/"}`, 200)
	now := time.Now().UTC()
	c.expect("POST /v1/accounts/set", fmt.Sprintf(`{"account": "acme", "renews": %q}`, now.Format(time.DateOnly)), 200)

	moved := store.Limit{Period: store.Month, Renews: store.Anniversary{Day: now.Day()}}
	_, want := moved.CalendarSpan(now)
	stored := must(ledger.Summarize(must(c.db.Read(t.Context(), []string{"plangate:{a:acme}"}))[0], now))
	if stored.Used != 1 || !stored.Expires.Equal(want) {
		t.Errorf("%d is used until %v, want 1 until %v", stored.Used, stored.Expires, want)
	}
}
