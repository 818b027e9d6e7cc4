package gate

import (
	"cmp"
	"fmt"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
)

// addRule adds what is owed under a rule that applies.
func (p *pricer) addRule(b *bill.Bill, rule *parsed.Rule, input ruleInput) *refusal {
	if p.parent != nil && !countsByAccount(rule) {
		// Its counters are not the parent's, and the request has been charged to them.
		return nil
	}
	if p.isIn(&p.policy.NeverLimit) || p.isIn(&rule.NeverLimit) {
		p.addRuleUsage(b, rule, input)
		return nil
	}
	c, refused := p.ruleCounters(rule, input)
	if refused != nil {
		return refused
	}
	if isIdle(c.Terms) {
		p.addRuleUsage(b, rule, input)
		return nil
	}

	purpose := p.ruleItem(rule)
	purpose.Model = p.model(rule, input)
	if len(c.Terms.Limits) > 0 || p.keepsUsageOf(rule) && p.missingToSettle(rule.Report) == "" {
		purpose.Report = rule.Report
	}
	markHold(&c.Charge, purpose)
	refused = p.checkCountable(&c, purpose)
	if refused == nil {
		c.Cost, refused = p.ruleCost(rule, input)
	}
	if refused != nil && rule.Shadow {
		b.Skipped = shadowSkipped(rule, refused)
		return nil
	}
	if refused != nil {
		return refused
	}

	c.Need = c.Cost
	if purpose.Report != nil {
		// A reserve of 0 must still not pass a spent limit.
		c.Need = max(c.Cost, 1)
	}
	if countsByModel(rule) {
		c.Label = purpose.Model
	}
	b.Call = cmp.Or(b.Call, input.call())
	p.addCharge(b, &c, purpose)
	return nil
}

// addRuleUsage only records a rule's amount as daily usage, and so refuses nothing.
func (p *pricer) addRuleUsage(b *bill.Bill, rule *parsed.Rule, input ruleInput) {
	if !p.keepsUsageOf(rule) || p.missingToSettle(rule.Report) != "" {
		return
	}
	cost, refused := p.ruleCost(rule, input)
	if refused != nil {
		return
	}
	purpose := p.ruleItem(rule)
	purpose.Report = rule.Report
	purpose.Model = p.model(rule, input)
	b.Call = cmp.Or(b.Call, input.call())
	p.addDay(b, cost, purpose)
}

// ruleCost is what a rule charges at once: its whole charge, or its reserve.
func (p *pricer) ruleCost(rule *parsed.Rule, input ruleInput) (int64, *refusal) {
	call := input.call()
	if call == nil {
		return input.cost(p.caller.Caller)
	}
	price, hasPrice := p.policy.Price(call.Model)
	if rule.Report.LLM == parsed.LLMCost && !hasPrice {
		refused := badRequest(fmt.Sprintf("The model %.100q has no price.", call.Model))
		if call.Model == "" {
			refused.Detail = "The request names no model."
		}
		refused.Rule = rule.Name
		return 0, refused
	}
	if rule.Report.ReserveWritten {
		return input.cost(p.caller.Caller)
	}
	return settle.CallReserve(rule.Report.LLM, price, call), nil
}

// byModel counts by the language model that a request names.
var byModel = parsed.By{Kind: parsed.ByBody, Argument: "model"}

// countsByModel reports whether a rule has one counter for each caller and model.
// No other value of a client's is stored as text, since it might be a secret.
func countsByModel(rule *parsed.Rule) bool {
	return len(rule.By) == 2 && rule.By[0].Kind == parsed.ByCaller &&
		rule.By[1].Kind == byModel.Kind && rule.By[1].Argument == byModel.Argument
}

// model is the language model that a request names, if the rule reads it.
func (p *pricer) model(rule *parsed.Rule, input ruleInput) string {
	if call := input.call(); call != nil {
		return countedBodyValue(call.Model)
	}
	if countsByModel(rule) {
		return input.value(rule.By[1], p.caller.Caller)
	}
	return ""
}
