package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/plangate/plangate/cmd/internal/server"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/ratelimit/descriptors"
)

type checkCommand struct {
	File string `arg:"" optional:"" help:"The policy, in place of --policy."`
	policyFlag
	server.DescriptorFiles
	jsonFlag
}

func (checkCommand) Help() string {
	return `It lists every fault at once, with file and line, and exits with 1 if there is any. It also warns of what can never pass or match. It prints no key of a policy.

With --descriptors it also checks envoyproxy/ratelimit's files, and needs no policy.

  plangate check --policy shop.yaml
  plangate check --descriptors /srv/ratelimit/config`
}

// checkResult is the JSON that check prints.
type checkResult struct {
	Valid    bool           `json:"valid"`
	Problems plans.Problems `json:"problems,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
	*plans.View
	Domains []descriptors.DomainView `json:"domains,omitempty"`
}

func (cmd *checkCommand) Run(c *console) error {
	cmd.Policy = cmp.Or(cmd.File, cmd.Policy)
	var result checkResult
	for _, check := range []func(*checkResult) error{cmd.checkPolicy, cmd.checkDescriptors} {
		var problems plans.Problems
		if err := check(&result); errors.As(err, &problems) {
			result.Problems = append(result.Problems, problems...)
		} else if err != nil {
			return err
		}
	}
	if result.Valid = len(result.Problems) == 0; !result.Valid && cmd.JSON {
		return errors.Join(result.Problems, printJSON(c, checkResult{Problems: result.Problems}))
	}
	switch {
	case !result.Valid:
		return result.Problems
	case cmd.JSON:
		return printJSON(c, result)
	}
	if result.View != nil {
		printPolicy(c, result.View)
		c.printf("\n")
	}
	printDomains(c, result.Domains)
	for _, warning := range result.Warnings {
		c.printf("warning: %s\n", warning)
	}
	if result.View != nil {
		c.printf("The policy is valid.\n")
	}
	if result.Domains != nil {
		c.printf("The descriptor files are valid.\n")
	}
	return nil
}

func (cmd *checkCommand) checkPolicy(result *checkResult) error {
	if _, err := os.Stat(cmd.Policy); errors.Is(err, fs.ErrNotExist) && cmd.StandInFor(cmd.Policy) {
		return nil
	}
	policy, err := cmd.load()
	if err == nil {
		result.Warnings, result.View = policy.Warnings(), new(policy.View())
	}
	return err
}

func (cmd *checkCommand) checkDescriptors(result *checkResult) error {
	if cmd.Descriptors == "" {
		return nil
	}
	config, err := cmd.LoadDescriptors(result.View != nil)
	if err == nil {
		result.Warnings, result.Domains = append(result.Warnings, config.Warnings...), config.View()
	}
	return err
}

func printDomains(c *console, domains []descriptors.DomainView) {
	for _, domain := range domains {
		c.printf("domain %s\n", domain.Domain)
		for _, rule := range domain.Rules {
			var parts []string
			for _, limit := range rule.Limits {
				parts = append(parts, describeLimit(limit))
			}
			if parts == nil {
				parts = []string{"unlimited"}
			}
			c.printf("  %s: %s\n", strings.Join(rule.Entries, ", "), strings.Join(append(parts, rule.Effects...), "; "))
		}
		c.printf("\n")
	}
}

func printPolicy(c *console, v *plans.View) {
	id := v.Identity
	keyPlaces := "header " + strings.Join(id.KeyHeaders, " or ")
	if id.KeyQuery != "" {
		keyPlaces += ", or query parameter " + id.KeyQuery
	}
	if id.StripKey {
		keyPlaces += "; hidden from the API"
	}
	client := "Envoy's peer; x-forwarded-for is ignored"
	if id.TrustedHops > 0 {
		client = fmt.Sprintf("entry %d from the right of x-forwarded-for", id.TrustedHops)
	} else if len(id.TrustedProxies) > 0 {
		client = "the last address before " + strings.Join(id.TrustedProxies, ", ")
	}
	withoutKey, unknownKey := "401", "401"
	if v.Anonymous != "" {
		withoutKey = "plan " + v.Anonymous + ", by address"
	}
	if id.UnknownKey == "anonymous" {
		unknownKey = withoutKey
	}
	c.printf("namespace    %s\nkeys         %d static, in %s\nno key       %s\nunknown key  %s\n", v.Namespace, v.StaticKeys, keyPlaces, withoutKey, unknownKey)
	c.printf("client       %s (IPv6 by /%d)\nheaders      %s\n", client, id.IPv6Prefix, cmp.Or(strings.Join(v.Headers, ", "), "none"))
	c.printf("store error  %s\n", v.OnStoreError)
	for _, line := range [][2]string{{"lookup", v.Lookup}, {"tokens", v.JWT}, {"usage path", v.UsagePath}, {"usage kept", v.UsageHistory}} {
		if line[1] != "" {
			c.printf("%-13s%s\n", line[0], line[1])
		}
	}
	if v.NeverLimit+v.Block > 0 {
		c.printf("listed       %d in never_limit, %d in block\n", v.NeverLimit, v.Block)
	}
	for _, plan := range v.Plans {
		c.printf("\nplan %s (static keys: %d)\n", plan.Name, plan.Keys)
		if len(plan.Limits) == 0 && plan.Concurrent == 0 {
			c.printf("  unlimited\n")
		}
		printTerms(c, plan.TermsView)
		printField(c, "charge", plan.Charge)
		for _, rule := range slices.Sorted(maps.Keys(plan.Rules)) {
			if len(plan.Rules[rule].Limits) == 0 {
				printField(c, "rule", rule+": unlimited")
			}
			for _, limit := range plan.Rules[rule].Limits {
				printField(c, "rule", rule+": "+describeLimit(limit))
			}
		}
	}
	for _, rule := range v.Rules {
		c.printf("\nrule %s\n", rule.Name)
		printField(c, "match", cmp.Or(strings.Join(rule.Match, "; "), "every request"))
		if printTerms(c, rule.TermsView); len(rule.Limits) > 0 || rule.Concurrent > 0 {
			printField(c, "by", strings.Join(rule.By, ", "))
			printField(c, "charge", rule.Charge)
		}
		printField(c, "also", strings.Join(rule.Effects, ", "))
	}
}

func printTerms(c *console, terms plans.TermsView) {
	for _, limit := range terms.Limits {
		printField(c, "limit", describeLimit(limit))
	}
	if terms.Concurrent > 0 {
		printField(c, "concurrent", fmt.Sprintf("%d, with a lease of %s", terms.Concurrent, terms.Lease))
	}
	printField(c, "ban", terms.Ban)
	printField(c, "backoff", terms.Backoff)
}

func describeLimit(limit plans.LimitView) string {
	text := strings.TrimSpace(limit.Rate + ", " + limit.Window + " " + limit.Zone)
	if limit.Burst > 0 {
		text += fmt.Sprintf(" of %d", limit.Burst)
	}
	if limit.Shadow {
		text += ", shadow"
	}
	if limit.Name != "" {
		text += " (" + limit.Name + ")"
	}
	return text
}

func printField(c *console, name, value string) {
	if value != "" {
		c.printf("  %-11s%s\n", name, value)
	}
}
