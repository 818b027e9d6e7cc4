package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/plangate/plangate/plans/view"
)

// printPolicy prints a policy as it was understood, and then an empty line.
func printPolicy(c *console, policy *view.Policy) {
	printSettings(c, policy)
	if len(policy.Prices) > 0 {
		c.printf("\nprices, per million tokens\n")
	}
	for _, price := range policy.Prices {
		printPrice(c, price)
	}
	for _, plan := range policy.Plans {
		printPlan(c, plan)
	}
	for _, rule := range policy.Rules {
		printRule(c, rule)
	}
	c.printf("\n")
}

func printSettings(c *console, policy *view.Policy) {
	setting := func(name, value string) {
		if value != "" {
			c.printf("%-13s%s\n", name, value)
		}
	}
	withoutKey := "401"
	if policy.Anonymous != "" {
		withoutKey = "plan " + policy.Anonymous + ", by address"
	}
	unknownKey := "401"
	if policy.Identity.UnknownKey == "anonymous" {
		unknownKey = withoutKey
	}
	setting("namespace", policy.Namespace)
	setting("keys", fmt.Sprintf("%d static, in %s", policy.StaticKeys, describeKeyPlaces(policy.Identity)))
	setting("no key", withoutKey)
	setting("unknown key", unknownKey)
	setting("client", fmt.Sprintf("%s (IPv6 by /%d)", describeClient(policy.Identity), policy.Identity.IPv6Prefix))
	setting("headers", cmp.Or(strings.Join(policy.Headers, ", "), "none"))
	setting("errors", policy.Errors)
	setting("cors", policy.CORS)
	setting("store error", string(policy.OnStoreError))
	setting("lookup", policy.Lookup)
	setting("tokens", policy.JWT)
	setting("usage path", policy.UsagePath)
	setting("usage kept", policy.UsageHistory)
	setting("notify", policy.Notify)
	if policy.MaxBody > 0 {
		setting("max body", fmt.Sprint(policy.MaxBody, " bytes"))
	}
	if policy.NeverLimit+policy.Block > 0 {
		setting("listed", fmt.Sprintf("%d in never_limit, %d in block", policy.NeverLimit, policy.Block))
	}
}

func describeKeyPlaces(id view.Identity) string {
	places := "header " + strings.Join(id.KeyHeaders, " or ")
	if id.KeyQuery != "" {
		places += ", or query parameter " + id.KeyQuery
	}
	if id.StripKey {
		places += "; hidden from the API"
	}
	return places
}

func describeClient(id view.Identity) string {
	switch {
	case id.TrustedHops > 0:
		return fmt.Sprintf("entry %d from the right of x-forwarded-for", id.TrustedHops)
	case len(id.TrustedProxies) > 0:
		return "the last address before " + strings.Join(id.TrustedProxies, ", ")
	}
	return "Envoy's peer; x-forwarded-for is ignored"
}

func printPrice(c *console, price view.Price) {
	models := strings.Join(price.Models, " or ")
	if price.From != "" {
		models += ", from " + price.From
	}
	c.printf("  %s: %s\n", models, price.Describe())
	for _, long := range price.Above {
		c.printf("    above %d tokens: %s\n", long.Tokens, long.Describe())
	}
	for _, item := range slices.Sorted(maps.Keys(price.Each)) {
		c.printf("    each %s: %s\n", item, price.Each[item])
	}
	for _, tier := range slices.Sorted(maps.Keys(price.Tiers)) {
		c.printf("    tier %s: times %s\n", tier, price.Tiers[tier])
	}
}

func printPlan(c *console, plan view.Plan) {
	c.printf("\nplan %s (static keys: %d)\n", plan.Name, plan.Keys)
	if len(plan.Limits) == 0 && plan.Concurrent == 0 {
		c.printf("  unlimited\n")
	}
	printTerms(c, plan.Terms)
	printField(c, "charge", plan.Charge)
	if plan.PriceFactor != "" {
		printField(c, "prices", "times "+plan.PriceFactor)
	}
	printField(c, "wait", plan.Wait)
	if plan.Weight != 0 {
		printField(c, "weight", strconv.FormatFloat(plan.Weight, 'f', -1, 64))
	}
	if plan.Allow != nil {
		printAllow(c, plan.Allow)
	}
	for _, rule := range slices.Sorted(maps.Keys(plan.Rules)) {
		limits := plan.Rules[rule].Limits
		if len(limits) == 0 {
			printField(c, "rule", rule+": unlimited")
		}
		for _, limit := range limits {
			printField(c, "rule", rule+": "+limit.String())
		}
	}
}

func printAllow(c *console, allow *view.Allow) {
	list := func(name string, items []string) {
		if len(items) > 0 {
			printField(c, "allow", name+" "+strings.Join(items, ", "))
		}
	}
	list("models", allow.Models)
	list("paths", allow.Paths)
	list("methods", allow.Methods)
	list("origins", allow.Origins)
	list("addresses", allow.Addresses)
}

func printRule(c *console, rule view.Rule) {
	c.printf("\nrule %s\n", rule.Name)
	printField(c, "match", cmp.Or(strings.Join(rule.Match, "; "), "every request"))
	printField(c, "deny", rule.Deny)
	printTerms(c, rule.Terms)
	if len(rule.Limits) > 0 || rule.Concurrent > 0 {
		printField(c, "by", strings.Join(rule.By, ", "))
		printField(c, "charge", rule.Charge)
	}
	printField(c, "also", strings.Join(rule.Effects, ", "))
}

func printTerms(c *console, terms view.Terms) {
	for _, limit := range terms.Limits {
		printField(c, "limit", limit.String())
	}
	if terms.Concurrent > 0 {
		printField(c, "concurrent", fmt.Sprintf("%d, with a lease of %s", terms.Concurrent, terms.Lease))
	}
	printField(c, "ban", terms.Ban)
	printField(c, "backoff", terms.Backoff)
}

// printField prints nothing for an empty value.
func printField(c *console, name, value string) {
	if value != "" {
		c.printf("  %-11s%s\n", name, value)
	}
}
