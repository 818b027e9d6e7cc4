package gate

import (
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/settle"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// capCharge is the counters of a cap, with no cost yet.
type capCharge struct {
	store.Charge
	purpose bill.Item
}

// caps lists the payer's caps in money, or else those in the plan's cost. A cap
// is the customer's own choice, so reaching one is no offence.
func (p *pricer) caps(inMoney bool) []capCharge {
	plan := p.caller.plan
	if plan == nil || plan.AccountCap == (parsed.Cap{}) && plan.KeyCap == (parsed.Cap{}) {
		return nil
	}
	var all []capCharge
	add := func(limits parsed.Cap, level parsed.Level, keyID string) {
		terms := limits.Cost
		if inMoney {
			terms = limits.Money
		}
		if terms == nil {
			return
		}
		c := counters{Charge: store.Charge{Record: p.policy.names.Cap(p.caller.Account, keyID, inMoney), Terms: terms}, ofAccount: true}
		c.Notify = p.notify(&c)
		all = append(all, capCharge{c.Charge, bill.Item{Name: string(level) + "-cap", Cap: level, Parent: p.parent}})
	}
	add(plan.AccountCap, parsed.OfAccount, "")
	// An account that is asked about by name has the plan of one of its keys, but no key.
	if p.caller.capID != "" {
		add(plan.KeyCap, parsed.OfKey, p.caller.capID)
	}
	return all
}

// listCaps adds the payer's caps to a bill, at no cost.
func (p *pricer) listCaps(b *bill.Bill) {
	for _, c := range slices.Concat(p.caps(false), p.caps(true)) {
		b.Add(&c.Charge, c.purpose)
	}
}

// addCostCaps charges what a request costs the plan to the payer's caps too. The report may be nil.
func (p *pricer) addCostCaps(b *bill.Bill, cost int64, report *parsed.Report) {
	for _, c := range p.caps(false) {
		c.Cost = cost
		c.Need = cost
		c.purpose.Report = report
		giveLease(&c.Charge, c.purpose)
		reserve(&c.Charge, c.purpose)
		b.Add(&c.Charge, c.purpose)
	}
}

// ruleUse is one charge under a rule.
type ruleUse struct {
	rule  *parsed.Rule
	input ruleInput
}

// addMoneyCaps charges the sum of a request's charges in money to the payer's caps.
// Each is priced anew, as it counts even where its rule has no limit for the payer.
func (p *pricer) addMoneyCaps(b *bill.Bill, uses []ruleUse) *refusal {
	caps := p.caps(true)
	if caps == nil || p.isIn(&p.policy.NeverLimit) {
		return nil
	}
	priced, refused := p.moneyUses(uses)
	if refused != nil || priced == nil {
		return refused
	}
	var sum moneySum
	for _, use := range priced {
		refused = p.addToSum(b, &sum, use)
		if refused != nil {
			return refused
		}
	}
	for _, c := range caps {
		c.Cost = sum.cost
		c.Need = sum.need
		c.purpose.Report = sum.report
		c.purpose.Parts = sum.parts
		c.purpose.Headroom = sum.headroom
		c.purpose.Bounded = true
		giveLease(&c.Charge, c.purpose)
		reserve(&c.Charge, c.purpose)
		b.Add(&c.Charge, c.purpose)
	}
	return nil
}

// moneyUse is a charge that counts in a cap in money.
type moneyUse struct {
	ruleUse
	call llmCall
}

// moneyUses picks the charges that count in a cap in money. Several rules may limit
// the cost of one call to a model; it is spent once, so it counts once.
func (p *pricer) moneyUses(uses []ruleUse) ([]moneyUse, *refusal) {
	var picked []moneyUse
	for _, use := range uses {
		if !use.rule.SpendsMoney() || p.isIn(&use.rule.NeverLimit) {
			continue
		}
		call, refused := use.input.call()
		if refused != nil {
			return nil, refused
		}
		earlier := slices.IndexFunc(picked, func(other moneyUse) bool { return other.call.Call != nil })
		switch {
		case call.isUncharged():
		case call.Call == nil || earlier < 0:
			picked = append(picked, moneyUse{use, call})
		case call.models == nil || picked[earlier].call.models == nil:
			picked[earlier].call.models = nil
		default:
			picked[earlier].call.models = slices.Concat(picked[earlier].call.models, call.models)
		}
	}
	return picked, nil
}

// moneySum is what a request costs a cap in money.
type moneySum struct {
	cost, need, headroom int64
	parts                []bill.Part
	// report is that of a part which the response decides, or nil. One that reads the body comes first.
	report *parsed.Report
}

func (p *pricer) addToSum(b *bill.Bill, sum *moneySum, use moneyUse) *refusal {
	purpose := p.ruleItem(use.rule)
	purpose.Report = use.rule.Report
	missing := p.missingToSettle(purpose.Report)
	if missing != "" {
		return notSupplied(missing, "rule "+purpose.Name)
	}
	cost, refused := p.ruleCost(b, &purpose, use.input, use.call)
	if refused != nil {
		return refused
	}
	sum.cost = min(sum.cost+cost, store.MaxCount+1)
	sum.need = min(sum.need+needOf(cost, purpose), store.MaxCount+1)
	sum.headroom += purpose.Headroom
	sum.parts = append(sum.parts, bill.Part{Rule: use.rule.Name, Report: purpose.Report, Share: purpose.Share, Reserve: cost})
	if sum.report == nil || use.rule.ChargesLLM() || !settle.ReadsResponseBody(sum.report) && purpose.Report != nil {
		sum.report = purpose.Report
	}
	return nil
}
