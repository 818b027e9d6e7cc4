package gate

import (
	"slices"
	"time"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// credit names the balance that a charge draws on. It is zero if there is none.
func (p *pricer) credit(c *counters, purpose bill.Item) store.Key {
	if !c.ofAccount || c.Terms.Beyond() == store.BeyondRefuse {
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

// addCharge adds a priced charge to a bill, and to the account's daily usage. A charge
// on an account's own record gets that account's credit, and has its thresholds reported.
func (p *pricer) addCharge(b *bill.Bill, c *counters, purpose bill.Item) {
	reserve(&c.Charge, purpose)
	c.Credit = p.credit(c, purpose)
	c.Notify = p.notify(c)
	purpose.Bounded = slices.ContainsFunc(c.Terms.Limits, func(l store.Limit) bool { return l.Beyond == store.BeyondCredit || l.Cap > 0 })
	// Asking for room that may be waited for is no offence.
	c.Own = c.Own && purpose.Wait == 0
	// Only a charge that names its day has credit and overage told apart in it.
	namesItsDay := purpose.Rule != nil || c.Terms.Beyond() != store.BeyondRefuse
	if c.ofAccount && namesItsDay && len(c.Terms.Limits) > 0 {
		c.Daily = p.daily(purpose)
	} else {
		p.addDay(b, c.Cost, purpose)
	}
	b.Add(&c.Charge, purpose)
}

// addDay adds an amount to the account's daily usage alone, if that is kept.
func (p *pricer) addDay(b *bill.Bill, amount int64, purpose bill.Item) {
	daily := p.daily(purpose)
	if daily.Record.Name == "" || amount == 0 && purpose.Report == nil {
		return
	}
	charge := daily.Charge(amount)
	giveLease(&charge, purpose)
	reserve(&charge, purpose)
	b.Days = append(b.Days, bill.Day{Charge: charge, Item: purpose})
}

// keepsUsageOf reports whether a rule, or the plan for nil, is a meter of the caller's daily usage.
func (p *pricer) keepsUsageOf(rule *parsed.Rule) bool {
	if p.policy.KeepUsage == 0 || p.caller.Account == "" {
		return false
	}
	if rule == nil {
		return true
	}
	hasLimits := len(rule.Terms.Limits) > 0 || len(p.caller.plan.TermsOf(rule).Limits) > 0
	hasCharge := rule.Report != nil || rule.Charge != parsed.Amount{Number: 1}
	return !rule.Shadow && (hasLimits || hasCharge)
}

// daily is zero where no daily usage is kept. The day is in UTC, on the store's clock.
func (p *pricer) daily(purpose bill.Item) store.Daily {
	if !p.keepsUsageOf(purpose.Rule) {
		return store.Daily{}
	}
	return store.Daily{
		Record: p.policy.names.Daily(p.caller.Account, p.gate.storeNow(), records.MeterOf(purpose.Rule)),
		// The extra day keeps a day's last charge as long as its first.
		Keep:  min(p.policy.KeepUsage+store.Day, store.MaxPeriod),
		Model: purpose.Model,
	}
}

// storeNow is the time on the store's clock, as this replica last saw it.
func (g *Gate) storeNow() time.Time { return time.Now().Add(time.Duration(g.clockSkew.Load())) }
