package plans

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/plangate/plangate/store"
)

// Warnings lists what is valid, but can never pass, match or take effect.
func (p *Policy) Warnings() []string {
	var warnings []string
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }

	limited := map[*Rule]bool{}
	for _, key := range p.Keys {
		for rule := range key.Plan.RuleTerms {
			limited[rule] = true
		}
	}
	if p.Anonymous == nil && len(p.Keys) == 0 && p.Lookup.Source == (LookupSource{}) && p.JWT == nil {
		warn("there is no anonymous plan and no source of keys, so only managed keys pass, and what a rule makes public or exempt")
	}
	if p.JWT == nil && slices.ContainsFunc(p.Facts(), func(fact Fact) bool { _, isClaim := Claim.Name(fact); return isClaim }) {
		warn("a rule reads claims, but without keys.jwt there are none, unless you add jwt_authn to Envoy yourself")
	}
	for _, plan := range p.Plans {
		warnings = append(warnings, termsWarnings("plan "+plan.Name, plan.Terms, 1)...)
		for _, rule := range p.Rules {
			if terms := plan.RuleTerms[rule]; terms != nil {
				limited[rule] = true
				warnings = append(warnings, termsWarnings("rule "+rule.Name+" on plan "+plan.Name, terms, rule.Charge.Number)...)
			}
			if rule.PlanCost != nil && (len(rule.Match.Plans) == 0 || slices.Contains(rule.Match.Plans, plan.Name)) {
				if limit := tooSmall(plan.Terms, rule.PlanCost.Number); limit != nil && limit.Capacity() > 0 {
					warn("rule %s costs the plan %d, which never fits %s of plan %s", rule.Name, rule.PlanCost.Number, FormatRate(limit), plan.Name)
				}
			}
		}
	}
	for _, rule := range p.Rules {
		warnings = append(warnings, termsWarnings("rule "+rule.Name, rule.Terms, rule.Charge.Number)...)
		warnings = append(warnings, ruleWarnings(rule, limited[rule] || len(rule.Terms.Limits) > 0)...)
	}
	return warnings
}

var usualMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"}

func ruleWarnings(rule *Rule, limited bool) []string {
	var warnings []string
	warn := func(when bool, text string) {
		if when {
			warnings = append(warnings, "rule "+rule.Name+" "+text)
		}
	}
	acts := rule.Terms.Concurrent > 0 || rule.Exempt || rule.Public || rule.SkipPlan || rule.PlanCost != nil || rule.Headers != nil || rule.Refusal != nil
	warn(!limited && !acts, "has no limits and changes nothing")
	warn(!limited && rule.Terms.Punishes(), "has no limits, so nobody can offend against it")
	warn(rule.Terms.Punishes() && rule.By[0].Kind > ByKey,
		"shares its counters between callers, so its refusals are not offences; add caller or address to by")
	warn(rule.Exempt && len(rule.Facts) == 0 && rule.Match.When == nil, "exempts every request, so no plan or rule ever applies")
	for _, method := range rule.Match.Methods {
		warn(!slices.Contains(usualMethods, method), "matches the method "+method+", which is not a usual one")
	}
	warn((rule.Exempt || rule.Public || rule.SkipPlan) && len(rule.Match.Headers) > 0,
		"is lenient to requests with a header that any client can send")
	return warnings
}

func termsWarnings(owner string, terms *store.Terms, cost int64) []string {
	var warnings []string
	if limit := tooSmall(terms, cost); limit != nil {
		warnings = append(warnings, fmt.Sprintf("%s can never pass: a cost of %d does not fit %s", owner, cmp.Or(cost, 1), FormatRate(limit)))
	}
	for _, short := range terms.Limits {
		for _, long := range terms.Limits {
			if short.Period < long.Period && short.Capacity() > long.Count && long.Count > 0 && !long.Shadow && long.Window != store.Bucket {
				warnings = append(warnings, fmt.Sprintf("%s: %s is reached before %s", owner, FormatRate(&long), FormatRate(&short)))
			}
		}
	}
	return warnings
}

// tooSmall returns an enforced limit that a cost can never fit, or nil.
func tooSmall(terms *store.Terms, cost int64) *store.Limit {
	for i := range terms.Limits {
		if limit := &terms.Limits[i]; !limit.Shadow && limit.Capacity() < max(cost, 1) {
			return limit
		}
	}
	return nil
}
