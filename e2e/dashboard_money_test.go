package e2e

import (
	"encoding/json"
	"testing"

	"github.com/chromedp/chromedp"
)

func (s *stack) makeToken(role string) string {
	var made struct{ Token string }
	noError(s.t, json.Unmarshal([]byte(s.operate("tokens create --json --name a-"+role+" --role "+role)), &made))
	return made.Token
}

func TestDashboardSetsCapsAndAccessAndExplainsA403(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	key := s.makeKey(`keys create --account acme --plan gold --name browser --cap 2/h --allow {"paths":["/lookup","/report"]}`)
	customer := s.key(key.Key)
	s.operate("credit add --account acme --rule reports --amount 5.00 --id first")
	customer.expect("/lookup", 200, 200, 429)
	customer.expect("/admin", 403)
	b.find("acme")
	b.see("429 The key's cap of 2 per hour is reached.", "key-cap/hour 2 per hour 2 0", "403 forbidden key/allow", "cap 2/h only paths: [/lookup, /report]")

	b.change("Restrict", "Set", "cap", "5/h, 20/day")
	b.see("key-cap/hour 5 per hour 2 3", "key-cap/day 20 per day", "only paths: [/lookup, /report]", "if what it calls is allowed")
	b.change("Cap and access", "Set", "cap", "0.60/month", "allow", "{methods: GET}")
	b.see("Cap 0.60/month", "May call only methods: GET")
	customer.expect("/report", 200, 200, 429)
	b.click("Refresh")
	shown := b.see("account-spend-cap/month 0.60 per month 0.50 0.10", "0.10 left, and this request needs 0.25")
	lacks(t, shown, "can never fit")
	b.expectFitsAPhone("caps")
	contains(t, s.operate("keys list"), "[5/h, 20/day]", "/lookup")

	b.click("Explain")
	b.submit("Explain", "key", key.Key, "path", "/admin")
	b.see("403 forbidden", "the account only the methods GET, HEAD", "the key only the paths /lookup, /report")
	b.expectFitsAPhone("forbidden")
	s.operate("accounts set acme --cap= --allow=")
	customer.until("/report", hasStatus(200))
}

func TestDashboardKeepsMoneyToAdmins(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	customer := s.key(s.makeKey("keys create --account acme --plan pro").Key)
	b.find("acme")
	b.change("Add credit", "Add", "amount", "2.00", "id", "trial", "expires", "2099-01-02T03:04")
	b.see("acme has 2.00 left in its wallet.", "Wallet 2.00 0.00 2.00 2.00 of it lapses at Jan 2, 2099")

	b.click("Raise limits")
	b.submit("Raise", "rule", "reports", "limits", "0.25/month", "until", "2099-01-02T03:04")
	b.see("would be what is included", "--cap 0.25/month")
	b.screenshot("raise-an-allowance")
	b.submit("Raise", "beyond", "credit")
	b.see("reports/month goes up from 0.00 to 0.25 per month.", "what it grows by is free")
	customer.expect("/report", 200, 200)
	customer.expect("/", 200)
	b.click("Refresh")
	b.see("Wallet 2.00 0.25 1.75")
	b.expectFitsAPhone("wallet")

	billing := s.makeToken("billing")
	contains(t, s.operate("usage --from 2020-01-01 --detail --admin-token "+billing), "acme,reports,,0.50")
	b.click("Sign out")
	b.submit("Sign in", "token", billing)
	b.see("The dashboard needs a token with the role read, support or admin.")
	b.submit("Sign in", "token", s.makeToken("support"))
	b.see("a-support, support")
	b.find("acme")
	lacks(t, b.see("Latest refusals"), "End raise", "Cap and access", "Restrict", "Add credit")
	b.change("Reset counters", "Reset")
	b.see("The counters of the rule reports stay", "pro/hour 3 per hour 0 3", "reports/month 0.25 per month 0.50")
	b.click("Raise limits")
	b.see("New limits")
	const options = `[...document.querySelectorAll("dialog option")].map(option => option.value).join()`
	equal(t, "what support may raise", inBrowser(b, chromedp.Evaluate[string](options)), ",search,login,exports")
}
