package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
)

// invoiceRows exports the daily detail, and sums it over the days, since a test may run at midnight.
func (s *stack) invoiceRows() string {
	rows, err := csv.NewReader(strings.NewReader(s.operate("usage --detail"))).ReadAll()
	noError(s.t, err)
	equal(s.t, "heading", strings.Join(rows[0], ","), "date,account,meter,model,amount,overage,credit")
	sums := map[string][3]int64{}
	for _, row := range rows[1:] {
		line := strings.Join(row[1:4], ",")
		sum := sums[line]
		for i, cell := range row[4:] {
			amount, err := money.Parse(cell)
			noError(s.t, err)
			sum[i] += amount
		}
		sums[line] = sum
	}
	var lines []string
	for _, line := range slices.Sorted(maps.Keys(sums)) {
		for _, amount := range sums[line] {
			line += "," + strings.TrimSuffix(money.Format(amount), ".00")
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

// expectInvoiceRows waits for the settlements, which follow their responses.
func (s *stack) expectInvoiceRows(want ...string) {
	s.t.Helper()
	var got string
	defer func() { equal(s.t, "invoice rows", got, strings.Join(want, "\n")) }()
	testenv.Eventually(s.t, "the export has the wanted rows", func() bool {
		got = s.invoiceRows()
		return got == strings.Join(want, "\n")
	})
}

func TestCreditAndOverageAreExactUnderParallelCalls(t *testing.T) {
	const policy = `
usage_history: 90d
usage_path: /usage
plans:
  prepaid: {limits: {rate: 5/month, beyond: credit}}
  metered: {limits: {rate: 10/month, beyond: overage, cap: 25}}
keys: {static: [{key: p, plan: prepaid, account: pre}, {key: m, plan: metered, account: post}]}
`
	onEachDurableStore(t, policy, func(t *testing.T, s *stack) {
		contains(t, s.operate("credit add --account pre --amount 20 --id pay-1"), "20 left")
		// The second replica gets the deposit again, as from a client that lost the first reply.
		_, again := callAdmin(t, s.replicas[1], operatorToken, "/v1/credit", `{"account": "pre", "amount": 20, "id": "pay-1"}`)
		contains(t, again, `"left":20,`, `"repeated":true`)
		contains(t, s.operateInVain("credit add --account pre --amount 21 --id pay-1"), "another amount")
		s.key("p").expectBurst("/", tally{200: 25, 402: 175})

		s.operate("credit add --account pre --amount 5 --id pay-2")
		contains(t, s.operate("credit add --account pre --amount -2 --id refund-2"), "3 left")
		s.key("p").until("/", hasStatus(200))
		contains(t, s.key("p").expect("/usage", 200).body, `"credit_used":21`, `"credit":2`)
		s.operate("reset --account pre")
		contains(t, s.operate("credit show --account pre"), "plan          23     21    2")
		contains(t, s.operate("credit show --account pre --deposits"), "pay-1", "-2      refund-2")

		equal(t, "admitted up to the cap", s.key("m").burst("/", 200)[200], 25)
		contains(t, s.key("m").expect("/usage", 200).body, `"overage":15`, `"cap":25`)
		contains(t, s.operate("usage --account post"), "15 overage, cap 25")
		s.expectInvoiceRows("post,plan,,25,15,0", "pre,plan,,26,0,21")
		contains(t, s.operate("accounts list --top 1"), "pre ")
	})
}

func TestAReserveIsHeldAgainstCreditAndAChargeIsSplitExactly(t *testing.T) {
	policy := keyed("{unlimited: true}") + `
usage_history: 90d
rules: {name: units, limits: {rate: 100/month, beyond: credit}, charge: {response_header: x-units, reserve: 150}}
`
	onEachDurableStore(t, policy, func(t *testing.T, s *stack) {
		contains(t, s.operateInVain("credit add --account acme --amount 60 --id a"), "name the rule", "units")
		s.operate("credit add --account acme --rule units --amount 60 --id a")
		reached, finish := s.overlap(s.key("k").with(answerHeader, "x-units:130"), "/", 2)
		equal(t, "requests whose reserve fits", reached, 1)
		s.awaitOnEachReplica("/v1/credit?account=acme", `"used":50,"left":10`)
		finish()
		s.awaitOnEachReplica("/v1/credit?account=acme", `"used":30,"left":30`)
		s.expectInvoiceRows("acme,plan,,1,0,0", "acme,units,,130,0,30")
	})
}

func TestCreditOutlivesAStoreThatGoesBackInTime(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: keyed("{limits: {rate: 0/month, beyond: credit}}"), door: "extauthz", redis: true, serve: withAdminAPI})
	s.operate("credit add --account acme --amount 10 --id first")
	s.key("k").expect("/", 200, 200, 200)
	s.redisServer.Do(t, "save")
	s.operate("credit add --account acme --amount 100 --id second")

	s.redisServer.Kill()
	s.redisServer.Restart(t)
	s.awaitOnEachReplica("/v1/credit?account=acme", `"left":107`)
	s.redisServer.Do(t, "flushall")
	s.awaitOnEachReplica("/v1/credit?account=acme", `"left":107`)
	contains(t, s.operate("credit add --account acme --amount 100 --id second"), "added before", "107 left")
}

func TestALostBalanceComesBackWithWhatLapses(t *testing.T) {
	t.Parallel()
	s := start(t, setup{policy: keyed("{limits: {rate: 0/month, beyond: credit}}"), door: "extauthz", redis: true, serve: withAdminAPI})
	s.operate("credit add --account acme --amount 100 --id paid")
	s.operate("credit add --account acme --amount 5 --id trial --expires 2999-01-01")
	s.key("k").expect("/", 200, 200, 200)

	s.redisServer.Do(t, "flushall")
	s.awaitOnEachReplica("/v1/credit?account=acme", `"left":102`)
	s.awaitOnEachReplica("/v1/credit?account=acme", `"lapsing":[{"amount":2,"expires":"2999-01-01T00:00:00Z"}]`)
	contains(t, s.operate("credit add --account acme --amount 5 --id trial --expires 2999-01-01"), "added before", "102 left")
}

func (c client) chatWith(model string) reply {
	body := fmt.Sprintf(`{"model": %q, "max_tokens": 100, "messages": [{"role": "user", "content": "Hello"}]}`, model)
	request, err := http.NewRequestWithContext(c.ctx, http.MethodPost, "http://"+c.address+"/v1/chat/completions", strings.NewReader(body))
	noError(c.t, err)
	request.Header.Set("Content-Type", "application/json")
	for header := range slices.Chunk(c.headers, 2) {
		request.Header.Add(header[0], header[1])
	}
	response, err := c.transport.RoundTrip(request)
	noError(c.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	noError(c.t, err)
	return reply{response.StatusCode, response.Header, string(answer)}
}

// TestTheLLMShopFromPriceListToInvoice runs examples/llm-shop.yaml.
func TestTheLLMShopFromPriceListToInvoice(t *testing.T) {
	var warned atomic.Bool
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var event struct{ Data struct{ Account string } }
		if json.NewDecoder(r.Body).Decode(&event) == nil && event.Data.Account == "globex" {
			warned.Store(true)
		}
	}))
	defer hook.Close()
	t.Setenv("HOOK_URL", hook.URL)
	t.Setenv("HOOK_SECRET", "whsec_"+strings.Repeat("c2VjcmV0", 4))
	policy, err := os.ReadFile("../examples/llm-shop.yaml")
	noError(t, err)
	vendor := httptest.NewServer(&mockllm.API{})
	defer vendor.Close()
	s := start(t, setup{policy: string(policy), door: "extauthz", redis: true, serve: withAdminAPI})
	s.apiAddress = vendor.Listener.Addr().String()
	s.client, s.proxy = s.startEnvoy("extauthz")

	customer := func(plan, account string) client {
		return s.with("authorization", "Bearer "+s.makeKey("keys create --plan "+plan+" --account "+account).Key)
	}
	prepaid := customer("prepaid", "acme")
	refused := prepaid.chatWith("large")
	equal(t, "status with no credit", refused.status, 402)
	contains(t, refused.body, `"error"`)
	s.operate("credit add --account acme --rule spend --amount 20.00 --id payment-1042")
	testenv.Eventually(t, "the top-up works", func() bool { return prepaid.with(mockllm.Cached, "400").chatWith("large").status == 200 })
	equal(t, "a small model", prepaid.chatWith("small").status, 200)
	equal(t, "a model with no price", prepaid.chatWith("invented").status, 400)

	enterprise := customer("enterprise", "globex")
	s.operate(`accounts set globex --rules {"spend":{"rate":"0.002/month","beyond":"overage"}}`)
	s.awaitOnEachReplica("/v1/usage?account=globex", `"limit":0.002,`)
	equal(t, "a call into overage", enterprise.chatWith("large").status, 200)

	s.expectInvoiceRows(
		"acme,large-tokens,large,40,0,0",
		"acme,plan,,2,0,0",
		"acme,spend,large,0.00175,0,0.00175",
		"acme,spend,small,0.000106,0,0.000106",
		"acme,tokens,large,940,0,0",
		"acme,tokens,small,940,0,0",
		"globex,large-tokens,large,40,0,0",
		"globex,plan,,1,0,0",
		"globex,spend,large,0.00265,0.00065,0",
		"globex,tokens,large,940,0,0",
	)
	contains(t, s.operate("usage --account acme"), `tokens/minute "large"`, `tokens/minute "small"`, "19.998144 left")
	contains(t, s.operate("usage --detail --json --account globex"), `"amount": 0.00265`, `"money": true`)
	testenv.Eventually(t, "the seller hears that globex has used its allowance", warned.Load)
}
