package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/plangate/plangate/internal/expr"
	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// evaluation is the work on one request. Each step either moves on or sets the
// decision's Reason.
type evaluation struct {
	ctx  context.Context
	gate *Gate
	*loaded
	request  *Request
	decision Decision

	plan *plans.Plan
	// keyProblem says why a key that was sent does not count.
	keyProblem string
	// keyEnded says that it was a good one once, so its caller is not taken for anonymous.
	keyEnded bool
	path     pathmatch.Path
	// candidates are the rules whose paths fit, in the policy's order.
	candidates []candidate
	// origins has the rule of each charge; nil stands for the plan.
	origins []*plans.Rule
	input   *expr.Input
	// history is the charge to the account's day. It refuses nothing, and callers never see it.
	history *store.Charge
	// direct is set where a rule is charged by name.
	direct *RuleRequest
	// explaining keeps the evaluation from the store.
	explaining bool

	// These back the slices of a request with a plan alone, to save allocations.
	oneCharge    [1]store.Charge
	oneOrigin    [1]*plans.Rule
	threeHeaders [3]Header
}

// evaluate does all that comes before the store: block, exempt, the key,
// never_limit, and the charges.
func (e *evaluation) evaluate() {
	d, policy, request := &e.decision, e.policy, e.request
	d.Address = clientAddress(request, &policy.Identity)
	if !d.Address.IsValid() && policy.Block.HasAddresses() {
		e.lacks("block", factAddress)
		return
	}
	if policy.Block.HasAddress(d.Address) {
		e.refuse(Blocked, http.StatusForbidden, "This address is blocked.")
		return
	}
	if e.findCandidates(); !e.matchRules(true) {
		return
	}
	if e.loosened(func(rule *plans.Rule) bool { return rule.Exempt }) {
		d.Reason = Exempt
		return
	}
	if !e.identify() || !e.matchRules(false) {
		return
	}
	switch {
	case policy.Block.HasAccount(d.Account):
		e.refuse(Blocked, http.StatusForbidden, "This account is blocked.")
	case e.asksForUsage():
		e.answerUsage()
	case e.needsKey() && !e.loosened(func(rule *plans.Rule) bool { return rule.Public }):
		e.refuseKey()
	case !e.isIn(&policy.NeverLimit):
		e.listCharges()
	case e.plan != nil && policy.History != nil && !e.skipsPlan():
		if cost, ok := e.planCost(); ok {
			e.recordCost(cost, e.plan.Report != nil && request.supplies(plans.FactSettles))
		}
	}
}

func (e *evaluation) needsKey() bool {
	return e.plan == nil || e.keyEnded || e.keyProblem != "" && e.policy.Identity.RejectUnknownKey
}

// loosened reports whether a rule of some kind matches the request exactly as sent.
func (e *evaluation) loosened(kind func(*plans.Rule) bool) bool {
	return slices.ContainsFunc(e.candidates, func(c candidate) bool { return c.fit == exactFit && kind(c.rule) })
}

func (e *evaluation) skipsPlan() bool {
	return e.loosened(func(rule *plans.Rule) bool { return rule.SkipPlan })
}

func (e *evaluation) isOnPlan(rule *plans.Rule) bool {
	return len(rule.Match.Plans) == 0 || slices.Contains(rule.Match.Plans, e.decision.Plan)
}

func (e *evaluation) isIn(callers *plans.Callers) bool {
	return callers.HasAddress(e.decision.Address) || callers.HasAccount(e.decision.Account)
}

// factAddress is what a message calls the client's address.
const factAddress plans.Fact = "remote_address"

// lacks fails a request that cannot be counted rightly with what Envoy sent.
func (e *evaluation) lacks(who string, fact plans.Fact) {
	e.misconfigured(fmt.Sprintf("The proxy's config does not supply %q, which %s needs. Generate it again with plangate envoy.", fact, who))
}

func (e *evaluation) misconfigured(detail string) {
	e.decision.Err = errors.New(detail)
	e.refuse(Unavailable, http.StatusServiceUnavailable, detail)
}
