package plans

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plangate/plangate/internal/money"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// warnings collects what Policy.Warnings returns.
type warnings []string

func (w *warnings) add(format string, args ...any) { *w = append(*w, fmt.Sprintf(format, args...)) }

func (w *warnings) addIf(condition bool, format string, args ...any) {
	if condition {
		w.add(format, args...)
	}
}

// Warnings lists what is valid, but can never pass, match or take effect.
func (p *Policy) Warnings() []string {
	var w warnings
	w.checkSettings(p)
	w.checkPrices(p)
	for _, plan := range p.Plans {
		w.checkPlan(p, plan)
	}
	w.checkKeys(p)
	limited := p.limitedRules()
	for _, rule := range p.Rules {
		w.checkTerms("rule "+rule.Name, rule.Terms, rule.Charge.Number)
		w.checkRule(rule, limited[rule])
		w.checkChargedStatuses(p, "rule "+rule.Name, rule.Report, rule.Public)
	}
	return w
}

// limitedRules is the set of rules that have limits: their own, a plan's or a static key's.
func (p *Policy) limitedRules() map[*parsed.Rule]bool {
	limited := map[*parsed.Rule]bool{}
	for _, rule := range p.Rules {
		limited[rule] = len(rule.Terms.Limits) > 0
	}
	addPlan := func(plan *parsed.Plan) {
		for rule := range plan.RuleTerms {
			limited[rule] = true
		}
	}
	for _, plan := range p.Plans {
		addPlan(plan)
	}
	for _, key := range p.Keys {
		if key.Own != nil {
			addPlan(key.Plan)
		}
	}
	return limited
}

func (w *warnings) checkSettings(p *Policy) {
	hasKeys := len(p.Keys) > 0 || p.Lookup.Source != (parsed.LookupSource{}) || p.JWT != nil
	w.addIf(p.Anonymous == nil && !hasKeys,
		"there is no anonymous plan and no source of keys, so only managed keys pass, and what a rule makes public or exempt")

	readsClaims := slices.ContainsFunc(p.Facts(), func(fact parsed.Fact) bool {
		_, isClaim := parsed.Claim.Name(fact)
		return isClaim
	})
	w.addIf(p.JWT == nil && readsClaims,
		"a rule reads claims, but without keys.jwt there are none, unless you add jwt_authn to Envoy yourself")

	if p.Anonymous != nil {
		w.addIf(p.Anonymous.Terms.Beyond() != store.BeyondRefuse,
			"plan %s has beyond, but callers without a key have no account to bill", p.Anonymous.Name)
	}
}

func (w *warnings) checkPrices(p *Policy) {
	chargesCost := slices.ContainsFunc(p.Rules, func(r *parsed.Rule) bool { return r.ChargesLLM() && r.Report.LLM == parsed.LLMCost })
	w.addIf(len(p.Prices.Entries()) > 0 && !chargesCost, "there are prices, but no rule has charge: {llm: cost}")
	for _, plan := range p.Plans {
		w.addIf(plan.PriceFactor != 0 && !chargesCost, "plan %s has a price_factor, but no rule has charge: {llm: cost}", plan.Name)
	}
	for _, entry := range p.Prices.Entries() {
		advice := ""
		if !entry.From.IsZero() {
			advice = "; put the latest date first"
		}
		for _, model := range entry.Models {
			w.addIf(p.Prices.Find(model, entry.From) != entry,
				"the price of %s never applies, as an earlier one matches first%s", model, advice)
		}
	}
}

func (w *warnings) checkPlan(p *Policy, plan *parsed.Plan) {
	w.checkTerms("plan "+plan.Name, plan.Terms, 1)
	w.checkChargedStatuses(p, "plan "+plan.Name, plan.Report, true)
	w.checkAllow("plan "+plan.Name, plan.Allow)
	w.addIf(plan.Wait > 0 && plan.Terms.Punishes(), "plan %s has wait, so its refusals are not offences", plan.Name)
	w.addIf(plan.Wait > 0 && len(plan.Terms.Limits) == 0 && plan.Terms.Concurrent == 0,
		"plan %s is unlimited, so its wait does nothing; to wait under a rule, put wait on the rule", plan.Name)
	w.addIf(plan.Weight != 0 && !p.Waits, "plan %s has a weight, but nothing has wait", plan.Name)
	for _, rule := range p.Rules {
		if terms := plan.RuleTerms[rule]; terms != nil {
			w.checkTerms("rule "+rule.Name+" on plan "+plan.Name, terms, rule.Charge.Number)
		}
		isOnPlan := len(rule.Match.Plans) == 0 || slices.Contains(rule.Match.Plans, plan.Name)
		if rule.PlanCost == nil || !isOnPlan {
			continue
		}
		if limit := tooSmall(plan.Terms, rule.PlanCost.Number); limit != nil {
			w.addIf(limit.Capacity() > 0, "rule %s costs the plan %d, which never fits %s of plan %s",
				rule.Name, rule.PlanCost.Number, parsed.FormatRate(limit), plan.Name)
		}
	}
}

