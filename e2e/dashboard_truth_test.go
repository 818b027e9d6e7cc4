package e2e

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/plangate/plangate/internal/testing/testenv"
)

func TestDashboardKeepsEveryRaiseAndSaysWhatEachDoes(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	s.makeKey("keys create --account acme --plan pro")
	b.find("acme")
	b.see("acme as of")

	b.click("Raise limits")
	b.submit("Raise", "limits", "   ", "until", "2099-01-02T03:04")
	b.see("Fill in “New limits”.")
	b.submit("Raise", "limits", "5/h,2000/month")
	b.see("pro/hour goes up from 3 to 5 per hour.", "pro/month goes up from 1000 to 2000 per month.", "Raise [5/h")
	b.change("Raise limits", "Raise", "limits", "4/h, 50/day", "until", "2098-01-02T03:04")
	b.see("This lowers pro/hour from 5 to 4 per hour.", "This adds the limit pro/day", "pro/hour 4 per hour", "pro/month 2000 per month")
	b.expectFitsAPhone("raises")

	// A colleague acts while the page is open.
	s.operate("accounts set acme --rules {\"exports\":\"9/h\"}")
	s.operate("accounts set acme --limits 3000/month --until 2097-01-01")
	b.change("End raise", "End it")
	b.see("The raise [5/h,2000/month] has ended.", "Own limits exports:9/h", "pro/hour 4 per hour", "pro/month 3000 per month")

	s.operate("accounts set acme --limits 7/h")
	b.click("End raise")
	b.submit("End it")
	b.see("The account has no raise now")
	contains(t, s.operate("accounts show acme"), "7 per hour")
}

func TestDashboardSaysWhichPlanAKeyGets(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	key := s.makeKey("keys create --account acme --plan pro --expires 2099-01-01")
	b.find("acme")
	b.change("Create a key", "Create")
	b.see("It is on the plan pro, and does not expire.")
	b.click("Done")

	s.operate("accounts set acme --plan gold")
	b.clickAt("//*[@aria-label='Move key " + key.ID + " of acme']")
	b.see("Its account has the plan gold, which wins.")
	b.submit("Move", "plan", "free")
	b.see("is still on the plan gold.", "gold the account's; its own is free")
	contains(t, s.operate("keys list"), "gold (the account's; its own is free)")
	s.key(key.Key).until("/", onPlan("gold"))

	b.clickAt("//*[@aria-label='Rotate key " + key.ID + " of acme']")
	b.see("Like this one, it expires at Jan 1, 2099")
	b.submit("Rotate")
	b.see("It is on the plan gold, and expires at Jan 1, 2099")
	b.click("Keys")
	b.see("gold the account's; its own is free", "3 keys")
	b.expectFitsAPhone("plans-of-keys")
}

func TestDashboardAsksTheGateWhyACallerIsRefused(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	key := s.makeKey("keys create --account acme --plan gold --name website")
	s.operate("credit add --account acme --rule reports --amount 0.10 --id first")
	b.find("acme")
	const admitted = "would be admitted now"
	lacks(t, b.see("402 Under the rule reports: There is not enough credit for reports/month: 0.10 is left, and this request needs 0.25."), admitted)
	b.expectFitsAPhone("verdict")

	b.change("Add credit", "Add", "amount", "0.15", "id", "second")
	b.see("A small request " + admitted)
	contains(t, s.operate("audit --last 1"), `meter: "reports"`)
	s.operate("keys edit " + key.ID + " --expires 2020-01-01")
	b.click("Refresh")
	lacks(t, b.see("401 Key "+key.ID+" (website): The API key has expired."), admitted)
}

func TestDashboardPutsNothingThatIsTypedInAURL(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	managed := s.makeKey("keys create --account acme --plan pro")
	const traces = `[location.href, document.title, ...performance.getEntries().map(entry => entry.name)].join(" ")`

	b.find("secret-key")
	b.see("No account has “secret-key”")
	lacks(t, inBrowser(b, chromedp.Evaluate[string](traces)), "secret-key")
	b.click("Keys")
	b.see("1 key")
	b.submit("Filter", "search", managed.Key)
	b.see("That is a key, not its id.")
	b.submit("Filter", "search", "secret-key")
	b.see("No managed key fits this filter.")
	seen := inBrowser(b, chromedp.Evaluate[string](traces))
	contains(t, seen, "/v1/keys/search")
	lacks(t, seen, "secret-key", managed.Key)
}

func TestDashboardShowsPricesAndSetsAnAccountsFactor(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	s.writePolicy(dashboardPolicy + `prices:
  - {model: "large*", input: 3, output: 15, audio_input: 40, each: {web_search: 0.01}, above: {tokens: 200000, input: 6}, tiers: {flex: 0.5}}`)
	testenv.Eventually(t, "the prices are loaded", func() bool {
		b.click("Policy")
		return strings.Contains(b.see("Settings"), "large*")
	})
	b.see("audio input 40.00", "each: web search 0.01", "above 200,000 tokens: input 6.00", "flex 0.5")
	b.expectFitsAPhone("prices")

	s.operate("accounts set acme --plan pro --price-factor 1.5")
	b.find("acme")
	b.see("Price factor 1.5")
	b.change("Change prices", "Change", "factor", "1.2")
	b.see("Price factor 1.2", "price_factor: 1.5 → 1.2")
	contains(t, s.operate("accounts show acme"), "times 1.2")
}
