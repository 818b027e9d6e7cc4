package gate

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
	"github.com/plangate/plangate/store/ledger"
)

// priceUsage lists the payer's own counters, at no cost.
func (p *pricer) priceUsage() (bill.Bill, error) {
	c := p.banCounters()
	var refused *refusal
	if p.caller.plan != nil {
		c, refused = p.planCounters()
	}
	if refused != nil {
		return bill.Bill{}, refused.Err
	}
	if c.lacksAddress {
		return bill.Bill{}, nil
	}
	c.Credit = p.credit(&c, p.planItem())
	var b bill.Bill
	b.Add(&c.Charge, p.planItem())
	p.listCaps(&b)

	for _, rule := range p.policy.Rules {
		found, err := p.ownCounters(rule)
		if err != nil {
			return bill.Bill{}, err
		}
		for _, c := range found {
			if isIdle(c.Terms) || len(b.Charges) == store.MaxCharges {
				continue
			}
			c.Credit = p.credit(&c, p.ruleItem(rule))
			b.Add(&c.Charge, p.ruleItem(rule))
		}
	}
	return b, nil
}

// ownCounters returns those of a rule's counters that are the payer's alone, and
// can be named without a request.
func (p *pricer) ownCounters(rule *parsed.Rule) ([]counters, error) {
	if !isOnPlan(rule, p.caller.Caller) || p.isIn(&rule.NeverLimit) {
		return nil, nil
	}
	if countsByModel(rule) {
		return p.modelCounters(rule)
	}
	if !p.countsPayerAlone(rule) {
		return nil, nil
	}
	c, refused := p.ruleCounters(rule, nil)
	if refused != nil {
		return nil, refused.Err
	}
	return []counters{c}, nil
}

// countsPayerAlone reports whether a rule has just one record for the payer.
func (p *pricer) countsPayerAlone(rule *parsed.Rule) bool {
	if len(rule.By) > 1 {
		return false
	}
	switch rule.By[0].Kind {
	case parsed.ByAddress:
		return p.caller.Account == ""
	case parsed.ByKey:
		return p.caller.KeyID != "" && p.parent == nil
	}
	return countsByAccount(rule)
}

// maxListedModels is the most models that usage shows under one rule.
const maxListedModels = 200

// modelCounters returns the payer's counters under a rule that counts each model
// apart, in order of model. Before any is used, one with no model shows the limits.
func (p *pricer) modelCounters(rule *parsed.Rule) ([]counters, error) {
	unused := p.callerCounters(rule.Name, p.caller.plan.TermsOf(rule))
	refused := p.applyHooks(&unused, rule)
	if refused != nil {
		return nil, refused.Err
	}
	lister, canList := store.As[store.Lister](p.gate.store)
	if !canList || !unused.ofAccount {
		return nil, nil
	}
	names, err := lister.Names(p.ctx, records.SplitPrefix(unused.Record), "", maxListedModels)
	if err != nil {
		return nil, err
	}
	stored, err := store.ReadRecords(p.ctx, lister, names)
	if err != nil {
		return nil, err
	}

	var found []counters
	for _, record := range stored {
		summary, err := ledger.Summarize(record.Data, p.gate.storeNow())
		if err != nil {
			return nil, err
		}
		c := unused
		c.Record = store.Key{Name: record.Name, Class: store.ByAccount}
		c.Label = summary.Label
		found = append(found, c)
	}
	if len(found) == 0 {
		return []counters{unused}, nil
	}
	slices.SortFunc(found, func(a, b counters) int { return cmp.Compare(a.Label, b.Label) })
	return found, nil
}
