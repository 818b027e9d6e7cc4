package gate

import (
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
)

// forParent returns the pricer for the caller's parent at a level, where 0 is the nearest.
func (p *pricer) forParent(level int) *pricer {
	parent := &p.caller.parents[level]
	payer := Caller{Address: p.caller.Address, Account: parent.Account, KeyID: p.caller.KeyID}
	forParent := *p
	forParent.caller = identity{Caller: payer}
	forParent.caller.setPlan(parent.Plan)
	forParent.parent = parent
	forParent.child = p.caller.Account
	return &forParent
}

// addParent adds what the parent at a level owes under its own plan, and under the
// rules that would match if it had made the request.
func (p *pricer) addParent(b *bill.Bill, level int, found *matches) *refusal {
	parent := p.forParent(level)
	foundForParent, refused := found.forCaller(&parent.caller.Caller)
	if refused != nil {
		return refused
	}
	return parent.addCaller(b, &foundForParent)
}

// countsByAccount reports whether a rule's counters belong to whichever account pays.
func countsByAccount(rule *parsed.Rule) bool { return rule.By[0].Kind == parsed.ByCaller }
