package gate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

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

func (p *pricer) planItem() bill.Item {
	if p.caller.plan == nil && p.caller.Account == "" {
		return bill.Item{Name: "address"}
	}
	return bill.Item{Name: cmp.Or(p.caller.Plan, "account"), Parent: p.parent}
}

func (p *pricer) ruleItem(rule *parsed.Rule) bill.Item {
	return bill.Item{Name: rule.Name, Rule: rule, Wait: rule.Wait, Parent: p.parent}
}

func (g *Gate) pricer(ctx context.Context, a *assessment) *pricer {
	return &pricer{ctx: ctx, gate: g, policy: a.policy, request: a.request, caller: a.caller}
}

// priceRequest lists what a request owes its plan and each rule that applies.
func (p *pricer) priceRequest(found *matches) (bill.Bill, *refusal) {
	size := (1 + len(found.list)) * (1 + len(p.caller.parents))
	b := bill.Bill{Charges: make([]store.Charge, 0, size), Items: make([]bill.Item, 0, size)}
	refused := p.addCaller(&b, found)
	for i := 0; i < len(p.caller.parents) && refused == nil; i++ {
		refused = p.addParent(&b, i, found)
	}
	if refused != nil {
		return bill.Bill{}, refused
	}
	if b.Size() > store.MaxCharges {
		cause := fmt.Errorf("one request has more than %d charges", store.MaxCharges)
		return bill.Bill{}, unavailable("Too many rules match this request.", cause)
	}
	p.holdFixedPrices(&b)
	p.chooseFollowing(&b)
	return b, nil
}

// addCaller adds what is owed under the caller's plan, the rules and the caller's caps.
func (p *pricer) addCaller(b *bill.Bill, found *matches) *refusal {
	refused := found.checkDenied(p.isIn)
	if refused == nil {
		refused = p.addPlan(b, found)
	}
	uses := make([]ruleUse, 0, 8)
	for i := 0; i < len(found.list) && refused == nil; i++ {
		m := &found.list[i]
		if m.applies() {
			uses, refused = p.appendUses(uses, m)
		}
	}
	if refused != nil {
		return refused
	}
	return p.addUses(b, uses)
}

// addUses adds what is owed under some rules, and then under the caps that count their money.
func (p *pricer) addUses(b *bill.Bill, uses []ruleUse) *refusal {
	for _, use := range uses {
		refused := p.addRule(b, use.rule, use.input)
		if refused != nil {
			return refused
		}
	}
	return p.addMoneyCaps(b, uses)
}

// addPlanUsage only records the plan's cost as daily usage, and so refuses nothing.
func (p *pricer) addPlanUsage(b *bill.Bill, found *matches) {
	if p.caller.plan == nil || !p.keepsUsageOf(nil) || found.grants(skipsPlan) {
		return
	}
	cost, refused := p.planCost(found)
	if refused != nil {
		cost = 1
	}
	purpose := p.planItem()
	if cost > 0 && p.settles() {
		purpose.Report = p.caller.plan.Report
	}
	p.addUse(b, cost, purpose)
}

// addBanCheck makes a bill that does not charge the plan respect a ban on every path.
func (p *pricer) addBanCheck(b *bill.Bill) *refusal {
	c := p.banCounters()
	switch {
	case !c.lacksAddress:
		b.Add(&c.Charge, p.planItem())
	case c.Terms.Punishes():
		return notSupplied(factAddress, "the anonymous plan")
	}
	return nil
}

// addPlan adds even a plan that limits nothing, as an operator may have banned the caller.
func (p *pricer) addPlan(b *bill.Bill, found *matches) *refusal {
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
	if cost > 0 || plan.Terms.Concurrent > 0 {
		purpose.Wait = plan.Wait
	}
	if cost > 0 {
		purpose.Report = plan.Report
	}
	c.Cost = cost
	c.Need = cost
	giveLease(&c.Charge, purpose)
	switch {
	case c.lacksAddress && isIdle(c.Terms) && !c.Holds():
		return nil
	case c.lacksAddress:
		return notSupplied(factAddress, "the anonymous plan")
	case p.missingToHold(&c) != "":
		return notSupplied(p.missingToHold(&c), "plan "+plan.Name)
	}
	p.addCharge(b, &c, purpose)
	p.addCostCaps(b, cost, purpose.Report)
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
