package gate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// bill is what a request owes. It is the result of the price stage.
type bill struct {
	charges []store.Charge
	// items has one for each charge, in order.
	items []item
	// days add to daily usage what no charge adds by itself.
	days []dayCharge
	// call is set if a rule charges the request as a call to a language model.
	call *meter.Call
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
	rule *parsed.Rule
	// report says how the response decides the charge. It is nil if the charge is final.
	report *parsed.Report
	// model is the language model that the request names, if the rule reads that.
	model string
	// parent is set if a parent of the caller's account pays the charge.
	parent *keys.Parent
}

func (b *bill) add(charge *store.Charge, purpose item) {
	b.charges = append(b.charges, *charge)
	b.items = append(b.items, purpose)
}

// pricer works out what one caller owes. Its methods change only the bill or counters that they are given.
type pricer struct {
	ctx     context.Context
	gate    *Gate
	policy  *snapshot
	request *Request
	// caller is who pays: whoever made the request, or a parent of their account.
	caller identity
	// parent is set in the second case, and child is then the account that made the request.
	parent *keys.Parent
	child  string
}

// isIn reports whether a list has the payer, or the account that made the request.
func (p *pricer) isIn(callers *parsed.Callers) bool {
	return p.caller.isIn(callers) || p.parent != nil && callers.HasAccount(p.child)
}

func (p *pricer) planItem() item {
	if p.caller.plan == nil && p.caller.Account == "" {
		return item{name: "address"}
	}
	return item{name: cmp.Or(p.caller.Plan, "account"), parent: p.parent}
}

func (p *pricer) ruleItem(rule *parsed.Rule) item {
	return item{name: rule.Name, rule: rule, parent: p.parent}
}

func (g *Gate) pricer(ctx context.Context, a *assessment) *pricer {
	return &pricer{ctx: ctx, gate: g, policy: a.policy, request: a.request, caller: a.caller}
}

// priceRequest lists what a request owes its plan and each rule that applies.
func (p *pricer) priceRequest(found *matches) (bill, *refusal) {
	size := (1 + len(found.list)) * (1 + len(p.caller.parents))
	b := bill{charges: make([]store.Charge, 0, size), items: make([]item, 0, size)}
	refused := p.addCaller(&b, found)
	for i := 0; i < len(p.caller.parents) && refused == nil; i++ {
		refused = p.addParent(&b, i, found)
	}
	if refused != nil {
		return bill{}, refused
	}
	if len(b.charges)+len(b.days) > store.MaxCharges {
		cause := fmt.Errorf("one request has more than %d charges", store.MaxCharges)
		return bill{}, unavailable("Too many rules match this request.", cause)
	}
	p.chooseFollowing(&b)
	return b, nil
}

// addCaller adds what is owed under the caller's plan and the rules.
func (p *pricer) addCaller(b *bill, found *matches) *refusal {
	refused := p.addPlan(b, found)
	for i := 0; i < len(found.list) && refused == nil; i++ {
		m := &found.list[i]
		if m.applies() {
			refused = p.addRule(b, m.rule, m)
		}
	}
	return refused
}

// addPlanUsage only records the plan's cost as daily usage, and so refuses nothing.
func (p *pricer) addPlanUsage(b *bill, found *matches) {
	if p.caller.plan == nil || !p.keepsUsageOf(nil) || found.grants(skipsPlan) {
		return
	}
	cost, refused := p.planCost(found)
	if refused != nil {
		cost = 1
	}
	purpose := p.planItem()
	if cost > 0 && p.settles() {
		purpose.report = p.caller.plan.Report
	}
	p.addDay(b, cost, purpose)
}

// addBanCheck makes a bill that does not charge the plan respect a ban on every path.
func (p *pricer) addBanCheck(b *bill) *refusal {
	c := p.banCounters()
	switch {
	case !c.lacksAddress:
		b.add(&c.Charge, p.planItem())
	case c.Terms.Punishes():
		return notSupplied(factAddress, "the anonymous plan")
	}
	return nil
}

// addPlan adds even a plan that limits nothing, as an operator may have banned the caller.
func (p *pricer) addPlan(b *bill, found *matches) *refusal {
	if p.isIn(&p.policy.NeverLimit) {
		p.addPlanUsage(b, found)
		return nil
	}
	plan := p.caller.plan
	if plan == nil || found.grants(skipsPlan) {
		return p.addBanCheck(b)
	}
	cost, refused := p.planCost(found)
	if refused != nil {
		return refused
	}
	c, refused := p.planCounters()
	if refused != nil {
		return refused
	}
	purpose := p.planItem()
	if cost > 0 {
		purpose.report = plan.Report
	}
	c.Cost = cost
	c.Need = cost
	markHold(&c.Charge, purpose)
	switch {
	case c.lacksAddress && isIdle(c.Terms) && !c.Holds():
		return nil
	case c.lacksAddress:
		return notSupplied(factAddress, "the anonymous plan")
	case c.Holds() && !p.settles():
		return notSupplied(parsed.FactSettles, "plan "+plan.Name)
	}
	p.addCharge(b, &c, purpose)
	return nil
}

// planCost is the plan_cost of the first rule that has one, or else 1. A rule
// that matches only loosely can raise the cost, but not lower it.
func (p *pricer) planCost(found *matches) (int64, *refusal) {
	var atLeast int64
	for i := range found.list {
		m := &found.list[i]
		if !m.applies() || m.rule.PlanCost == nil || p.isIn(&m.rule.NeverLimit) {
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
