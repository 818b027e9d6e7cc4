package plans

import (
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
)

// maxRules is the most rules in a policy.
const maxRules = 10_000

func (l *loader) readRules(v yamlread.Value) {
	for _, item := range v.List() {
		if len(l.policy.Rules) == maxRules {
			v.Errorf("a policy has at most %d rules", maxRules)
			return
		}
		l.policy.Rules = append(l.policy.Rules, l.readRule(item))
	}
}

func (l *loader) readRule(v yamlread.Value) *parsed.Rule {
	f := v.Fields("name", "match", "never_limit", "limits", "concurrent", "lease", "by", "charge", "plan_cost",
		"skip_plan", "public", "exempt", "ban", "backoff", "shadow", "headers", "refusal", "on_store_error", "wait", "deny")
	require(v, f, "a rule", "name")
	rule := &parsed.Rule{
		Match:        l.readMatch(f.Get("match")),
		NeverLimit:   readCallers(f.Get("never_limit")),
		SkipPlan:     f.Get("skip_plan").Bool(),
		Public:       f.Get("public").Bool(),
		Exempt:       f.Get("exempt").Bool(),
		Shadow:       f.Get("shadow").Bool(),
		OnStoreError: readOnStoreError(f.Get("on_store_error"), ""),
		Headers:      l.readHeaders(f.Get("headers")),
		Refusal:      l.readRefusal(f.Get("refusal")),
		Wait:         l.readWait(f.Get("wait")),
	}
	l.nameRule(rule, f.Get("name"))
	rule.By = readBy(f.Get("by"), rule.Match.Paths)
	if cost := f.Get("plan_cost"); cost.Present() {
		rule.PlanCost = new(readAmount(cost, false))
	}

	// The charge comes before the limits, as it says whether they are money.
	l.readCharge(rule, f.Get("charge"))
	written := l.readTerms(f, ruleLimitReader(rule, l.readRefusal))
	rule.Terms = written.terms
	rule.LimitRefusals = written.refusals
	rule.BanStatuses = written.banStatuses

	rule.BodyPaths = findBodyPaths(rule)
	rule.Facts = findFacts(rule)
	if rule.Exempt {
		checkExemptRule(rule, f)
	}
	if f.Get("deny").Present() {
		rule.Deny = readDeny(f)
	}
	if rule.Shadow && (rule.Exempt || rule.Public || rule.SkipPlan || rule.PlanCost != nil || rule.OnStoreError != "" || rule.Wait > 0) {
		v.Errorf("a shadow rule changes no answer, so it cannot have exempt, public, skip_plan, plan_cost, " +
			"wait or on_store_error; put shadow on its limits")
	}
	return rule
}

func (l *loader) nameRule(rule *parsed.Rule, v yamlread.Value) {
	name, ok := readName(v)
	rule.Name = name
	if !ok {
		return
	}
	if l.policy.Rule(name) != nil {
		v.Errorf("there are two rules named %q", name)
		return
	}
	l.policy.rules.add(name, rule)
}

// ruleLimitReader reads limits for a rule, wherever they are written.
func ruleLimitReader(r *parsed.Rule, readRefusal func(yamlread.Value) *parsed.RefusalFormat) limitReader {
	return limitReader{owner: r.Name, shadow: r.Shadow, money: r.Money, shared: !r.CountsAccounts(), readRefusal: readRefusal}
}

// maxReason is the longest reason of a deny, in bytes. It must fit a header, for gRPC.
const maxReason = 500

// readDeny returns the reason, and rejects the fields that contradict it.
func readDeny(f yamlread.Fields) string {
	for _, name := range []string{
		"limits", "concurrent", "lease", "by", "charge", "plan_cost", "skip_plan", "public", "exempt", "ban", "backoff",
		"shadow", "headers", "refusal", "on_store_error", "wait",
	} {
		f.Get(name).Errorf("a rule with deny refuses all that it matches, so it cannot have %s", name)
	}
	v := f.Get("deny")
	reason, _ := v.Text()
	if slices.Contains([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(reason)) {
		v.Errorf("deny takes the reason that the caller is told, such as deny: This model needs a paid plan.")
	}
	if len(reason) > maxReason {
		v.Errorf("a reason has at most %d bytes", maxReason)
	}
	return strings.Join(strings.Fields(reason), " ")
}

// checkExemptRule rejects the fields that contradict exempt.
func checkExemptRule(rule *parsed.Rule, f yamlread.Fields) {
	for _, name := range []string{
		"limits", "concurrent", "by", "charge", "plan_cost", "ban", "backoff", "never_limit", "headers", "refusal",
		"on_store_error", "wait",
	} {
		// Errorf says nothing of a field that is absent.
		f.Get(name).Errorf("an exempt rule limits nothing, so it cannot have %s", name)
	}
	when := rule.Match.When
	if len(rule.Match.Plans) > 0 || when != nil && (when.Reads("plan") || when.Reads("account")) {
		f.Get("match").Errorf("an exempt rule applies before the key is read, so it cannot match on plan or account; " +
			"use never_limit or skip_plan")
	}
	if rule.ReadsBody() {
		f.Get("match").Errorf("an exempt rule applies before the body is read, so it cannot match on it; use public and skip_plan")
	}
}
