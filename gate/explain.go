package gate

import (
	"context"
	"net/http"
	"slices"

	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
)

// Explanation is how a request would be decided, short of the counters.
type Explanation struct {
	Caller
	// Reason is Admitted if only the limits could still refuse the request.
	Reason Reason `json:"reason"`
	Status int    `json:"status,omitempty"`
	// Detail says why the request is refused, or what else stands out.
	Detail  string            `json:"detail,omitempty"`
	Rules   []RuleVerdict     `json:"rules"`
	Charges []ExplainedCharge `json:"charges"`
}

// RuleVerdict says whether a rule matched, and why.
type RuleVerdict struct {
	Name    string `json:"name"`
	Matched bool   `json:"matched"`
	Why     string `json:"why"`
}

// ExplainedCharge is what a request would owe its plan or a rule.
type ExplainedCharge struct {
	// Rule is empty for the plan.
	Rule   string `json:"rule,omitempty"`
	Record string `json:"record"`
	Cost   int64  `json:"cost"`
	// Held says that the charge is settled when the response ends.
	Held bool `json:"held"`
	view.Terms
}

// Explain charges nothing, and reads no counter. It does look up a key that it does not know.
func (g *Gate) Explain(ctx context.Context, request *Request) Explanation {
	a, refused := g.assess(ctx, g.current.Load(), request, noBudget)
	x := Explanation{Caller: a.caller.Caller, Reason: Admitted, Rules: []RuleVerdict{}, Charges: explainBill(&a.bill)}
	for _, rule := range a.policy.Rules {
		x.Rules = append(x.Rules, explainRule(rule, &a))
	}
	switch {
	case refused != nil:
		d := answerRefusal(&a, refused)
		x.Caller = d.Caller
		x.Reason = d.Reason
		x.Status = d.Status
		x.Detail = d.Detail
		if d.Err != nil && d.Err.Error() != d.Detail {
			x.Detail += " (" + d.Err.Error() + ")"
		}
	case a.preflight:
		x.Reason = Answered
		x.Status = http.StatusNoContent
		x.Detail = answersPreflight
	case a.exempt:
		x.Reason = Exempt
	case a.asksUsage:
		x.Reason = Answered
		x.Status = http.StatusOK
		x.Detail = answersUsage
	case a.caller.isIn(&a.policy.NeverLimit):
		x.Detail = "The caller is in never_limit."
	default:
		x.Detail = a.caller.keyProblem
	}
	return x
}

func explainBill(b *bill) []ExplainedCharge {
	explained := []ExplainedCharge{}
	for i, charge := range b.charges {
		if isIdle(charge.Terms) && !charge.Holds() {
			continue
		}
		one := ExplainedCharge{Record: charge.Record.Name, Cost: charge.Cost, Held: charge.Holds(), Terms: view.OfTerms(charge.Terms)}
		if rule := b.items[i].rule; rule != nil {
			one.Rule = rule.Name
		}
		explained = append(explained, one)
	}
	return explained
}

func explainRule(rule *parsed.Rule, a *assessment) RuleVerdict {
	if !a.matches.ran {
		return RuleVerdict{rule.Name, false, notTried.why}
	}
	i := slices.IndexFunc(a.matches.list, func(m match) bool { return m.rule == rule })
	if i < 0 {
		return RuleVerdict{rule.Name, false, "the path differs"}
	}
	m := a.matches.list[i]
	switch {
	case !m.applies():
		return RuleVerdict{rule.Name, false, m.fit.why}
	case m.fit.level == looseFit && rule.Exempt:
		return RuleVerdict{rule.Name, false, m.fit.why + ", so it is not exempt"}
	case a.caller.isIn(&rule.NeverLimit):
		return RuleVerdict{rule.Name, true, "the caller is in its never_limit"}
	case m.fit.level == looseFit:
		return RuleVerdict{rule.Name, true, m.fit.why + ": its limits apply, but it loosens nothing"}
	case m.hit.Pattern != nil:
		return RuleVerdict{rule.Name, true, "the request fits " + m.hit.Pattern.String()}
	}
	return RuleVerdict{rule.Name, true, "the request fits"}
}
