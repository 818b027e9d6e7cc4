package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// bill is what a request owes. It is the result of the price stage.
type bill struct {
	charges []store.Charge
	// items has one for each charge, in order.
	items []item
	// day adds the plan's cost to the account's daily usage, if that is kept.
	day *store.Charge
	// followed says that the request's holds are renewed and settled by a follower.
	followed bool
	// skipped says why a shadow rule could not be priced.
	skipped error
}

// item says what a charge is for.
type item struct {
	// name is that of the plan or rule.
	name string
	// rule is nil for the plan.
	rule *plans.Rule
	// report says how the response decides the charge. It is nil if the charge is final.
	report *plans.Report
}

func (b bill) with(charge store.Charge, purpose item) bill {
	b.charges = append(b.charges, charge)
	b.items = append(b.items, purpose)
	return b
}

// pricer works out what one caller owes. Its methods change nothing.
type pricer struct {
	ctx     context.Context
	gate    *Gate
	policy  *snapshot
	request *Request
	caller  identity
}

func (g *Gate) pricer(ctx context.Context, a *assessment) pricer {
	return pricer{ctx: ctx, gate: g, policy: a.policy, request: a.request, caller: a.caller}
}

// priceRequest lists what a request owes its plan and each rule that applies.
func (p pricer) priceRequest(found matches) (bill, *refusal) {
	if p.caller.isIn(&p.policy.NeverLimit) {
		return p.priceNeverLimited(found), nil
	}
	size := 1 + len(found.list)
	b := bill{charges: make([]store.Charge, 0, size), items: make([]item, 0, size)}
	b, refused := p.addPlan(b, found)
	if refused != nil {
		return bill{}, refused
	}
	for i := range found.list {
		m := &found.list[i]
		if !m.applies() {
			continue
		}
		b, refused = p.addRule(b, m.rule, m)
		if refused != nil {
			return bill{}, refused
		}
	}
	if len(b.charges) >= store.MaxCharges {
		cause := fmt.Errorf("more than %d rules match one request", store.MaxCharges-2)
		return bill{}, unavailable("Too many rules match this request.", cause)
	}
	return p.withFollowing(b), nil
}

// priceNeverLimited only records daily usage, and so refuses nothing.
func (p pricer) priceNeverLimited(found matches) bill {
	if p.caller.plan == nil || p.policy.History == nil || found.grants(skipsPlan) {
		return bill{}
	}
	cost, refused := p.planCost(found)
	if refused != nil {
		cost = 1
	}
	settles := p.caller.plan.Report != nil && p.settles()
	return bill{day: p.dayCharge(cost, settles)}
}

// addBanCheck makes a bill that does not charge the plan respect a ban on every path.
func (p pricer) addBanCheck(b bill) (bill, *refusal) {
	c := p.banCounters()
	switch {
	case !c.lacksAddress:
		return b.with(c.Charge, item{name: cmp.Or(p.caller.Plan, "address")}), nil
	case c.Terms.Punishes():
		return b, notSupplied(factAddress, "the anonymous plan")
	}
	return b, nil
}

// addPlan adds even a plan that limits nothing, as an operator may have banned the caller.
func (p pricer) addPlan(b bill, found matches) (bill, *refusal) {
	plan := p.caller.plan
	if plan == nil || found.grants(skipsPlan) {
		return p.addBanCheck(b)
	}
	cost, refused := p.planCost(found)
	if refused != nil {
		return b, refused
	}
	c, refused := p.planCounters()
	if refused != nil {
		return b, refused
	}
	purpose := item{name: plan.Name}
	if cost > 0 {
		purpose.report = plan.Report
	}
	c.Cost = cost
	c.Need = cost
	c.Charge = holding(c.Charge, purpose)
	switch {
	case c.lacksAddress && isIdle(c.Terms) && !c.Holds():
		return b, nil
	case c.lacksAddress:
		return b, notSupplied(factAddress, "the anonymous plan")
	case c.Holds() && !p.settles():
		return b, notSupplied(plans.FactSettles, "plan "+plan.Name)
	}
	b.day = p.dayCharge(cost, purpose.report != nil)
	return b.with(c.Charge, purpose), nil
}

// planCost is the plan_cost of the first rule that has one, or else 1. A rule
// that matches only loosely can raise the cost, but not lower it.
func (p pricer) planCost(found matches) (int64, *refusal) {
	var atLeast int64
	for i := range found.list {
		m := &found.list[i]
		if !m.applies() || m.rule.PlanCost == nil || p.caller.isIn(&m.rule.NeverLimit) {
			continue
		}
		cost, refused := m.amount(*m.rule.PlanCost, p.caller.Caller)
		if refused != nil {
			return 0, refused
		}
		if m.fit.level == exactFit {
			return timesHits(max(cost, atLeast), p.request.Hits), nil
		}
		atLeast = max(atLeast, cost, 1)
	}
	return timesHits(max(atLeast, 1), p.request.Hits), nil
}

func timesHits(cost, hits int64) int64 {
	hits = max(hits, 1)
	if cost > store.MaxCount/hits {
		// No limit fits this, so the exact product does not matter.
		return store.MaxCount + 1
	}
	return cost * hits
}

func (p pricer) addRule(b bill, rule *plans.Rule, input ruleInput) (bill, *refusal) {
	if p.caller.isIn(&rule.NeverLimit) {
		return b, nil
	}
	c, refused := p.ruleCounters(rule, input)
	if refused != nil || isIdle(c.Terms) {
		return b, refused
	}
	purpose := item{name: rule.Name, rule: rule}
	if len(c.Terms.Limits) > 0 {
		purpose.report = rule.Report
	}
	c.Charge = holding(c.Charge, purpose)

	missing := p.missingToCount(c, purpose.report)
	if missing != "" {
		refused = notSupplied(missing, "rule "+rule.Name)
		if rule.Shadow {
			b.skipped = shadowSkipped(rule, refused)
			return b, nil
		}
		return b, refused
	}
	c.Cost, refused = input.cost(p.caller.Caller)
	if refused != nil {
		return b, refused
	}
	c.Need = c.Cost
	if purpose.report != nil {
		// A reserve of 0 must still not pass a spent limit.
		c.Need = max(c.Cost, 1)
	}
	return b.with(c.Charge, purpose), nil
}

// missingToCount returns a fact that a charge needs and the proxy does not supply, or "".
func (p pricer) missingToCount(c counters, report *plans.Report) plans.Fact {
	switch {
	case c.lacksAddress:
		return factAddress
	case c.Holds() && !p.settles():
		return plans.FactSettles
	case report != nil && !(p.follows() && readsResponseBody(report)):
		return missingFact(p.request, report.Sources)
	}
	return ""
}

// dayCharge adds a cost to the account's usage today, or is nil if none is kept.
// The day is in UTC, on the store's clock as this replica last saw it.
func (p pricer) dayCharge(cost int64, held bool) *store.Charge {
	if p.policy.History == nil || p.caller.Account == "" || cost == 0 {
		return nil
	}
	storeNow := time.Now().Add(time.Duration(p.gate.clockSkew.Load()))
	record := p.policy.names.Daily(p.caller.Account, storeNow, records.Plan)
	charge := store.Daily{Record: record, Keep: p.policy.History.Limits[0].Period}.Charge(cost)
	charge.Hold = held
	return &charge
}
