package operator

import (
	"context"
	"slices"
	"strings"

	"github.com/plangate/plangate/gate"
	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/keys"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// PartialReset is the result of ResetUnpaid.
type PartialReset struct {
	// Cleared says that the caller had counters which could be reset.
	Cleared bool
	// Kept names those that stay, such as "the plan" or "the rule spend".
	Kept []string
}

// ResetUnpaid is a Reset that gives nothing away. It leaves the caller's caps, and the
// counters under the plan, or a rule, of which some limit stands for money.
func (o *Operator) ResetUnpaid(ctx context.Context, s gate.Subject) (result PartialReset, err error) {
	found, err := o.findCounters(ctx, s)
	if err != nil {
		return result, err
	}
	unpaid, err := o.unpaidMeters(ctx, s)
	if err != nil {
		return result, err
	}
	isPaid := func(record string) bool { return !unpaid[records.RuleOf(record)] }
	for _, record := range slices.Concat(found.inStore, found.inBooks) {
		if isPaid(record) {
			result.Kept = append(result.Kept, describeMeter(records.RuleOf(record)))
		} else {
			result.Cleared = true
		}
	}
	slices.Sort(result.Kept)
	result.Kept = slices.Compact(result.Kept)
	found.inStore = slices.DeleteFunc(found.inStore, isPaid)
	found.inBooks = slices.DeleteFunc(found.inBooks, isPaid)
	return result, o.clear(ctx, found)
}

func describeMeter(meter string) string {
	switch meter {
	case records.Plan:
		return "the plan"
	case records.Cap:
		return "the caps"
	}
	return "the rule " + meter
}

// unpaidMeters says of the plan and of each rule, as records name them, whether none of a caller's limits there stands for money.
func (o *Operator) unpaidMeters(ctx context.Context, s gate.Subject) (map[string]bool, error) {
	policy := o.gate.Policy()
	plans := []*parsed.Plan{policy.Anonymous}
	if s.Account != "" {
		var err error
		plans, err = o.manager().PossiblePlans(ctx, s.Account)
		if err != nil {
			return nil, err
		}
	}
	unpaid := map[string]bool{records.UnknownKeys: true, records.UsagePath: true}
	if len(plans) == 0 {
		// The account's plan is gone, so nothing says what its counters stand for.
		return unpaid, nil
	}
	unpaid[records.Plan] = !slices.ContainsFunc(plans, func(plan *parsed.Plan) bool { return plan != nil && hasPaidLimit(plan.Terms) })
	for _, rule := range policy.Rules {
		isPaid := rule.Money || slices.ContainsFunc(plans, func(plan *parsed.Plan) bool { return hasPaidLimit(plan.TermsOf(rule)) })
		unpaid[strings.ToLower(rule.Name)] = !isPaid
	}
	return unpaid, nil
}

func hasPaidLimit(terms *store.Terms) bool { return slices.ContainsFunc(terms.Limits, keys.IsPaid) }
