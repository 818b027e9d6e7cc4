package gate

import (
	"context"
	"slices"

	"github.com/plangate/plangate/gate/internal/bill"
	"github.com/plangate/plangate/plans/parsed"
	"github.com/plangate/plangate/plans/view"
)

// Explanation is how a request would be decided, and why.
type Explanation struct {
	Caller
	Reason Reason `json:"reason"`
	Status int    `json:"status,omitempty"`
	// Detail says why the request is refused, or what else stands out.
	Detail  string            `json:"detail,omitempty"`
	Rules   []RuleVerdict     `json:"rules"`
	Allows  []ExplainedAllow  `json:"allows,omitempty"`
	Charges []ExplainedCharge `json:"charges"`
}

// ExplainedAllow is an allow that the request must be inside.
type ExplainedAllow struct {
	Of     string `json:"of" enum:"plan,account,key"`
	Parent string `json:"parent,omitempty" doc:"The account whose allow it is, if that is not the caller's."`
	view.Allow
}

// RuleVerdict says whether a rule matched, and why.
type RuleVerdict struct {
	Name    string `json:"name"`
	Matched bool   `json:"matched"`
	Why     string `json:"why"`
}

// ExplainedCharge is what a request would owe its plan, a rule or a cap.
type ExplainedCharge struct {
	// Rule is empty for the plan and for a cap.
	Rule  string `json:"rule,omitempty"`
	CapOf string `json:"cap_of,omitempty" enum:"account,key" doc:"Set for a cap."`
	// Parent is set where a parent of the caller's account pays.
	Parent string `json:"parent,omitempty"`
	Record string `json:"record"`
	Cost   int64  `json:"cost" doc:"In millionths if the limits count money."`
	// Held says that the charge is settled when the response ends.
	Held bool `json:"held"`
	view.Terms
}

// Explain decides a request as Decide would now, but charges nothing, counts no
// offence and tells no observer. It does look up a key that it does not know.
func (g *Gate) Explain(ctx context.Context, request *Request) Explanation {
	peek := *request
	peek.Peek = true
	a := assessment{policy: g.current.Load(), request: &peek}
	refused := g.assess(ctx, &a, noBudget)
	d := g.conclude(ctx, &a, refused)
	x := Explanation{
		Caller:  d.Caller,
		Reason:  d.Reason,
		Status:  d.Status,
		Detail:  explainDecision(&a, d),
		Rules:   []RuleVerdict{},
		Charges: explainBill(&a.bill),
	}
	for _, rule := range a.policy.Rules {
		x.Rules = append(x.Rules, explainRule(rule, &a))
	}
	for _, n := range a.narrowings {
		x.Allows = append(x.Allows, ExplainedAllow{Of: string(n.Level), Parent: n.parent, Allow: *view.OfAllow(n.Access)})
	}
	return x
}

func explainDecision(a *assessment, d *Decision) string {
	switch {
	case d.Reason == Unavailable && d.Err != nil && d.Err.Error() != d.Detail:
		return d.Detail + " (" + d.Err.Error() + ")"
	case !d.Allowed():
		return d.Detail
	case d.Degraded:
		return "The store cannot be reached, so on_store_error decides. (" + d.Err.Error() + ")"
	case d.Reason == Admitted && a.caller.isIn(&a.policy.NeverLimit):
		return "The caller is in never_limit."
	}
	return a.caller.keyProblem
}

func explainBill(b *bill.Bill) []ExplainedCharge {
	explained := []ExplainedCharge{}
	for i, charge := range b.Charges {
		if isIdle(charge.Terms) && !charge.Holds() {
			continue
		}
		one := ExplainedCharge{Record: charge.Record.Name, Cost: charge.Cost, Held: charge.Holds(), Terms: view.OfTerms(charge.Terms)}
		if rule := b.Items[i].Rule; rule != nil {
			one.Rule = rule.Name
		}
		one.CapOf = string(b.Items[i].Cap)
		one.Parent = b.Items[i].ParentAccount()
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
	case m.fit.level == looseFit && rule.Deny != "":
		return RuleVerdict{rule.Name, true, m.fit.why + ", but some server may read it as this rule describes"}
	case m.fit.level == looseFit:
		return RuleVerdict{rule.Name, true, m.fit.why + ": its limits apply, but it loosens nothing"}
	case m.hit.Pattern != nil:
		return RuleVerdict{rule.Name, true, "the request fits " + m.hit.Pattern.String()}
	}
	return RuleVerdict{rule.Name, true, "the request fits"}
}
