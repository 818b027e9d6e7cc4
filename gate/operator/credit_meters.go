package operator

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/books"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// WalletMeter names the balance of all rules that count money, unless a rule has this name.
const WalletMeter = "wallet"

var meterOfWallet = meter{name: WalletMeter, stored: books.Wallet}

// sharers lists the meters that have the same balance as m.
func (o *Operator) sharers(m meter) []meter {
	if !m.stored.Money {
		return []meter{m}
	}
	var all []meter
	policy := o.gate.Policy()
	for _, rule := range policy.Rules {
		if rule.Money {
			all = append(all, meterOfRule(policy, rule))
		}
	}
	return all
}

// walletMeter stands for the wallet where no rule was named: the first rule that draws on it.
func (o *Operator) walletMeter() meter {
	sharers := o.sharers(meterOfWallet)
	for _, m := range sharers {
		if slices.ContainsFunc(o.gate.Policy().Plans, m.goesBeyond) {
			return m
		}
	}
	return append(sharers, meterOfWallet)[0]
}

// findBalance returns the meter of the balance that an operator names. "" is the plan's.
func (o *Operator) findBalance(account, name string) (meter, error) {
	err := o.checkAccount(account)
	if err != nil {
		return meter{}, err
	}
	name = strings.TrimSpace(name)
	if strings.EqualFold(name, WalletMeter) && o.gate.Policy().Rule(name) == nil {
		return o.walletMeter(), nil
	}
	return findMeter(o.gate.Policy(), name)
}

// planOf returns nil for an account of which no plan is known.
func (o *Operator) planOf(ctx context.Context, account string) (*parsed.Plan, error) {
	grant, err := o.gate.Keys().GrantOf(ctx, account)
	if grant == nil {
		return nil, err
	}
	return grant.Plan, err
}

func (m meter) goesBeyond(plan *parsed.Plan) bool {
	return m.termsIn(plan).Beyond() != store.BeyondRefuse
}

// drawsCredit reports whether a plan has a limit that draws on a meter's balance.
func (o *Operator) drawsCredit(plan *parsed.Plan, m meter) bool {
	return slices.ContainsFunc(o.sharers(m), func(sharer meter) bool { return sharer.goesBeyond(plan) })
}

// anyPlanDrawsCredit asks the policy's plans, and an account's own, which may be nil.
func (o *Operator) anyPlanDrawsCredit(own *parsed.Plan, m meter) bool {
	if own != nil && o.drawsCredit(own, m) {
		return true
	}
	return slices.ContainsFunc(o.gate.Policy().Plans, func(plan *parsed.Plan) bool { return o.drawsCredit(plan, m) })
}

// hasOverage reports whether a limit that draws on a meter's balance has beyond: overage
// in an account's own plan, which may be nil, or in any of the policy's.
func (o *Operator) hasOverage(own *parsed.Plan, m meter) bool {
	plans := o.gate.Policy().Plans
	for _, sharer := range o.sharers(m) {
		isOverage := func(plan *parsed.Plan) bool {
			return plan != nil && sharer.termsIn(plan).Beyond() == store.BeyondOverage
		}
		if isOverage(own) || slices.ContainsFunc(plans, isOverage) {
			return true
		}
	}
	return false
}
