package plans

import (
	"maps"
	"slices"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// renewal is a plan of the policy with a billing day.
type renewal struct {
	plan *parsed.Plan
	day  store.Anniversary
}

// renewing moves the months and years of a plan, its caps, and the rules that count by
// caller or key, to a billing day. Keys with the same plan and day share the
// result, which lets a store send their terms once per batch.
func (p *Policy) renewing(plan *parsed.Plan, day store.Anniversary) *parsed.Plan {
	if day == (store.Anniversary{}) {
		return plan
	}
	if known, ok := p.renewals.Load(renewal{plan, day}); ok {
		return known.(*parsed.Plan)
	}
	own := *plan
	own.Terms = renewingTerms(plan.Terms, day)
	own.AccountCap = renewingCap(plan.AccountCap, day)
	own.KeyCap = renewingCap(plan.KeyCap, day)
	own.RuleTerms = maps.Clone(plan.RuleTerms)
	for _, rule := range p.Rules {
		terms := plan.TermsOf(rule)
		if rule.CountsAccounts() && slices.ContainsFunc(terms.Limits, isBillingPeriod) {
			own.RuleTerms[rule] = renewingTerms(terms, day)
		}
	}
	// Only the policy's own plans are remembered, as their number is bounded.
	if slices.Contains(p.Plans, plan) {
		p.renewals.Store(renewal{plan, day}, &own)
	}
	return &own
}

func isBillingPeriod(limit store.Limit) bool {
	return limit.Window == store.Calendar && limit.Period >= store.Month
}

func renewingCap(limits parsed.Cap, day store.Anniversary) parsed.Cap {
	return parsed.Cap{Cost: renewingTerms(limits.Cost, day), Money: renewingTerms(limits.Money, day)}
}

func renewingTerms(terms *store.Terms, day store.Anniversary) *store.Terms {
	if terms == nil || !slices.ContainsFunc(terms.Limits, isBillingPeriod) {
		return terms
	}
	moved := *terms
	moved.Limits = slices.Clone(terms.Limits)
	for i, limit := range moved.Limits {
		if isBillingPeriod(limit) {
			moved.Limits[i].Renews = day
		}
	}
	return &moved
}
