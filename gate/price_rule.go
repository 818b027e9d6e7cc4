package gate

import (
	"fmt"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/quote"
	"github.com/plangate/plangate/meter"
	"github.com/plangate/plangate/plans/parsed"
)

// addRule adds what is owed under a rule that applies.
func (p *pricer) addRule(b *bill.Bill, rule *parsed.Rule, input ruleInput) *refusal {
	if p.parent != nil && !countsByAccount(rule) {
		// Its counters are not the parent's, and the request has been charged to them.
		return nil
	}
	if p.isIn(&p.policy.NeverLimit) || p.isIn(&rule.NeverLimit) {
		// Such a caller is refused nothing, so what cannot be priced is not recorded.
		_ = p.addRuleUsage(b, rule, input)
		return nil
	}
	c, refused := p.ruleCounters(rule, input)
	if refused != nil {
		return refused
	}
	if isIdle(c.Terms) {
		refused = p.addRuleUsage(b, rule, input)
	} else {
		refused = p.addRuleCharge(b, &c, rule, input)
	}
	if refused != nil && rule.Shadow {
		b.Skipped = shadowSkipped(rule, refused)
		return nil
	}
	return refused
}

// addRuleCharge adds the charge to a rule's counters.
func (p *pricer) addRuleCharge(b *bill.Bill, c *counters, rule *parsed.Rule, input ruleInput) *refusal {
	call, refused := input.call()
	if refused != nil {
		return refused
	}
	if call.isUncharged() && c.Terms.Concurrent == 0 && !c.Terms.Punishes() {
		return nil
	}

	purpose := p.ruleItem(rule)
	purpose.Model = p.model(rule, input, call)
	isSettled := len(c.Terms.Limits) > 0 || p.keepsUsageOf(rule) && p.missingToSettle(rule.Report) == ""
	if isSettled && !call.isUncharged() {
		purpose.Report = rule.Report
	}
	giveLease(&c.Charge, purpose)
	refused = p.checkCountable(c, purpose)
	if refused != nil {
		return refused
	}
	c.Cost, refused = p.ruleCost(b, &purpose, input, call)
	if refused != nil {
		return refused
	}

	c.Need = needOf(c.Cost, purpose)
	if countsByModel(rule) {
		c.Label = purpose.Model
	}
	p.addCharge(b, c, purpose)
	return nil
}

// needOf is the room that a cost must find. A guess alone refuses no call.
func needOf(cost int64, purpose bill.Item) int64 {
	if purpose.Report == nil {
		return cost
	}
	// A reserve of 0 must still not pass a spent limit.
	return max(cost-purpose.Guess, 1)
}

// addRuleUsage only records a rule's amount as daily usage. It refuses nothing but
// a call to a language model whose amount would be missing from that.
func (p *pricer) addRuleUsage(b *bill.Bill, rule *parsed.Rule, input ruleInput) *refusal {
	if !p.keepsUsageOf(rule) || p.missingToSettle(rule.Report) != "" {
		return nil
	}
	call, refused := input.call()
	if refused != nil || call.isUncharged() {
		return refused
	}
	purpose := p.ruleItem(rule)
	purpose.Report = rule.Report
	purpose.Model = p.model(rule, input, call)
	cost, refused := p.ruleCost(b, &purpose, input, call)
	if refused == nil {
		p.addUse(b, cost, purpose)
	}
	if call.Call == nil {
		return nil
	}
	return refused
}

// isUncharged reports whether a call runs no model, or is work that its rule lets through unmetered.
func (c llmCall) isUncharged() bool { return c.Call != nil && c.Work != meter.Metered }

// ruleCost is what a rule charges at once: its whole charge, or its reserve. For a
// metered call it also sets the bill's quote, and the item's share of that.
func (p *pricer) ruleCost(b *bill.Bill, purpose *bill.Item, input ruleInput, call llmCall) (int64, *refusal) {
	if call.Call == nil {
		return input.cost(p.caller.Caller)
	}
	if call.isUncharged() {
		return 0, nil
	}
	if b.Quote == nil {
		b.Quote = quote.New(call.Call, &p.policy.Prices, p.gate.storeNow())
		b.User = call.User
	}
	report := purpose.Rule.Report
	purpose.Share = quote.Share{Unit: report.LLM, Factor: p.caller.plan.Factor(), Models: call.models}
	err := b.Quote.Check(purpose.Share)
	if err != nil {
		refused := badRequest(fmt.Sprintf("The %v.", err))
		refused.Rule = purpose.Name
		return 0, refused
	}
	if report.ReserveWritten {
		return input.cost(p.caller.Caller)
	}
	least, expected, most := b.Quote.Bounds(purpose.Share)
	purpose.Guess = expected - least
	purpose.Headroom = most - expected
	return expected, nil
}

// byModel counts by the language model that a request names.
var byModel = parsed.By{Kind: parsed.ByBody, Argument: modelField}

// countsByModel reports whether a rule has one counter for each caller and model.
// No other value of a client's is stored as text, since it might be a secret.
func countsByModel(rule *parsed.Rule) bool {
	return len(rule.By) == 2 && rule.By[0].Kind == parsed.ByCaller &&
		rule.By[1].Kind == byModel.Kind && rule.By[1].Argument == byModel.Argument
}

// model is the language model that a request names, if the rule reads it.
func (p *pricer) model(rule *parsed.Rule, input ruleInput, call llmCall) string {
	if len(call.models) > 0 {
		return countedBodyValue(call.models[0])
	}
	if call.Call != nil {
		return countedBodyValue(call.Model)
	}
	if countsByModel(rule) {
		return input.value(rule.By[1], p.caller.Caller)
	}
	return ""
}
