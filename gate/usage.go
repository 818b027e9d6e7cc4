package gate

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// ErrNoPlan says that a subject has no limits to show.
var ErrNoPlan = errors.New("no plan is known")

// Usage is a caller's limits: those of the plan, of the rules that count by that
// caller, their key or a model, and of the account's parents.
type Usage struct {
	Caller
	Limits []LimitStatus `json:"limits"`
	Slots  []SlotStatus  `json:"slots,omitempty"`
	// BannedFor is the seconds left of the longest ban.
	BannedFor int64 `json:"banned_for,omitempty"`
	// Suspended is the reason why the account, or a parent of it, is suspended.
	Suspended string `json:"suspended,omitempty"`
}

// SlotStatus is one concurrency limit.
type SlotStatus struct {
	// Name is such as "pro/concurrent".
	Name string `json:"name"`
	// Model is set where a rule counts each model apart.
	Model string `json:"model,omitempty"`
	// Parent is the account whose limit it is, if that is not the caller's.
	Parent string `json:"parent,omitempty"`
	Limit  int    `json:"limit"`
	InUse  int    `json:"in_use"`
	Shadow bool   `json:"shadow,omitempty"`
}

// Usage reads the limits of an account or an address. It spends and writes nothing.
func (g *Gate) Usage(ctx context.Context, s Subject) (Usage, error) {
	policy := g.current.Load()
	caller, err := s.Caller(policy.Policy)
	if err != nil {
		return Usage{}, err
	}
	who, err := identifyByName(ctx, policy, caller)
	if err != nil {
		return Usage{}, err
	}
	if who.plan == nil && who.Account != "" {
		const causes = "no key has it, its keys' plans are gone from the policy, or none was looked up lately"
		return Usage{}, fmt.Errorf("%w for this account: %s", ErrNoPlan, causes)
	}
	return g.readUsage(ctx, &assessment{policy: policy, request: new(Request), caller: who})
}

// KeyUsage is like Usage, for one key: under that key's plan, and with the rules that count by key.
func (g *Gate) KeyUsage(ctx context.Context, grant *keys.Grant) (Usage, error) {
	who := holderOf(grant, netip.Addr{})
	return g.readUsage(ctx, &assessment{policy: g.current.Load(), request: new(Request), caller: who})
}

func (g *Gate) readUsage(ctx context.Context, a *assessment) (Usage, error) {
	usage := Usage{Caller: a.caller.Caller, Limits: []LimitStatus{}, Suspended: a.caller.suspended}
	own := g.pricer(ctx, a)
	payers := []*pricer{own}
	for level := range a.caller.parents {
		payers = append(payers, own.forParent(level))
	}
	for _, payer := range payers {
		b, err := payer.priceUsage()
		if err != nil {
			return usage, err
		}
		standings, err := g.peek(ctx, b.charges)
		if err != nil {
			return usage, err
		}
		usage.add(&b, standings)
	}
	return usage, nil
}

// peek reads the standings of some charges, of which several may name one balance of credit.
func (g *Gate) peek(ctx context.Context, charges []store.Charge) ([]store.Standing, error) {
	if len(charges) == 0 {
		return nil, nil
	}
	// The store takes each balance once, so the first charge to name one reads it for all.
	readerOf := map[store.Key]int{}
	txn := store.Txn{Peek: true}
	for i, charge := range charges {
		if _, isRead := readerOf[charge.Credit]; isRead {
			charge.Credit = store.Key{}
		} else {
			readerOf[charge.Credit] = i
		}
		txn.Charges = append(txn.Charges, charge)
	}
	outcome, err := g.store.Decide(ctx, txn)
	if err != nil {
		return nil, err
	}
	for i, charge := range charges {
		outcome.Standings[i].Credit = outcome.Standings[readerOf[charge.Credit]].Credit
	}
	return outcome.Standings, nil
}

func (u *Usage) add(b *bill, standings []store.Standing) {
	u.Limits = append(u.Limits, limitStatuses(b.charges, b.items, standings)...)
	for i, standing := range standings {
		u.BannedFor = max(u.BannedFor, seconds(standing.Ban))
		charge := &b.charges[i]
		if charge.Terms.Concurrent == 0 {
			continue
		}
		u.Slots = append(u.Slots, SlotStatus{
			Name:   b.items[i].name + "/concurrent",
			Model:  charge.Label,
			Parent: b.items[i].parentAccount(),
			Limit:  charge.Terms.Concurrent,
			InUse:  standing.SlotsInUse,
			Shadow: charge.Terms.ShadowConcurrent,
		})
	}
}

// priceUsage lists the payer's own counters, at no cost.
func (p *pricer) priceUsage() (bill, error) {
	c := p.banCounters()
	var refused *refusal
	if p.caller.plan != nil {
		c, refused = p.planCounters()
	}
	if refused != nil {
		return bill{}, refused.err
	}
	if c.lacksAddress {
		return bill{}, nil
	}
	c.Credit = p.credit(&c, p.planItem())
	var b bill
	b.add(&c.Charge, p.planItem())

	for _, rule := range p.policy.Rules {
		found, err := p.ownCounters(rule)
		if err != nil {
			return bill{}, err
		}
		for _, c := range found {
			if isIdle(c.Terms) || len(b.charges) == store.MaxCharges {
				continue
			}
			c.Credit = p.credit(&c, p.ruleItem(rule))
			b.add(&c.Charge, p.ruleItem(rule))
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
		return nil, refused.err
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
