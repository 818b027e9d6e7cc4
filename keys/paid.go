package keys

import (
	"cmp"
	"context"
	"slices"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// IsPaid reports whether a limit stands for money: it counts money, or what goes beyond it is paid for.
func IsPaid(limit store.Limit) bool { return limit.Money || limit.Beyond != store.BeyondRefuse }

// PaidError refuses a change to a limit that stands for money.
type PaidError struct {
	// Limit is the limit's name.
	Limit string
}

func (e PaidError) Error() string { return "the limit " + e.Limit + " stands for money" }

// changedPaidLimit names a paid limit in which two plans differ. It is "" if there is none.
func (d *Directory) changedPaidLimit(before, after *parsed.Plan) string {
	name := paidDifference(before.Terms, after.Terms)
	for _, rule := range d.policy.Rules {
		name = cmp.Or(name, paidDifference(before.TermsOf(rule), after.TermsOf(rule)))
	}
	return name
}

func paidDifference(a, b *store.Terms) string {
	for _, limit := range slices.Concat(a.Limits, b.Limits) {
		isInBoth := slices.Contains(a.Limits, limit) && slices.Contains(b.Limits, limit)
		if IsPaid(limit) && !isInBoth {
			return limit.Name
		}
	}
	return ""
}

// checkUnpaid fails with a PaidError if a raise would change a paid limit of an
// account, either now or once the account's other raises have ended.
func (m *Manager) checkUnpaid(ctx context.Context, account *Account, raise Temporary) error {
	d := m.directory
	keys, err := d.keysOf(ctx, account.Name)
	if err != nil {
		return err
	}
	if len(keys) == 0 {
		keys = []sourcedKey{{}}
	}
	// A key's own limits may hide the account's, or take their window from them.
	recipes := map[planRecipe]bool{}
	for _, key := range keys {
		recipes[account.recipe(key.keyFacts)] = true
		recipes[account.recipe(keyFacts{plan: key.plan})] = true
	}
	trusted := withoutUnpaidOnly(account.Raises())
	for recipe := range recipes {
		for _, others := range [][]Temporary{nil, trusted} {
			before, err := d.applyLayers(recipe, others)
			if err != nil {
				// The key's plan is gone, so it gets nothing.
				continue
			}
			after, err := d.applyLayers(recipe, append(slices.Clone(others), raise))
			if err != nil {
				return InvalidError{Err: err}
			}
			limit := d.changedPaidLimit(before.plan, after.plan)
			if limit != "" {
				return PaidError{Limit: limit}
			}
		}
	}
	return nil
}

func withoutUnpaidOnly(raises []Temporary) []Temporary {
	return slices.DeleteFunc(slices.Clone(raises), func(raise Temporary) bool { return raise.UnpaidOnly })
}

// keysOnEveryPlan stands in for keys that plangate cannot list. The first has no plan.
func (d *Directory) keysOnEveryPlan() []sourcedKey {
	keys := []sourcedKey{{}}
	for _, plan := range d.policy.Plans {
		keys = append(keys, sourcedKey{keyFacts: keyFacts{plan: plan.Name}})
	}
	return keys
}

// PossiblePlans returns each plan under which an account's counters may be charged,
// with its overrides. Where plangate cannot list its keys, any plan of the policy is possible.
func (m *Manager) PossiblePlans(ctx context.Context, name string) ([]*parsed.Plan, error) {
	d := m.directory
	account, err := m.Account(ctx, name)
	if err != nil {
		return nil, err
	}
	keys, err := d.keysOf(ctx, name)
	if err != nil {
		return nil, err
	}
	isOutside := func(key sourcedKey) bool { return key.source == fromLookup || key.source == fromToken }
	if len(keys) == 0 || len(keys) >= newestKeys || slices.ContainsFunc(keys, isOutside) {
		keys = append(keys, d.keysOnEveryPlan()...)
	}
	var plans []*parsed.Plan
	for _, key := range keys {
		own, err := d.buildPlan(account.recipe(key.keyFacts))
		if err == nil {
			plans = append(plans, own.plan)
		}
	}
	return plans, nil
}
