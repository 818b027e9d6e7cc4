package gate

import (
	"context"
	"errors"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// onStoreError is the strictest choice among the matching rules that have one, or else the policy's.
func onStoreError(a *assessment) parsed.OnStoreError {
	for _, choice := range []parsed.OnStoreError{parsed.Deny, parsed.Local, parsed.Allow} {
		if a.matches.first(func(rule *parsed.Rule) bool { return rule.OnStoreError == choice }) != nil {
			return choice
		}
	}
	return a.policy.OnStoreError
}

var errCreditUnknown = errors.New("the request needs credit, and only the store knows the balance")

// decideLocally counts in the replica's own memory. That has no balances, so a
// request that would draw on one fails, and its caller is not told that none is left.
func (g *Gate) decideLocally(ctx context.Context, txn store.Txn) (store.Outcome, error) {
	for i := range txn.Charges {
		charge := &txn.Charges[i]
		// Nor is such a request an offence.
		charge.Own = charge.Own && charge.Terms.Beyond() != store.BeyondCredit
	}
	outcome, err := g.local.Decide(ctx, txn)
	for i, standing := range outcome.Standings {
		for j, usage := range standing.Limits {
			limit := &txn.Charges[i].Terms.Limits[j]
			if usage.Wait > 0 && limit.Beyond == store.BeyondCredit && !limit.Shadow {
				return store.Outcome{}, errCreditUnknown
			}
		}
	}
	return outcome, err
}
