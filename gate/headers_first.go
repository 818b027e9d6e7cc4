package gate

import (
	"context"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/gate/message"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/store"
)

// This file has what the gate does with a request whose body has not been read.

// smallBody is the most bytes of a body that is asked for with no look for a ban.
// Envoy holds that much for any connection, so a store call to refuse it sooner would save little.
const smallBody = message.UnreadBodyHeld

// bodyNeeded ends an assessment that cannot go on without the body.
var bodyNeeded = &refusal{Reason: NeedsBody}

// tryRules works out the fit of the selected rules, unless one must wait for the body.
func (a *assessment) tryRules(selected func(*parsed.Rule) bool) *refusal {
	if a.mayAskForBody() && slices.ContainsFunc(a.matches.readings.bodyRules, selected) {
		return bodyNeeded
	}
	return a.matches.try(selected, &a.caller.Caller)
}

// mayAskForBody is false for a body that its stated length already shows to be too large.
func (a *assessment) mayAskForBody() bool {
	return a.request.BodyOnRequest && a.matches.readings != nil && a.request.StatedLength() <= int64(a.policy.MaxBody)
}

// askForBody is the decision on a request whose rules need its body. It charges
// nothing, and refuses a caller who is banned.
func (g *Gate) askForBody(ctx context.Context, a *assessment) *Decision {
	asking := &Decision{Reason: NeedsBody, Caller: a.caller.Caller}
	length := a.request.StatedLength()
	if length > 0 && length <= smallBody {
		return asking
	}
	a.bill = g.pricer(ctx, a).priceHeaders(a.matches)
	if len(a.bill.Charges) == 0 {
		return asking
	}
	// The decision on the body will report a failure of the store.
	outcome, err := store.Peek(a.bill.Charges).Send(ctx, g.store)
	if err != nil || outcome.Verdict != store.Banned {
		return asking
	}
	return answerOutcome(a, &receipt{Outcome: outcome})
}

// priceHeaders lists the charges that a request owes whatever its body says, for the
// bans that come with them. It lists none if the request will be refused anyway.
func (p *pricer) priceHeaders(found matches) bill.Bill {
	readsBody := func(m match) bool { return m.rule.ReadsBody() }
	withoutBody := found
	withoutBody.list = slices.DeleteFunc(slices.Clone(found.list), readsBody)
	b, refused := p.priceRequest(&withoutBody)
	if refused != nil || p.caller.isIn(&p.policy.NeverLimit) {
		return bill.Bill{}
	}
	for i := range found.list {
		m := &found.list[i]
		if !readsBody(*m) || !p.bansWhateverTheBody(m) {
			continue
		}
		terms := p.caller.plan.TermsOf(m.rule)
		banOnly := p.callerCounters(m.rule.Name, &store.Terms{Ban: terms.Ban})
		if terms.Punishes() && !banOnly.lacksAddress {
			b.Add(&banOnly.Charge, p.ruleItem(m.rule))
		}
	}
	return b
}

// bansWhateverTheBody reports whether a rule is sure to apply, and keeps its bans in the caller's record.
func (p *pricer) bansWhateverTheBody(m *match) bool {
	rule := m.rule
	isSure := len(rule.Match.Body) == 0 && rule.Match.When == nil && isOnPlan(rule, p.caller.Caller) && fitOfFields(m).level > noFit
	return isSure && countsByAccount(rule) && !rule.Shadow && !p.caller.isIn(&rule.NeverLimit)
}
