package gate

import (
	"context"
	"slices"

	"github.com/plangate/plangate/gate/internal/records"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// booksFollow reports whether the books, which have a counter, are still told of all its usage. It tells from
// a record's name what records.IsCountedInBooks tells from a charge. If it cannot tell, the answer is no.
func (g *Gate) booksFollow(ctx context.Context, record string, limit *store.Limit) bool {
	policy := g.current.Load()
	if policy == nil {
		// The keeper starts a moment before the gate has its policy.
		return false
	}
	owner, _ := records.Parse(record)
	rule := policy.Rule(records.RuleOf(record))
	if rule == nil || !isByClientValue(policy, rule, owner.Account, record) {
		return true
	}
	if limit.Beyond == store.BeyondRefuse {
		// The books have it only as it was copied from the store.
		return false
	}

	// The books have the limit as they last heard of it. It may have lost its Beyond since.
	plans, err := policy.keys.Manager().PossiblePlans(ctx, owner.Account)
	if err != nil {
		return false
	}
	refuses := func(other store.Limit) bool { return other.ID() == limit.ID() && other.Beyond == store.BeyondRefuse }
	return !slices.ContainsFunc(plans, func(plan *parsed.Plan) bool { return slices.ContainsFunc(plan.TermsOf(rule).Limits, refuses) })
}

// isByClientValue reports whether an account's record under a rule counts by a value that clients pick, and names no model.
func isByClientValue(policy *snapshot, rule *parsed.Rule, account, record string) bool {
	if countsByModel(rule) {
		noModel := records.Values{}.WithStandIn(byModel, policy.names.Account(account, records.Plan))
		return record == records.Split(policy.names.Account(account, rule.Name), noModel).Name
	}
	return slices.ContainsFunc(rule.By, records.ClientChooses)
}
