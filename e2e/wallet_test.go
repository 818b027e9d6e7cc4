package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plangate/plangate/gate/operator"
	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/internal/testing/mockllm"
	"github.com/plangate/plangate/internal/testing/testenv"
	"github.com/plangate/plangate/store/verdicts"
)

// walletPolicy has the prices of providersBill. Each account's key is its name.
const walletPolicy = `
usage_history: 90d
prices: [{model: large, input: 2.50, output: 10}]
plans:
  prepaid: {unlimited: true, rules: {spend: {rate: 0/month, beyond: credit}}}
  team: {unlimited: true, rules: {spend: {rate: 0.0053/month, beyond: credit}}}
  enterprise: {unlimited: true, rules: {spend: {rate: 0.002/month, beyond: overage}}}
  slow: {unlimited: true, rules: {tokens: 1000/min}}
  fast: {unlimited: true, rules: {tokens: 80000/min}}
rules:
  - {name: spend, match: {path: /v1/**}, limits: 1000.00/month, charge: {llm: cost}}
  - {name: fee, match: {path: /v1/completions}, limits: {rate: 0.00/month, beyond: credit}, charge: 0.01}
  - {name: tokens, match: {path: /v1/**}, limits: 100000000/min, charge: {llm: total_tokens}}
keys:
  static:
`

// walletShop is walletPolicy in front of a model that can be made to wait.
type walletShop struct {
	shop
	book *mockllm.Book
	// paused is locked while the model is to hold its answers. arrived counts the calls that have reached it.
	paused  sync.RWMutex
	arrived atomic.Int64
}

// openWalletShop takes accounts as "NAME PLAN".
func openWalletShop(t *testing.T, store string, accounts ...string) *walletShop {
	policy := walletPolicy
	for _, account := range accounts {
		name, plan, _ := strings.Cut(account, " ")
		policy += fmt.Sprintf("    - {key: %s, account: %[1]s, plan: %s}\n", name, plan)
	}
	s := &walletShop{book: &mockllm.Book{}}
	model := &mockllm.API{Book: s.book}
	s.shop = openShop(t, setup{policy: policy, door: "extproc", store: store}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.arrived.Add(1)
		s.paused.RLock()
		defer s.paused.RUnlock()
		model.ServeHTTP(w, r)
	}))
	return s
}

