package gate

import (
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// credit names the balance that a charge draws on. It is zero if there is none.
func (p *pricer) credit(c *counters, purpose bill.Item) store.Key {
	if !c.ofAccount || !p.policy.keepsBooks || c.Terms.Beyond() == store.BeyondRefuse || p.caller.isUnfunded {
		return store.Key{}
	}
	return p.policy.names.Credit(p.caller.Account, records.MeterOf(purpose.Rule))
}

// notify says which events a charge records. It is nil unless the record is an account's own.
func (p *pricer) notify(c *counters) *store.Notify {
	if !c.ofAccount || p.policy.Notify == nil {
		return nil
	}
	return p.policy.Notify.Shares
}

// addCharge adds a priced charge to a bill. One on an account's own record
// gets that account's credit, and has its thresholds reported.
func (p *pricer) addCharge(b *bill.Bill, c *counters, purpose bill.Item) {
	reserve(&c.Charge, purpose)
	c.Credit = p.credit(c, purpose)
	c.Notify = p.notify(c)
	purpose.Bounded = slices.ContainsFunc(c.Terms.Limits, func(l store.Limit) bool { return l.Beyond == store.BeyondCredit || l.Cap > 0 })
	// Asking for room that may be waited for is no offence.
	c.Own = c.Own && purpose.Wait == 0
	purpose.IsUsage = p.isMeter(purpose.Rule)
	b.Add(&c.Charge, purpose)
}

// addUse adds an amount to the account's usage alone, if that is kept.
func (p *pricer) addUse(b *bill.Bill, amount int64, purpose bill.Item) {
	purpose.IsUsage = p.keepsUsageOf(purpose.Rule)
	switch {
	case !purpose.IsUsage:
	case purpose.Report == nil:
		b.Uses = append(b.Uses, bill.Use{Amount: amount, Item: purpose})
	default:
		record := p.policy.names.Use(p.caller.Account, records.MeterOf(purpose.Rule))
		hold := store.Charge{Record: record, Terms: p.holdOnlyTerms(purpose.Rule), Cost: amount, Reserve: amount, Lease: store.LongLease}
		b.Extras = append(b.Extras, bill.Extra{Charge: hold, Item: purpose})
	}
}

// holdOnlyTerms have only the lease of a rule, or of the plan for nil.
func (p *pricer) holdOnlyTerms(rule *parsed.Rule) *store.Terms {
	if rule == nil {
		return &store.Terms{Lease: p.caller.plan.Terms.Lease}
	}
	return &store.Terms{Lease: rule.Terms.Lease}
}

// keepsUsageOf reports whether the caller's use of a rule, or of the plan for nil, is kept even where it has no limit.
func (p *pricer) keepsUsageOf(rule *parsed.Rule) bool {
	return p.policy.KeepUsage > 0 && p.isMeter(rule)
}

// isMeter reports whether the books sum the caller's use of a rule, or of the plan for nil.
func (p *pricer) isMeter(rule *parsed.Rule) bool {
	if p.caller.Account == "" {
		return false
	}
	if rule == nil {
		return true
	}
	hasLimits := len(rule.Terms.Limits) > 0 || len(p.caller.plan.TermsOf(rule).Limits) > 0
	hasCharge := rule.Report != nil || rule.Charge != parsed.Amount{Number: 1}
	return !rule.Shadow && (hasLimits || hasCharge)
}