// checkKeys warns of overrides that would be refused for a managed key, and of odd allows.
func (w *warnings) checkKeys(p *Policy) {
	checked := map[*parsed.Overrides]bool{nil: true}
	for i, key := range p.Keys {
		if checked[key.Own] {
			continue
		}
		checked[key.Own] = true
		owner := fmt.Sprint("static key ", i+1)
		err := p.CheckNew(p.plans.get(key.Plan.Name), parsed.Overrides{Limits: key.Own.Limits, Rules: key.Own.Rules})
		if err != nil {
			w.add("%s: %s", owner, strings.Replace(err.Error(), "--cap", "cap:", 1))
		}
		w.checkAllow(owner, key.Plan.KeyAllow)
	}
}

func (w *warnings) checkAllow(owner string, access *parsed.Access) {
	if access == nil {
		return
	}
	for _, method := range access.Methods {
		w.addIf(!slices.Contains(usualMethods, method), "%s allows the method %s, which is not a usual one", owner, method)
	}
}

var usualMethods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT", "TRACE", "QUERY"}

func (w *warnings) checkRule(rule *parsed.Rule, limited bool) {
	isLenient := rule.Exempt || rule.Public || rule.SkipPlan
	bansByStatus := len(rule.BanStatuses) > 0
	hasEffect := limited || isLenient || bansByStatus || rule.Terms.Concurrent > 0 || rule.PlanCost != nil ||
		rule.Deny != "" || rule.Headers != nil || rule.Refusal != nil || rule.OnStoreError != ""
	w.addIf(!hasEffect, "rule %s has no limits and changes nothing", rule.Name)
	w.addIf(!limited && !bansByStatus && rule.Terms.Punishes(),
		"rule %s has no limits, so nobody can offend against it", rule.Name)
	w.addIf(rule.Terms.Punishes() && !bansByStatus && rule.By[0].Kind > parsed.ByKey,
		"rule %s shares its counters between callers, so its refusals are not offences; add caller or address to by", rule.Name)
	w.addIf(rule.Wait > 0 && rule.Terms.Punishes() && !bansByStatus, "rule %s has wait, so its refusals are not offences", rule.Name)
	w.addIf(rule.Exempt && len(rule.Facts) == 0 && rule.Match.When == nil,
		"rule %s exempts every request, so no plan or rule ever applies", rule.Name)
	w.addIf(rule.Deny != "" && len(rule.Facts) == 0 && rule.Match.When == nil && len(rule.Match.Plans)+rule.NeverLimit.Len() == 0,
		"rule %s denies every request", rule.Name)
	for _, method := range rule.Match.Methods {
		w.addIf(!slices.Contains(usualMethods, method), "rule %s matches the method %s, which is not a usual one", rule.Name, method)
	}
	w.addIf(isLenient && len(rule.Match.Headers) > 0,
		"rule %s is lenient to requests with a header that any client can send", rule.Name)
	w.addIf(isLenient && len(rule.Match.Body) > 0,
		"rule %s is lenient to requests with a body that any client can send", rule.Name)
	w.addIf(rule.ReadsBody() && len(rule.Match.Paths) == 0,
		"rule %s reads the body on every path, so Envoy buffers uploads too; add match.path", rule.Name)
}

// checkChargedStatuses warns of a status that plangate gives, but the API behind it seldom does.
// Where callers need no key, as isPublic says, a 401 is taken to be the API's own.
func (w *warnings) checkChargedStatuses(p *Policy, owner string, report *parsed.Report, isPublic bool) {
	if report == nil {
		return
	}
	statuses := []string{"429"}
	if p.Anonymous == nil && !isPublic {
		statuses = []string{"401", "429"}
	}
	for _, status := range statuses {
		w.addIf(slices.Contains(report.Statuses, status),
			"%s charges on status %s, but only the API's answers are charged, never plangate's own; "+
				"to ban for those, give a rule ban: {status: %[2]s}", owner, status)
	}
}

func (w *warnings) checkTerms(owner string, terms *store.Terms, cost int64) {
	// With a ban, a limit that nothing fits is a trap, and meant as one.
	if limit := tooSmall(terms, cost); limit != nil && terms.Ban.After != 1 {
		w.add("%s can never pass: a cost of %s does not fit %s",
			owner, money.FormatCount(max(cost, 1), limit.Money), parsed.FormatRate(limit))
	}
	for _, short := range terms.Limits {
		for _, long := range terms.Limits {
			refuses := long.Count > 0 && !long.Shadow && long.Window != store.Bucket && !goesBeyond(long)
			if refuses && short.Period < long.Period && short.Capacity() > long.Count {
				w.add("%s: %s is reached before %s", owner, parsed.FormatRate(&long), parsed.FormatRate(&short))
			}
		}
	}
}

// tooSmall returns an enforced limit that a cost can never fit, or nil.
func tooSmall(terms *store.Terms, cost int64) *store.Limit {
	for i := range terms.Limits {
		limit := &terms.Limits[i]
		if !limit.Shadow && !goesBeyond(*limit) && limit.Capacity() < max(cost, 1) {
			return limit
		}
	}
	return nil
}