// ask calls the model with no limit on its output. By default that costs 0.00265.
func (s *walletShop) ask(account, path, prompt string, headers ...string) int {
	body := fmt.Sprintf(`{"model": "large", "messages": [{"role": "user", "content": %q}]}`, prompt)
	request, err := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://"+s.address+path, strings.NewReader(body))
	noError(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Api-Key", account)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.transport.RoundTrip(request)
	noError(s.t, err)
	defer response.Body.Close()
	var answer json.RawMessage
	_ = json.NewDecoder(response.Body).Decode(&answer) // Only the status matters.
	return response.StatusCode
}

// expectChats makes one call after another.
func (s *walletShop) expectChats(account string, statuses ...int) {
	s.t.Helper()
	for i, want := range statuses {
		equal(s.t, fmt.Sprint(account, "'s call ", i), s.ask(account, chatPath, "hello"), want)
		s.awaitSettled()
	}
}

// together starts some calls, and runs meanwhile once each is refused or has reached the model. It returns how many did.
func (s *walletShop) together(calls int, account string, meanwhile func(), headers ...string) int {
	s.paused.Lock()
	before := s.arrived.Load()
	var refused atomic.Int64
	var all sync.WaitGroup
	for range calls {
		all.Go(func() {
			if s.ask(account, chatPath, "hello", headers...) != http.StatusOK {
				refused.Add(1)
			}
		})
	}
	func() {
		defer s.paused.Unlock()
		testenv.Eventually(s.t, "each call is refused or waits", func() bool { return refused.Load()+s.arrived.Load()-before == int64(calls) })
		meanwhile()
	}()
	all.Wait()
	s.awaitSettled()
	return calls - int(refused.Load())
}

// deposit waits until no replica repeats an earlier refusal.
func (s *walletShop) deposit(account, amount string) {
	s.stack.operate("credit add --id pay-1 --rule spend --account " + account + " --amount " + amount)
	time.Sleep(verdicts.Lifetime)
}

func (s *walletShop) wallet(account string) operator.Balance {
	var balances []operator.Balance
	noError(s.t, json.Unmarshal([]byte(s.stack.operate("credit show --json --account "+account)), &balances))
	equal(s.t, account+"'s balances", len(balances), 1)
	return balances[0]
}

func (s *walletShop) millionths(amount json.Number) int {
	count, err := money.Parse(amount.String())
	noError(s.t, err)
	return int(count)
}

func (s *walletShop) left(account string) int { return s.millionths(s.wallet(account).Left) }

// served is what the model's own book has for an account, in millionths.
func (s *walletShop) served(account string) int { return providersBill(s.book.Of(account)) }

// setAccount waits until every replica knows of the change, which shows as some text.
func (s *walletShop) setAccount(account, flags, shown string) {
	s.stack.operate("accounts set " + account + " " + flags)
	s.stack.awaitOnEachReplica("/v1/usage?account="+account, shown)
}

func TestTheWalletAgreesWithTheModelsBook(t *testing.T) {
	t.Parallel()
	for name, url := range map[string]func(*testing.T) string{
		"redis":   func(*testing.T) string { return "" },
		"cluster": func(t *testing.T) string { return testenv.StartCluster(t).URL() },
	} {
		t.Run(name, func(t *testing.T) {
			s := openWalletShop(t, url(t), "both prepaid", "poor prepaid", "rich prepaid", "capped enterprise", "trial prepaid", "big enterprise",
				"slow slow", "fast fast", "org prepaid", "child prepaid", "ward prepaid", "company team", "unit team", "intern prepaid")
			for _, test := range []func(*walletShop){testOneBalance, testBound, testGuesses, testLapse, testGoodwill, testParents} {
				test(s)
			}
		})
	}
}

func testOneBalance(s *walletShop) {
	s.stack.operate("credit add --account both --rule fee --amount 0.02 --id pay-1")
	contains(s.t, s.stack.operate("credit add --account both --rule spend --amount 0.02 --id pay-1"), "added before", "0.02 left")
	equal(s.t, "a call under both rules", s.ask("both", "/v1/completions", "hello"), 200)
	s.awaitSettled()
	equal(s.t, "one whose fee does not fit", s.ask("both", "/v1/completions", "hello"), 402)
	s.expectChats("both", 200)
	equal(s.t, "left after two calls and a fee", s.left("both"), 20_000-10_000-s.served("both"))
}

func testBound(s *walletShop) {
	long := []string{mockllm.Output, "100000"}
	s.deposit("poor", "0.05")
	equal(s.t, "calls that pass a low balance", s.together(4, "poor", func() {}, long...), 1)
	equal(s.t, "the debt", s.left("poor"), 50_000-s.served("poor"))

	s.deposit("rich", "20.00")
	equal(s.t, "calls that a high balance covers", s.together(8, "rich", func() {}), 8)
	equal(s.t, "the high balance", s.left("rich"), 20_000_000-s.served("rich"))

	s.setAccount("capped", "--cap 0.05/month", `"limit":0.05`)
	equal(s.t, "calls that pass a cap", s.together(4, "capped", func() {}, long...), 1)
	s.expectChats("capped", 429)
}

func testGuesses(s *walletShop) {
	s.expectChats("slow", 200)
	equal(s.t, "a long prompt", s.ask("fast", chatPath, strings.Repeat(" the", 60_000)), 200)
	equal(s.t, "a prompt that cannot fit", s.ask("slow", chatPath, strings.Repeat(" the", 2000)), 429)
}

func testLapse(s *walletShop) {
	contains(s.t, s.stack.operateInVain("credit add --account trial --rule wallet --amount 1.00 --id late --expires 2020-01-01"), "in the past")
	s.deposit("trial", "10.00")
	s.stack.operate("credit add --account trial --rule wallet --amount 1.00 --id trial --expires 8s")
	lapses := s.wallet("trial").Lapsing[0].Expires
	s.together(3, "trial", func() {
		time.Sleep(time.Until(lapses) + 50*time.Millisecond)
	})
	equal(s.t, "lasting credit after calls that began in the trial", s.left("trial"), 10_000_000)
	equal(s.t, "what lapsed", s.millionths(s.wallet("trial").Lapsed), 1_000_000-s.served("trial"))
}

func testGoodwill(s *walletShop) {
	s.deposit("big", "0.004")
	s.together(3, "big", func() {})
	equal(s.t, "goodwill left", s.left("big"), 0)
	served := int64(s.served("big"))
	contains(s.t, s.stack.invoiceRows(), fmt.Sprintf("big,spend,large,%s,%s,0.004\n", money.Format(served), money.Format(served-6000)))
}

func testParents(s *walletShop) {
	// The child pays while it can, and then its parent does.
	s.setAccount("child", "--parent org", `"parent":"org"`)
	s.deposit("child", "0.00265")
	isBlocked := func() bool {
		var page struct{ Obstacles []struct{ Rule string } }
		noError(s.t, json.Unmarshal([]byte(s.stack.operate("accounts show child --json")), &page))
		return slices.Contains(page.Obstacles, struct{ Rule string }{"spend"})
	}
	equal(s.t, "a child with credit is shown as refused", isBlocked(), false)
	s.expectChats("child", 200, 402)
	equal(s.t, "one with none is shown as refused", isBlocked(), true)
	s.deposit("org", "20.00")
	s.expectChats("child", 200)
	s.together(4, "child", func() {})
	equal(s.t, "the child's balance", s.left("child"), 0)
	equal(s.t, "the parent's balance", s.left("org"), 20_000_000+2650-s.served("child"))

	// This parent has no beyond.
	s.setAccount("guardian", "--plan fast", `"plan":"fast"`)
	s.setAccount("ward", "--parent guardian", `"parent":"guardian"`)
	s.expectChats("ward", 402)
	s.deposit("guardian", "0.0053")
	s.expectChats("ward", 200, 200, 402)
	equal(s.t, "what the guardian has served", s.served("ward"), 5300)
	contains(s.t, s.stack.invoiceRows(), "guardian,spend,large,0.0053,0,0.0053", "ward,spend,large,0.0053,0,0\n")

	// A parent's overage funds nobody.
	s.setAccount("intern", "--parent big", `"parent":"big"`)
	s.expectChats("intern", 402)
	s.stack.operate("credit add --account big --rule spend --amount 0.00265 --id more")
	time.Sleep(verdicts.Lifetime)
	s.expectChats("intern", 200, 402)
	equal(s.t, "the goodwill after the intern's call", s.left("big"), 2650-s.served("intern"))

	// What two plans include does not add up.
	s.setAccount("unit", "--parent company", `"parent":"company"`)
	s.deposit("company", "0.00265")
	s.expectChats("unit", 200, 200, 200, 402)
	equal(s.t, "the company's balance", s.left("company"), 5300+2650-s.served("unit"))
}
