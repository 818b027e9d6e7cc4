package plans

import (
	"strings"

	"github.com/plangate/plangate/internal/yamlread"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/price"
	"github.com/plangate/plangate/store"
)

// declarePlans names the plans, and returns the body of each for readPlan.
func (l *loader) declarePlans(v yamlread.Value) []yamlread.Value {
	var bodies []yamlread.Value
	for _, pair := range v.Pairs() {
		name, _ := readName(pair.Name)
		plan := &parsed.Plan{Name: name}
		l.policy.plans.add(name, plan)
		l.policy.Plans = append(l.policy.Plans, plan)
		bodies = append(bodies, pair.Value)
	}
	return bodies
}

func (l *loader) readPlan(plan *parsed.Plan, v yamlread.Value) {
	problemsBefore := l.file.Count()
	f := v.Fields("limits", "concurrent", "lease", "unlimited", "rules", "charge", "ban", "backoff", "price_factor", "wait", "weight",
		"allow")
	written := l.readTerms(f, limitReader{owner: plan.Name, readRefusal: l.readRefusal})
	if len(written.banStatuses) > 0 {
		f.Get("ban").Errorf("only a rule's ban can have status")
	}
	plan.Terms = written.terms
	plan.BanOnly = &store.Terms{Ban: plan.Terms.Ban}
	plan.Report = readPlanCharge(f.Get("charge"))
	plan.PriceFactor, _ = read(f.Get("price_factor"), price.ParseFactor)
	plan.Wait = l.readWait(f.Get("wait"))
	plan.Weight, _ = read(f.Get("weight"), parseWeight)
	plan.Allow = readAllow(f.Get("allow"), parsed.OfPlan)
	l.noteAllow(plan.Allow)
	plan.LimitRefusals = written.refusals
	plan.RuleRefusals = map[*parsed.Rule]parsed.LimitRefusals{}
	plan.RuleTerms = map[*parsed.Rule]*store.Terms{}
	for _, pair := range f.Get("rules").Pairs() {
		l.readRuleLimits(plan, pair)
	}

	limited := len(plan.Terms.Limits) > 0 || plan.Terms.Concurrent > 0
	unlimited := f.Get("unlimited").Bool()
	if limited && unlimited {
		v.Errorf("plan %s is unlimited, yet has limits", plan.Name)
	}
	if !limited && !unlimited && l.file.Count() == problemsBefore {
		v.Errorf("plan %s has no limits; give it some, or say unlimited: true", plan.Name)
	}
}

func readPlanCharge(v yamlread.Value) *parsed.Report {
	if !v.Present() {
		return nil
	}
	f := v.Fields("status")
	require(v, f, "a plan's charge", "status")
	return &parsed.Report{Statuses: readEach(f.Get("status"), parseStatus)}
}

// readRuleLimits reads RULE: LIMITS, which replaces all of a rule's limits for a plan's callers.
func (l *loader) readRuleLimits(plan *parsed.Plan, pair yamlread.Pair) {
	rule := l.policy.findLimitedRule(pair.Name)
	if rule == nil {
		return
	}
	terms := *rule.Terms
	terms.Limits = nil
	var refusals parsed.LimitRefusals
	if !strings.EqualFold(pair.Value.Raw(), "unlimited") {
		if len(pair.Value.List()) == 0 {
			pair.Value.Errorf("expected at least one limit here, or the word unlimited")
		}
		terms.Limits, refusals = ruleLimitReader(rule, l.readRefusal).read(pair.Value)
	}
	plan.RuleTerms[rule] = &terms
	plan.RuleRefusals[rule] = refusals
}

// findLimitedRule finds a rule that a plan or key may give limits. It reports any other name.
func (p *Policy) findLimitedRule(name yamlread.Value) *parsed.Rule {
	rule := p.rules.find(name)
	if rule != nil && rule.Exempt {
		name.Errorf("rule %s is exempt, so it cannot have limits", rule.Name)
		return nil
	}
	if rule != nil && rule.Deny != "" {
		name.Errorf("rule %s denies, so it cannot have limits; leave plans out with its match.plan", rule.Name)
		return nil
	}
	return rule
}
