package gate

import "github.com/plangate/plangate/plans/parsed"

// forParent returns the pricer for the caller's parent at a level, where 0 is the nearest.
func (p *pricer) forParent(level int) *pricer {
	parent := &p.caller.parents[level]
	payer := Caller{Address: p.caller.Address, Account: parent.Account, KeyID: p.caller.KeyID}
	forParent := *p
	forParent.caller = identity{Caller: payer}.onPlan(parent.Plan)
	forParent.parent = parent
	forParent.child = p.caller.Account
	return &forParent
}

// addParent adds what a parent owes under its own plan, and under the rules that
// would match if it had made the request.
func (p *pricer) addParent(b bill, found matches) (bill, *refusal) {
	found, refused := found.forCaller(p.caller.Caller)
	if refused != nil {
		return b, refused
	}
	return p.addCaller(b, found)
}

// countsByAccount reports whether a rule's counters belong to whichever account pays.
func countsByAccount(rule *parsed.Rule) bool { return rule.By[0].Kind == parsed.ByCaller }

// parentAccount is "" for a charge that the caller pays.
func (purpose item) parentAccount() string {
	if purpose.parent == nil {
		return ""
	}
	return purpose.parent.Account
}
