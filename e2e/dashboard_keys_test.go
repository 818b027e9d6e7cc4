package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/plangate/plangate/internal/testing/testenv"
)

// newKeys returns the keys that wait to be copied.
func (b browser) newKeys() []string {
	return inBrowser(b, chromedp.Evaluate[[]string](`[...document.querySelectorAll("#secrets input")].map(input => input.value)`))
}

func TestDashboardMakesOneKeyAndKeepsItUntilItIsPutAway(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	b.click("Keys")
	b.see("There are no managed keys.")
	b.click("Create a key")
	b.see("Expires (optional), in " + browserZone)
	b.fill("dialog", "account", hostileAccount, "plan", "pro", "name", "<b>deploys</b>", "expires", "2099-01-02T03:04")
	b.doubleClick("dialog [type=submit]")
	shown := b.see("<b>deploys</b> "+hostileAccount, "1 key", "Copy it now")
	if !regexp.MustCompile(`until Jan 2, 2099, 3:04.AM GMT\+9`).MatchString(shown) {
		t.Errorf("the expiry is not as it was typed, with its zone: %s", shown)
	}
	contains(t, s.operate("keys list --json"), "2099-01-01T18:04:00Z")
	equal(t, "elements made of names", b.count("body img[src=x], body b"), 0)
	first := b.newKeys()[0]
	s.key(first).until("/", onPlan("pro"))

	b.expectFocus("Copy")
	b.press(kb.Enter)
	b.see("Copied.")
	b.focus("#search input")
	b.paste()
	equal(t, "the clipboard", inBrowser(b, chromedp.Evaluate[string](`document.querySelector("#search input").value`)), first)

	b.change("Move", "Move", "plan", "gold")
	s.key(first).until("/", onPlan("gold"))
	b.change("Rotate", "Rotate", "grace", "0")
	b.see("2 keys")
	b.expectFitsAPhone("keys")
	b.click("Policy")
	b.see("Settings")
	equal(t, "keys on show after other actions and views", len(b.newKeys()), 2)
	second := s.key(b.newKeys()[1])
	second.until("/", onPlan("gold"))
	s.key(first).until("/", hasStatus(401))
	b.click("Done")
	b.click("Done")
	equal(t, "keys on show at the end", len(b.newKeys()), 0)

	b.click("Keys")
	b.change("Revoke", "Revoke")
	second.until("/", hasStatus(401))
}

func TestDashboardKeepsThePlaceInALongList(t *testing.T) {
	s, b := signedIn(t, setup{store: sqliteStore(t)})
	s.importKeys(numberedAccounts(301))
	b.click("Keys")
	for _, shown := range []int{100, 200} {
		b.see(fmt.Sprint(shown, " of 301 keys"))
		b.click("Show more")
	}
	b.see("300 of 301 keys")

	const row251 = "//tr[td[.='customer-00250']]"
	b.clickAt(row251 + "//button[.='Revoke']")
	b.submit("Revoke")
	testenv.Eventually(t, "the row shows the change", func() bool {
		return regexp.MustCompile(`(?s)customer-00250.*revoked`).MatchString(b.focused())
	})
	equal(t, "rows", b.count("tbody tr"), 300)
	b.expectOnScreen("tbody tr:nth-child(251)")
	b.expectOnScreen("#result .notice")
	s.key("key-250").until("/", hasStatus(401))
}
