package gate

import (
	"fmt"
	"net/http"

	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// listCharges works out what the request owes its plan and each rule.
func (e *evaluation) listCharges() {
	d := &e.decision
	if n := len(e.candidates); n > 0 {
		d.charges, e.origins = make([]store.Charge, 0, n+1), make([]*plans.Rule, 0, n+1)
	}
	if e.plan != nil {
		e.chargePlan()
	}
	for i := 0; i < len(e.candidates) && d.Reason == ""; i++ {
		if c := &e.candidates[i]; c.fit > noFit && !e.isIn(&c.rule.NeverLimit) {
			e.chargeRule(c)
		}
	}
	if len(d.charges) >= store.MaxCharges {
		d.Err = fmt.Errorf("more than %d rules match one request", store.MaxCharges-2)
		e.refuse(Unavailable, http.StatusServiceUnavailable, "Too many rules match this request.")
	}
}

func (e *evaluation) chargePlan() {
	owner, known := e.callerKey("")
	// Even a plan that limits nothing is sent, as an operator may have banned the caller.
	charge := store.Charge{Record: owner, Offender: owner, Terms: e.plan.Terms, Own: true}
	if e.skipsPlan() {
		// A plan's ban covers every path.
		charge.Terms = e.plan.BanOnly
	} else if cost, ok := e.planCost(); ok && e.applyHooks("", &charge) {
		settles := e.plan.Report != nil && cost > 0
		charge.Cost, charge.Need, charge.Hold = cost, cost, settles || charge.Terms.Concurrent > 0
		e.recordCost(cost, settles)
	} else {
		return
	}
	switch {
	case !known && isVoid(&charge):
	case !known && charge.Record == owner:
		e.lacks("the anonymous plan", factAddress)
	case charge.Hold && !e.request.supplies(plans.FactSettles):
		e.lacks("plan "+e.plan.Name, plans.FactSettles)
	default:
		e.decision.charges, e.origins = append(e.decision.charges, charge), append(e.origins, nil)
	}
}

// planCost is that of the first rule to state one. A rule that matches only
// loosely can raise the cost, but not settle it.
func (e *evaluation) planCost() (cost int64, ok bool) {
	settled := false
	for i := 0; i < len(e.candidates) && !settled; i++ {
		c := &e.candidates[i]
		if c.fit == noFit || c.rule.PlanCost == nil || e.isIn(&c.rule.NeverLimit) {
			continue
		}
		amount, ok := e.amount(c.rule, *c.rule.PlanCost)
		if !ok {
			return 0, false
		}
		if cost, settled = max(cost, amount), c.fit == exactFit; !settled {
			cost = max(cost, 1)
		}
	}
	if !settled {
		cost = max(cost, 1)
	}
	// Past MaxCount no limit fits, so the exact product does not matter.
	if hits := max(e.request.Hits, 1); cost <= store.MaxCount/hits {
		return cost * hits, true
	}
	return store.MaxCount + 1, true
}

// amount takes the highest over the readings of the path. If an expression
// fails, any guess might be too low, so the request is refused.
func (e *evaluation) amount(rule *plans.Rule, a plans.Amount) (amount int64, ok bool) {
	if a.Expr == nil {
		return a.Number, true
	}
	for in := range e.inputs(a.Expr) {
		n, err := a.Expr.Amount(in, store.MaxCount+1)
		if err != nil && rule.Shadow {
			return 1, true
		}
		if err != nil {
			e.decision.Rule = rule.Name
			e.refuse(BadRequest, http.StatusBadRequest, fmt.Sprintf("Rule %s cannot work out what this request costs, as %v.", rule.Name, err))
			return 0, false
		}
		amount = max(amount, n)
	}
	return amount, true
}

func (e *evaluation) chargeRule(c *candidate) {
	rule := c.rule
	charge := store.Charge{Terms: e.plan.TermsOf(rule)}
	known := e.findBucket(c, &charge)
	byPolicy := charge.Record
	if !e.applyHooks(rule.Name, &charge) {
		return
	}
	settles := rule.Report != nil && len(charge.Terms.Limits) > 0
	if charge.Hold = settles || charge.Terms.Concurrent > 0; isVoid(&charge) {
		return
	}
	if !known && charge.Record == byPolicy {
		e.cannotCount(c, factAddress)
		return
	}
	var ok bool
	if e.direct != nil && e.direct.Cost > 0 {
		charge.Cost = e.direct.Cost
	} else if charge.Cost, ok = e.amount(rule, rule.Charge); !ok {
		return
	}
	if charge.Need = charge.Cost; settles {
		charge.Need = max(charge.Cost, 1)
	}
	if charge.Hold && !e.request.supplies(plans.FactSettles) {
		e.cannotCount(c, plans.FactSettles)
		return
	}
	for i := 0; settles && i < len(rule.Report.Sources); i++ {
		if source := rule.Report.Sources[i]; !e.request.declares(source) {
			e.cannotCount(c, source)
			return
		}
	}
	e.decision.charges, e.origins = append(e.decision.charges, charge), append(e.origins, rule)
}

// isVoid reports whether the store would have nothing to do.
func isVoid(charge *store.Charge) bool {
	return len(charge.Terms.Limits) == 0 && !charge.Hold && !charge.Terms.Punishes()
}

func errShadowUncounted(rule *plans.Rule, fact plans.Fact) error {
	return fmt.Errorf("shadow rule %s is not counted: the proxy's config does not supply %q", rule.Name, fact)
}
