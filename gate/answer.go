package gate

import (
	"cmp"
	"slices"

	"github.com/plangate/plangate/gate/answer"
	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// answerOutcome turns what the store said into the decision.
func answerOutcome(a *assessment, spent *receipt) *Decision {
	to := answer.Audience{
		Policy:     a.policy.Policy,
		Request:    a.request,
		Caller:     a.caller.Caller,
		Plan:       a.caller.plan,
		KeyProblem: a.caller.keyProblem,
		Styles:     headerStyles(a),
	}
	if spent.Verdict == store.Limited {
		to.Format = generalRefusal(a)
	}
	d := answer.FromOutcome(&to, &a.bill, spent.Outcome)
	if spent.callID != "" {
		d.SetCallID(spent.callID)
	}
	d.Followed = a.bill.Followed && spent.ticket != nil
	d.Metered = spent.ticket != nil && isMetered(&a.bill)
	d.Err = cmp.Or(spent.storeErr, a.bill.Skipped, a.matches.skipped)
	d.Degraded = spent.storeErr != nil
	return d
}

// isMetered reports whether the response decides any of a bill's amounts.
func isMetered(b *bill.Bill) bool {
	inItem := func(purpose bill.Item) bool { return purpose.Report != nil }
	inExtra := func(extra bill.Extra) bool { return inItem(extra.Item) }
	return slices.ContainsFunc(b.Items, inItem) || slices.ContainsFunc(b.Extras, inExtra)
}

// answerRefusal is the decision on a request that a stage refused.
func answerRefusal(a *assessment, refused *refusal) *Decision {
	d := answer.FromRefusal(a.policy.Policy, a.request, a.caller.Caller, refused)
	d.Err = cmp.Or(d.Err, a.matches.skipped)
	return d
}

// headerStyles are those of the first matching rule that has any, or else the policy's.
func headerStyles(a *assessment) *parsed.Headers {
	rule := a.matches.first(func(rule *parsed.Rule) bool { return rule.Headers != nil })
	if rule != nil {
		return rule.Headers
	}
	return &a.policy.Headers
}

// generalRefusal is that of the first matching rule with no limits, or else the policy's. It may be nil.
func generalRefusal(a *assessment) *parsed.RefusalFormat {
	rule := a.matches.first(func(rule *parsed.Rule) bool {
		return rule.Refusal != nil && isIdle(rule.Terms) && isIdle(a.caller.plan.TermsOf(rule))
	})
	if rule != nil {
		return rule.Refusal
	}
	return a.policy.Refusal
}
