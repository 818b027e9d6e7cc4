package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// importKeys gives each account a managed key on the plan pro. The key of the first is "key-0", and so on.
func (s *stack) importKeys(accounts []string) {
	const keysPerCall = 500
	for first := 0; first < len(accounts); first += keysPerCall {
		var records []map[string]string
		for i := first; i < min(first+keysPerCall, len(accounts)); i++ {
			digest := sha256.Sum256(fmt.Append(nil, "key-", i))
			records = append(records, map[string]string{"sha256": fmt.Sprintf("%x", digest), "plan": "pro", "account": accounts[i]})
		}
		body, err := json.Marshal(map[string][]map[string]string{"keys": records})
		noError(s.t, err)
		// An import is safe to repeat, and a busy store may take longer than plangate waits.
		testenv.Eventually(s.t, "the keys are imported", func() bool { return s.postAsOperator("/v1/keys/import", body) == http.StatusOK })
	}
}

// postAsOperator returns the status of a call to the admin API.
func (s *stack) postAsOperator(path string, body []byte) int {
	request, err := http.NewRequest(http.MethodPost, "http://"+s.replicas[0].Admin+path, bytes.NewReader(body))
	noError(s.t, err)
	request.Header.Set("authorization", "Bearer "+operatorToken)
	response, err := http.DefaultClient.Do(request)
	noError(s.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

// numberedAccounts returns so many names, in order.
func numberedAccounts(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("customer-%05d", i)
	}
	return names
}

func TestDashboardFindsAndRanksAmong10000Accounts(t *testing.T) {
	// SQLite is compiled into plangate, where the race detector makes it many times slower.
	s, b := signedIn(t, setup{store: testenv.StartRedis(t).URL(), books: postgresBooks})
	s.importKeys(append(numberedAccounts(9999), "Northwind Traders"))
	s.key("key-9998").until("/", hasStatus(429))
	s.key("key-5000").expect("/", 200, 200)
	s.key("key-7").expect("/", 200)
	other := s.makeKey("keys create --account customer-04321 --plan gold")

	b.click("Accounts")
	b.see("of all accounts", "customer-09998 pro 3 100% of pro/hour customer-05000 pro 2 66% of pro/hour customer-00007 pro 1 ")
	b.expectFitsAPhone("accounts")
	b.click("Near a limit")
	lacks(t, b.see("1 account at 80% of a limit or more", "customer-09998"), "customer-05000")

	b.find("NORTHW")
	b.see("Northwind Traders as of", "pro/hour 3 per hour 0 3 ")
	b.find(other.ID)
	b.see("customer-04321 as of")
	b.find("-0999")
	b.see("customer-09990", "9 accounts")
	b.find("nobody")
	b.see("No account has “nobody” in its name")
	b.find(other.Key)
	b.see("That is a key, not its id.")
	lacks(t, inBrowser(b, chromedp.Location()), other.Key)

	b.click("Keys")
	b.see("The first 100 keys")
	b.submit("Filter", "search", "northwind")
	b.see("Northwind Traders pro", "1 key")
	b.submit("Filter", "search", "nobody")
	b.see("No managed key fits this filter.")
}

func TestDashboardAnswersWhyAnAccountIsRefused(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	pro := s.makeKey("keys create --account acme --plan pro --name website")
	gold := s.makeKey("keys create --account acme --plan gold --name batch-jobs")
	s.key(pro.Key).expect("/export", 200, 429)
	s.key(pro.Key).expect("/", 200, 200, 429, 429)
	_, finish := s.overlap(s.key(gold.Key), "/", 2)
	defer finish()

	b.find("ACM")
	b.see("429 Key "+pro.ID+" (website): The limit pro/hour (3 per hour) is used up.",
		"Key "+pro.ID+" (website), under the rule exports: The limit exports/hour (1 per hour) is used up.",
		"The latest refusal was at", "gold/concurrent 10 at once 2 8", "2 429 limited pro/hour "+pro.ID, "1 429 limited exports/hour", "5 today, 5 in 30 days", "create key")
	b.expectFitsAPhone("account")
	b.resize(phoneWidth)
	b.find("acme")
	b.see("The limit pro/hour")
	b.expectOnScreen("main .notice")
}

func TestDashboardChangesAnAccount(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	customer := s.key("secret-key")
	customer.expect("/", 200, 200, 200, 429)
	b.click(hostileAccount)
	b.see(hostileAccount+" as of", "pro/hour 3 per hour 3 0 ")

	b.change("Raise limits", "Raise", "limits", "5/h, 2000/month", "until", "2099-01-02T03:04")
	b.see("pro/hour 5 per hour 3 2 ", "Raise [5/h,2000/month], until Jan 2, 2099")
	customer.until("/", hasStatus(200))
	b.change("End raise", "End it")
	b.see("pro/hour 3 per hour 4 0 ")
	b.change("Reset counters", "Reset")
	b.see("pro/hour 3 per hour 0 3 ", "pro/hour: 4 → 0")

	customer.expect("/report", 402)
	b.change("Add credit", "Add", "amount", "1.50", "id", "invoice-7")
	b.see("Wallet 1.50 0.00 1.50", "add credit meter: reports")
	customer.until("/report", hasStatus(200))
	b.change("Add credit", "Add", "amount", "1.50", "id", "invoice-7")
	b.see("Nothing was added", "Wallet 1.50 0.25 1.25", "0.25 today")

	b.change("Change plan", "Change", "plan", "gold")
	b.see("gold/hour 100 per hour", "plan: none → gold")
	customer.until("/", onPlan("gold"))

	b.change("Suspend", "Suspend", "reason", "<b>Unpaid</b>")
	b.see("402 This account is suspended: <b>Unpaid</b>")
	customer.until("/", hasStatus(402))
	equal(t, "elements made of a caller's text", b.count("main img, main b"), 0)
	b.expectFitsAPhone("changed-account")
	b.change("Resume", "Resume")
	customer.until("/", hasStatus(200))

	b.click("Changes")
	b.see("resume account " + hostileAccount)
	b.expectFitsAPhone("changes")
}

func TestDashboardWorksByKeyboardAlone(t *testing.T) {
	s, b := signedIn(t, setup{})
	customer := s.key("secret-key")
	customer.expect("/", 200, 200, 200, 429)

	b.tabTo("Find an account, an address, or the id of a key or a call")
	b.press("IMG" + kb.Enter)
	b.see("The limit pro/hour (3 per hour) is used up.")

	b.tabTo("Reset counters")
	b.press(kb.Enter + kb.Escape)
	b.expectFocus("Reset counters")
	b.press(kb.Enter)
	b.expectFocus("Reset")
	b.press(kb.Enter)
	b.see("pro/hour 3 per hour 0 3 ")
	b.expectFocus("Reset counters")
	customer.expect("/", 200)

	b.tabTo("Table for plan")
	b.press(kb.Enter)
	_, table, _ := strings.Cut(b.see("Date Amount"), "Date Amount")
	equal(t, "today's amount", strings.Fields(table)[1], "3")
}
