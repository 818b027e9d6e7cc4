package replay

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/cmd/internal/accesslog"
	"github.com/plangate/plangate/internal/clientaddr"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// coverage is what the logs had, and lacked.
type coverage struct {
	// These count lines.
	late, noAddress, noDuration int64
	// hasCallers says that some line had an account or a user name.
	hasCallers bool
	hasHost    bool
	// headers are those that some line had.
	headers []string
}

func (c *coverage) add(entry *accesslog.Entry) {
	if entry.Peer == "" && entry.ForwardedFor == "" && entry.Client == "" {
		c.noAddress++
	}
	if !entry.HasDuration {
		c.noDuration++
	}
	c.hasCallers = c.hasCallers || entry.Account != "" || entry.User != ""
	c.hasHost = c.hasHost || entry.Host != ""
	c.addHeader(clientaddr.Header, entry.ForwardedFor)
	c.addHeader("user-agent", entry.UserAgent)
	for _, header := range entry.Headers {
		c.addHeader(header.Name, header.Value)
	}
}

func (c *coverage) addHeader(name, value string) {
	if value != "" && !c.hasHeader(name) {
		c.headers = append(c.headers, name)
	}
}

func (c *coverage) hasHeader(name string) bool { return slices.Contains(c.headers, name) }

// has reports whether the logs tell a fact of their requests.
func (c *coverage) has(fact parsed.Fact) bool {
	name, isHeader := parsed.Header.Name(fact)
	if isHeader {
		// A request rarely has an override, so a rule works without one.
		return c.hasHeader(name) || name == parsed.ForwardedHostHeader || slices.Contains(parsed.MethodOverrideHeaders, name)
	}
	return fact == parsed.FactPath || fact == parsed.FactMethod || fact == parsed.FactHost && c.hasHost
}

// unknowns says where the replay may differ from what the policy would really do.
func (t *trial) unknowns(seen *coverage) []string {
	notes := []string{}
	note := func(applies bool, sentence string) {
		if applies {
			notes = append(notes, sentence)
		}
	}
	identity := &t.policy.Identity
	hasKeys := seen.hasCallers || identity.KeyQuery != "" || slices.ContainsFunc(identity.KeyHeaders, seen.hasHeader)
	note(!hasKeys, "No line has a key or an account, so every caller counted as one without a key.")
	note(t.requests.sawUnlisted(),
		"Some keys or accounts are not in the policy, and counted as callers without a key. Name their plan with --plan.")
	note(seen.noAddress > 0,
		fmt.Sprintf("Lines with no client address counted as one client, %s: %d.", noAddress, seen.noAddress))
	note(seen.noDuration > 0 && t.hasTerms(func(terms *store.Terms) bool { return terms.Concurrent > 0 }),
		fmt.Sprintf("Lines with no duration held no concurrent slot: %d.", seen.noDuration))
	note(seen.late > 0,
		fmt.Sprintf("Lines that came over %d lines late were decided after their time: %d.", accesslog.ReorderLines, seen.late))
	note(t.hasTerms(usesCredit), "A log has no credit, so every balance was 0.")
	note(t.skippedAllows, "Of allow, only the paths, methods and addresses of plans were tried.")

	for _, rule := range t.skipped {
		note(true, "Rule "+rule.Name+" was left out, as a log has no request bodies.")
	}
	for _, rule := range t.policy.Rules {
		var missing []string
		for _, fact := range rule.Facts {
			if !seen.has(fact) {
				missing = append(missing, string(fact))
			}
		}
		note(missing != nil, "Rule "+rule.Name+" reads what no line has, and took it as absent: "+strings.Join(missing, ", ")+".")
		note(rule.Report != nil && len(rule.Report.Sources) > 0,
			"Rule "+rule.Name+" was charged its reserve, as a log has no amounts of responses.")
	}
	return notes
}

func usesCredit(terms *store.Terms) bool { return terms.Beyond() == store.BeyondCredit }

// hasTerms reports whether some plan or rule has terms of a kind.
func (t *trial) hasTerms(isOfKind func(*store.Terms) bool) bool {
	for _, plan := range t.policy.Plans {
		hasRule := slices.ContainsFunc(t.policy.Rules, func(rule *parsed.Rule) bool { return isOfKind(plan.TermsOf(rule)) })
		if hasRule || isOfKind(plan.Terms) {
			return true
		}
	}
	return false
}
