package gate

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/plangate/plangate/internal/pathmatch"
	"github.com/plangate/plangate/plans"
	"github.com/plangate/plangate/store"
)

// RuleRequest charges one rule, for work that is no HTTP request.
type RuleRequest struct {
	Rule string
	// Identity is an account or an IP address. It also stands for each value
	// that the rule is by, such as a header.
	Identity string
	// Cost replaces the rule's charge or reserve, unless it is 0.
	Cost int64
	Peek bool
}

// DecideRule applies one rule, whatever it matches, on the counters that
// requests use. The plan is not charged.
func (g *Gate) DecideRule(ctx context.Context, r RuleRequest) (*Decision, error) {
	subject := Subject{Account: r.Identity}
	if ParseAddress(r.Identity).IsValid() {
		subject = Subject{Address: r.Identity}
	}
	e := g.about(ctx, subject)
	rule := e.policy.Rule(r.Rule)
	if err := r.validate(rule, subject); err != nil {
		return nil, InvalidError{err}
	}
	e.request.Peek, e.direct, e.path = r.Peek, &r, pathmatch.Read("/")
	e.candidates = []candidate{{rule: rule, fit: exactFit}}
	switch err := e.findPlan(); {
	case err != nil:
		e.refuseUncounted(err)
	case e.isIn(&e.policy.Block):
		e.refuse(Blocked, http.StatusForbidden, "This caller is blocked.")
	case !e.isIn(&e.policy.NeverLimit) && !e.isIn(&rule.NeverLimit):
		e.chargeRule(&e.candidates[0])
	}
	return g.conclude(e), nil
}

func (r *RuleRequest) validate(rule *plans.Rule, s Subject) error {
	switch {
	case rule == nil:
		return fmt.Errorf("the policy has no rule %.64q", r.Rule)
	case r.Cost < 0 || r.Cost > store.MaxCount:
		return fmt.Errorf("a cost is from 0 to %d", int64(store.MaxCount))
	case r.Cost == 0 && rule.Charge.Expr != nil:
		return fmt.Errorf("rule %s works its cost out from a request, so give a cost", rule.Name)
	case r.Identity == "" && rule.By[0].Kind != plans.ByAll:
		return errors.New("give an identity: an account, an address, or the value that the rule is by")
	case s.Address == "" && rule.By[0].Kind == plans.ByAddress:
		return fmt.Errorf("rule %s is by address, so the identity must be one", rule.Name)
	}
	return plans.CheckAccount(s.Account)
}
